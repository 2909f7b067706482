//! Running the gate: its own policy, settings, certificates and metrics, and Helm's life cycle.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{reviews::explained, support::*};

const GATE: &str = "-n blastgate-system";

fn module(world: &World, rules: &str) -> String {
    let source = world.file("own.rego", format!("package blastgate\n\n{rules}\n"));
    let bundle = world.file("bundle.tar.gz", "");
    let (source, target) = (source.to_str().unwrap(), bundle.to_str().unwrap());
    world.admin.run("opa", &["build", "-t", "wasm", "-e", "blastgate/decision", "-o", target, source], "").ok();
    BASE64_STANDARD.encode(std::fs::read(&bundle).unwrap())
}

#[test]
fn an_own_policy_reloads_and_a_broken_one_leaves_the_last_good_one_even_across_a_restart() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let reason = || explained(&agent, &dev)["ruling"]["reasons"][0].clone();
    let error = || {
        world.admin.get(&format!("{GATE} configmap/blastgate-policy-active"))["data"]["error"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let install = |module: String| world.install(&json!({"policy": {"module": module}}));

    install(module(
        &world,
        r#"decision := {"verdict": "deny", "reasons": [sprintf("no %v here", [input.action.verb])]}"#,
    ));
    until("the own policy", || reason() == "no create here");

    install(module(&world, r#"decision := http.send({"method": "GET", "url": input.cluster})"#));
    until("the refusal by name", || error().contains("http.send"));
    world.stop("webhook");
    world.start("webhook");
    agent.kubectl(&format!("-n {dev} create configmap flags")).refused("no create here");
    assert_has(metrics("webhook"), "blastgate_policy_refused 1");

    install(module(&world, r#"decision := {"verdict": "allow"} if input.action.verb == "nothing""#));
    until("a silent policy to mean ask", || reason() == "policy gave no verdict");
    assert_eq!(error(), "");
    parked_as(agent.kubectl(&format!("-n {dev} create configmap flags")));

    world.install(&json!({}));
    until("the default policy", || explained(&agent, &dev)["result"] == "allowed");
}

#[test]
fn a_standing_rule_needs_no_rego_and_a_bad_setting_changes_nothing() {
    let world = World::alone();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    world.install(&json!({"policy": {"rules": [{"verdict": "allow", "verbs": ["restart", "create"]}]}}));
    until("the rule", || explained(&agent, &prod)["result"] == "allowed");

    world
        .admin
        .patch(
            &format!("{GATE} configmap/blastgate-settings --field-manager=helm"),
            &json!({"data": {"settings.json": r#"{"mode": "off"}"#}}),
        )
        .ok();
    until("the refusal", || cluster_sh(&["logs", "webhook"]).contains(r#"mode: \"off\" is not one of enforce, audit"#));
    agent.kubectl(&format!("-n {prod} rollout restart deployment/api")).ok();
    parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")));
    world.admin.kubectl(&format!("{GATE} delete configmap/blastgate-settings")).ok();
}

#[test]
fn the_certificate_and_its_authority_rotate_with_no_failed_request() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let generations = || -> Value {
        let secret = world.admin.get(&format!("{GATE} secret/blastgate-keys"));
        serde_json::from_slice(&BASE64_STANDARD.decode(secret["data"]["certificates.json"].as_str().unwrap()).unwrap())
            .unwrap()
    };
    let mut aged = generations();
    aged[0]["renewAt"] = jiff::Timestamp::now().to_string().into();
    aged[0]["expiresAt"] = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(25)).to_string().into();
    world
        .admin
        .patch(
            &format!("{GATE} secret/blastgate-keys"),
            &json!({"stringData": {"certificates.json": aged.to_string()}}),
        )
        .ok();

    until("the old authority to go", || {
        agent.kubectl(&format!("-n {dev} create configmap flags --dry-run=server")).ok();
        let bundle =
            world.admin.get("validatingwebhookconfiguration/blastgate")["webhooks"][0]["clientConfig"]["caBundle"]
                .take();
        let trusted = String::from_utf8(BASE64_STANDARD.decode(bundle.as_str().unwrap()).unwrap()).unwrap();
        !trusted.contains(aged[0]["authority"].as_str().unwrap())
    });
    agent.kubectl(&format!("-n {dev} create configmap flags")).ok();
}

#[test]
fn an_own_tls_secret_is_served_and_trusted() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let own = rcgen::generate_simple_self_signed(["blastgate-webhook.blastgate-system.svc".into(), "127.0.0.1".into()])
        .unwrap();
    let data = json!({"tls.crt": own.cert.pem(), "ca.crt": own.cert.pem(), "tls.key": own.signing_key.serialize_pem()});
    world
        .admin
        .send(
            &format!("{GATE} apply"),
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own-tls"}, "stringData": data}),
        )
        .ok();
    world.install(&json!({"tls": {"existingSecret": "own-tls"}}));

    let bundle = || {
        world.admin.get("validatingwebhookconfiguration/blastgate")["webhooks"][0]["clientConfig"]["caBundle"].take()
    };
    until("the own authority", || bundle() == BASE64_STANDARD.encode(own.cert.pem()));
    until("an answer", || agent.kubectl(&format!("-n {dev} create configmap flags")).code == Some(0));
}

#[test]
fn the_controller_reports_a_right_that_gets_round_the_gate() {
    let world = World::shared();
    let binding = format!("test-{}", world.agent_with("cluster-admin").username.replace(':', "-"));
    until("the Event", || {
        let events = world.admin.kubectl(&format!("{GATE} get events --field-selector reason=AgentCanBypassGate")).ok();
        events.contains(&format!(
            "can impersonate people, whom the gate does not check: change clusterrolebinding {binding}"
        ))
    });
    for risk in ["impersonates-people", "impersonates-powerful-account"] {
        assert_has(metrics("controller"), &format!("blastgate_agent_bypass_rights{{risk=\"{risk}\"}}"));
    }
}

#[test]
fn uninstalling_leaves_no_webhook_and_keeps_the_ledger_and_an_open_request_survives_a_reinstall() {
    let world = World::alone();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let id = parked_as(agent.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")));
    until("the ledger file", || cluster_sh(&["ledger"]).contains(&id));
    world.admin.kubectl("patch crd ledgerentries.blastgate.io --type=json --field-manager=helm -p [{\"op\":\"remove\",\"path\":\"/spec/names/categories\"}]").ok();

    world.stop("webhook");
    world.admin.run("helm", &["uninstall", "blastgate", "-n", "blastgate-system", "--wait"], "").ok();
    for kind in ["validatingwebhookconfiguration", "mutatingwebhookconfiguration", "validatingadmissionpolicy"] {
        assert!(!world.admin.kubectl(&format!("get {kind} -o name")).ok().contains("blastgate"));
    }
    assert!(world.admin.exists(&format!("le/{id}")) && world.admin.exists("namespace/agents"));

    world.install(&json!({}));
    assert_eq!(world.admin.get("crd ledgerentries.blastgate.io")["spec"]["names"]["categories"][0], "blastgate");
    assert_eq!((&world.approve(&id)["phase"], world.replicas(&prod)), (&json!("Executed"), 0));
    assert_has(cluster_sh(&["ledger"]), &id);
}
