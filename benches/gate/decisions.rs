//! CPU per dry-run review over TLS: the gate, and OPA beside it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    cluster::{AGENT, Cluster, REGISTRATION},
    floor::Floor,
    load::{Server, compare},
    measure::{size, table},
    objects,
    opa::{Opa, Tuning},
};

const WORKLOADS: usize = 10;
const REPLICAS: usize = 12;
/// About the most that etcd stores.
const LARGEST: usize = 1_500_000;

fn deployments(namespace: &str) -> String {
    format!("/apis/apps/v1/namespaces/{namespace}/deployments")
}

async fn populate(cluster: &Cluster, namespace: &str, workloads: &[Value]) {
    let admin = &cluster.admin;
    cluster.namespace(namespace).await;
    for workload in workloads {
        admin.create(&deployments(namespace), workload).await;
        let service = objects::service(workload["metadata"]["name"].as_str().unwrap());
        admin.create(&format!("/api/v1/namespaces/{namespace}/services"), &service).await;
    }
    let wanted: u64 = workloads.iter().map(|workload| workload["spec"]["replicas"].as_u64().unwrap()).sum();
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    let list = admin.wait(&pods, |list| list["items"].as_array().unwrap().len() as u64 == wanted).await;
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in list["items"].as_array().unwrap() {
        admin.patch(&format!("{pods}/{}/status", pod["metadata"]["name"].as_str().unwrap()), &ready).await;
    }
    let all_ready = |list: &Value| {
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|item| item["status"]["availableReplicas"] == item["spec"]["replicas"])
    };
    admin.wait(&deployments(namespace), all_ready).await;
}

/// The cluster's objects, by resource, namespace and name.
async fn cached(cluster: &Cluster) -> Value {
    let mut cached = json!({});
    for path in ["/api/v1/namespaces", "/api/v1/pods", "/apis/apps/v1/replicasets"] {
        let resource = &mut cached[path.rsplit('/').next().unwrap()];
        for item in cluster.admin.get(path).await["items"].as_array().unwrap() {
            let place = item["metadata"]["namespace"]
                .as_str()
                .into_iter()
                .fold(&mut *resource, |resource, namespace| &mut resource[namespace]);
            place[item["metadata"]["name"].as_str().unwrap()] = item.clone();
        }
    }
    cached
}

/// Each review holds objects as the real API server defaults and tracks them.
async fn cases(cluster: &Cluster) -> Vec<(&'static str, Value)> {
    let admin = &cluster.admin;
    let update = async |path: &str, patch: Value| {
        objects::review(AGENT, &admin.get(path).await, &admin.patch(&format!("{path}?dryRun=All"), &patch).await)
    };
    let [prod, dev] = ["shop-prod", "shop-dev"].map(|namespace| deployments(namespace) + "/api3");
    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "registry.example.com/shop/api3:1.42.0"}]}}}});
    let create = async |path: &str, object: Value| {
        objects::review(AGENT, &Value::Null, &admin.create(&format!("{path}?dryRun=All"), &object).await)
    };
    let delete = async |path: &str| objects::review(AGENT, &admin.get(path).await, &Value::Null);
    let mut cases = vec![
        ("Scale a Deployment to zero", update(&prod, json!({"spec": {"replicas": 0}})).await),
        ("Set a Deployment's image", update(&dev, image.clone()).await),
        ("Set a Deployment's image", update(&(deployments("large-dev") + "/large"), image).await),
        ("Delete a Deployment", delete(&prod).await),
        ("Delete a Deployment", delete(&(deployments("large-prod") + "/large")).await),
        ("Create a Deployment", create(&deployments("shop-dev"), objects::deployment("new", 3)).await),
        ("Create a Deployment", create(&deployments("shop-prod"), objects::large_deployment("new", 3, LARGEST)).await),
    ];
    let maps = "/api/v1/namespaces/shop-dev/configmaps";
    for bytes in [500, 50_000, 1_000_000] {
        admin.create(maps, &objects::config_map(&format!("of-{bytes}"), bytes)).await;
        let change = update(&format!("{maps}/of-{bytes}"), json!({"data": {"revision": "2"}})).await;
        cases.push(("Change a ConfigMap", change));
    }
    cases.push(("Create a ConfigMap", create(maps, objects::config_map("new", 1_000_000)).await));
    cases.push(("Delete a ConfigMap", delete(&format!("{maps}/of-500")).await));
    cases
}

/// The webhook, at the secret path that is registered now.
pub async fn gate(cluster: &Cluster, pid: u32) -> Server {
    let registration = cluster.admin.get(REGISTRATION).await;
    let config = &registration["webhooks"][0]["clientConfig"];
    let url: http::Uri = config["url"].as_str().unwrap().parse().unwrap();
    let authority = BASE64_STANDARD.decode(config["caBundle"].as_str().unwrap()).unwrap();
    Server { pid, address: url.authority().unwrap().to_string(), path: url.path().into(), authority }
}

fn verdict(response: &Value) -> &'static str {
    match (response["allowed"] == true, response["warnings"][0].is_string()) {
        (true, false) => "allow",
        (true, true) => "ask",
        (false, _) => "deny",
    }
}

pub async fn run(cluster: &Cluster) {
    let shop: Vec<_> = (0..WORKLOADS).map(|n| objects::deployment(&format!("api{n}"), REPLICAS)).collect();
    let large = [objects::large_deployment("large", 1, LARGEST)];
    for environment in ["prod", "dev"] {
        populate(cluster, &format!("shop-{environment}"), &shop).await;
        populate(cluster, &format!("large-{environment}"), &large).await;
    }
    let (cases, floor) = (cases(cluster).await, Floor::start().await);
    let opa = Opa::start(cached(cluster).await, Tuning::Speed).await;
    table(
        "A dry-run review over TLS (target: 10 times less CPU than OPA, 5 times the throughput)",
        &[
            "Request",
            "Verdict",
            "Review",
            "Empty webhook CPU",
            "Gate CPU",
            "OPA CPU",
            "Times less",
            "Gate per second",
            "Times more",
        ],
    );
    for (name, review) in cases {
        let gate = gate(cluster, cluster.pid("webhook")).await;
        let (answer, opa_answer) = (gate.ask(&review).await, opa.server.ask(&review).await);
        assert_eq!(verdict(&answer), verdict(&opa_answer), "{name}: {answer} against {opa_answer}");
        let [empty, ours, theirs] = compare([&floor.server, &gate, &opa.server], &review).await;
        println!(
            "| {name} | {} | {} | {:.0} µs | {:.0} µs | {:.0} µs | {:.1} | {:.0} | {:.1} |",
            verdict(&answer),
            size(review.to_string().len()),
            empty.cpu(),
            ours.cpu(),
            theirs.cpu(),
            theirs.cpu() / ours.cpu(),
            ours.per_second(),
            ours.per_second() / theirs.per_second()
        );
    }
    // Later parts list the cluster, and should not pay for these.
    for namespace in ["large-prod", "large-dev"] {
        cluster.admin.delete(&(deployments(namespace) + "/large")).await;
    }
}
