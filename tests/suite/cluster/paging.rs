//! The fleet pause and the notifier, from an agent's writes to a person's pager.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::support::*;

const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

/// Answers as the Events API v2 is documented to.
fn pagerduty(headers: &HeaderMap, event: &Value) -> StatusCode {
    let text =
        |value: &Value, longest| value.as_str().is_some_and(|text| (1..=longest).contains(&text.chars().count()));
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && text(&payload["summary"], 1024)
        && text(&payload["source"], usize::MAX)
        && ["critical", "error", "warning", "info"].iter().any(|severity| payload["severity"] == *severity)
        && payload["timestamp"].as_str().is_some_and(|time| time.parse::<jiff::Timestamp>().is_ok())
        && payload["custom_details"].is_object();
    let valid = headers["content-type"].as_bytes().starts_with(b"application/json")
        && event["routing_key"] == ROUTING_KEY
        && text(&event["dedup_key"], 255)
        && event.to_string().len() <= 512_000
        && (is_trigger || event["event_action"] == "resolve");
    if valid { StatusCode::ACCEPTED } else { StatusCode::BAD_REQUEST }
}

fn field<'a>(bodies: &'a [Value], name: &str) -> Vec<&'a str> {
    bodies.iter().map(|body| body[name].as_str().unwrap()).collect()
}

fn bare(agent: &Person) -> &str {
    agent.username.rsplit(':').next().unwrap()
}

/// Removes the agent's entries as the controller would, which waits until they are a minute old.
fn prune(world: &World, agent: &Person) {
    let entries = world.outcomes(agent).len();
    let is_settled = |line: &&str| line.contains(&agent.username) && line.contains(r#""event":"settled""#);
    until("the ledger file", || cluster_sh(&["ledger"]).lines().filter(is_settled).count() == entries);
    let token = world.admin.kubectl("-n blastgate-system create token blastgate-controller").ok();
    let mut config = world.admin.kubectl("config view --raw --minify --flatten -o json").json();
    config["users"][0]["user"] = json!({"token": token.trim()});
    let controller = Person { username: "controller".into(), kubeconfig: world.file("controller", config.to_string()) };
    controller.kubectl(&format!("delete le --field-selector spec.actor.username={}", agent.username)).ok();
    assert!(world.entries(agent).is_empty());
}

#[test]
fn a_spike_under_the_caps_freezes_and_pages_once_and_is_remembered_through_pruning_and_restarts() {
    let world = World::alone();
    let (agent, audited, dev) = (world.agent(), world.agent(), world.namespace("dev"));
    world.admin.kubectl(&format!("-n agents annotate sa/{} blastgate.io/release=prompt-v42", bare(&agent))).ok();
    let inbox = Inbox::start(&world, pagerduty);
    let mut values: Value = serde_saphyr::from_str(include_str!("../../../examples/pagerduty/values.yaml")).unwrap();
    values["notifier"]["existingSecret"] = inbox.secret(&world, "routingKey", &format!("{ROUTING_KEY}\n")).into();
    values["spike"] = json!({"floor": 3, "coldFloor": 3});
    // The large cap spares the agents of earlier tests.
    values["budget"] = json!({"writes": 100_000});
    values["agents"] = json!({"overrides": {
        &agent.username: {"budget": {"writes": 3}},
        &audited.username: {"mode": "audit", "budget": {"writes": 3}},
    }});
    world.install(&values);
    let write = |who: &Person, n: u32| who.kubectl(&format!("-n {dev} create configmap {}-{n}", bare(who)));
    let close_run = || world.admin.blastgate(&format!("runs close {}", agent.username)).ok();
    let restart = || {
        world.stop("controller");
        world.start("controller");
    };

    (0..3).for_each(|n| drop(write(&agent, n).ok()));
    close_run();
    prune(&world, &agent);
    restart();
    write(&agent, 3).ok();
    let page = inbox.about(bare(&agent), 1).remove(0)["payload"].take();
    let freeze = page["custom_details"]["name"].as_str().unwrap();
    world.delete_later(&format!("freeze/{freeze}"));
    let cause = "4 changes in an hour passed the limit of 3 (a usual busy hour has 0); release prompt-v42";
    assert_has(page["summary"].as_str().unwrap(), cause);
    assert_eq!(page["severity"], "critical");
    write(&agent, 4).refused(cause);
    assert!(!world.admin.exists(&format!("-n {dev} configmap/{}-4", bare(&agent))));
    until("the Event", || world.admin.kubectl(&format!("describe freeze/{freeze}")).ok().contains("SpikeFrozen"));
    let series = format!(r#"spike{{agent="{}",agent_release="release prompt-v42",action="frozen"}} 1"#, agent.username);
    until("the metric", || metrics("controller").contains(&series));

    world.admin.blastgate(&format!("unfreeze {freeze}")).ok();
    inbox.about(freeze, 2);
    until("the metric to go", || !metrics("controller").contains(&series));
    restart();
    write(&agent, 4).ok();

    // Once this later spike has been seen, the earlier one has had its chance to freeze again.
    (0..4).for_each(|n| drop(write(&audited, n).ok()));
    assert_has(inbox.about(bare(&audited), 1)[0].to_string(), "would be frozen but for audit mode");
    assert!(!world.admin.kubectl("get freezes -o name").ok().contains(&world.id));
    let pages = inbox.about(freeze, 2);
    assert_eq!(field(&pages, "event_action"), ["trigger", "resolve"]);
    assert_eq!(pages[0]["dedup_key"], pages[1]["dedup_key"]);

    until("a suggestion from the audited run", || {
        let ledger = world.file("ledger.jsonl", cluster_sh(&["ledger"]));
        let command = format!("suggest --agent {} --file {}", bare(&audited), ledger.display());
        world.admin.blastgate(&command).stdout.contains("writes: 8  # median 4")
    });
}

#[test]
fn requests_and_stops_are_notified_once_each_through_an_outage_and_a_restart() {
    let world = World::alone();
    let (agent, prod, dev) = (world.agent(), world.namespace("prod"), world.namespace("dev"));
    let is_down = Arc::new(AtomicBool::new(true));
    let outage = is_down.clone();
    let inbox = Inbox::start(&world, move |headers, body| match headers.get("authorization") {
        _ if outage.load(SeqCst) => StatusCode::SERVICE_UNAVAILABLE,
        _ if body.to_string().contains("indigestible") => StatusCode::BAD_REQUEST,
        Some(token) if token == "Bearer s3cret-token" => StatusCode::OK,
        _ => StatusCode::UNAUTHORIZED,
    });
    let secret = inbox.secret(&world, "headers", "Authorization: Bearer s3cret-token\r\n");
    let mut values = json!({
        "clusterName": "eu-1",
        "notifier": {"existingSecret": secret},
        "agents": {"overrides": {&agent.username: {"budget": {"writes": 0}}}},
    });
    world.install(&values);
    let park = |name: &str| {
        parked_as(agent.kubectl(&format!("-n {prod} create configmap {name} --from-literal=password=hunter2")))
    };

    let (rejected, first) = (park("indigestible"), park("first"));
    until("the failure metric", || metrics("controller").contains("blastgate_notifier_healthy 0"));
    assert!(!metrics("controller").contains("blastgate_notification_failures_total 0"));
    let log = cluster_sh(&["logs", "controller"]);
    assert!(log.contains("answered 503") && !log.contains("s3cret"));
    is_down.store(false, SeqCst);
    inbox.about(&first, 1);
    // Whatever is sent next shows that the first has been noted as sent.
    world.decide(&world.admin, &rejected, "Denied").ok();
    let marker = park("marker");
    inbox.about(&marker, 1);

    world.stop("controller");
    let meanwhile = park("meanwhile");
    world.start("controller");
    inbox.about(&meanwhile, 1);
    world.approve(&first);
    let told = inbox.about(&first, 2);
    assert_eq!(field(&told, "event"), ["parked", "settled"]);
    assert_eq!(field(&told, "dedupKey"), [&format!("blastgate/eu-1/pendingapproval/{first}"); 2]);
    assert_eq!((&told[1]["resolved"], &told[1]["details"]["phase"]), (&json!(true), &json!("Executed")));
    assert!(!json!(told).to_string().contains("hunter2"));

    values["approval"] = json!({"timeout": "8s"});
    values["notifier"]["events"] = json!(["expiring", "timed_out", "exhausted", "resumed"]);
    world.install(&values);
    let missed = park("missed");
    agent.kubectl(&format!("-n {dev} create configmap too-many")).refused("cap of 0 writes");
    let run = world.entries(&agent)[0]["spec"]["run"].as_str().unwrap().to_owned();
    inbox.about(&format!("run/{run}"), 1);
    world.admin.blastgate(&format!("resume {}", agent.username)).ok();
    assert_eq!(field(&inbox.about(&format!("run/{run}"), 2), "event"), ["exhausted", "resumed"]);
    assert_eq!(field(&inbox.about(&missed, 2), "event"), ["expiring", "timed_out"]);
    for open in [marker, meanwhile] {
        world.decide(&world.admin, &open, "Denied").ok();
    }
}
