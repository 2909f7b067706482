//! The manual, against the code that it describes.

use std::path::Path;

fn sources(directory: &Path, found: &mut Vec<(String, String)>) {
    for item in std::fs::read_dir(directory).unwrap() {
        let path = item.unwrap().path();
        if path.is_dir() {
            sources(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.display().to_string(), std::fs::read_to_string(&path).unwrap()));
        }
    }
}

#[test]
fn every_test_that_the_threat_model_names_exists() {
    let (root, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    sources(&root.join("src"), &mut files);
    sources(&root.join("tests"), &mut files);
    let rows = include_str!("../../docs/threat-model.md").lines().filter(|line| line.starts_with('|'));
    let named: Vec<_> = rows.flat_map(|row| row.split('`')).filter_map(|code| code.split_once("::")).collect();
    assert!(named.len() > 30, "{named:?}");
    for (module, test) in named {
        let holds = |(path, text): &(String, String)| {
            path.contains(&format!("/{module}")) && text.contains(&format!("fn {test}()"))
        };
        assert!(files.iter().any(holds), "there is no test {module}::{test}");
    }
}
