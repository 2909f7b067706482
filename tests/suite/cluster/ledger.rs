//! The journal, its anchor and pruning. Promise 5: every proposal ends in exactly one outcome.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::support::*;

const ANCHOR: &str = "-n blastgate-system configmap/blastgate-ledger-head";

fn anchor(world: &World) -> String {
    world.admin.kubectl(&format!("get {ANCHOR} -o jsonpath={{.data.seq}}:{{.data.hash}}")).ok()
}

/// Runs a command on the ledger as a user would, or on a copy where the controller is no pod.
pub fn on_ledger(world: &World, line: &str) -> Ran {
    if !on_loopback() {
        return world.admin.blastgate(line);
    }
    let head = if line == "ledger verify" { format!("--head {}", anchor(world)) } else { String::new() };
    let live = cluster_sh(&["ledger"]);
    let copy = world.file("ledger.jsonl", &live[..live.rfind('\n').map_or(0, |end| end + 1)]);
    world.admin.blastgate(&format!("{line} {head} --file {}", copy.display()))
}

fn lines(world: &World, filter: &str) -> Vec<Value> {
    let text = on_ledger(world, &format!("ledger export {filter}")).ok();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn events_of(lines: &[Value], id: &str) -> Vec<String> {
    lines.iter().filter(|line| line["id"] == id).map(|line| line["event"].as_str().unwrap().to_owned()).collect()
}

/// Waits for the file to hold the end of each of the agent's entries, and checks that it holds each event once.
fn journaled(world: &World, agent: &Person) -> Vec<Value> {
    let ended = world.outcomes(agent).len();
    let lines = eventually("the file to catch up", || {
        let lines = lines(world, &format!("--agent {}", agent.username));
        (lines.iter().filter(|line| line["event"] == "settled").count() >= ended).then_some(lines)
    });
    for entry in world.entries(agent) {
        let decisions = entry["status"]["decisions"].as_array().map_or(0, Vec::len);
        let expected = [vec!["proposed"], vec!["decided"; decisions], vec!["settled"]].concat();
        assert_eq!(events_of(&lines, entry["metadata"]["name"].as_str().unwrap()), expected);
    }
    assert_has(on_ledger(world, "ledger verify").ok(), "No problems. The tail was checked");
    lines
}

fn config_maps(names: impl Iterator<Item = String>) -> Value {
    let items: Vec<_> =
        names.map(|name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})).collect();
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn described(world: &World, object: &str, parts: &[&str]) {
    until(&format!("Events {parts:?} on {object}"), || {
        let text = world.admin.kubectl(&format!("describe {object}")).ok();
        parts.iter().all(|part| text.rsplit("\nEvents:").next().unwrap().contains(part))
    });
}

#[test]
fn every_proposal_ends_in_one_outcome_in_the_file_and_in_events() {
    let world = World::shared();
    let (agent, prod, dev) = (world.agent(), world.namespace_with_api("prod", 1), world.namespace("dev"));
    let scale =
        |replicas: u32| parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas={replicas}")));
    let [approved, stale, denied, withdrawn] = [2, 3, 4, 5].map(scale);
    assert_eq!(world.approve(&approved)["phase"], "Executed");
    assert_eq!(world.approve(&stale)["phase"], "Failed");
    world.decide(&world.admin, &denied, "Denied").ok();
    world.decide(&agent, &withdrawn, "Withdrawn").ok();
    agent.kubectl(&format!("delete namespace {prod}")).refused("DeniedByPolicy");
    agent
        .send(&format!("-n {dev} create"), &config_maps((0..52).map(|n| format!("c{n}"))))
        .refused("BlastRadiusExhausted");

    let mine = journaled(&world, &agent);
    let listed = on_ledger(&world, &format!("ledger list --agent {} -o json", agent.username)).json();
    let outcomes: Vec<_> = listed.as_array().unwrap().iter().map(|row| row["outcome"].as_str().unwrap()).collect();
    let parked_and_denied = ["executed", "exec_error", "denied_human", "timed_out", "denied_policy"];
    assert_eq!(outcomes, [&parked_and_denied[..], &["executed"; 50], &["blast_radius_exhausted"]].concat());
    assert!(mine.iter().all(|line| line.get("payload").or(line.get("reverse")).is_none()));
    assert_has(cluster_sh(&["logs", "controller"]), &format!(r#""id":"{approved}","event":"settled""#));
    let replay = format!("policy test --agent {} --values", agent.username);
    let same = world.file("same.yaml", "policy: {maxPods: 25}");
    assert_has(on_ledger(&world, &format!("{replay} {}", same.display())).ok(), "0 of 56 verdicts would change");

    let run = format!("agentrun/{}", blastgate::gate::Run::name_for(&agent.username));
    described(&world, &format!("pa/{approved}"), &["Parked", "Decided", "approved by", "Executed"]);
    described(&world, &format!("le/{}", listed[4]["id"].as_str().unwrap()), &["DeniedByPolicy"]);
    described(&world, &run, &["RunStopped", "cap of 50 entities"]);
    world.admin.blastgate(&format!("resume {}", agent.username)).ok();
    until("the resume's line", || events_of(&lines(&world, ""), &run) == ["run_stopped", "run_resumed"]);
    let metrics = metrics("controller");
    assert_has(&metrics, "blastgate_journal_healthy 1\n");
    assert_has(&metrics, r#"blastgate_outcomes_total{outcome="blast_radius_exhausted"} "#);
    assert!(!metrics.contains(r#"{outcome="blast_radius_exhausted"} 0"#), "{metrics}");
    assert!(
        metrics.contains("blastgate_stopped_runs_total ") && !metrics.contains("stopped_runs_total 0"),
        "{metrics}"
    );
}

#[test]
fn killing_the_controller_under_load_loses_and_repeats_no_event() {
    let world = World::alone();
    let (agent, dev, prod) = (world.agent(), world.namespace("dev"), world.namespace("prod"));
    // Only the controller frees a denied request's place in the queue.
    world.install(&json!({"approval": {"maxOpen": 45}}));
    let (admin, done) = (&world.admin, AtomicBool::new(false));
    std::thread::scope(|scope| {
        // Bounded below the run's caps, so that every write is a proposal.
        scope.spawn(|| {
            for round in (0..45).take_while(|_| !done.load(Ordering::Relaxed)) {
                agent.kubectl(&format!("-n {dev} create configmap c{round}")).ok();
                let id = parked_as(agent.kubectl(&format!("-n {prod} create configmap c{round}")));
                admin.patch(&format!("pa/{id}"), &json!({"spec": {"decision": "Denied"}})).ok();
            }
        });
        for _ in 0..if on_loopback() { 8 } else { 2 } {
            world.stop("controller");
            world.start("controller");
        }
        world.stop("controller");
        done.store(true, Ordering::Relaxed);
    });
    let away = world.admin.blastgate(&format!("ledger list --agent {} -o json", agent.username));
    assert_has(&away.stderr, "showing only the LedgerEntry objects still in the cluster");
    assert_eq!(away.json().as_array().unwrap().len(), world.entries(&agent).len());
    world.admin.blastgate("ledger verify").refused("cannot reach the ledger file");
    world.start("controller");
    assert!(journaled(&world, &agent).len() >= 5);
}

#[test]
fn a_removed_tail_shows_and_the_controller_does_not_paper_over_it() {
    let world = World::alone();
    until("a first line", || anchor(&world) != ":");
    world.stop("controller");
    let (head, whole) = (world.admin.get(ANCHOR)["data"].take(), cluster_sh(&["ledger"]));
    let seq: usize = head["seq"].as_str().unwrap().parse().unwrap();
    let short: String = whole.split_inclusive('\n').take(seq - 1).collect();
    let copy = world.file("short.jsonl", &short);
    let found = world.admin.blastgate(&format!("ledger verify --head {} --file {}", anchor(&world), copy.display()));
    assert_eq!(found.code, Some(1));
    assert_has(&found.stdout, &format!("the file ends at seq {}, and the head is seq {seq}", seq - 1));
    if !on_loopback() {
        return; // Only there can a test write to the volume.
    }

    let path = PathBuf::from(std::env::var("CLUSTER_STATE").unwrap()).join("ledger/ledger.jsonl");
    let before = anchor(&world);
    std::fs::write(&path, short + "{\"v\":1,\"se").unwrap();
    world.start("controller");
    until("the anchor to move", || anchor(&world) != before);
    let (found, after) = (on_ledger(&world, "ledger verify"), cluster_sh(&["ledger"]));
    // The other tests need a sound ledger.
    world.stop("controller");
    std::fs::write(&path, whole).unwrap();
    world.admin.patch(ANCHOR, &json!({"data": head})).ok();

    assert_eq!(found.code, Some(1));
    assert_has(&found.stdout, &format!("gap: line {}", seq + 1));
    assert_has(after.lines().nth(seq - 1).unwrap(), r#""event":"torn""#);
}

#[test]
fn pruning_bounds_the_cluster_and_leaves_the_file_whole() {
    let (agent, before, parked, freeze) = {
        let world = World::shared();
        let (agent, dev, prod) = (world.agent_with("edit"), world.namespace("dev"), world.namespace("prod"));
        agent.kubectl(&format!("-n {dev} create secret generic s --from-literal=k=v")).ok();
        let parked = parked_as(agent.kubectl(&format!("-n {prod} create secret generic s --from-literal=k=v")));
        world.decide(&agent, &parked, "Withdrawn").ok();
        world.settled(&parked);
        let spec = json!({"agents": ["nobody"], "until": Timestamp::now()});
        let freeze = json!({"apiVersion": "blastgate.io/v1alpha1", "kind": "Freeze", "metadata": {"name": world.id}, "spec": spec});
        world.admin.send("create", &freeze).ok();
        (agent.clone(), journaled(&world, &agent), parked, format!("freeze/{}", world.id))
    };
    // Nothing younger than a minute is pruned. Other tests run meanwhile.
    let ripe = Timestamp::now() + SignedDuration::from_mins(1);
    until("the entries to age", || Timestamp::now() > ripe);

    let world = World::alone();
    let executed = before.iter().find(|line| line["outcome"] == "executed").unwrap()["id"].as_str().unwrap();
    let has_secrets = |id: &str| world.admin.exists(&format!("-n blastgate-system secrets -l blastgate.io/entry={id}"));
    assert!(has_secrets(executed) && has_secrets(&parked));

    // Room for the executions alone. The refusal is the newer entry, and still goes first.
    let all = world.admin.get("le");
    let outcomes = all["items"].as_array().unwrap().iter().map(|entry| entry["status"]["outcome"].as_str());
    let executions = outcomes.filter(|outcome| matches!(outcome, Some("executed") | None)).count();
    world.install(&json!({"ledger": {"maxEntries": executions}}));
    until("the refusal to go", || !has_secrets(&parked));
    assert!(!world.admin.exists(&format!("le/{parked}")) && !world.admin.exists(&format!("pa/{parked}")));
    assert!(world.admin.exists(&format!("le/{executed}")) && has_secrets(executed));

    world.install(&json!({"ledger": {"retention": "1s"}}));
    until("the execution to go", || !has_secrets(executed));
    assert!(world.entries(&agent).is_empty());
    until("the freeze to go", || events_of(&lines(&world, ""), &freeze) == ["frozen", "unfrozen"]);
    assert_eq!(journaled(&world, &agent), before);
    assert!(lines(&world, "").iter().any(|line| line["settings"]["ledger"]["retention"] == "1s"));
}
