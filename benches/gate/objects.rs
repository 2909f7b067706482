//! Objects of the size and shape that real teams deploy.

use serde_json::{Value, json};

use crate::measure::random;

pub fn pod_spec(app: &str) -> Value {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    json!({
        "containers": [{
            "name": "app",
            "image": format!("registry.example.com/shop/{app}:1.41.7"),
            "ports": [{"name": "http", "containerPort": 8080}],
            "env": [{"name": "LOG_LEVEL", "value": "info"}, {"name": "REGION", "value": "eu-west-1"}],
            "envFrom": [{"configMapRef": {"name": format!("{app}-settings")}}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": probe,
        }],
    })
}

pub fn deployment(name: &str, replicas: usize) -> Value {
    let labels = json!({"app": name, "team": "checkout"});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": pod_spec(name)}},
    })
}

pub fn service(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}})
}

pub fn word(random: &mut fastrand::Rng, length: std::ops::Range<usize>) -> String {
    (0..random.usize(length)).map(|_| random.lowercase()).collect()
}

/// A Deployment that its variables swell to about `bytes`, once the server has tracked their owner.
pub fn large_deployment(name: &str, replicas: usize, bytes: usize) -> Value {
    let (mut deployment, mut random) = (deployment(name, replicas), random(name));
    let variable = |n| json!({"name": format!("SETTING_{n}"), "value": word(&mut random, 10..400)});
    deployment["spec"]["template"]["spec"]["containers"][0]["env"] = (0..bytes / 308).map(variable).collect();
    deployment
}

/// About `bytes` of settings, in files of up to 10 kB.
pub fn config_map(name: &str, bytes: usize) -> Value {
    let mut random = random(name);
    let mut line = |n: usize| format!("feature.{n:03}.{} = {}\n", word(&mut random, 4..11), random.u32(10_000..99_999));
    let file = |n: usize| {
        (format!("part-{n}.conf"), Value::from((0..bytes.min(10_000) / 28).map(&mut line).collect::<String>()))
    };
    let mut data: serde_json::Map<_, _> = (0..bytes.div_ceil(10_000)).map(file).collect();
    data.insert("revision".into(), "1".into());
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// The review that an API server sends for a dry run. Null stands for no object.
pub fn review(agent: &str, old: &Value, new: &Value) -> Value {
    let object = if new.is_null() { old } else { new };
    let (kind, api_version) = (object["kind"].as_str().unwrap(), object["apiVersion"].as_str().unwrap());
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (operation, options) = match (old.is_null(), new.is_null()) {
        (true, _) => ("CREATE", "CreateOptions"),
        (_, true) => ("DELETE", "DeleteOptions"),
        _ => ("UPDATE", "UpdateOptions"),
    };
    let resource = json!({"group": group, "version": version, "resource": kind.to_lowercase() + "s"});
    let kind = json!({"group": group, "version": version, "kind": kind});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "0b0f3a52-7a5e-4a51-9c0d-6f1de1b4c6a2", "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
        "name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"], "operation": operation,
        "userInfo": {
            "username": agent, "uid": "5d1c0f0e-3b0a-4f7e-8d55-2f6a7c9e1b34",
            "groups": ["system:serviceaccounts", "system:serviceaccounts:agents", "system:authenticated"],
            "extra": {"authentication.kubernetes.io/credential-id": ["JTI=9a4e2c1d-5f6b-4c3a-b7d8-0e1f2a3b4c5d"]},
        },
        "object": new, "oldObject": old, "dryRun": true,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": options, "dryRun": ["All"], "fieldManager": super::cluster::MANAGER},
    }})
}
