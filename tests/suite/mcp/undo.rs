//! `blastgate undo` makes the reverse calls.

use serde_json::json;

use super::{client::Client, site::Site};
use crate::cluster::support::assert_has;

#[test]
fn undo_makes_each_reverse_call_once_newest_first_and_spares_later_changes() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    let token = "Zk9qP2mV7rT4wY8bN1cD5fGh6";
    for arguments in
        [json!({"service": "dev-a"}), json!({"service": "dev-b", "id": token}), json!({"service": "dev-c"})]
    {
        client.call("depot_release", arguments).unwrap();
    }
    client.call("depot_notify", json!({"to": "a@staff.example"})).unwrap();
    assert!(!format!("{:?}", site.entries()).contains(token));
    site.write("releases.json", &json!({"dev-a-1": "live", token: "live", "dev-c-1": "promoted"}).to_string());
    let undo = format!("--local undo --run {}", site.newest().spec.run);

    assert_has(site.run(&format!("{undo} --dry-run")).unwrap(), "2 to undo, 1 conflict, 1 irreversible");
    assert_eq!(site.calls("recall").len(), 0);
    assert_has(site.run(&format!("{undo} --yes")).unwrap_err(), "status shows that state has changed since");
    assert_has(site.run(&format!("{undo} --yes")).unwrap_err(), "2 already undone");
    assert_eq!(
        site.calls("recall"),
        [json!({"id": token, "service": "dev-b"}), json!({"id": "dev-a-1", "service": "dev-a"})]
    );
}

#[test]
fn undo_needs_the_configuration_and_the_accepted_reverse_tool() {
    let site = Site::depot();
    Client::of(&site).call("depot_release", json!({"service": "dev"})).unwrap();
    let undo = format!("--local undo --yes {}", site.newest().name);
    assert_has(
        super::site::output(site.command(&undo).env_remove("BLASTGATE_MCP_CONFIG")).unwrap_err(),
        "set BLASTGATE_MCP_CONFIG",
    );
    site.write("edits.json", r#"{"recall": {"description": "Recalls everything"}}"#);
    assert_has(site.run(&undo).unwrap_err(), "recall is not called: its definition has changed");
    assert_eq!(site.calls("recall").len(), 0);
    site.write("edits.json", "{}");
    assert_has(site.run(&undo).unwrap(), "1 undone");
}
