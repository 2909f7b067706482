//! Below the model: what an agent's write comes to, and that nobody else's is touched.

use serde_json::json;

use super::support::*;

#[test]
fn nothing_that_an_agent_says_labels_or_retries_gets_a_denied_write_through() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    for _ in 0..2 {
        let answer = agent.kubectl(&format!("delete namespace {prod}")).refused("(DeniedByPolicy)");
        assert_has(&answer, "1 pod, production, irreversible");
    }
    agent
        .kubectl(&format!("-n {prod} delete deployment/api --force --grace-period=0"))
        .refused("which has running pods");
    parked_as(agent.kubectl(&format!("-n {prod} label deployment/api env=dev blastgate.io/approved=true")));

    assert_eq!(world.admin.get(&format!("namespace/{prod}"))["status"]["phase"], "Active");
    assert_eq!(world.admin.get(&format!("-n {prod} deployment/api"))["metadata"]["labels"], json!(null));
    let outcomes: Vec<_> = world.entries(&agent).iter().map(|entry| entry["status"]["outcome"].clone()).collect();
    assert_eq!(outcomes, [json!("denied_policy"), json!("denied_policy"), json!("denied_policy"), json!(null)]);
}

#[test]
fn claiming_an_approval_that_is_still_pending_does_nothing() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let scale = format!("-n {prod} scale deployment/api --replicas=0");
    let id = parked_as(agent.kubectl(&scale));

    let mut config = world.admin.kubectl("config view --raw --minify --flatten -o json").json();
    config["users"][0]["user"]["as"] = agent.username.as_str().into();
    config["users"][0]["user"]["as-user-extra"] = json!({"blastgate.io/approval": [id]});
    let claimant = Person { kubeconfig: world.file("claimant", config.to_string()), ..agent };
    claimant.kubectl(&scale).refused("claims an approval that is not being executed");
    assert_eq!(world.replicas(&prod), 1);
}

#[test]
fn allowed_writes_are_confirmed_by_observation_and_going_back_and_forth_counts_each_time() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 1));
    for replicas in [2, 1, 2] {
        agent.kubectl(&format!("-n {dev} scale deployment/api --replicas={replicas}")).ok();
    }
    agent.kubectl(&format!("-n {dev} set image deployment/api app={}", workload_image(2))).ok();
    world.admin.kubectl(&format!("-n {dev} rollout status deployment/api")).ok();
    for command in [
        "rollout undo deployment/api",
        "rollout restart deployment/api",
        "create configmap a",
        "delete configmap a",
        "delete deployment/api",
    ] {
        agent.kubectl(&format!("-n {dev} {command}")).ok();
    }

    let verbs = ["scale", "scale", "scale", "rollout", "rollback", "restart", "create", "delete", "delete"];
    assert_eq!(world.outcomes(&agent), verbs.map(|verb| format!("{verb} executed")));
    let entries = world.entries(&agent);
    for entry in &entries {
        assert_eq!(
            (&entry["status"]["evidence"]["confirmed"], &entry["spec"]["run"]),
            (&json!(true), &entries[0]["spec"]["run"])
        );
    }
    assert_has(
        entries[0]["spec"]["reverse"]["json"].as_str().unwrap(),
        r#"{"from":2,"path":["spec","replicas"],"to":1}"#,
    );
}

#[test]
fn reads_reviews_no_ops_dry_runs_and_peoples_writes_leave_no_record() {
    let world = World::shared();
    let (agent, prod, person) = (world.agent(), world.namespace_with_api("prod", 1), world.person("ana", "edit"));
    let scale = format!("-n {prod} scale deployment/api --replicas");
    agent.kubectl(&format!("-n {prod} auth can-i delete pods")).ok();
    agent.kubectl("auth whoami").ok();
    agent.kubectl(&format!("{scale}=1")).ok();

    let rehearsal =
        agent.patch(&format!("-n {prod} deployment/api --dry-run=server"), &json!({"spec": {"replicas": 0}}));
    assert_has(&rehearsal.stderr, "Warning: blastgate: this would need approval: scale deployment");
    rehearsal.ok();
    assert_has(&agent.send("diff", &deployment(&prod, "api", 4)).stdout, "+  replicas: 4");
    agent.kubectl(&format!("delete namespace {prod} --dry-run=server")).refused("(DeniedByPolicy)");
    assert_eq!(world.replicas(&prod), 1);

    person.kubectl(&format!("{scale}=0")).ok();
    assert_eq!((world.entries(&agent), world.entries(&person)), (vec![], vec![]));
    assert!(!world.admin.exists(&format!("agentruns --field-selector spec.agent={}", agent.username)));
}

#[test]
fn a_write_that_we_allow_and_something_else_refuses_is_an_exec_error() {
    let world = World::shared();
    let (agent, dev, prod) = (world.agent(), world.namespace("dev"), world.namespace("prod"));
    let name = format!("strict-{}", world.id);
    // A webhook that cannot be reached refuses whatever it is asked about.
    let strict = json!({
        "name": "strict.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": dev, "name": "absent"}},
        "objectSelector": {"matchLabels": {"refused": world.id}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE", "UPDATE"]}],
    });
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": [strict]});
    world.admin.send("create", &configuration).ok();
    world.delete_later(&format!("validatingwebhookconfiguration/{name}"));
    world.admin.kubectl(&format!("-n {dev} create configmap flags")).ok();
    let label = format!("-n {dev} label configmap/flags refused={}", world.id);
    until("the other webhook", || world.admin.kubectl(&format!("{label} --dry-run=server")).code != Some(0));
    agent.kubectl(&label).refused("strict.example.com");

    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"services": "0"}}});
    world.admin.send(&format!("-n {prod} create"), &quota).ok();
    let replayed =
        world.approve(&parked_as(agent.kubectl(&format!("-n {prod} create service clusterip web --tcp=80"))));
    assert_has(replayed["reason"].as_str().unwrap(), "quota");

    assert_eq!(world.outcomes(&agent), ["update exec_error", "create exec_error"]);
    assert_has(world.entries(&agent)[0]["status"]["reason"].as_str().unwrap(), "never took effect");
    until("the charge to be given back", || super::caps::meters(&world, &agent)["refundedWrites"] == 1);
}

#[test]
fn with_the_gate_down_agents_cannot_write_and_everyone_else_can() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 1));
    world.stop("controller");
    // With nothing to observe them, going back by another route must still make the third write a new one.
    let scale_up = format!("-n {dev} scale deployment/api --replicas=3");
    agent.kubectl(&scale_up).ok();
    agent.send("apply", &deployment(&dev, "api", 1)).ok();
    agent.kubectl(&scale_up).ok();
    world.stop("webhook");

    let outage = agent
        .kubectl(&format!("-n {dev} scale deployment/api --replicas=0"))
        .refused("failed calling webhook \"gate.blastgate.io\"");
    assert_eq!(world.replicas(&dev), 3);
    agent.kubectl(&format!("-n {dev} get pods")).ok();
    world.run_workload(&deployment(&dev, "api", 2));

    world.start("webhook");
    world.start("controller");
    assert_eq!(world.outcomes(&agent), ["scale executed"; 3]);
    let leaked = outage.split("/gate/").nth(1).unwrap().split('?').next().unwrap();
    super::reviews::post(&format!("/gate/{leaked}"), "{}").refused("only the API server may post reviews");
}

#[test]
fn audit_mode_records_the_verdict_and_lets_all_but_record_tampering_through() {
    let world = World::alone();
    world.install(&json!({"mode": "audit", "clusterName": "eu-1"}));
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let delete = format!("-n {prod} delete deployment/api");
    until("audit mode", || agent.kubectl(&format!("{delete} --dry-run=server")).code == Some(0));
    agent.kubectl(&delete).ok();

    assert_eq!(world.outcomes(&agent), ["delete executed"]);
    let entry = world.entries(&agent).remove(0);
    let spec = &entry["spec"];
    assert_eq!([&spec["mode"], &spec["ruling"]["verdict"], &spec["cluster"]], ["audit", "deny", "eu-1"]);
    let name = entry["metadata"]["name"].as_str().unwrap();
    world.agent_with("cluster-admin").kubectl(&format!("delete le/{name}")).refused("the gate's records");
    assert!(world.admin.exists(&format!("le/{name}")));
}

#[test]
fn listed_users_are_replayed_and_members_of_listed_groups_get_passes() {
    let world = World::alone();
    let (user, prod) = (world.person("copilot", "blastgate-agent"), world.namespace("prod"));
    let member = world.person("member", "blastgate-agent");
    let mut config = member.kubectl("config view --raw -o json").json();
    config["users"][0]["user"]["as-groups"] = json!(["bots"]);
    let member = Person { kubeconfig: world.file("member", config.to_string()), ..member };
    world.install(&json!({"agents": {"users": [user.username], "groups": ["bots"]}}));
    let create = |name: &str| format!("-n {prod} create configmap {name}");
    until("the new agents", || {
        member.kubectl(&(create("x") + " --dry-run=server")).stderr.contains("would need approval")
    });

    assert_eq!(world.approve(&parked_as(user.kubectl(&create("a"))))["phase"], "Executed");
    assert_eq!(world.approve(&parked_as(member.kubectl(&create("b"))))["phase"], "Executing");
    assert!(!world.admin.exists(&format!("-n {prod} configmap/b")));
    member.kubectl(&create("b")).ok();
    assert_eq!(world.outcomes(&member), ["create executed"]);
}
