//! Standing rules, modes, and how entries end.

use serde_json::json;

use super::desk::{Answer, Desk};

const REFUSED: &str = "The user doesn't want to proceed with this tool use. The tool use was rejected.";

fn resolved(desk: &Desk, answer: &Answer, result: &str) {
    desk.report("PostToolBatch", json!({"tool_calls": [{"tool_use_id": answer.call, "tool_response": result}]}));
}

#[track_caller]
fn assert_ledger_verifies(desk: &Desk) {
    let verified = desk.blastgate("--local ledger verify");
    assert_eq!(verified.code, Some(0), "{verified:?}");
}

#[test]
fn each_answer_to_the_prompt_ends_in_its_own_outcome() {
    let desk = Desk::new();
    let ask = |branch: &str| desk.bash(&format!("git push origin {branch}")).is("ask", "it pushes to origin");
    let ran = ask("ran");
    assert_eq!(desk.outcomes(), ["open"]);
    desk.ran(&ran);
    resolved(&desk, &ran, "done");
    desk.report("PostToolUseFailure", json!({"tool_use_id": ask("failed").call, "error": "Exit code 128\nfatal"}));
    resolved(&desk, &ask("refused"), REFUSED);
    let block = json!({"type": "tool_result", "tool_use_id": ask("interrupted").call, "content": REFUSED});
    desk.put("../transcript.jsonl", &format!("{}\n", json!({"message": {"content": [block]}})));
    desk.report("UserPromptSubmit", json!({"prompt": "not yet"}));
    ask("unanswered");
    desk.report("SessionEnd", json!({"reason": "other"}));

    assert_eq!(desk.outcomes(), ["executed", "exec_error", "denied_human", "denied_human", "timed_out"]);
    let entries = desk.entries();
    assert!(entries[0].status.reason.ends_with("in Claude Code's prompt"), "{:?}", entries[0].status);
    assert_eq!(entries[1].status.reason, "it ran and exited with code 128");
    assert_eq!(desk.home.join(".blastgate/calls").read_dir().unwrap().count(), 0);
    assert_eq!(desk.blastgate("--local pending").stdout, "");
    assert_ledger_verifies(&desk);
}

#[test]
fn refusals_in_the_prompt_use_up_no_cap_and_do_not_stand() {
    let desk = Desk::new();
    desk.settings("approval: {maxOpen: 1}\nbudget: {denials: 1, writes: 1}");
    for _ in 0..3 {
        resolved(&desk, &desk.bash("git push").is("ask", "it pushes"), REFUSED);
        desk.ran(&desk.bash("git push").is("ask", "it pushes"));
    }
    assert_eq!(desk.outcomes(), ["denied_human", "executed"].repeat(3));
}

#[test]
fn a_call_that_runs_after_its_entry_has_ended_is_still_recorded() {
    let desk = Desk::new();
    let answer = desk.bash("git push").is("ask", "it pushes");
    desk.report("UserPromptSubmit", json!({"prompt": "meanwhile"}));
    desk.ran(&answer);
    assert_eq!(desk.outcomes(), ["timed_out", "executed"]);
    assert_ledger_verifies(&desk);
}

#[test]
fn a_mode_without_prompts_waits_for_an_approval_and_uses_it_once() {
    let desk = Desk::new();
    for mode in ["bypassPermissions", "auto", "dontAsk", "somethingNew"] {
        desk.mode.set(mode);
        desk.bash("git push").is("deny", "blastgate --local approve push-");
    }
    assert_eq!(desk.outcomes(), ["open"]);
    let approved = desk.blastgate(&format!("--local approve {}", desk.entries()[0].name));
    assert_eq!(approved.code, Some(0), "{approved:?}");
    desk.bash("git push --tags").is("deny", "awaiting approval");
    desk.ran(&desk.bash("git push").is("pass", ""));
    desk.bash("git push").is("deny", "awaiting approval");
    assert_eq!(desk.outcomes(), ["executed", "open", "open"]);

    desk.blastgate(&format!("--local deny {} --reason Friday", desk.entries()[2].name)).ok();
    desk.mode.set("default");
    desk.bash("git push").is("deny", "Friday");
    assert_ledger_verifies(&desk);
}

#[test]
fn the_prompt_does_not_stand_in_for_named_approvers() {
    let desk = Desk::new();
    desk.settings("approvers: {namespaces: [{namespaces: [workstation], users: [lead]}]}");
    desk.bash("git push").is("deny", "awaiting approval");
}

#[test]
fn standing_rules_loosen_and_tighten_each_part_of_a_command() {
    let desk = Desk::new();
    desk.settings(
        "policy:
  rules:
    - {verdict: allow, verbs: [egress], names: [docs.test]}
    - {verdict: allow, verbs: [delete-tree], names: [target, target/*], despite: [irreversible]}
    - {verdict: allow, verbs: [touch-env, tamper], despite: [irreversible]}
    - {verdict: deny, verbs: [force-push], reason: History is never rewritten.}",
    );
    desk.ran(&desk.bash("rm -rf ./target/debug && curl https://docs.test/a").is("pass", ""));
    assert_eq!(desk.entries()[0].status.reason, "allowed by policy");
    desk.bash("rm -rf target && curl https://docs.test https://far.test").is("ask", "far.test");
    desk.bash("rm -rf target/../src").is("ask", "deletes recursively in src");
    desk.bash("rm -rf target/$X").is("ask", "deletes recursively");
    desk.bash("rm -rf src; git push -f").is("deny", "History is never rewritten.");
    desk.bash("cat .env").is("deny", "which holds secrets");
}

#[test]
fn audit_mode_records_and_stops_nothing() {
    let desk = Desk::new();
    desk.settings("mode: audit");
    desk.ran(&desk.bash("cat .env").is("pass", ""));
    assert_eq!(desk.entries()[0].status.reason, "audit mode; policy said deny");
}

#[test]
fn the_examples_rules_do_what_they_say() {
    let desk = Desk::new();
    desk.settings(include_str!("../../../examples/coding-agent/settings.yaml"));
    desk.bash("rm -rf node_modules dist").is("pass", "");
    desk.bash("npm publish").is("deny", "Only people");
}

#[test]
fn the_ledger_file_is_written_with_no_other_process_running() {
    let desk = Desk::new();
    desk.bash("cat .env").is("deny", ".env");
    let clock = std::fs::File::open(desk.home.join(".blastgate/ledger.lock")).unwrap();
    clock.set_modified(std::time::UNIX_EPOCH).unwrap();
    desk.bash("cat .env.local").is("deny", ".env");
    let is_written = |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        std::fs::read_to_string(desk.home.join(".blastgate/ledger.jsonl")).is_ok_and(|file| file.contains(".env.local"))
    };
    assert!((0..600).any(is_written));
}

#[test]
fn an_approval_holds_only_in_the_folder_that_it_was_asked_in() {
    let desk = Desk::new();
    desk.mode.set("auto");
    desk.bash("git push").is("deny", "awaiting approval");
    desk.blastgate(&format!("--local approve {}", desk.entries()[0].name)).ok();
    let elsewhere = json!({
        "hook_event_name": "PreToolUse", "cwd": desk.home, "tool_use_id": "elsewhere",
        "tool_name": "Bash", "tool_input": {"command": "git push"},
    });
    let ran = desk.send(elsewhere.to_string().as_bytes());
    assert!(ran.stdout.contains("awaiting approval"), "{ran:?}");
    desk.bash("git push").is("pass", "");
}

#[test]
fn a_rule_cannot_cover_more_parts_than_were_ruled_on() {
    let desk = Desk::new();
    desk.settings("policy: {rules: [{verdict: allow, verbs: [delete-tree], despite: [irreversible]}]}");
    let folders: String = (0..200).map(|number| format!(" old{number}")).collect();
    desk.bash(&format!("rm -r{folders}; git push")).is("ask", "more than 200 things");
}
