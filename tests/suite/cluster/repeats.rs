//! One request, reviewed again. The tests post the reviews, since a race cannot be had on demand.

use serde_json::{Value, json};

use super::{
    reviews::{post, secret_path},
    support::*,
};

/// The gate's response to an update of a Deployment, which then never lands.
fn review(agent: &Person, old: &Value, new: &Value) -> Value {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "UPDATE", "userInfo": {"username": agent.username},
        "namespace": old["metadata"]["namespace"], "name": old["metadata"]["name"],
        "kind": {"kind": "Deployment"}, "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
        "options": {"fieldManager": "bot"}, "oldObject": old, "object": new,
    }});
    post(&secret_path(), &review.to_string()).json()["response"].take()
}

fn scale(agent: &Person, live: &Value, from: u32, to: u32) -> Value {
    let [old, new] = [from, to].map(|replicas| {
        let mut object = live.clone();
        object["spec"]["replicas"] = replicas.into();
        object
    });
    review(agent, &old, &new)
}

fn live_api(world: &World, word: &str, replicas: u32) -> Value {
    world.admin.get(&format!("-n {} deployment/api", world.namespace_with_api(word, replicas)))
}

fn run_of(world: &World, agent: &Person) -> Value {
    world.admin.get(&format!("agentruns --field-selector spec.agent={}", agent.username))["items"][0].take()
}

#[test]
fn after_a_lost_race_the_reverse_leads_back_to_the_winners_value() {
    let world = World::shared();
    let (agent, api) = (world.agent(), live_api(&world, "dev", 1));
    for from in [1, 2] {
        assert_eq!(scale(&agent, &api, from, 5)["allowed"], true);
    }
    let entries = world.entries(&agent);
    assert_eq!((entries.len(), &run_of(&world, &agent)["status"]["meters"]["writes"]), (1, &json!(1)));
    assert_has(
        entries[0]["spec"]["reverse"]["json"].as_str().unwrap(),
        r#""from":5,"path":["spec","replicas"],"to":2"#,
    );
}

#[test]
fn an_update_that_has_become_graver_is_ruled_on_afresh() {
    let world = World::shared();
    let (agent, api) = (world.agent(), live_api(&world, "dev", 1));
    assert_eq!(scale(&agent, &api, 1, 0)["allowed"], true);

    let mut raised = api.clone();
    raised["metadata"]["labels"] = json!({"environment": "production"});
    assert_eq!(scale(&agent, &raised, 1, 0)["status"]["reason"], "ApprovalRequired");
}

#[test]
fn a_replica_does_not_join_a_write_that_another_has_seen_land() {
    let world = World::shared();
    let (agent, api) = (world.agent(), live_api(&world, "dev", 1));
    assert_eq!(scale(&agent, &api, 1, 5)["allowed"], true);

    // As the other replica does when it admits the way back.
    let token = world.admin.kubectl("-n blastgate-system create token blastgate-webhook").ok();
    let mut config = agent.kubectl("config view --raw -o json").json();
    config["users"][0]["user"] = json!({"token": token.trim()});
    let replica = Person { username: String::new(), kubeconfig: world.file("replica", config.to_string()) };
    let mut run = run_of(&world, &agent);
    run["status"]["tickets"] = json!([]);
    replica.send("replace --validate=false", &run).ok();

    assert_eq!(scale(&agent, &api, 1, 5)["allowed"], true);
    assert_eq!((world.entries(&agent).len(), &run_of(&world, &agent)["status"]["meters"]["writes"]), (2, &json!(2)));
}

#[test]
fn a_clients_retries_keep_one_proposal_open() {
    let world = World::shared();
    let (agent, api) = (world.agent(), live_api(&world, "dev", 1));
    let retry = || {
        assert_eq!(scale(&agent, &api, 1, 5)["allowed"], true);
        (
            world.entries(&agent)[0]["status"]["admission"]["at"].take(),
            run_of(&world, &agent)["status"]["tickets"].take(),
        )
    };
    let (admitted, tickets) = retry();
    let renewed = eventually("a retry", || Some(retry()).filter(|(at, _)| *at != admitted)).1;
    assert_eq!(renewed[0]["id"], tickets[0]["id"]);
    assert_ne!(renewed[0]["until"], tickets[0]["until"], "the entry outlives the ticket by which retries find it");
}

#[test]
fn a_write_that_is_made_again_while_its_target_keeps_changing_is_charged_again() {
    let world = World::shared();
    let (agent, mut api) = (world.agent(), live_api(&world, "dev", 1));
    // As when something takes it back each time, and the controller is not there to see it land.
    until("a second charge", || {
        assert_eq!(scale(&agent, &api, 1, 5)["allowed"], true);
        api["metadata"]["resourceVersion"] = fastrand::u32(..).to_string().into();
        run_of(&world, &agent)["status"]["meters"]["writes"] == 2
    });
    let stages: Vec<_> = world.entries(&agent).iter().map(|entry| entry["status"]["stage"].clone()).collect();
    assert_eq!(stages, ["Admitted", "Admitted"]);
}

#[test]
fn a_race_that_outlasts_its_proposal_ends_as_one_execution_and_one_charge() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 1));
    let api = format!("-n {dev} deployment/api");
    until("a second proposal", || {
        world.admin.kubectl(&format!("annotate {api} --overwrite winner={}", fastrand::u32(..))).ok();
        assert_eq!(scale(&agent, &world.admin.get(&api), 1, 5)["allowed"], true);
        world.entries(&agent).len() == 2
    });
    world.admin.kubectl(&format!("scale {api} --replicas=5")).ok();

    assert_eq!(world.outcomes(&agent), ["scale exec_error", "scale executed"]);
    until("the refund", || run_of(&world, &agent)["status"]["meters"]["writes"] == 1);
}

#[test]
fn a_timestamp_that_a_mutating_webhook_adds_to_a_removal_is_no_part_of_the_request() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    world.admin.kubectl(&format!("-n {prod} label deployment/api canary=true team=shop")).ok();
    let old = world.admin.get(&format!("-n {prod} deployment/api --show-managed-fields"));
    for time in ["noon", "midnight"] {
        let mut new = old.clone();
        new["metadata"]["labels"] = json!({"team": "shop"});
        new["metadata"]["annotations"]["example.com/touched"] = time.into();
        assert_eq!(review(&agent, &old, &new)["status"]["reason"], "ApprovalRequired");
    }
    let entries = world.entries(&agent);
    assert_eq!(entries.len(), 1);
    assert_eq!(world.approve(entries[0]["metadata"]["name"].as_str().unwrap())["phase"], "Executed");
    let metadata = world.admin.get(&format!("-n {prod} deployment/api"))["metadata"].take();
    assert_eq!(metadata["labels"], json!({"team": "shop"}));
    assert!(metadata["annotations"]["example.com/touched"].is_null());
}

#[test]
fn a_diff_far_larger_than_its_object_is_refused_by_name() {
    let world = World::shared();
    let (agent, api) = (world.agent(), live_api(&world, "dev", 1));
    let [old, new] = [0, 1].map(|value| {
        let mut object = api.clone();
        object["spec"]["k".repeat(20_000)] = (0..1000).map(|key| (key.to_string(), json!(value))).collect();
        object
    });
    assert_has(review(&agent, &old, &new)["status"]["message"].as_str().unwrap_or("allowed"), "too many fields");
}
