//! Slack on the installed gate, against a local Slack.

use std::net::Ipv4Addr;

use kube::config::{Config, Kubeconfig};
use serde_json::json;

use super::support::*;
use crate::slack::{
    python,
    server::{ANA, CHANNEL, LocalSlack},
};

/// An address of this process that the controller can reach.
pub fn host() -> Option<Ipv4Addr> {
    match std::env::var("CLUSTER_BACKEND").unwrap().as_str() {
        "loopback" => Some(Ipv4Addr::LOCALHOST),
        "node" => Some(Ipv4Addr::new(10, 244, 0, 1)),
        _ => None,
    }
}

#[test]
fn kubectl_is_parked_a_click_makes_the_change_and_slack_follows() {
    let Some(host) = host() else {
        return eprintln!("skipped: kind has no portable route from a pod to the tests' local Slack");
    };
    let (slack, world) = (LocalSlack::start(host), World::alone());
    let name = format!("slack-{}", world.id);
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": slack.secret()});
    world.admin.send("-n blastgate-system create", &secret).ok();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 3));
    // What earlier tests left open goes to a channel that does not exist, and so does not hold this test's cards up.
    world.install(&json!({"clusterName": "eu-1", "slack": {
        "enabled": true,
        "required": true,
        "existingSecret": name,
        "channel": "C0NONE1",
        "routes": [{"namespaces": [prod], "channel": CHANNEL}],
        "approvers": {"users": [ANA]},
        "identities": {ANA: {"user": "ana@example.com"}},
    }}));
    let webhook = "--as=system:serviceaccount:blastgate-system:blastgate-webhook";
    world.admin.kubectl(&format!("-n blastgate-system get secret/{name} {webhook}")).refused("Forbidden");

    let id = parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=1")));
    let card = slack.card(&[&id, &format!("scale deployment {prod}/api 3 -> 1"), "2 pods stopped", "on eu-1"]);
    let claim = json!({"spec": {"decision": "Approved", "via": "slack"}});
    world.admin.patch(&format!("pa/{id}"), &claim).refused("only the gate may say that a decision came through Slack");
    until("the card's address", || world.admin.get(&format!("pa/{id}"))["status"]["slack"]["ts"] == card.ts);
    assert_eq!(world.replicas(&prod), 3);

    world.stop("controller");
    world.start("controller");
    slack.open_home(ANA);
    slack.home(ANA, &["Agents on eu-1", &id]);
    slack.click(ANA, &card, "Approve");
    assert_eq!(slack.card(&["✅ Executed", &id, "Approved by ana@example.com"]).ts, card.ts);
    assert_eq!(world.replicas(&prod), 1);
    let decision = &world.entries(&agent)[0]["status"]["decisions"][0];
    assert_eq!((&decision["by"], &decision["via"]), (&json!("ana@example.com"), &json!("slack")));
    slack.wait("Home to drop the request", |now| (!now.homes[ANA].to_string().contains(&id)).then_some(()));

    let restart = format!("-n {prod} rollout restart deployment/api");
    slack.command(ANA, &format!("freeze namespace={prod} for=5m"));
    let page = slack.card(&["Frozen by ana@example.com"]);
    agent.kubectl(&restart).refused("frozen by ana@example.com");
    slack.click(ANA, &page, "Resume");
    slack.card(&["Freeze lifted"]);

    slack.workspace().channels.get_mut(CHANNEL).unwrap()["is_ext_shared"] = true.into();
    let answer = agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")).refused("(ApprovalRequired)");
    assert_eq!(agent.run("sh", &["-c", answer.lines().last().unwrap()], "").ok(), "NotQueued");
    let retired = world.entries(&agent).pop().unwrap();
    let status = agent.get(&format!("pa/{}", retired["metadata"]["name"].as_str().unwrap()))["status"].take();
    assert_has(status["reason"].as_str().unwrap(), "nothing was queued");
    assert_has(status["slack"]["error"].as_str().unwrap(), "is_ext_shared is not false");
    assert_eq!(world.replicas(&prod), 1);

    assert!(!cluster_sh(&["logs", "controller"]).contains("xoxb-"));
    world.admin.kubectl(&format!("-n blastgate-system delete secret/{name}")).ok();
    python::audit(&slack);
}

#[test]
fn the_cluster_store_keeps_the_contract() {
    let world = World::shared();
    // Only the gate may write its records.
    let token = world.admin.kubectl("-n blastgate-system create token blastgate-controller").ok();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let file = Kubeconfig::read_from(&world.admin.kubeconfig).unwrap();
        let mut config = Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
        config.auth_info = Default::default();
        config.auth_info.token = Some(token.trim().to_owned().into());
        let records = blastgate::store::cluster::records(&config.try_into().unwrap(), "blastgate-system");
        crate::store::keeps_the_contract(&*records.notices, &format!("contract-{}", world.id)).await;
    });
}
