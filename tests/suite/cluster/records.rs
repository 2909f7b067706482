//! Who may decide, and that nobody but the gate writes its records.

use serde_json::json;

use super::support::*;

const RECORDS: &str = "no agent may decide on, edit or delete the gate's records";

#[test]
fn an_agent_with_cluster_admin_rights_cannot_approve_edit_or_delete_a_record() {
    let world = World::shared();
    let (asker, other, prod) =
        (world.agent_with("cluster-admin"), world.agent_with("cluster-admin"), world.namespace("prod"));
    let id = parked_as(asker.kubectl(&format!("-n {prod} create configmap flags")));
    let records = || [format!("pa/{id}"), format!("le/{id}")].map(|record| world.admin.get(&record));
    let before = records();
    let forged = |choice| json!([{"decision": choice, "by": "ana", "via": "cli", "at": "2030-01-01T00:00:00Z"}]);

    for agent in [&asker, &other] {
        world.decide(agent, &id, "Approved").refused(RECORDS);
        for choice in ["Approved", "Withdrawn"] {
            agent.patch(&format!("pa/{id}"), &json!({"spec": {"decisions": forged(choice)}})).refused(RECORDS);
        }
        agent.patch(&format!("le/{id}"), &json!({"status": {"decisions": forged("Approved")}})).refused(RECORDS);
        agent.kubectl(&format!("delete pa/{id}")).refused(RECORDS);
        agent.kubectl(&format!("delete le/{id}")).refused(RECORDS);
        agent.kubectl(&format!("delete agentruns --field-selector spec.agent={}", agent.username)).refused(RECORDS);
    }
    asker.kubectl("delete crd ledgerentries.blastgate.io").refused("part of the gate");
    asker.kubectl("-n blastgate-system delete configmap blastgate-settings").refused("part of the gate");

    assert_eq!(records(), before);
    assert!(!world.admin.exists(&format!("-n {prod} configmap/flags")));
    assert!(
        world.outcomes(&other).iter().all(|outcome| outcome.ends_with("denied_policy")),
        "each attempt is in the ledger"
    );
    assert!(world.entries(&other).len() >= 6);
}

#[test]
fn only_the_approve_verb_decides_and_nobody_forges_or_erases() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace("prod"));
    let role = format!("patcher-{}", world.id);
    world.admin.kubectl(&format!("create clusterrole {role} --verb=get,patch --resource=pendingapprovals")).ok();
    world.delete_later(&format!("clusterrole/{role}"));
    let (bystander, approver) = (world.person("bo", &role), world.person("ana", "blastgate-approver"));
    let id = parked_as(agent.kubectl(&format!("-n {prod} create configmap flags")));
    let pa = format!("pa/{id}");
    let before = world.admin.get(&pa);

    world.decide(&bystander, &id, "Approved").refused("lacks the verb \"approve\"");
    world.decide(&approver, &id, "perhaps").refused("must be Approved or Denied, not \"perhaps\"");
    approver.patch(&pa, &json!({"spec": {"reason": "fine"}})).refused("must come together with spec.decision");
    world
        .admin
        .patch(&pa, &json!({"spec": {"blastRadius": {"severity": "Low"}}}))
        .refused("only spec.decision and spec.reason");
    world.admin.patch(&pa, &json!({"status": {"phase": "Executed"}})).refused("only the gate sets a record's status");
    world
        .admin
        .patch(&format!("le/{id}"), &json!({"spec": {"run": "other"}}))
        .refused("only the gate creates, changes and removes");
    world.admin.kubectl(&format!("delete le/{id}")).refused("only the gate creates, changes and removes");
    agent.kubectl(&format!("get le/{id}")).refused("cannot get resource \"ledgerentries\"");
    assert_eq!(world.admin.get(&pa), before);

    world.decide(&approver, &id, " approved ").ok();
    assert_eq!(world.settled(&id)["phase"], "Executed");
    bystander.kubectl(&format!("label {pa} seen=yes")).ok();
    let decisions = world.admin.get(&pa)["spec"]["decisions"].take();
    assert_eq!((decisions.as_array().unwrap().len(), &decisions[0]["by"]), (1, &json!(approver.username)));
}

#[test]
fn chart_values_alone_give_namespaces_their_approvers_and_critical_requests_two() {
    let world = World::alone();
    let (agent, payments, prod) =
        (world.agent(), world.namespace_with_api("payments-prod", 1), world.namespace("prod"));
    let [ana, bo, cy] = ["ana", "bo", "cy"].map(|name| world.person(name, "view"));
    let team = json!({"namespaces": ["payments-*"], "users": [ana.username, bo.username]});
    world.install(
        &json!({"approvers": {"users": [cy.username], "namespaces": [team]}, "policy": {"criticalApprovals": 2}}),
    );
    until("the new settings", || super::reviews::explained(&agent, &payments)["ruling"]["approvers"].is_object());

    let elsewhere = parked_as(agent.kubectl(&format!("-n {prod} create configmap flags")));
    world.decide(&ana, &elsewhere, "Approved").refused("lacks the verb \"approve\"");

    let id = parked_as(agent.kubectl(&format!("-n {payments} scale deployment/api --replicas=0")));
    world.decide(&cy, &id, "Approved").refused("policy wants this approved by one of");
    world.decide(&ana, &id, "Approved").ok();
    world.decide(&ana, &id, "Approved").refused("policy wants another person");
    until("the first decision", || world.admin.get(&format!("le/{id}"))["status"]["decisions"].is_array());
    assert_eq!(world.replicas(&payments), 1);
    world.decide(&bo, &id, "Approved").ok();
    assert_eq!((&world.settled(&id)["phase"], world.replicas(&payments)), (&json!("Executed"), 0));
}
