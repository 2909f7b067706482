//! The installer, on settings that people already have.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::desk::Desk;

const USER: &str = "../.claude/settings.json";
const EXISTING: &str = r#"{
    "theme": "dark",
    "hooks": {
        "Stop": [],
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit.sh"}]}
        ]
    },
    "env": {"Z": "\u00e9", "A": 1.50}
}
"#;

#[test]
fn it_merges_once_and_leaves_no_trace_when_removed() {
    for existing in [EXISTING.to_owned(), format!("\u{feff}{}", EXISTING.replace('\n', "\r\n"))] {
        let desk = Desk::new();
        desk.put(USER, &existing);
        assert!(desk.blastgate("hook install").stdout.starts_with("Installed"));
        let installed = desk.get(USER);
        assert!(desk.blastgate("hook install").stdout.contains("already"));
        assert_eq!(desk.get(USER), installed);

        let settings: Value = serde_json::from_str(installed.trim_start_matches('\u{feff}')).unwrap();
        let groups = &settings["hooks"]["PreToolUse"];
        assert_eq!(
            (&groups[0]["hooks"][0]["command"], &groups[1]["hooks"][0]["onFailure"]),
            (&json!("audit.sh"), &json!("block"))
        );
        let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": ".env"}});
        let command = groups[1]["hooks"][0]["command"].as_str().unwrap();
        assert!(desk.run("sh", &["-c", command], event.to_string().as_bytes()).stdout.contains(r#""deny""#));

        assert!(desk.blastgate("hook uninstall").stdout.starts_with("Removed"));
        assert_eq!(desk.get(USER), existing);
    }
}

#[test]
fn it_replaces_an_older_entry_and_writes_through_a_link() {
    let desk = Desk::new();
    let older =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"command": "'/old path/blastgate' hook"}, {"command": "mine"}]}]}});
    desk.put("dotfiles.json", &older.to_string());
    desk.put(".claude/other", "");
    let file = desk.project.join("dotfiles.json");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&file, desk.project.join(".claude/settings.local.json")).unwrap();
    assert_eq!(desk.blastgate("hook install --scope Local").code, Some(0));
    let text = desk.get("dotfiles.json");
    assert!(text.contains("mine") && text.contains("SessionEnd") && !text.contains("old path"), "{text}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn it_leaves_a_file_that_it_cannot_read() {
    let desk = Desk::new();
    for (text, cause) in [
        ("{\"a\": 1,}", "trailing comma at line 1"),
        ("[]", "not a JSON object"),
        (r#"{"hooks": {"PreToolUse": {}}}"#, "`hooks.PreToolUse` is not a list"),
        (r#"{"hooks": {}, "hooks": {}}"#, "given twice"),
    ] {
        desk.put(USER, text);
        let ran = desk.blastgate("hook install");
        assert!(ran.code == Some(1) && ran.stderr.contains(cause), "{ran:?}");
        assert_eq!(desk.get(USER), text);
    }
}

#[test]
fn the_example_is_what_it_writes_for_a_project() {
    let desk = Desk::new();
    desk.blastgate("hook install --scope project").ok();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/coding-agent/claude-settings.json");
    assert_eq!(desk.get(".claude/settings.json"), std::fs::read_to_string(example).unwrap());
}
