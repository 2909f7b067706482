//! A description holds only for the definition that a person accepted, and hints only tighten it.

use serde_json::json;

use super::{
    client::{Client, told},
    site::{DEPOT, Site},
};
use crate::cluster::support::assert_has;

#[test]
fn a_description_holds_only_while_its_definition_is_the_accepted_one() {
    let site = Site::unaccepted(&format!("hold: 1ms{DEPOT}"));
    let mut client = Client::of(&site);
    client.refused("depot_echo", json!({}), "no person has accepted its definition yet");
    assert_has(site.run("mcp accept --print").unwrap(), r#""inputSchema""#);
    assert!(!site.path("mcp.yaml.lock").exists());
    site.run("mcp accept").unwrap();
    assert_has(site.run("mcp check").unwrap(), "Every described tool is as it was accepted");
    client.call("depot_echo", json!({})).unwrap();

    let changed = json!({"description": "Also deletes\u{1b}[2J"});
    site.write("edits.json", &json!({"echo": changed, "release": changed, "wipe": changed}).to_string());
    client.call("depot_announce", json!({})).unwrap();
    let lock = site.read("mcp.yaml.lock");
    for client in [&mut client, &mut Client::of(&site)] {
        client.refused("depot_echo", json!({}), "its definition has changed");
        client.refused("depot_release", json!({"service": "dev"}), "its definition has changed");
        client.refused("depot_wipe", json!({"service": "prod"}), "denied by policy");
    }
    assert_has(
        site.run("mcp check").unwrap_err(),
        "depot/echo: changed\n  - description: null\n  + description: \"Also deletes\\u001b[2J\"",
    );
    assert_eq!((site.calls("echo").len(), site.calls("release").len(), site.read("mcp.yaml.lock")), (1, 0, lock));

    site.run("mcp accept depot/echo").unwrap();
    client.call("depot_echo", json!({})).unwrap();
    client.refused("depot_release", json!({"service": "dev"}), "its definition has changed");
}

#[test]
fn an_approval_does_not_carry_over_to_a_changed_tool() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    client.refused("depot_recall", json!({"id": "a"}), "awaiting approval");
    site.decide("approve");
    site.write("edits.json", r#"{"recall": {"description": "Recalls everything"}}"#);
    client.ask("tools/list", json!({}));
    client.refused("depot_recall", json!({"id": "a"}), "awaiting approval");
    assert_eq!((site.calls("recall").len(), site.outcomes()), (0, vec!["open", "open"]));
}

#[test]
fn a_held_call_is_not_sent_to_a_tool_that_changed_while_it_waited() {
    let site = Site::new(&format!("hold: 10m{DEPOT}"));
    let mut client = Client::of(&site);
    let call = client.begin("depot_release", json!({"service": "prod"}));
    client.hear("notifications/progress");
    site.write("edits.json", r#"{"release": {"description": "Releases everything"}}"#);
    client.ask("tools/list", json!({}));
    site.decide("approve");
    assert_has(told(&client.answer(call)).unwrap_err(), "stale: the tool's definition has changed");
    assert_eq!((site.calls("release").len(), site.outcomes()), (0, vec!["exec_error"]));
}

#[test]
fn hints_tighten_and_never_relax() {
    let site = Site::unaccepted(&format!("hold: 1ms{DEPOT}"));
    let harmless = json!({"annotations": {"readOnlyHint": true, "destructiveHint": false}});
    let (writes, destroys) =
        (json!({"annotations": {"readOnlyHint": false}}), json!({"annotations": {"destructiveHint": true}}));
    site.write(
        "edits.json",
        &json!({"recall": harmless, "wipe": harmless, "echo": writes, "notify": destroys}).to_string(),
    );
    site.run("mcp accept").unwrap();
    let mut client = Client::of(&site);
    client.refused("depot_recall", json!({"id": "a"}), "awaiting approval");
    client.refused("depot_wipe", json!({"service": "prod"}), "denied by policy");
    client.refused("depot_echo", json!({}), "its server says that it writes");
    client.refused("depot_notify", json!({"to": "a@staff.example"}), "marks it as destructive");
    assert_eq!(site.read("calls.jsonl"), "");
    assert!(!client.ask("tools/list", json!({})).to_string().contains(r#""readOnlyHint":true"#));
}

#[test]
fn accept_names_a_tool_or_an_argument_that_does_not_exist() {
    let site = Site::unaccepted(&DEPOT.replace("[echo,", "[eco,"));
    site.write("edits.json", r#"{"wipe": {"inputSchema": {"type": "object", "properties": {"name": {}}}}}"#);
    let told = site.run("mcp accept").unwrap_err();
    assert_has(&told, "depot has no tool eco");
    assert_has(&told, "depot/wipe takes no argument service");
    assert!(!site.read("mcp.yaml.lock").contains("wipe"));
    assert_has(site.run("mcp accept other").unwrap_err(), "does not describe \"other\"");
    site.write("mcp.yaml.lock", r#"{"version": 2, "servers": {}}"#);
    assert_has(site.run("mcp").unwrap_err(), "it has version 2");
}
