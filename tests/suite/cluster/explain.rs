//! `blastgate explain`, with the real kubectl. Nothing that it is asked about may happen.

use serde_json::{Value, json};

use super::support::*;

/// What a write to anything in the namespace would change.
fn state(world: &World, namespace: &str) -> Vec<Value> {
    let listed = world.admin.get(&format!("-n {namespace} deployments,pods,configmaps"));
    let essence = |item: &Value| {
        let meta = &item["metadata"];
        json!([meta["uid"], meta["generation"], meta["deletionTimestamp"], meta["labels"], item["data"]])
    };
    let written = |item: &&Value| item["metadata"]["name"] != "kube-root-ca.crt";
    listed["items"].as_array().unwrap().iter().filter(written).map(essence).collect()
}

fn explain(who: &Person, line: &str) -> Ran {
    who.blastgate(&format!("explain -- {line}"))
}

#[test]
fn each_kind_of_write_is_explained_and_none_happens() {
    let world = World::shared();
    let prod = world.namespace_with_api("prod", 2);
    let before = state(&world, &prod);
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}});
    let file = world.file("objects.json", format!("{}\n{map}", deployment(&prod, "api", 5)));

    for (line, trees, part) in [
        ("delete deployment/api".into(), 1, "verdict: it would be denied"),
        (format!("delete namespace {prod}"), 1, "irreversible"),
        ("delete pods --all".into(), 2, "radius: 1 pod"),
        (format!("delete --raw /api/v1/namespaces/{prod}/pods?labelSelector=app%3Dapi"), 2, "radius: 1 pod"),
        ("scale deployment/api --replicas=0 --timeout=5m".into(), 1, "stopped: 2 pods"),
        ("rollout restart deployment/api".into(), 1, "restarted: 2 pods"),
        ("create configmap made --dry-run=server".into(), 1, "verdict: it would wait for approval"),
        (format!("apply -f {}", file.display()), 2, "spec.replicas: 2 -> 5"),
        (format!("apply --server-side --force-conflicts -f {}", file.display()), 2, "create configmap"),
        ("scale deployment/api --replicas=2".into(), 0, "nothing would change"),
        ("delete pods -l app=none".into(), 0, "kubectl sent no write"),
    ] {
        let ran = explain(&world.admin, &format!("-n {prod} {line}"));
        assert!(ran.stderr.lines().all(|remark| remark.starts_with("kubectl: Warning")), "{ran:?}");
        let told = ran.ok();
        assert_has(&told, part);
        assert_eq!(told.matches("verdict:").count(), trees, "{line}:\n{told}");
        assert_eq!(state(&world, &prod), before, "{line}");
    }
    assert_eq!(world.admin.get(&format!("namespace/{prod}"))["status"]["phase"], "Active");
    assert_eq!(world.admin.get(&format!("le --field-selector spec.action.scope={prod}"))["items"], json!([]));
}

#[test]
fn a_drain_shows_the_cordon_and_each_eviction_and_leaves_the_node_alone() {
    let world = World::shared();
    let (prod, node) = (world.namespace("prod"), format!("node-{}", world.id));
    // Tainted, so that no other test's pod lands on a node that has no kubelet.
    let spec = json!({"taints": [{"key": "test", "effect": "NoSchedule"}]});
    world
        .admin
        .send("create", &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}, "spec": spec}))
        .ok();
    world.delete_later(&format!("node/{node}"));
    for name in ["a", "b"] {
        let spec = json!({"nodeName": node, "containers": [{"name": "app", "image": workload_image(1)}]});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        world.admin.send(&format!("-n {prod} create"), &pod).ok();
    }
    let before = state(&world, &prod);

    let steps = world.admin.blastgate(&format!("explain -o json -- drain {node} --force")).json();
    let verbs: Vec<_> = steps.as_array().unwrap().iter().map(|step| &step["detail"]["action"]["verb"]).collect();
    assert_eq!(verbs, ["cordon", "evict", "evict"]);
    // Whether kubectl sends these deletes as JSON or as protobuf, they must not happen.
    assert_has(&explain(&world.admin, &format!("drain {node} --force --disable-eviction")).stdout, "cordon");
    assert_eq!(state(&world, &prod), before);
    assert!(world.admin.get(&format!("node/{node}"))["spec"]["unschedulable"].is_null());
}

#[test]
fn it_answers_for_an_agent_and_charges_nothing() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let as_agent =
        |line: &str| world.admin.blastgate(&format!("explain --agent {} -- -n {dev} {line}", agent.username));
    assert_has(explain(&agent, &format!("kubectl -n {dev} create configmap a")).ok(), "it would go through");

    let refused = as_agent("create secret generic a");
    assert_eq!(refused.code, Some(1));
    assert_has(&refused.stdout, "the API server would refuse it: secrets is forbidden");

    let freeze = world.admin.blastgate(&format!("freeze --agent {} -o json", agent.username)).json();
    world.delete_later(&format!("freeze/{}", freeze["metadata"]["name"].as_str().unwrap()));
    until("the freeze to show", || as_agent("create configmap a").ok().contains("refused by a freeze"));
    assert!(!world.admin.exists(&format!("-n {dev} configmap/a")));
    world.admin.blastgate(&format!("runs {}", agent.username)).refused("has a run");
}

#[test]
fn what_cannot_be_a_dry_run_is_refused_with_the_reason() {
    let world = World::shared();
    let dev = world.namespace_with_api("dev", 1);
    let (before, own) = (state(&world, &dev), world.admin.kubeconfig.display());
    for (line, cause) in [
        ("exec deployment/api -- true".into(), "exec has no dry run"),
        (format!("delete deployment/api --kubeconfig {own}"), "--kubeconfig would take kubectl round the dry run"),
        ("scale deployment/missing --replicas=1".into(), "kubectl: error"),
        ("rollout status deployment/api".into(), "it began to wait"),
    ] {
        explain(&world.admin, &format!("-n {dev} {line}")).refused(cause);
    }
    let token = explain(&world.admin, &format!("-n {dev} create token default"));
    assert_eq!(token.code, Some(1));
    assert_has(&token.stdout, "cannot be explained: it has no dry run");
    assert_eq!(state(&world, &dev), before);
}
