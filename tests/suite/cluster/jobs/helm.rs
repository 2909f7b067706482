//! Helm's commands, from the question to the end.

use serde_json::json;

use super::{shop::Shop, *};

fn changes(approval: &Value) -> Vec<String> {
    let line = |change: &Value| {
        let [path, from, to] = ["path", "from", "to"].map(|field| change[field].as_str().unwrap_or("-"));
        format!("{path} | {from} | {to}")
    };
    approval["spec"]["action"]["changes"].as_array().unwrap().iter().map(line).collect()
}

fn upgrade_in_production(install_flags: &str) {
    let world = World::shared();
    let shop = Shop::installed(&world, "prod", install_flags);
    let (prod, (old, new)) = (&shop.namespace, (workload_image(1), workload_image(2)));
    let upgrade =
        format!("upgrade --set image={new},replicas=3,banner=false,worker=true,hook=true,password=next-hunter2");

    let answer = shop.helm(&upgrade).refused("parked as");
    assert_has(&answer, &format!("helm upgrade {prod}/shop to revision 2: 2 pods, production"));
    let id = parked_as(shop.helm(&upgrade));
    assert_has(&answer, &id);
    assert_eq!((shop.history(), shop.image()), (vec!["deployed".into()], json!(old)));
    let mut shown = changes(&world.admin.get(&format!("pa/{id}")));
    shown.sort();
    assert_eq!(
        shown,
        [
            format!("configmap {prod}/banner | - | removed"),
            format!("configmap {prod}/migration | - | run as a hook"),
            format!("deployment {prod}/api: spec.replicas | 2 | 3"),
            format!("deployment {prod}/api: spec.template.spec.containers[app].env[GREETING].value | - | changed"),
            format!("deployment {prod}/api: spec.template.spec.containers[app].image | {old} | {new}"),
            format!("deployment {prod}/worker | - | added ({new})"),
            format!("secret {prod}/api | - | written; the gate may not read it to compare"),
        ]
    );

    assert_eq!(shop.agent.get(&format!("pa/{id}"))["spec"]["job"]["terms"], json!(null));

    approve_job(&world, &id);
    shop.helm(&upgrade).ok();
    assert_eq!(shop.history(), ["superseded", "deployed"]);
    assert_eq!((shop.image(), shop.has("configmap/banner"), shop.has("deployment/worker")), (json!(new), false, true));
    assert_eq!(questions(&world, &shop.agent).len(), 1);
    let outcomes = world.outcomes(&shop.agent);
    assert!(outcomes.iter().all(|outcome| outcome.ends_with(" executed")), "{outcomes:?}");
    until("the grant to go", || !world.admin.exists(&format!("grant/{id}")));

    let first = world.admin.get(&format!("pa/{id} le/{id}")).to_string();
    assert!(!first.contains("hunter2"), "{first}");
    // The Deployment's own entry holds its environment, as for any write to one.
    let of_secrets =
        world.entries(&shop.agent).into_iter().filter(|e| e["spec"]["action"]["target"]["kind"] == "Secret");
    for entry in of_secrets {
        let sealed = &entry["spec"]["payload"];
        assert!(sealed["secrets"].is_array() && !entry.to_string().contains("hunter2"), "{entry}");
    }
}

#[test]
fn an_upgrade_in_production_is_one_question_that_shows_the_whole_release() {
    upgrade_in_production("");
}

#[test]
fn so_is_an_upgrade_that_patches_as_helm_3_does() {
    upgrade_in_production("--server-side=false");
}

#[test]
fn install_and_rollback_are_one_question_each_and_pruning_is_none() {
    let world = World::shared();
    let shop = Shop::empty(&world, "prod");
    shop.approved("install");
    shop.helm("install").ok();
    shop.helm_as(&world.admin, "upgrade --set replicas=1").ok();
    shop.helm_as(&world.admin, "upgrade --set replicas=1,banner=false").ok();
    shop.ready();

    let rollback = "rollback 2 --history-max 3";
    let id = shop.approved(rollback);
    assert_has(changes(&world.admin.get(&format!("pa/{id}"))).join("\n"), "/banner | - | added");
    shop.helm(rollback).ok();
    assert_eq!(shop.history(), ["superseded", "superseded", "deployed"]);
    assert!(shop.has("configmap/banner") && !shop.has("secret/sh.helm.release.v1.shop.v1"));
    assert_eq!(questions(&world, &shop.agent).len(), 2);
}

#[test]
fn a_release_with_a_step_that_policy_denies_is_denied_before_it_begins() {
    let world = World::shared();
    let shop = Shop::installed(&world, "prod", "--set worker=true");
    let answer = shop.helm("upgrade --set worker=false,banner=false").refused("denied by policy");
    assert_has(&answer, &format!("deletes deployment {}/worker, which has running pods", shop.namespace));

    // Helm goes on after this refusal, and each of its deletions is refused with it.
    shop.helm("uninstall").refused("failed to delete release");
    assert_eq!(world.outcomes(&shop.agent), ["helm-upgrade denied_policy", "helm-uninstall denied_policy"]);
    assert_eq!(shop.history(), ["deployed"]);
    assert!(["configmap/banner", "service/api", "secret/api", "deployment/worker"].iter().all(|kept| shop.has(kept)));
}

#[test]
fn an_uninstall_is_one_question_although_helm_ignores_the_first_refusal() {
    let world = World::shared();
    let shop = Shop::installed(&world, "shop", "");
    shop.helm_as(&world.admin, "upgrade").ok();
    shop.helm("uninstall").refused("failed to delete release");
    assert_eq!((shop.history(), shop.has("service/api")), (vec!["superseded".into(), "deployed".into()], true));

    approve_job(&world, questions(&world, &shop.agent)[0]["metadata"]["name"].as_str().unwrap());
    shop.helm("uninstall").ok();
    assert_eq!(shop.get("secrets,services,deployments")["items"], json!([]));
    assert_eq!(questions(&world, &shop.agent).len(), 1);
}

#[test]
fn in_an_unprotected_namespace_helm_just_works() {
    let world = World::shared();
    let shop = Shop::empty(&world, "dev");
    for command in ["install", "upgrade --set banner=false,hook=true", "rollback", "uninstall --keep-history"] {
        shop.helm(command).ok();
    }
    assert_eq!(shop.history(), ["superseded", "superseded", "uninstalled"]);
    assert_eq!(questions(&world, &shop.agent).len(), 0);
}
