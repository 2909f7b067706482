//! A file change that outlives the process that proposed it.

use blastgate::{
    domains::filesystem::Filesystem,
    gate::Actor,
    host::{ToolCall, Toolbox},
};
use serde_json::{from_value, json};
use tempfile::TempDir;

use super::support::*;

#[test]
fn a_command_runs_an_approved_change_once_no_freeze_holds_it_and_undo_takes_it_back() {
    let (laptop, site) = (Laptop::with(""), TempDir::new().unwrap());
    let file = site.path().join("prod/app.conf");
    std::fs::create_dir(site.path().join("prod")).unwrap();
    std::fs::write(&file, "old").unwrap();
    let config = from_value(json!({"scopes": {"site": {"path": "."}}})).unwrap();
    let tools = Filesystem::new(&config, site.path(), &[]).unwrap();
    let park = |content: &str| {
        let actor = Actor { username: AGENT.into(), ..Actor::default() };
        let arguments = from_value(json!({"path": "prod/app.conf", "content": content})).unwrap();
        let call = laptop.runtime.block_on(tools.call(&actor, "fs_write", arguments));
        let Ok(ToolCall::Proposed(act)) = call else { panic!("expected a write") };
        parked_name(&laptop.runtime.block_on(laptop.host.call(&*act, async {})))
    };
    let content = || std::fs::read_to_string(&file).unwrap();

    let first = park("new");
    assert_has(laptop.run(&format!("approve {first}")).ok(), "Executed");
    assert_eq!(content(), "new");

    let second = park("newer");
    laptop.run("freeze -n site").ok();
    assert_has(laptop.run(&format!("approve {second}")).ok(), "is held");
    laptop.verifies_with(&["executed=1"]);
    assert_eq!(content(), "new");
    laptop.run("unfreeze --all").ok();
    assert_eq!(content(), "newer");

    assert_has(laptop.run("undo --agent bot --since 1h --yes").ok(), "2 undone");
    assert_eq!(content(), "old");
    laptop.verifies_with(&["proposed=2", "executed=2"]);
    assert_eq!(laptop.events("undo_finished")[0]["by"], me());
}
