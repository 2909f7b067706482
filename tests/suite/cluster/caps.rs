//! A run's caps hold exactly, whatever the concurrency.

use serde_json::json;

use super::support::*;

pub fn meters(world: &World, agent: &Person) -> serde_json::Value {
    world.admin.get(&format!("agentruns --field-selector spec.agent={}", agent.username))["items"][0]["status"].take()
}

pub fn config_maps(namespace: &str, count: usize) -> serde_json::Value {
    let map = |n| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("m{n}"), "namespace": namespace, "labels": {"mine": "yes"}}, "data": {"n": format!("{n}")}});
    json!({"apiVersion": "v1", "kind": "List", "items": (0..count).map(map).collect::<Vec<_>>()})
}

#[test]
fn sixty_four_writers_and_a_restart_against_a_cap_of_25_change_25_things() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    world.admin.send("create", &config_maps(&dev, 64)).ok();
    world.install(&json!({"agents": {"overrides": {&agent.username: {"budget": {"writes": 25}}}}}));
    // Restarted, every replica has the new settings for certain.
    world.stop("webhook");
    world.start("webhook");

    let (answered, first_answer) = std::sync::mpsc::channel();
    // Retries wait out the restart. Spinning, they would slow it past the time for which a charge is held.
    let restart = parking_lot::RwLock::new(());
    std::thread::scope(|writers| {
        for n in 0..64 {
            let (agent, dev, answered, restart) = (&agent, &dev, answered.clone(), &restart);
            writers.spawn(move || {
                until("an answer", || {
                    drop(restart.read());
                    let ran = agent.kubectl(&format!("-n {dev} label configmap/m{n} touched=yes"));
                    assert!(!ran.stderr.contains("(ApprovalRequired)"), "{}", ran.stderr);
                    ran.code == Some(0) || ran.stderr.contains("(BlastRadiusExhausted)")
                });
                let _ = answered.send(());
            });
        }
        first_answer.recv().unwrap();
        let _restarting = restart.write();
        world.stop("webhook");
        world.start("webhook");
    });

    let touched = world.admin.kubectl(&format!("-n {dev} get configmaps -l touched -o name")).ok().lines().count();
    let outcomes = world.outcomes(&agent);
    let count = |outcome: &str| outcomes.iter().filter(|line| line.ends_with(outcome)).count();
    assert_eq!((touched, count("executed"), &meters(&world, &agent)["meters"]["writes"]), (25, 25, &json!(25)));
}

#[test]
fn a_collection_delete_stops_at_the_cap_and_the_stopped_run_only_counts_what_follows() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("edit"), world.namespace("dev"));
    world.admin.send("create", &config_maps(&dev, 60)).ok();
    let left = || world.admin.kubectl(&format!("-n {dev} get configmaps -l mine -o name")).ok().lines().count();

    let purge = format!("delete --raw /api/v1/namespaces/{dev}/configmaps?labelSelector=mine");
    let answer = agent.kubectl(&purge).refused("was stopped at its cap of 50 entities");
    assert_has(&answer, &format!("configmap {dev}/m0"));
    assert_has(&answer, "blastgate undo --run ");
    agent.kubectl(&purge).refused("(BlastRadiusExhausted)");

    assert_eq!(left(), 10);
    let mut expected = vec!["delete executed"; 50];
    expected.push("delete blast_radius_exhausted");
    assert_eq!(world.outcomes(&agent), expected);
    assert_eq!(meters(&world, &agent)["refusedAttempts"], 1);
}

#[test]
fn the_agent_is_warned_near_a_cap_and_repeated_reviews_cost_nothing() {
    // A race that other tests' load drew out would be charged again, and only later given back.
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let created = agent.send("create", &config_maps(&dev, 40));
    assert_has(&created.stderr, "Warning: blastgate: this run has 10 of 50 entities left");
    created.ok();

    // The API server reviews each of these again every time that it loses a race.
    std::thread::scope(|writers| {
        for n in 0..8 {
            let (agent, dev) = (&agent, &dev);
            writers.spawn(move || {
                agent.patch(&format!("-n {dev} configmap/m0"), &json!({"data": {format!("k{n}"): "v"}})).ok()
            });
        }
    });
    until("one charge for each", || meters(&world, &agent)["meters"]["writes"] == 48);
    assert_eq!(world.outcomes(&agent).iter().filter(|line| *line == "update executed").count(), 8);
}

#[test]
fn a_flood_of_questions_fills_a_bounded_queue_and_then_stops_the_run() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace("prod"));
    let answers = agent.send("create", &config_maps(&prod, 100)).refused("already has 20 requests waiting");

    assert_eq!(answers.matches("(ApprovalRequired)").count(), 20);
    assert_has(&answers, "was stopped after 50 denials");
    assert_eq!(world.entries(&agent).len(), 70);
    until("the attempts to be counted", || meters(&world, &agent)["refusedAttempts"] == 30);
    assert!(!world.admin.exists(&format!("-n {prod} configmaps -l mine")));
}

#[test]
fn an_agent_can_be_held_to_a_list_of_systems_and_its_entries_carry_its_release() {
    let world = World::alone();
    let (agent, dev, qa) = (world.agent(), world.namespace("dev"), world.namespace("qa"));
    let account = agent.username.rsplit(':').next().unwrap();
    world.admin.kubectl(&format!("-n agents annotate serviceaccount/{account} blastgate.io/release=prompt-v7")).ok();
    world.install(
        &json!({"agents": {"overrides": {&agent.username: {"budget": {"allowedSystems": ["dev-*"], "kinds": 1}}}}}),
    );
    until("the list", || super::reviews::explained(&agent, &qa)["result"] == "denied");

    agent.kubectl(&format!("-n {qa} create configmap a")).refused("this agent may write only to dev-*");
    assert!(!world.admin.exists(&format!("-n {qa} configmap/a")));
    agent.kubectl(&format!("-n {dev} create configmap a")).ok();
    agent.kubectl(&format!("-n {dev} delete configmap a")).refused("its cap of 1 kinds");
    assert_eq!(world.entries(&agent)[1]["spec"]["actor"]["release"]["release"], "prompt-v7");
}
