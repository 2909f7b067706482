//! Damaged configuration files of the MCP gateway.

use blastgate::mcp::{Config, ToolSet};

use crate::seeded;

const FILES: [&str; 3] = [
    include_str!("../../../examples/mcp/deploy.yaml"),
    include_str!("../../../examples/mcp/github.yaml"),
    include_str!("../../../examples/mcp/mail.yaml"),
];

#[test]
fn a_file_is_refused_by_name_or_offers_tools_whatever_its_line_endings() {
    let (file, mut loaded) = (tempfile::NamedTempFile::new().unwrap(), 0);
    let load = |text: &str| {
        std::fs::write(&file, text).unwrap();
        Config::load(file.path())
    };
    let text = |rng: &mut fastrand::Rng| seeded::text(rng, &FILES).replace('\r', "");
    seeded::check(200, text, |text| match load(text) {
        Ok(config) => {
            assert!(config.offers(ToolSet::Full) && !config.hold().is_zero());
            let from_windows = load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
            assert!(from_windows.servers.keys().eq(config.servers.keys()));
            loaded += 1;
        }
        Err(error) => assert_eq!(error.to_string(), format!("cannot use {}", file.path().display())),
    });
    assert!(loaded > 20);
}
