//! Refused requests cost the store next to nothing, and writes that never happened cost the agent nothing.

use serde_json::json;

use super::{
    caps::{config_maps, meters},
    support::*,
};

#[test]
fn a_flood_is_counted_in_batches_then_turned_away_and_others_are_served() {
    // Beside other tests, the flood might never outrun the limit.
    let world = World::alone();
    let (agent, other, prod, dev) = (world.agent(), world.agent(), world.namespace("prod"), world.namespace("dev"));
    let waiting = parked_as(agent.kubectl(&format!("-n {prod} create configmap asked")));
    let run =
        || world.admin.get(&format!("agentruns --field-selector spec.agent={}", agent.username))["items"][0].take();

    let (batch, mut sent) = (config_maps(&prod, 500), 500);
    let flood = || agent.send("create --validate=false", &batch).refused("Not executed");
    flood();
    let answers = eventually("the limit", || {
        sent += 1500;
        let answers =
            std::thread::scope(|senders| [(); 3].map(|()| senders.spawn(flood)).map(|one| one.join().unwrap()));
        answers.into_iter().find(|answers| answers.contains("(RateLimited)"))
    });
    assert_has(&answers, "the limit is 1000 in a row, then 20 a second");
    other.kubectl(&format!("-n {dev} create configmap served")).ok();

    // Of each batch, 19 are the questions that were parked the first time, and are answered from their entries.
    let entries = world.entries(&agent).len() as u64;
    assert_eq!(entries, 70);
    let counted = sent - 50 - 19 * (sent / 500);
    until("the attempts to be counted", || run()["status"]["refusedAttempts"].as_u64() >= Some(counted));
    let rewrites = run()["metadata"]["generation"].as_u64().unwrap() - entries;
    assert!(rewrites < counted / 10, "{rewrites} writes of the run for {counted} attempts");
    assert!(!world.admin.exists(&format!("-n {prod} configmaps -l mine")));

    assert_eq!(world.approve(&waiting)["phase"], "Executed");
    world.admin.blastgate(&format!("resume {}", agent.username)).ok();
    until("the agent to be served", || agent.kubectl(&format!("-n {dev} create configmap calm")).code == Some(0));
}

#[test]
fn a_write_that_was_charged_and_never_recorded_is_given_back() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    agent.kubectl(&format!("-n {dev} create configmap landed")).ok();

    // This leaves what a webhook leaves that dies between the charge and the entry.
    let name = format!("no-entries-{}", world.id);
    let rule = json!({"apiGroups": ["blastgate.io"], "apiVersions": ["*"], "resources": ["ledgerentries"], "operations": ["CREATE"]});
    let check = json!({"expression": format!("object.spec.actor.username != {:?}", agent.username)});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]})),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]})),
    ] {
        let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        world.admin.send("create", &object).ok();
        world.delete_later(&format!("{kind}/{name}"));
    }
    let mut tries = 0;
    until("an entry to be refused", || {
        tries += 1;
        agent.kubectl(&format!("-n {dev} create configmap try{tries}")).stderr.contains("could not store its record")
    });
    assert_eq!(meters(&world, &agent)["meters"]["writes"], tries + 1);

    until("the refund", || meters(&world, &agent)["refundedWrites"] == 1);
    assert_eq!(meters(&world, &agent)["meters"]["writes"], tries);
    assert_eq!(world.outcomes(&agent), vec!["create executed"; tries]);
    assert!(!world.admin.exists(&format!("-n {dev} configmap/try{tries}")));
}
