//! Stopped runs, freezes, App Home and `/gate`.

use blastgate::gate::{Budget, Freeze, FreezeSpec, Meter, NoStatus, Run, Stop};
use jiff::Timestamp;
use serde_json::json;

use super::{gate::*, server::*};

/// Opens a new run of the agent's and stops it. Returns its id.
fn exhaust(gate: &Gate, agent: &str) -> String {
    let (mut id, now) = (String::new(), Timestamp::now());
    gate.run(gate.records.runs.ensure(&mut Run::first(agent)));
    gate.run(gate.records.runs.update(&Run::name_for(agent), |run| {
        run.touch(&Budget::default(), now);
        run.status.stopped = Some(Stop { meter: Meter::Pods, cap: 200, at: now });
        id = run.status.id.clone();
        true
    }));
    id
}

fn run(gate: &Gate) -> Run {
    gate.run(gate.records.runs.get(&Run::name_for(AGENT))).unwrap()
}

#[test]
fn a_stopped_run_pages_and_its_button_lifts_that_stop_only() {
    let gate = Gate::new();
    let id = exhaust(&gate, AGENT);
    let page =
        gate.slack.card(&["agents/bot was stopped at its cap of 200 pods", &format!("blastgate undo --run {id}")]);
    assert_has(&page.text, "<!here>");
    gate.slack.workspace().users.insert("U0DI1".into(), json!({"team_id": TEAM}));
    gate.slack.click("U0DI1", &page, "Resume");
    assert_has(gate.slack.whisper("U0DI1"), "not one of this gate's approvers");
    assert!(run(&gate).status.stopped.is_some());

    gate.slack.open_home(ANA);
    let home = gate.slack.home(ANA, &[&id]);
    gate.slack.click(ANA, &page, "Resume");
    assert_eq!(gate.slack.card(&["Resumed", "Ended by ana", &id]).ts, page.ts);
    assert_eq!((run(&gate).status.stopped, run(&gate).status.closed_by), (None, Some("ana".into())));

    gate.slack.card(&[&exhaust(&gate, AGENT)]);
    gate.slack.click_in_home(ANA, &home, "Resume");
    gate.slack.home(ANA, &["this run is no longer stopped"]);
    assert!(run(&gate).status.stopped.is_some());
    assert_has(gate.slack.command(BO, "resume"), "name one of these to resume: agents/bot");
    assert_has(gate.slack.command(BO, " Resume  BOT "), "agents/bot may write again");
    assert_eq!(run(&gate).status.closed_by.unwrap(), "slack:U0BO1");
}

#[test]
fn a_freeze_is_made_once_pages_and_is_lifted() {
    let gate = Gate::new();
    let text = "freeze agent=agents/bot namespace=Pay-EU for=1h bad deploy";
    let command = json!({"command": "/gate", "text": text, "user_id": ANA, "trigger_id": "1"});
    for _ in 0..2 {
        let said = words(&gate.slack.deliver("slash_commands", command.clone()));
        assert_has(&said, "On eu-1: writes are frozen for agents/bot, in pay-eu");
    }
    let freezes = gate.run(gate.records.freezes.list());
    let [Freeze { spec, .. }] = freezes.as_slice() else { panic!("{freezes:?}") };
    assert_eq!((spec.by.as_str(), spec.reason.as_str(), &spec.agents[..]), ("ana", "bad deploy", &[AGENT.into()][..]));

    let page = gate.slack.card(&["Frozen by ana: bad deploy", "blastgate undo --agent agents/bot --since 1h"]);
    assert_eq!(page.channel, OTHER_CHANNEL);
    gate.slack.click(BO, &page, "Resume");
    gate.slack.card(&["Freeze lifted", "Ended by @U0BO1"]);
    assert!(gate.run(gate.records.freezes.list()).is_empty());

    let name = gate.slack.command(ANA, "freeze").split_whitespace().last().unwrap().to_owned();
    assert_has(gate.slack.command(ANA, &format!("resume {name}")), "is lifted");
    assert_has(gate.slack.command(ANA, "resume"), "no run is stopped, and there is no freeze");
}

#[test]
fn a_freeze_that_went_while_the_gate_was_down_is_shown_as_lifted() {
    let mut gate = Gate::new();
    gate.run(gate.records.freezes.create(&mut Freeze::new("all", FreezeSpec::default().stamped("di"), NoStatus {})));
    let page = gate.slack.card(&["frozen for every agent, everywhere"]);
    gate.slack.wait("its notice", |_| gate.run(gate.records.notices.list()).pop());
    gate.stop();
    gate.run(gate.records.freezes.delete("all"));
    gate.start();
    assert_eq!(gate.slack.card(&["Freeze lifted"]).ts, page.ts);
    gate.slack.wait("its notice to go", |_| gate.run(gate.records.notices.list()).is_empty().then_some(()));
}

#[test]
fn home_is_live_and_takes_decisions() {
    let gate = Gate::new();
    gate.slack.open_home(ANA);
    gate.slack.home(ANA, &["Agents on eu-1", "0 proposed = 0 executed"]);
    gate.park("api", |_| ());
    let home = gate.slack.home(ANA, &["1 proposed = 0 executed", "+ 1 open", "prod/api 12 -> 0"]);
    assert_has(gate.slack.command(BO, "pending"), "1 request waiting on eu-1\n🔴 scale deployment prod/api");
    gate.slack.click_in_home(ANA, &home, "Approve");
    gate.slack.home(ANA, &["1 proposed = 1 executed", "+ 0 open", "Waiting: 0 requests"]);
    gate.card("api", "✅ Executed");
    assert_has(gate.slack.command(BO, "STATUS"), "1 proposed = 1 executed");
    assert_has(gate.slack.command(BO, "thaw"), "\"thaw\" is not a command");
}

#[test]
fn a_crowded_home_stays_within_slacks_limits() {
    let gate = Gate::new();
    for n in 0..40 {
        gate.propose(&format!("api-{n}"), |_| ());
        exhaust(&gate, &format!("{AGENT}-{n}"));
        let spec = FreezeSpec { reason: "x ".repeat(500), ..FreezeSpec::default() }.stamped("di");
        gate.run(gate.records.freezes.create(&mut Freeze::new(format!("f{n}"), spec, NoStatus {})));
    }
    gate.slack.open_home(ANA);
    gate.slack.home(ANA, &["Waiting: 40 requests", "30 more appear here"]);
    assert_has(gate.slack.command(ANA, "status"), "and 25 more");
    assert_has(gate.slack.command(ANA, "pending"), "and 25 more");
}

#[test]
fn others_see_and_do_nothing() {
    let gate = Gate::with(&json!({"approvers": {"users": [ANA]}}));
    gate.park("api", |_| ());
    exhaust(&gate, AGENT);
    gate.slack.open_home(BO);
    assert!(!words(&gate.slack.home(BO, &["not one of this gate's approvers"])).contains("prod"));
    for text in ["pending", "status", "freeze", "resume bot"] {
        let said = gate.slack.command(BO, text);
        assert_eq!(said.trim(), "Nothing was done: you are not one of this gate's approvers (slack.approvers).");
    }
    assert!(gate.run(gate.records.freezes.list()).is_empty() && run(&gate).status.stopped.is_some());
}
