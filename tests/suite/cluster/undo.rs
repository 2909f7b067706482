//! Taking back what agents did.

use serde_json::{Value, json};

use super::{caps::config_maps, support::*};

fn undo_all(who: &Person, agent: &Person, flags: &str) -> Ran {
    who.blastgate(&format!("undo --agent {} --since 1h {flags}", agent.username))
}

/// Each entry's result, oldest first, from an undo that exits with `code`.
#[track_caller]
fn results(ran: Ran, code: i32) -> Vec<String> {
    assert_eq!(ran.code, Some(code), "{ran:#?}");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    let line = |item: &Value| match item["detail"].as_str() {
        Some(detail) => format!("{}: {detail}", item["result"].as_str().unwrap()),
        None => item["result"].as_str().unwrap().to_owned(),
    };
    report["items"].as_array().unwrap().iter().rev().map(line).collect()
}

fn entry_names(world: &World, agent: &Person) -> Vec<String> {
    world.entries(agent).iter().map(|entry| entry["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

/// Objects without the fields that the server sets.
fn contents(world: &World, what: &str) -> Vec<Value> {
    let mut list = world.admin.get(what);
    let mut objects = list["items"].as_array_mut().map(std::mem::take).unwrap_or_else(|| vec![list]);
    for object in &mut objects {
        object["status"].take();
        for field in ["uid", "resourceVersion", "creationTimestamp", "generation"] {
            object["metadata"][field] = Value::Null;
        }
    }
    objects
}

/// Runs an agent's command to its effect, approving it if it is parked.
#[track_caller]
fn force(world: &World, agent: &Person, line: &str) {
    let ran = agent.kubectl(line);
    if ran.code != Some(0) {
        assert_eq!(world.approve(&parked_as(ran))["phase"], "Executed");
    }
}

#[test]
fn a_loop_aimed_at_412_objects_stops_at_25_and_one_command_puts_them_back() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    world.admin.send("create", &config_maps(&dev, 412)).ok();
    let all = format!("-n {dev} configmaps -l mine");
    let originals = contents(&world, &all);
    world.install(&json!({"agents": {"overrides": {&agent.username: {"budget": {"writes": 25}}}}}));
    // Restarted, every replica has the new settings for certain. The controller stays away, so nothing is observed.
    world.stop("webhook");
    world.start("webhook");
    world.stop("controller");

    let mut attempts = (0..412).map(|n| agent.kubectl(&format!("-n {dev} delete configmap/m{n} --wait=false")));
    let answer = attempts.find(|ran| ran.code != Some(0)).unwrap().refused("(BlastRadiusExhausted)");
    assert_has(&answer, "stopped at its cap of 25 writes");
    assert_has(&answer, &format!("configmap {dev}/m0"));
    assert_eq!(contents(&world, &all).len(), 412 - 25);

    let command = answer.lines().find_map(|line| line.trim().strip_prefix("blastgate undo")).unwrap();
    assert_has(world.admin.blastgate(&format!("undo {command} --dry-run")).ok(), "25 to undo");
    world.admin.blastgate(&format!("undo {command}")).refused("no terminal to confirm on; pass --yes");
    assert_eq!(contents(&world, &all).len(), 412 - 25);

    assert_has(world.admin.blastgate(&format!("undo {command} --yes")).ok(), "25 undone");
    assert_eq!(contents(&world, &all), originals);
    world.start("controller");
    assert_eq!(world.outcomes(&agent).iter().filter(|line| *line == "delete executed").count(), 25);
}

#[test]
fn chains_of_writes_go_back_in_one_step_and_only_once() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 3));
    let before = world.admin.get(&format!("-n {dev} deployment/api"));
    for line in [
        "scale deployment/api --replicas=5",
        &format!("set image deployment/api app={}", workload_image(2)),
        "scale deployment/api --replicas=7",
        "create configmap passing --from-literal=a=1",
        "label configmap passing b=2",
        "delete configmap passing",
        "create deployment made --image=none --replicas=0",
        "set env deployment/made A=1",
        &format!("create job made --image={}", workload_image(1)),
    ] {
        force(&world, &agent, &format!("-n {dev} {line}"));
    }
    let generation = || world.admin.get(&format!("-n {dev} deployment/api"))["metadata"]["generation"].as_u64();
    world.admin.kubectl(&format!("-n {dev} rollout status deployment/api --timeout=120s")).ok();
    let written = generation().unwrap();

    assert_eq!(results(undo_all(&world.admin, &agent, "-y -o json"), 0), ["undone"; 9]);
    assert_eq!(world.admin.get(&format!("-n {dev} deployment/api"))["spec"], before["spec"]);
    // The Deployment's controller adds one of its own, when it notes the new revision.
    assert!(generation().unwrap() <= written + 2);
    assert!(!world.admin.exists(&format!("-n {dev} configmap/passing deployment/made job/made")));

    world.admin.kubectl(&format!("-n {dev} scale deployment/api --replicas=7")).ok();
    assert_has(undo_all(&world.admin, &agent, "").ok(), "Nothing was changed: 9 already undone");
    assert_eq!(world.replicas(&dev), 7);
}

#[test]
fn later_changes_by_others_are_reported_and_kept() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("cluster-admin"), world.namespace("dev"));
    let made = format!("dev-made-{}", world.id);
    world.delete_later(&format!("namespace/{made}"));
    world.admin.send("create", &config_maps(&dev, 3)).ok();
    for line in ["label cm m0 a=agent", "label cm m1 a=agent", "delete cm m2", "create cm new"] {
        agent.kubectl(&format!("-n {dev} {line}")).ok();
    }
    force(&world, &agent, &format!("create namespace {made}"));
    force(&world, &agent, &format!("-n {dev} create token default"));
    world.outcomes(&agent);
    for line in ["label cm m0 a=mine --overwrite", "label cm m1 b=mine", "create cm m2", "label cm new b=mine"] {
        world.admin.kubectl(&format!("-n {dev} {line}")).ok();
    }
    world.admin.kubectl(&format!("-n {made} create secret generic mine")).ok();
    let theirs = format!("-n {dev} configmap m0 m2 new");
    let before = world.admin.get(&theirs);

    let mut found = results(undo_all(&world.admin, &agent, "-y -o json"), 1);
    assert_has(found.pop().unwrap(), "irreversible: a token stays valid");
    assert_eq!(
        found,
        [
            "conflict: metadata.labels.a has been changed since",
            "undone",
            "conflict: another object has taken its name",
            "conflict: metadata.labels.b has been changed since",
            "conflict: removing it would also delete secret mine",
        ]
    );
    assert_eq!(world.admin.get(&theirs), before);
    assert_eq!(world.admin.get(&format!("-n {dev} cm m1"))["metadata"]["labels"], json!({"mine": "yes", "b": "mine"}));

    world.admin.kubectl(&format!("-n {made} delete secret mine")).ok();
    assert_eq!(results(undo_all(&world.admin, &agent, "-y -o json"), 1)[4], "undone");
    until("the namespace to go", || !world.admin.exists(&format!("namespace/{made}")));
}

#[test]
fn jobs_services_pods_claims_and_owned_objects_really_come_back() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("cluster-admin"), world.namespace("dev"));
    let admin = |line: &str| world.admin.kubectl(&format!("-n {dev} {line}")).ok();
    let get = |what: &str| world.admin.get(&format!("-n {dev} {what}"));
    let image = workload_image(1);
    for line in ["create service nodeport kept --tcp=80", "create service nodeport lost --tcp=80", "create cm owner"] {
        admin(line);
    }
    admin(&format!("create job work --image={image}"));
    admin(&format!("run solo --image={image} --grace-period=1"));
    admin("create cm departed");
    let owned_by = |name: &str, owner: &str| {
        let uid = &get(&format!("cm {owner}"))["metadata"]["uid"];
        let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": uid}]);
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "ownerReferences": owners}})
    };
    let storage = json!({"storage": "1Mi"});
    let modes = json!(["ReadWriteOnce"]);
    let volume =
        json!({"capacity": storage, "accessModes": modes, "storageClassName": dev, "hostPath": {"path": "/unused"}});
    let claim = json!({"resources": {"requests": storage}, "accessModes": modes, "storageClassName": dev});
    let applied =
        |n| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "applied"}, "data": {"n": n}});
    world.delete_later(&format!("pv/{dev}"));
    for object in [
        owned_by("child", "owner"),
        owned_by("orphan", "departed"),
        applied("1"),
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": dev}, "spec": volume}),
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}),
    ] {
        world.admin.send(&format!("-n {dev} apply --server-side"), &object).ok();
    }
    until("the claim to bind", || get("pvc data")["status"]["phase"] == "Bound");
    let (kept, lost) = (get("svc kept")["spec"].take(), get("svc lost")["spec"].take());

    for object in ["svc/kept", "svc/lost", "job/work", "cm/orphan", "cm/child", "cm/owner", "cm/applied", "pvc/data"] {
        force(&world, &agent, &format!("-n {dev} delete {object}"));
    }
    force(&world, &agent, &format!("-n {dev} delete pod/solo --now"));
    admin("delete cm departed");
    admin(&format!("create service nodeport usurper --tcp=80 --node-port={}", lost["ports"][0]["nodePort"]));

    let found = results(undo_all(&world.admin, &agent, "-y -o json"), 0);
    assert_eq!(found[1], "undone: spec.ports[0].nodePort was taken, so it has a new value");
    assert_eq!(found[3], "undone: its owner ConfigMap departed is gone");
    assert_eq!((&get("svc kept")["spec"], &get("svc lost")["spec"]["clusterIP"]), (&kept, &lost["clusterIP"]));
    assert_eq!(get("cm child")["metadata"]["ownerReferences"][0]["uid"], get("cm owner")["metadata"]["uid"]);
    assert_eq!(get("cm orphan")["metadata"]["ownerReferences"], Value::Null);
    world.admin.send(&format!("-n {dev} apply --server-side"), &applied("2")).ok();
    admin("wait pod/solo --for=condition=Ready --timeout=120s");
    let job = get("job work")["metadata"]["uid"].take();
    until("the job's pod", || {
        !admin(&format!("get pods -o name -l controller-uid={}", job.as_str().unwrap())).is_empty()
    });
    until("the claim to bind again", || get("pvc data")["status"]["phase"] == "Bound");
    assert_eq!(get("pvc data")["spec"]["volumeName"], dev);
}

#[test]
fn a_namespace_comes_back_before_what_was_deleted_from_it_and_the_plan_says_what_is_lost() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    world.admin.send("create", &config_maps(&dev, 2)).ok();
    agent.kubectl(&format!("-n {dev} delete configmap m0")).ok();
    force(&world, &agent, &format!("delete namespace {dev}"));

    assert_has(undo_all(&world.admin, &agent, "--dry-run").ok(), "it comes back empty");
    until("the namespace to go", || !world.admin.exists(&format!("namespace/{dev}")));
    assert_eq!(results(undo_all(&world.admin, &agent, "-y -o json"), 0), ["undone"; 2]);
    assert_eq!(world.admin.kubectl(&format!("-n {dev} get cm -l mine -o name")).ok(), "configmap/m0\n");
}

#[test]
fn a_secret_comes_back_for_whoever_may_read_its_reverse_and_is_shown_to_nobody() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("cluster-admin"), world.namespace("dev"));
    let secret = format!("-n {dev} secret/db");
    world.admin.kubectl(&format!("-n {dev} create secret generic db --from-literal=password=first-value")).ok();
    let original = contents(&world, &secret);
    agent.patch(&secret, &json!({"stringData": {"password": "second-value"}})).ok();
    force(&world, &agent, &format!("delete {secret}"));
    let names = entry_names(&world, &agent);

    let approver = world.person("ana", "blastgate-approver");
    let refused = results(approver.blastgate(&format!("undo {} -y -o json", names[1])), 1);
    assert_has(&refused[0], "takes the right to read the Secrets that hold its reverse");
    assert!(!world.admin.exists(&secret));

    // One at a time, so that the older entry has to follow the object to its new uid.
    let mut seen = String::new();
    for name in names.iter().rev() {
        let ran = world.admin.blastgate(&format!("undo le/{name} -y"));
        seen += &ran.stderr.clone();
        seen += &ran.ok();
    }
    assert_eq!(contents(&world, &secret), original);
    seen += &format!("{} {:?}", world.admin.get("undos"), world.entries(&agent));
    for value in ["first-value", "second-value", "Zmlyc3QtdmFsdWU", "c2Vjb25kLXZhbHVl"] {
        assert!(!seen.contains(value), "{value} leaked");
    }
}

#[test]
fn an_undo_that_is_killed_halfway_finishes_when_repeated() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    world.admin.send("create", &config_maps(&dev, 4)).ok();
    let all = format!("-n {dev} configmaps -l mine");
    let originals = contents(&world, &all);
    // While this one is being deleted, the undo waits for it, which is the moment to kill it.
    let finalizers =
        |list| world.admin.patch(&format!("-n {dev} cm/m3"), &json!({"metadata": {"finalizers": list}})).ok();
    finalizers(json!(["example.com/hold"]));
    for line in [
        "label cm m0 n=5",
        "label cm m0 n=7 --overwrite",
        "label cm m1 n=5",
        "delete cm m1",
        "delete cm m2",
        "create cm m2",
        "label cm m2 n=5",
        "delete cm m3 --wait=false",
    ] {
        force(&world, &agent, &format!("-n {dev} {line}"));
    }
    world.outcomes(&agent);

    let mut first = std::process::Command::new(env!("CARGO_BIN_EXE_blastgate"))
        .args(["undo", "--agent", &agent.username, "--since", "1h", "--yes"])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    until("the others to be back", || contents(&world, &all).starts_with(&originals[..3]));
    first.kill().unwrap();
    first.wait().unwrap();
    let restored = world.admin.get(&format!("-n {dev} cm m0 m1 m2"));
    finalizers(Value::Null);

    let found = results(undo_all(&world.admin, &agent, "-y -o json"), 0);
    assert!(found[..7].iter().all(|result| result.starts_with("already_undone")), "{found:?}");
    assert_eq!(found[7], "undone");
    assert_eq!(world.admin.get(&format!("-n {dev} cm m0 m1 m2")), restored);
    assert_eq!(finalizers(Value::Null), "configmap/m3 patched\n");
    assert_eq!(contents(&world, &all), originals);
}

#[test]
fn an_undo_is_recorded_under_a_persons_name_and_lends_nobody_any_rights() {
    let world = World::shared();
    let (agent, dev) = (world.agent_with("cluster-admin"), world.namespace("dev"));
    let map = format!("-n {dev} configmap/m0");
    world.admin.send("create", &config_maps(&dev, 1)).ok();
    agent.kubectl(&format!("delete {map}")).ok();
    let undo = format!("undo {} -y -o json", entry_names(&world, &agent)[0]);

    world.agent().blastgate(&undo).refused("is forbidden");
    let answer = agent.blastgate(&undo).refused("no agent may decide on, edit or delete the gate's records");
    assert_has(&answer, "nothing was changed");
    let ana = world.person("ana", "blastgate-approver");
    assert_has(&results(ana.blastgate(&undo), 1)[0], "is forbidden");
    assert!(!world.admin.exists(&map));
    let refused = &entry_names(&world, &agent)[1];
    world.admin.blastgate(&format!("undo {refused} -y")).refused("has changed nothing (denied_policy)");
    world.admin.blastgate("undo no-such-entry -y").refused("the ledger has no entry \"no-such-entry\"");

    world.admin.kubectl(&format!("-n {dev} create rolebinding ana --clusterrole=edit --user={}", ana.username)).ok();
    let report = eventually("her rights", || Some(ana.blastgate(&undo)).filter(|ran| ran.code == Some(0))).json();
    assert!(world.admin.exists(&map));
    let name = format!("undo/{}", report["undo"].as_str().unwrap());
    let record = world.admin.get(&name);
    assert_eq!(
        (&record["spec"]["by"], &record["status"]["results"][0]["result"]),
        (&json!(ana.username), &json!("undone"))
    );
    world.admin.patch(&name, &json!({"spec": {"by": "bo"}})).refused("spec cannot be changed");
    world.admin.patch(&name, &json!({"status": {"results": null}})).refused("can add to this undo");
    world.admin.kubectl(&format!("delete {name}")).refused("removes the record of an undo itself");
    assert_eq!(world.admin.get(&name), record);

    let line = eventually("the undo's line in the ledger file", || {
        let file = cluster_sh(&["ledger"]);
        let mut lines = file.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.find(|line| line["id"] == name && line["event"] == "undo_finished")
    });
    assert_eq!((&line["by"], &line["results"]), (&json!(ana.username), &record["status"]["results"]));
}
