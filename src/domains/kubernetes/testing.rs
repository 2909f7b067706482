//! Helpers for this domain's unit tests: a made-up cluster, and writes to assess against it.

use std::sync::atomic::{AtomicU64, Ordering};

use ring::hmac;
use serde_json::{Value, json};

use super::{
    Context, Review, Write,
    index::{Kind, Object, SharedIndex},
    json::{Document, Json},
};
use crate::{
    engine::{Assessment, Request},
    gate::Settings,
};

pub fn with_json<T>(value: &Value, read: impl FnOnce(Json<'_>) -> T) -> T {
    let mut bytes = value.to_string().into_bytes();
    read(Document::parse(&mut bytes).unwrap().root())
}

pub fn merged(base: &Value, patch: Value) -> Value {
    let mut value = base.clone();
    json_patch::merge(&mut value, &patch);
    value
}

/// `kind` is a known kind's name, or `Name.group`. `path` is `namespace/name`, or a name.
pub fn object(kind: &str, path: &str, fields: Value) -> Value {
    static UIDS: AtomicU64 = AtomicU64::new(1);
    let known = || (kind, Kind::KNOWN.iter().find(|known| known.name() == kind).unwrap().group());
    let (kind, group) = kind.split_once('.').unwrap_or_else(known);
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let uid = format!("aaaaaaaa-0000-4000-8000-{:012x}", UIDS.fetch_add(1, Ordering::Relaxed));
    let version = format!("{group}/v1");
    let metadata = json!({"namespace": namespace, "name": name, "uid": uid});
    merged(&json!({"apiVersion": version.trim_start_matches('/'), "kind": kind, "metadata": metadata}), fields)
}

pub fn extracted(object: &Value) -> Object {
    with_json(object, |json| Object::extract(&Kind::referred_to(json), json))
}

pub fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true})
}

/// The patch that gives an object these owners.
pub fn owned_by(owners: &[&Value]) -> Value {
    json!({"metadata": {"ownerReferences": owners.iter().map(|owner| reference_to(owner)).collect::<Value>()}})
}

/// A workload whose pods are labelled `app: <name>`, with `spec` merged in.
pub fn workload(kind: &str, path: &str, spec: Value) -> Value {
    let labels = json!({"app": path.split_once('/').unwrap().1});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let mut base = json!({"selector": {"matchLabels": labels}, "template": template});
    if kind == "Deployment" {
        base["strategy"] =
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
    }
    object(kind, path, json!({"spec": merged(&base, spec)}))
}

pub struct Running {
    pub top: Value,
    /// The pods' own controller: a Deployment's ReplicaSet, or the workload again.
    pub set: Value,
    pub pods: Vec<Value>,
}

/// A cluster with the namespaces prod, shop and dev, and the nodes node-0 and node-1.
pub struct Scene {
    pub index: SharedIndex,
    pub settings: Settings,
    pub user: Value,
    pub in_flight: Vec<String>,
}

impl Default for Scene {
    fn default() -> Self {
        let user = json!({"username": "system:serviceaccount:agents:bot", "uid": "bot"});
        let scene = Self { index: SharedIndex::default(), settings: Settings::default(), user, in_flight: vec![] };
        scene.index.write().current.extend(Kind::KNOWN.iter().filter(|kind| kind.is_core()).cloned());
        for (kind, name) in
            [("Namespace", "prod"), ("Namespace", "shop"), ("Namespace", "dev"), ("Node", "node-0"), ("Node", "node-1")]
        {
            scene.add(kind, name, json!({}));
        }
        scene
    }
}

impl Scene {
    pub fn put(&self, object: Value) -> Value {
        self.index.write().put(extracted(&object));
        object
    }

    pub fn add(&self, kind: &str, path: &str, fields: Value) -> Value {
        self.put(object(kind, path, fields))
    }

    /// A ready pod.
    pub fn pod(&self, path: &str, fields: Value) -> Value {
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.add("Pod", path, merged(&json!({"status": status}), fields))
    }

    /// A workload with `count` ready pods, `<name>-0` onwards, spread over the nodes.
    pub fn run(&self, kind: &str, path: &str, count: usize, spec: Value) -> Running {
        let size = if kind == "Job" { "parallelism" } else { "replicas" };
        let top = self.put(workload(kind, path, merged(&json!({size: count}), spec)));
        let mut template = top["spec"]["template"].clone();
        let under_top = |fields| merged(&owned_by(&[&top]), fields);
        let mut set = top.clone();
        if kind == "Deployment" {
            let fields = json!({"metadata": template["metadata"], "spec": top["spec"]});
            set = self.add("ReplicaSet", &format!("{path}-r1"), under_top(fields));
        } else if ["StatefulSet", "DaemonSet"].contains(&kind) {
            self.add(
                "ControllerRevision",
                &format!("{path}-r1"),
                under_top(json!({"data": {"spec": {"template": template}}})),
            );
            template["metadata"]["labels"]["controller-revision-hash"] = "r1".into();
        }
        let template = merged(&template, owned_by(&[&set]));
        let on_a_node = |n| merged(&template, json!({"spec": {"nodeName": format!("node-{}", n % 2)}}));
        let pods = (0..count).map(|n| self.pod(&format!("{path}-{n}"), on_a_node(n))).collect();
        Running { top, set, pods }
    }

    /// Assesses a request aimed at `target`. `request` gives the operation and whatever else differs.
    pub fn assess(&self, target: &Value, request: Value) -> Assessment {
        let (kind, metadata) = (extracted(target).kind.clone(), &target["metadata"]);
        let mut whole = json!({
            "uid": "review",
            "kind": {"kind": kind.name()},
            "resource": {"group": kind.group(), "version": "v1", "resource": kind.unit()},
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "userInfo": self.user,
        });
        json_patch::merge(&mut whole, &request);
        let key = hmac::Key::new(hmac::HMAC_SHA256, b"key");
        let context = Context { settings: &self.settings, gate_namespace: "blastgate-system", digest_key: &key };
        with_json(&json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": whole}), |root| {
            let write = Write::read(Review::read(root).unwrap(), context, self.index.clone()).unwrap();
            write.assess(&self.in_flight.iter().map(String::as_str).collect())
        })
    }

    pub fn create(&self, new: &Value) -> Assessment {
        self.assess(new, json!({"operation": "CREATE", "object": new}))
    }

    pub fn delete(&self, old: &Value) -> Assessment {
        self.delete_with(old, json!({"propagationPolicy": "Background"}))
    }

    pub fn delete_with(&self, old: &Value, options: Value) -> Assessment {
        self.assess(old, json!({"operation": "DELETE", "oldObject": old, "options": options}))
    }

    pub fn patch(&self, old: &Value, patch: Value) -> Assessment {
        self.patch_through("", old, patch)
    }

    pub fn patch_through(&self, subresource: &str, old: &Value, patch: Value) -> Assessment {
        let new = merged(old, patch);
        self.assess(old, json!({"operation": "UPDATE", "subResource": subresource, "oldObject": old, "object": new}))
    }

    pub fn scale(&self, target: &Value, from: u64, to: u64) -> Assessment {
        let scale = |count: u64| {
            let spec = if count == 0 { json!({}) } else { json!({"replicas": count}) };
            json!({"metadata": {"uid": target["metadata"]["uid"]}, "spec": spec, "status": {"replicas": from}})
        };
        self.assess(
            target,
            json!({"operation": "UPDATE", "subResource": "scale", "oldObject": scale(from), "object": scale(to)}),
        )
    }

    /// A call on a subresource, which does not show its target: an eviction, a token request or an exec.
    pub fn call(&self, operation: &str, subresource: &str, target: &Value) -> Assessment {
        self.assess(target, json!({"operation": operation, "subResource": subresource, "object": {"kind": "Options"}}))
    }
}
