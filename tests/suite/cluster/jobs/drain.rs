//! `kubectl drain`, on a node that exists only as an object, so that no other test's pods are on it.

use serde_json::json;

use super::*;

/// With no grace period, a pod goes without a kubelet's help.
fn run_pod(world: &World, namespace: &str, name: &str, node: &str) {
    let spec = json!({
        "nodeName": node,
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "app", "image": workload_image(1)}],
    });
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"app": name}});
    world.admin.send("create", &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).ok();
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    world.admin.patch(&format!("-n {namespace} pod/{name} --subresource=status"), &ready).ok();
}

#[test]
fn a_drain_is_one_question_outlasts_a_disruption_budget_and_counts_against_no_cap() {
    let world = World::shared();
    let (admin, agent, node) = (&world.admin, world.agent(), format!("spare-{}", world.id));
    let (prod, dev) = (world.namespace("prod"), world.namespace("dev"));
    let spec = json!({"taints": [{"key": "example.com/made-up", "effect": "NoSchedule"}]});
    admin.send("create", &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}, "spec": spec})).ok();
    admin.kubectl(&format!("create clusterrole {node} --verb=patch --resource=nodes --resource-name={node}")).ok();
    admin.kubectl(&format!("create clusterrolebinding {node} --clusterrole={node} --user={}", agent.username)).ok();
    ["node", "clusterrole", "clusterrolebinding"].iter().for_each(|kind| world.delete_later(&format!("{kind}/{node}")));
    for (namespace, name) in [(&prod, "api"), (&prod, "db"), (&dev, "tool")] {
        run_pod(&world, namespace, name, &node);
    }
    admin.kubectl(&format!("-n {prod} create pdb db --selector=app=db --min-available=1")).ok();
    let probe = format!("explain -o json -- -n {prod} delete pod/db");
    until("the gate to see the budget", || admin.blastgate(&probe).stdout.contains("breaks-disruption-budget"));

    let drain = format!("drain {node} --force --ignore-daemonsets --timeout=120s");
    let id = parked_as(agent.kubectl(&drain));
    let radius = admin.get(&format!("pa/{id}"))["spec"]["blastRadius"].take();
    assert_eq!((&radius["affected"]["effect"], &radius["protection"]), (&json!("drained"), &json!("Protected")));
    assert!(radius["affected"]["count"].as_u64() >= Some(3), "{radius}");
    assert!([&prod, &dev].iter().all(|name| radius["scopes"].as_array().unwrap().contains(&json!(name))), "{radius}");
    assert_has(radius["findings"].to_string(), "breaks-disruption-budget");
    assert_eq!(admin.get(&format!("node/{node}"))["spec"]["unschedulable"], json!(null));
    assert!(admin.exists(&format!("-n {dev} pod/tool")), "kubectl went on after the refused cordon");

    approve_job(&world, &id);
    let output = std::thread::scope(|scope| {
        let draining = scope.spawn(|| agent.kubectl(&drain));
        until("the budget to hold an eviction back", || {
            world.entries(&agent).len() == 4 && !admin.exists(&format!("-n {prod} pod/api"))
        });
        assert!(admin.exists(&format!("-n {prod} pod/db")));
        admin.kubectl(&format!("-n {prod} delete pdb/db")).ok();
        draining.join().unwrap()
    });
    assert_has(&output.stderr, "will retry");
    assert_has(output.ok(), "drained");
    assert!(!admin.exists(&format!("-n {prod} pod/db")) && !admin.exists(&format!("-n {dev} pod/tool")));
    assert_eq!(questions(&world, &agent).len(), 1);
    let runs = admin.get("agentruns")["items"].take();
    let run = runs.as_array().unwrap().iter().find(|run| run["spec"]["agent"] == agent.username).unwrap();
    assert_eq!(run["status"]["meters"], json!({}));

    // A pod that came later was not shown.
    run_pod(&world, &prod, "late", &node);
    parked_as(agent.kubectl(&format!("-n {prod} delete pod/late")));
    assert!(admin.exists(&format!("-n {prod} pod/late")));
}
