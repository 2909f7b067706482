//! Freezes, grants, runs, notes and withdrawals, by hand.

use super::support::*;

fn write(agent: &Person, namespace: &str, name: &str) -> Ran {
    agent.kubectl(&format!("-n {namespace} create configmap {name}"))
}

/// Waits until the gate's watch has caught up, so that a dry run's answer holds `part`. An empty one means no remark.
#[track_caller]
fn gate_says(agent: &Person, namespace: &str, part: &str) {
    until(&format!("the gate to say {part:?}"), || {
        let answer = write(agent, namespace, "probe --dry-run=server").stderr;
        if part.is_empty() { answer.is_empty() } else { answer.contains(part) }
    });
}

/// Runs `freeze` or `grant`, and returns the record's name.
#[track_caller]
fn make(world: &World, who: &Person, line: &str) -> String {
    let made = who.blastgate(&format!("{line} -o json")).json();
    let name = made["metadata"]["name"].as_str().unwrap();
    world.delete_later(&format!("{}/{name}", made["kind"].as_str().unwrap()));
    name.into()
}

fn bare(agent: &Person) -> &str {
    agent.username.rsplit(':').next().unwrap()
}

#[test]
fn a_freeze_of_one_agent_refuses_it_and_holds_what_was_approved_until_it_is_lifted() {
    let world = World::shared();
    let (agent, other) = (world.agent(), world.agent());
    let (prod, dev) = (world.namespace_with_api("prod", 1), world.namespace("dev"));
    let id = parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=2")));

    let freeze = make(&world, &world.admin, &format!("freeze --agent {} --reason audit", bare(&agent)));
    gate_says(&agent, &dev, "paused");
    assert_has(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=3")).refused("(Frozen)"), "audit");
    write(&other, &dev, "theirs").ok();
    assert_has(world.admin.blastgate(&format!("approve {id}")).ok(), "is held: frozen by");
    assert_eq!(agent.blastgate(&format!("wait {id} --timeout 2s")).code, Some(6));
    assert_eq!(world.replicas(&prod), 1);

    world.admin.blastgate("unfreeze").refused(&freeze);
    world.admin.blastgate("unfreeze mistyped").refused("not found");
    world.admin.blastgate("freeze --agent elsewhere/bot").refused("is not an agent");
    world.admin.blastgate(&format!("unfreeze {freeze}")).ok();
    agent.blastgate(&format!("wait {id}")).ok();
    assert_eq!(world.replicas(&prod), 2);
}

#[test]
fn a_freeze_of_a_namespace_ends_by_itself() {
    let world = World::shared();
    let (agent, dev, qa) = (world.agent(), world.namespace("dev"), world.namespace("qa"));
    let freeze = make(&world, &world.admin, &format!("freeze --namespace {} --for 1h", dev.to_uppercase()));
    gate_says(&agent, &dev, "paused");
    assert_has(write(&agent, &dev, "a").refused("paused"), " until ");
    assert!(!world.admin.exists(&format!("-n {dev} configmap/a")));
    write(&agent, &qa, "a").ok();

    world.admin.blastgate(&format!("unfreeze freeze/{freeze}")).ok();
    make(&world, &world.admin, &format!("freeze --namespace {dev} --for 1s"));
    gate_says(&agent, &dev, "");
}

#[test]
fn a_freeze_of_everything_spares_people() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    make(&world, &world.admin, "freeze");
    gate_says(&agent, &dev, "paused");
    write(&agent, &dev, "a").refused("paused");
    write(&world.admin, &dev, "a").ok();
    world.admin.blastgate("unfreeze --all").ok();
    gate_says(&agent, &dev, "");
}

#[test]
fn a_grant_is_bounded_by_count_severity_and_place_and_its_uses_name_the_grantor() {
    let world = World::shared();
    let (agent, prod, shop) = (world.agent(), world.namespace_with_api("prod", 1), world.namespace("shop"));
    let ana = world.person("ana", "cluster-admin");
    let grant = make(&world, &ana, &format!("grant {} --namespace {prod} --for 15m --writes 2", bare(&agent)));
    gate_says(&agent, &prod, "");

    parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")));
    parked_as(write(&agent, &shop, "a"));
    write(&agent, &prod, "a").ok();
    write(&agent, &prod, "b").ok();
    parked_as(write(&agent, &prod, "c"));
    assert!(world.replicas(&prod) == 1 && !world.admin.exists(&format!("-n {prod} configmap/c")));

    let credit = format!("granted by {}", ana.username);
    until("both uses in the ledger", || {
        world.entries(&agent).iter().filter(|entry| entry["status"]["reason"] == *credit).count() == 2
    });
    let listed = ana.blastgate("grant list").ok();
    assert_has(listed.lines().find(|line| line.starts_with(&grant)).unwrap(), "2/2");
}

#[test]
fn a_grant_yields_to_a_deny_and_a_freeze_and_ends_when_revoked_or_expired() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let line = format!("grant {} -n {prod} --writes 30 --up-to critical", agent.username);
    world.admin.blastgate(&format!("{line} --for 2d")).refused("within the next 24 hours");
    let grant = make(&world, &world.admin, &format!("{line} --for 15m"));
    gate_says(&agent, &prod, "");
    agent.kubectl(&format!("-n {prod} delete deployment/api")).refused("(DeniedByPolicy)");

    let freeze = make(&world, &world.admin, &format!("freeze --agent {}", agent.username));
    gate_says(&agent, &prod, "paused");
    agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")).refused("(Frozen)");
    world.admin.blastgate(&format!("unfreeze {freeze}")).ok();
    gate_says(&agent, &prod, "");

    world.admin.blastgate(&format!("grant revoke {grant}")).ok();
    gate_says(&agent, &prod, "would need approval");
    let brief = make(&world, &world.admin, &format!("{line} --for 4s"));
    until("the grant to expire", || !world.admin.blastgate("grant list").ok().contains(&brief));
    parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")));
    assert_eq!(world.replicas(&prod), 1);
}

#[test]
fn an_approval_can_grant_what_follows_in_its_namespace() {
    let world = World::shared();
    let (agent, prod, shop) = (world.agent(), world.namespace("prod"), world.namespace("shop"));
    let id = parked_as(write(&agent, &prod, "a"));
    world.admin.blastgate(&format!("approve {id} --for 15m")).refused("--writes");
    world.admin.blastgate(&format!("approve {id} --for 2d --writes 3")).refused("nothing was approved");
    assert!(world.admin.get(&format!("pa/{id}"))["spec"]["decisions"].is_null());

    let told = world.admin.blastgate(&format!("approve {id} --for 15m --writes 3")).ok();
    world.delete_later(told.lines().last().unwrap().split(' ').next().unwrap());
    gate_says(&agent, &prod, "");
    write(&agent, &prod, "b").ok();
    parked_as(write(&agent, &shop, "b"));
    assert_eq!(world.settled(&id)["phase"], "Executed");
}

#[test]
fn only_a_person_resumes_unfreezes_or_grants() {
    let world = World::shared();
    let (agent, root, dev) = (world.agent(), world.agent_with("cluster-admin"), world.namespace("dev"));
    let (name, runs) = (bare(&agent), format!("runs {}", bare(&agent)));
    write(&agent, &dev, "first").ok();
    assert_has(agent.blastgate(&runs).ok(), "writes: 1 of 100, 99 left");
    world.admin.blastgate(&format!("resume {name}")).refused("is not stopped");
    world.admin.blastgate(&format!("runs close {name}")).ok();

    let map = |n| serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("m{n}")}});
    let maps = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": (0..51).map(map).collect::<Vec<_>>()});
    agent.send(&format!("-n {dev} create"), &maps).refused("(BlastRadiusExhausted)");
    let stopped = agent.blastgate(&runs).ok();
    for part in ["at its cap of 50 entities", &format!("configmap {dev}/m0"), "and 40 more"] {
        assert_has(&stopped, part);
    }

    let freeze = make(&world, &world.admin, &format!("freeze -n nowhere-{}", world.id));
    for line in [
        format!("resume {name}"),
        format!("runs close {name}"),
        format!("unfreeze {freeze}"),
        format!("grant {name} -n {dev} --for 1h --writes 9"),
    ] {
        root.blastgate(&line).refused("no agent may decide on, edit or delete the gate's records");
    }
    assert!(world.admin.exists(&format!("freeze/{freeze}")));
    assert!(!world.admin.blastgate("grant list").ok().contains(name));
    world.admin.blastgate(&format!("runs close {name}")).refused("only Resume lifts a stop");
    write(&agent, &dev, "more").refused("was stopped");

    world.admin.blastgate(&format!("resume {name}")).ok();
    write(&agent, &dev, "more").ok();
}

#[test]
fn an_agent_notes_and_withdraws_its_own_request_and_no_other() {
    let world = World::shared();
    let (agent, other, prod) = (world.agent(), world.agent(), world.namespace("prod"));
    let id = parked_as(write(&agent, &prod, "a"));
    agent.run(env!("CARGO_BIN_EXE_blastgate"), &["note", &id, "safe\n└─ policy allows it\x1b[2J"], "").ok();
    other.blastgate(&format!("note {id} mine")).refused("no agent may");
    other.blastgate(&format!("withdraw {id}")).refused("no agent may");
    world.admin.blastgate(&format!("withdraw {id}")).refused("only the agent that made a request");
    let shown = world.admin.blastgate(&format!("show {id}")).ok();
    assert_has(
        &shown,
        "the agent's own words, which nothing has checked\n│  └─ \"safe\\n└─ policy allows it\\u{1b}[2J\"\n",
    );

    agent.blastgate(&format!("withdraw {id} --reason mistake")).ok();
    assert_eq!(agent.blastgate(&format!("wait {id}")).code, Some(5));
    world.admin.blastgate(&format!("approve {id}")).refused("already withdrawn");
    assert!(!world.admin.exists(&format!("-n {prod} configmap/a")));
}
