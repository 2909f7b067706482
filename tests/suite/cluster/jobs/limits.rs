//! What an approved job does not cover.

use serde_json::json;

use super::{shop::Shop, *};

#[test]
fn the_grant_covers_the_approved_manifest_and_ends_with_the_job() {
    let world = World::shared();
    let shop = Shop::installed(&world, "prod", "");
    shop.block_hook();
    let upgrade = "upgrade --set hook=true,replicas=3";
    let id = shop.approved(upgrade);
    let scale = |replicas: u32| shop.patch("deployment/api", &json!({"spec": {"replicas": replicas}}));

    // Another release is another question, and no step comes before the first.
    assert_ne!(parked_as(shop.helm("upgrade --set hook=true,replicas=4")), id);
    parked_as(scale(3));

    let helm = shop.pause(upgrade);
    let annotations = json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": shop.namespace});
    let metadata = json!({"namespace": shop.namespace, "name": "extra", "annotations": annotations});
    parked_as(shop.agent.send("create", &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})));
    parked_as(scale(5));
    parked_as(shop.patch("configmap/banner", &json!({"data": {"added": "text"}})));
    parked_as(shop.agent.kubectl(&format!("-n {} delete configmap/banner", shop.namespace)));
    assert_eq!((world.replicas(&shop.namespace), shop.has("configmap/extra")), (2, false));
    assert_eq!(shop.get("configmap/banner")["data"], json!({"text": "welcome"}));
    helm.resume().ok();
    assert_eq!(world.replicas(&shop.namespace), 3);

    world.admin.kubectl(&format!("-n {} scale deployment/api --replicas=1", shop.namespace)).ok();
    parked_as(scale(3));
    assert_eq!(world.replicas(&shop.namespace), 1);
}

#[test]
fn closing_a_record_carries_nothing_else_past_a_freeze() {
    let world = World::shared();
    let shop = Shop::installed(&world, "dev", "");
    shop.block_hook();
    let helm = shop.pause("upgrade --set hook=true");
    shop.freeze();

    let (record, labels) = ("secret/sh.helm.release.v1.shop.v2", json!({"labels": {"status": "failed"}}));
    let earlier = shop.get("secret/sh.helm.release.v1.shop.v1")["data"].take();
    for data in [json!({"smuggled": "eA=="}), earlier] {
        shop.patch(record, &json!({"metadata": labels, "data": data})).refused("(Frozen)");
    }
    assert_eq!(shop.get(record)["metadata"]["labels"]["status"], "pending-upgrade");
    helm.resume().refused("frozen by");
    assert_eq!(shop.history(), ["deployed", "failed"]);
}

#[test]
fn a_record_that_cannot_be_read_is_never_allowed() {
    let world = World::shared();
    let shop = Shop::empty(&world, "dev");
    for status in ["pending-install", "deployed"] {
        let name = "sh.helm.release.v1.shop.v1";
        let metadata = json!({"namespace": shop.namespace, "name": name, "labels": {"status": status}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata, "stringData": {"release": "garbage"}});
        assert_has(shop.agent.send("create", &secret).refused("(ApprovalRequired)"), "an unknown number of objects");
        assert!(!shop.has(&format!("secret/{name}")));
    }
}
