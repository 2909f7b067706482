use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use ring::hmac;
use serde_json::json;

use super::{
    close::pack,
    content::{applied, conforms, marks},
    manifest::items,
    record::{Command, Release, named},
};
use crate::seeded;

const NAME: &str = "sh.helm.release.v1.shop.v4";
const MANIFEST: &str = r#"---
# Source: shop/templates/app.yaml
apiVersion: v1
kind: Secret
metadata: {name: db, labels: &labels {app: shop}, annotations: {helm.sh/resource-policy: keep}}
stringData:
  url: |
    postgres://db
data: {key: "YQ=="}
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: prod}
    spec:
      replicas: 2
      template:
        spec:
          containers:
            - {name: app, image: "shop:1", args: [serve], resources: {limits: {cpu: 0.5, memory: 1Gi}}}
          volumes: [{name: db, secret: {defaultMode: 0644}}]
"#;

/// Damaged in its YAML, in its JSON, under its encoding or in its encoding.
fn record(rng: &mut Rng) -> String {
    let layer = rng.u8(..8);
    let manifest = if layer < 5 { seeded::text(rng, &[MANIFEST]) } else { MANIFEST.into() };
    let hook = json!({"manifest": "{apiVersion: batch/v1, kind: Job, metadata: {generateName: m-}}", "events": ["pre-upgrade"]});
    let release = json!({
        "name": "shop", "namespace": "prod", "version": 4, "info": {"status": "pending-upgrade"},
        "manifest": manifest, "hooks": [hook], "config": {"replicas": 2},
    });
    let packed = pack(&if layer == 5 { seeded::json(rng, &release) } else { release }).unwrap();
    match layer {
        6 => {
            let gzip = BASE64_STANDARD.decode(BASE64_STANDARD.decode(packed).unwrap()).unwrap();
            BASE64_STANDARD.encode(BASE64_STANDARD.encode(seeded::bytes(rng, &[gzip])))
        }
        7 => seeded::text(rng, &[packed]),
        _ => packed,
    }
}

#[test]
fn a_damaged_record_is_unreadable_or_yields_named_objects_that_conform_to_themselves() {
    let (key, mut read) = (hmac::Key::new(hmac::HMAC_SHA256, b"key"), 0);
    seeded::check(400, record, |data| {
        let Ok(release) = Release::read("prod", NAME, "pending-upgrade", data) else { return };
        assert_eq!(named(NAME), Some((release.name.as_str(), release.version)));
        for item in items(&release, Command::Upgrade).unwrap_or_default() {
            let object = &item.object;
            assert!(!item.name.is_empty() && item.namespace.is_empty() != item.kind.is_namespaced());
            assert!(conforms(&key, &marks(&key, object).join(" "), &json!(null), object, object), "{object}");
            let again = applied(object, object, object);
            assert_eq!(marks(&key, &again), marks(&key, object), "{again} is not {object}");
            read += 1;
        }
    });
    assert!(read > 100);
}
