//! The upkeep: the ledger file, pruning, Slack and the page.

use std::{
    io::{BufRead, BufReader},
    net::Ipv4Addr,
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use blastgate::gate::Entry;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::support::*;
use crate::slack::server::{ANA, CHANNEL, LocalSlack};

#[test]
fn the_ledger_passes_from_keeper_to_keeper_and_holds_each_entry_once() {
    let laptop = Laptop::with("");
    let write = |name: &str, total| {
        assert!(laptop.call("dev", name).executed());
        until("a keeper to write it", || laptop.events("settled").len() == total);
    };
    let first = laptop.start("serve");
    write("a", 1);
    let second = laptop.start("serve");
    write("b", 2);
    drop(first);
    write("c", 3);
    assert!(laptop.call("dev", "d").executed());
    laptop.verifies_with(&["proposed=4", "executed=4"]);
    drop(second);

    std::thread::scope(|scope| {
        for name in ["e", "f", "g"] {
            assert!(laptop.call("dev", name).executed());
            scope.spawn(|| laptop.verifies_with(&[]));
        }
    });
    laptop.verifies_with(&["proposed=7", "executed=7"]);
    assert_eq!(laptop.home.ledger().metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_removed_tail_shows() {
    let laptop = Laptop::with("");
    laptop.call("dev", "a");
    laptop.verifies_with(&["executed=1"]);
    let text = std::fs::read_to_string(laptop.home.ledger()).unwrap();
    std::fs::write(laptop.home.ledger(), text.split_inclusive('\n').next().unwrap()).unwrap();
    let report = laptop.run("ledger verify");
    assert_eq!(report.code, Some(1), "{report:?}");
    assert_has(&report.stdout, "the file ended at seq 1");
}

#[test]
fn one_round_of_upkeep_prunes_what_the_file_holds() {
    let laptop = Laptop::with("ledger: {maxEntries: 2}");
    let entries = laptop.home.records().entries;
    for name in ["a", "b", "c", "d"] {
        let age = |entry: &mut Entry| {
            entry.status.settled_at = entry.status.settled_at.map(|at| at - SignedDuration::from_mins(2));
            true
        };
        let id = laptop.call("dev", name).ended.unwrap().name;
        laptop.runtime.block_on(entries.update(&id, age)).unwrap();
    }
    laptop.run("serve --once").ok();
    assert_eq!(laptop.runtime.block_on(entries.list()).unwrap().len(), 2);
    laptop.verifies_with(&["proposed=4", "executed=4"]);
}

#[test]
fn slack_is_served_by_a_process_that_has_the_tokens() {
    let slack = LocalSlack::start(Ipv4Addr::LOCALHOST);
    let settings = json!({"slack": {"enabled": true, "channel": CHANNEL, "approvers": {"users": [ANA]}}});
    let laptop = Laptop::with(&settings.to_string());
    laptop.run("serve").refused("BLASTGATE_SLACK_BOT_TOKEN is not set");
    let _keeps_the_ledger = laptop.start("ui");
    let name = laptop.park("api");
    until("the page to keep the ledger", || laptop.events("proposed").len() == 1);

    let mut serve = laptop.command("serve");
    for (key, value) in slack.secret().as_object().unwrap() {
        serve.env(format!("BLASTGATE_SLACK_{}", key.to_uppercase().replace('-', "_")), value.as_str().unwrap());
    }
    let serving = Running(serve.stderr(Stdio::null()).spawn().unwrap());
    let card = slack.card(&[&format!("blastgate --local show {name}"), "mcp:bot"]);
    until("the card's address", || laptop.run(&format!("show {name} -o json")).ok().contains(&card.ts));
    drop(serving);
    slack.wait("the socket to close", |workspace| workspace.is_disconnected().then_some(()));

    let tokens = laptop.path("slack.yaml");
    let allow = |mode| std::fs::set_permissions(&tokens, PermissionsExt::from_mode(mode)).unwrap();
    std::fs::write(&tokens, "").unwrap();
    allow(0o644);
    std::fs::write(&tokens, slack.secret().to_string()).unwrap();
    laptop.run("serve").refused("run chmod 600");
    allow(0o600);
    slack.wait("the page to take Slack over", |workspace| (!workspace.is_disconnected()).then_some(()));
    slack.click(ANA, &card, "Approve");
    assert_has(laptop.run(&format!("wait {name} --timeout 1m")).ok(), "has a pass");
    assert!(laptop.call("prod", "api").executed());
    slack.card(&["✅ Executed", &name]);
}

#[test]
fn the_page_decides_as_the_user_and_settles_by_itself() {
    let laptop = Laptop::with("clusterName: desk");
    let (name, mut page) = (laptop.park("api"), laptop.start("ui"));
    let link = BufReader::new(page.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let (origin, code) = link.split_once("/#code=").unwrap();
    let browser = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let post = |call: &str, token: &str, body: Value| -> Value {
        let request = browser.post(format!("{origin}/api/{call}")).header("origin", origin);
        let mut answer = request.header("authorization", format!("Bearer {token}")).send(body.to_string()).unwrap();
        serde_json::from_str(&answer.body_mut().read_to_string().unwrap()).unwrap()
    };
    let token = post("enter", code, Value::Null);
    let token = token.as_str().unwrap();
    let pulse = post("pulse", token, Value::Null);
    assert_eq!((&pulse["place"], &pulse["username"]), (&json!("desk"), &json!(me())));
    until("the queue to show it", || post("queue", token, json!([])).to_string().contains(&name));

    post("decide", token, json!({"name": name, "choice": "Approved", "reason": "fine"}));
    until("the pass", || laptop.call("prod", "api").executed());
    let decided = eventually("the ledger", || laptop.events("decided").pop()).to_string();
    assert_has(&decided, r#""via":"web""#);
    assert_has(&decided, &format!(r#""by":"{}""#, me()));
}
