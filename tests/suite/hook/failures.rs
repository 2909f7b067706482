//! Whatever goes wrong in the hook, the call does not run.

use serde_json::json;

use super::desk::Desk;
use crate::cluster::support::Ran;

#[track_caller]
fn assert_blocks(ran: Ran, cause: &str) {
    assert!(ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains(cause), "{ran:?}");
}

fn push(desk: &Desk) -> Ran {
    desk.event("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "git push"}, "tool_use_id": "t"}))
}

#[test]
fn bad_input_blocks_with_its_cause() {
    let desk = Desk::new();
    assert_blocks(desk.send(b""), "EOF while parsing");
    assert_blocks(desk.send(b"\xff{"), "not an event that the hook knows");
    assert_blocks(desk.send(br#"{"tool_name": "Bash"}"#), "missing field `hook_event_name`");
    assert_blocks(desk.send(&vec![b' '; 65 << 20]), "larger than 64 MiB");
    assert_blocks(desk.event("PreToolUse", json!({})), "no tool_name");
    assert_blocks(
        desk.event("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": 3}})),
        "no text in command",
    );
}

#[test]
fn broken_rules_or_records_block_what_is_flagged() {
    for (file, text, cause) in [
        ("settings.yaml", "mode: relaxed", "bad setting mode"),
        ("policy.wasm", "package blastgate", "policy.wasm"),
        ("records.db", &"not a database ".repeat(100), "records.db"),
        ("calls", "a file where a folder belongs", "calls"),
    ] {
        let desk = Desk::new();
        desk.put(&format!("../.blastgate/{file}"), text);
        assert_blocks(push(&desk), cause);
        desk.bash("cargo test").is("pass", "");
    }
}

#[test]
fn a_locked_store_blocks_a_call_but_not_the_persons_prompt() {
    let desk = Desk::new();
    desk.bash("rm -rf build").is("ask", "build");
    let other = rusqlite::Connection::open(desk.home.join(".blastgate/records.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_blocks(push(&desk), "locked");
    drop(other);
    desk.put("../.blastgate/records.db", &"not a database ".repeat(100));
    desk.put("../.blastgate/records.db-wal", "");
    let ran = desk.event("UserPromptSubmit", json!({"prompt": "go on"}));
    assert!(ran.code == Some(1) && ran.stderr.contains("could not record"), "{ran:?}");
}

#[test]
fn a_hook_that_hangs_blocks_before_claude_code_gives_up() {
    let desk = Desk::new();
    desk.put("../.blastgate/made", "");
    assert_eq!(desk.run("mkfifo", &["../.blastgate/settings.yaml"], b"").code, Some(0));
    assert_blocks(push(&desk), "no answer within");
}

#[test]
fn trouble_with_another_event_blocks_nothing() {
    let desk = Desk::new();
    let batch =
        br#"{"hook_event_name": "PostToolBatch", "tool_calls": [{"tool_use_id": "t", "tool_response": "\ud83d"}]}"#;
    assert_eq!(desk.send(batch).code, Some(0));
    let ran = desk.event("Stop", json!({}));
    assert!(ran.code == Some(1) && ran.stderr.contains("unknown variant `Stop`"), "{ran:?}");
}
