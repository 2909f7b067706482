//! settings.yaml and policy.wasm.

use blastgate::{
    gate::{Mode, Settings},
    local::Home,
};
use tempfile::TempDir;

fn home_with(file: &str, content: &str) -> (TempDir, Home) {
    let dir = TempDir::new().unwrap();
    std::fs::write(dir.path().join(file), content).unwrap();
    let home = Home::open(Some(dir.path())).unwrap();
    (dir, home)
}

#[test]
fn settings_as_typed_work_like_clean_ones() {
    let (_dir, home) = home_with("settings.yaml", "\u{feff}mode: Audit\r\nslack:\r\nbudget:\r\n  writes: 3\r\n");
    let settings = home.settings().unwrap();
    assert_eq!((settings.mode, settings.budget.writes), (Mode::Audit, 3));
    for nothing in ["", "# mode: audit\n"] {
        let (_dir, home) = home_with("settings.yaml", nothing);
        assert_eq!(home.settings().unwrap(), Settings::default());
    }
}

#[test]
fn a_broken_file_is_refused_by_name() {
    for (file, content, cause) in [
        ("settings.yaml", "budget: {write: 3}", "settings.yaml: bad setting budget.write: unknown field"),
        ("settings.yaml", "mode: [", "settings.yaml: it is not valid YAML"),
        ("settings.yaml", "audit", "settings.yaml: it must hold keys and values"),
        ("settings.yaml", "policy: {configMap: mine}", "policy.configMap needs a cluster"),
        ("settings.yaml", "protection: {floor: Protected}", "protection is about a cluster's namespaces"),
        ("settings.yaml", "slack: {enabled: true}", "slack.enabled needs slack.channel"),
        ("policy.wasm", "package blastgate", "policy.wasm: not a .wasm module"),
    ] {
        let (_dir, home) = home_with(file, content);
        let error = format!("{:#}", home.rules().err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}
