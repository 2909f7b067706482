//! People's commands, with no other process running.

use super::support::*;

#[test]
fn a_request_is_read_approved_and_used_once() {
    let laptop = Laptop::with("");
    let name = laptop.park("api");
    assert_has(ran(laptop.bare("pending").env("BLASTGATE_LOCAL", "Yes")).ok(), &name);
    laptop.run(&format!("note {name} overloaded")).ok();
    let shown = laptop.run(&format!("show {name}")).ok();
    assert_has(&shown, "\"overloaded\"");
    assert_has(&shown, &format!("BLASTGATE_HOME={} blastgate --local approve {name}", laptop.home.dir().display()));
    assert_eq!(laptop.run(&format!("wait {name} --timeout 1s")).code, Some(6));

    let approvals = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| laptop.run(&format!("approve {name}")))).map(|racer| racer.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = approvals.into_iter().partition(|ran| ran.code == Some(0));
    assert_eq!(won.len(), 1, "{won:?} {lost:?}");
    assert_has(&won[0].stdout, "has a pass");
    lost.into_iter().for_each(|ran| drop(ran.refused(&format!("already approved by {}", me()))));

    assert!(laptop.call("prod", "api").executed());
    assert_ne!(laptop.park("api"), name);
    assert_eq!(laptop.performed(), 1);
    assert_has(laptop.run(&format!("wait {name}")).ok(), "Executed");
    assert_has(laptop.run(&format!("show {name}")).ok(), "add this rule to settings.yaml");
    laptop.verifies_with(&["proposed=2", "executed=1"]);
}

#[test]
fn a_request_is_denied_withdrawn_or_left_to_expire() {
    let laptop = Laptop::with("");
    let (denied, withdrawn) = (laptop.park("api"), laptop.park("db"));
    laptop.run(&format!("deny {denied} --reason busy")).ok();
    assert_has(&laptop.call("prod", "api").text, &format!("denied by {}: busy", me()));
    laptop.run(&format!("withdraw {withdrawn}")).ok();
    assert_eq!([&denied, &withdrawn].map(|name| laptop.run(&format!("wait {name}")).code), [Some(3), Some(5)]);
    laptop.run("approve nothing").refused("there is no pendingapproval nothing");
    laptop.verifies_with(&["denied_human=1", "timed_out=1"]);

    let hasty = Laptop::with("approval: {timeout: 1s}");
    let name = hasty.park("api");
    until("it to expire", || hasty.run("ledger list --outcome timed_out").ok().contains(&name));
    hasty.run(&format!("approve {name}")).refused("already expired");
    assert_eq!((laptop.performed(), hasty.performed()), (0, 0));
}

#[test]
fn freezes_grants_and_caps_name_a_laptops_agents() {
    let laptop = Laptop::with("agents:\n  overrides:\n    mcp:bot: {budget: {writes: 1}}\n");
    laptop.run("freeze --agent bot").refused("name a new one in full, as mcp:NAME");
    assert_has(laptop.run("freeze --agent mcp:bot --reason lunch").ok(), "blastgate --local unfreeze");
    until("the freeze", || laptop.call("prod", "api").text.contains(&format!("frozen by {}", me())));
    laptop.run("unfreeze freeze-typo").refused("there is no freeze freeze-typo");
    laptop.run("unfreeze --all").ok();

    laptop.run("grant Bot -n prod --for 5m --writes 1 --up-to critical").ok();
    assert!(laptop.call("prod", "db").executed());
    assert_has(laptop.run("grant list").ok(), "1/1");
    laptop.park("cache");

    assert!(laptop.call("dev", "a").executed());
    assert_has(&laptop.call("dev", "b").text, "stopped at its cap of 1 writes");
    assert_has(laptop.run("runs").ok(), "blastgate --local resume mcp:bot");
    laptop.run("resume mcp:bot").ok();
    assert!(laptop.call("dev", "b").executed());

    for event in ["frozen", "unfrozen", "granted", "run_stopped", "run_resumed"] {
        assert_eq!(laptop.events(event).len(), 1, "{event}");
    }
    assert_has(laptop.run("suggest").ok(), "\"mcp:bot\":");
    assert_eq!(laptop.run("ledger list --agent bot --outcome executed -o json").json().as_array().unwrap().len(), 3);
    std::fs::write(laptop.path("new.yaml"), "policy: {rules: [{verdict: deny, namespaces: [dev]}]}").unwrap();
    let tested = laptop.run(&format!("policy test --values {}", laptop.path("new.yaml").display()));
    assert_eq!(tested.code, Some(1), "{tested:?}");
    assert_has(&tested.stdout, "restart dev/a");
}

#[test]
fn what_cannot_work_here_says_why() {
    let laptop = Laptop::with("");
    for line in ["doctor", "kubeconfig bot", "explain -- delete pod a"] {
        laptop.run(line).refused("this command needs a cluster");
    }
    laptop.run("pending --context prod").refused("cannot go with --kubeconfig or --context");
    ran(&mut laptop.bare("serve")).refused("add --local");
}

#[test]
fn broken_settings_deny_every_write_until_they_are_mended() {
    let laptop = Laptop::with("mode: audit\nbudget: {writes: 1000, entities: 1000, denials: 1000}");
    assert!(laptop.call("prod", "api").executed());
    std::fs::write(laptop.path("settings.yaml"), "mode: audit\nbudgit: {}").unwrap();
    let refusal = eventually("a refusal", || Some(laptop.call("dev", "a")).filter(|reply| !reply.executed()));
    assert_has(&refusal.text, "settings.yaml: bad setting budgit");
    laptop.run("pending").refused("settings.yaml: bad setting budgit");
    std::fs::write(laptop.path("settings.yaml"), "").unwrap();
    until("writes to go through", || laptop.call("dev", "a").executed());
}
