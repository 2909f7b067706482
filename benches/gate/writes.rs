//! Real writes through the API server: what the gate adds, and how soon an approval takes effect.

use std::time::{Duration, Instant};

use futures::StreamExt;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use serde_json::{Value, json};

use crate::{
    cluster::{Caller, Cluster, account},
    floor::Floor,
    measure::{Timings, random, table},
    objects,
};

const APPROVALS: usize = 30;

/// Creates, changes and deletes a ConfigMap, and adds the time of each to its timings.
async fn cycle(who: &Caller, namespace: &str, map: &Value, timings: &mut [Timings; 3]) {
    let maps = format!("/api/v1/namespaces/{namespace}/configmaps");
    let (path, change) =
        (format!("{maps}/{}", map["metadata"]["name"].as_str().unwrap()), json!({"data": {"revision": "2"}}));
    let writes = [(Method::POST, &maps, map), (Method::PATCH, &path, &change), (Method::DELETE, &path, &Value::Null)];
    for ((method, path, body), timings) in writes.into_iter().zip(timings) {
        let started = Instant::now();
        who.send(method, path, body).await.unwrap();
        timings.0.push(started.elapsed());
        // The controller observes each write, and on few cores that work would land on the next one.
        tokio::time::sleep(Duration::from_millis(20) + started.elapsed()).await;
    }
}

/// From sending the decision to seeing the change on a watch.
async fn approvals(cluster: &Cluster, namespace: &str, name: &str) -> Timings {
    let api = Api::<ConfigMap>::namespaced(cluster.admin.0.clone(), namespace);
    let (mut versions, mut timings) = (blastgate::k8s::follow_one(api, name), Timings::default());
    versions.next().await;
    for n in 0..APPROVALS {
        let (path, revision) = (format!("/api/v1/namespaces/{namespace}/configmaps/{name}"), format!("approved-{n}"));
        let id = cluster.agent.park(&path, &json!({"data": {"revision": revision}})).await;
        let approval = format!("/apis/blastgate.io/v1alpha1/pendingapprovals/{id}");

        let started = Instant::now();
        cluster.admin.patch(&approval, &json!({"spec": {"decision": "Approved"}})).await;
        assert_eq!(versions.next().await.flatten().unwrap().data.unwrap()["revision"], revision);
        timings.0.push(started.elapsed());
        cluster.admin.wait(&approval, |approval| approval["status"]["phase"] == "Executed").await;
    }
    timings
}

pub async fn run(cluster: &Cluster) {
    // No agent, but with an agent's kind of token and its role.
    let other = account("default", "no-agent", "blastgate-agent").await;
    let namespaces = ["writes-plain-dev", "writes-floor-dev", "writes-gate-dev"];
    for namespace in namespaces.into_iter().chain(["writes-prod"]) {
        cluster.namespace(namespace).await;
    }
    let floor = Floor::start().await;
    floor.register(cluster, namespaces[1]).await;
    table(
        "An agent's allowed, metered and recorded write (target: adds at most 2 times what the floor adds)",
        &["ConfigMap", "Write", "No webhook", "The floor adds", "The gate adds", "Times the floor"],
    );
    // A run remembers its last half minute of writes, so a busy agent's record is larger and slower to write.
    let rows =
        [("1 kB, 12 writes an agent", 500, 80, 4), ("1 kB, one busy agent", 500, 100, 100), ("1 MB", 1_000_000, 40, 4)];
    for (row, (label, bytes, samples, cycles_each)) in rows.into_iter().enumerate() {
        let mut agent = cluster.agent.clone();
        let (mut timings, mut order, mut random) = (<[[Timings; 3]; 3]>::default(), [0, 1, 2], random("writes"));
        for n in 0..samples {
            if n % cycles_each == 0 {
                agent = account("agents", &format!("writer-{row}-{n}"), "blastgate-agent").await;
                // Opens its connection.
                agent.get("/version").await;
            }
            let map = objects::config_map(&format!("map-{row}-{n}"), bytes);
            random.shuffle(&mut order);
            for side in order {
                cycle([&other, &other, &agent][side], namespaces[side], &map, &mut timings[side]).await;
            }
        }
        for (n, write) in ["create", "update", "delete"].into_iter().enumerate() {
            let [plain, floor, gate] = timings.each_ref().map(|side| side[n].median_ms());
            let (floor, gate) = (floor - plain, gate - plain);
            println!("| {label} | {write} | {plain:.2} ms | {floor:.2} ms | {gate:.2} ms | {:.1} |", gate / floor);
        }
    }
    floor.unregister(cluster).await;

    table("From approval to effect", &["ConfigMap", "Median", "95th percentile"]);
    for (label, bytes) in [("1 kB", 500), ("500 kB", 500_000)] {
        let name = format!("of-{bytes}");
        cluster.admin.create("/api/v1/namespaces/writes-prod/configmaps", &objects::config_map(&name, bytes)).await;
        println!("| {label} | {} |", approvals(cluster, "writes-prod", &name).await.cells());
    }
}
