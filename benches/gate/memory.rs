//! The webhook's memory and speed as the cluster grows, beside OPA holding the same pods.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use futures::StreamExt;
use serde_json::{Value, json};

use crate::{
    cluster::{AGENT, Cluster, REGISTRATION, blastgate, cluster_sh},
    decisions,
    fleet::{self, PODS, WORKLOADS},
    load::{Server, compare},
    measure::{Process, free_address, mapped, peak, reset_peak, resident, table},
    objects,
    opa::{Opa, Tuning},
    stand_in::StandIn,
    stored,
};

/// In namespaces of 300 pods.
const GENERATED: [usize; 2] = [5, 500];
const REAL: usize = 50;
/// For the allocators to hand back what is free.
const SETTLE: Duration = Duration::from_secs(2);

/// The real binary, reading the cluster through `stand_in`.
async fn webhook(cluster: &Cluster, stand_in: &StandIn) -> (Process, Server) {
    let (kubeconfig, address) = (cluster.state.join("stand-in.kubeconfig"), free_address());
    let config = json!({
        "current-context": "bench", "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "clusters": [{"name": "bench", "cluster": {"server": format!("http://{}", stand_in.address)}}],
    });
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let mut command = Command::new(blastgate());
    command.args(["webhook", "--namespace=blastgate-system", "--ops-listen=127.0.0.1:0", "--listen", &address]);
    command.arg(format!("--url=https://{address}")).env("KUBECONFIG", kubeconfig).stderr(Stdio::null());
    // As the chart sets them.
    command.envs([("MIMALLOC_ALLOW_THP", "0"), ("TOKIO_WORKER_THREADS", "2")]);
    let process = Process(command.spawn().unwrap());
    // It registers itself once it has read everything.
    cluster.admin.wait(REGISTRATION, |registration| registration.to_string().contains(&address)).await;
    let server = decisions::gate(cluster, process.0.id()).await;
    (process, server)
}

fn change(old: &Value, patch: &Value) -> Value {
    let mut new = old.clone();
    json_patch::merge(&mut new, patch);
    objects::review(AGENT, old, &new)
}

/// The row's cells for the gate, and its highest peak.
async fn gate(cluster: &Cluster, generated: Option<usize>, deployment: &Value) -> (String, f64) {
    let stand_in = StandIn::start(cluster, generated).await;
    let started = Instant::now();
    let (_process, server) = webhook(cluster, &stand_in).await;
    let ready = started.elapsed().as_secs_f64();
    tokio::time::sleep(SETTLE).await;
    let (at_start, settled) = (peak(server.pid).unwrap(), resident(server.pid));

    let scale = change(deployment, &json!({"spec": {"replicas": 0}}));
    let counts_its_pods = async || {
        let answer = server.ask(&scale).await.to_string();
        assert!(answer.contains(&format!(": {} pods", deployment["spec"]["replicas"])), "{answer}");
    };
    counts_its_pods().await;
    let [cost] = compare([&server], &scale).await;

    // Agents carry on meanwhile: one in a namespace, and one whose write reaches the whole cluster.
    reset_peak(server.pid);
    let cordon = change(&stored::node(0), &json!({"spec": {"unschedulable": true}}));
    let agents = async {
        loop {
            tokio::join!(counts_its_pods(), server.ask(&cordon), tokio::time::sleep(Duration::from_millis(500)));
        }
    };
    tokio::select! {
        () = stand_in.force_relist() => {}
        () = agents => {}
    }
    counts_its_pods().await;
    let (in_relist, program) = (peak(server.pid).unwrap(), mapped(server.pid));
    let cells = format!(
        "{ready:.1} s | {:.0} µs | {at_start:.0} MB | {settled:.0} MB | {in_relist:.0} MB | {program:.0} MB",
        cost.cpu()
    );
    (cells, at_start.max(in_relist))
}

/// OPA is given the pods alone, without their `managedFields`, a namespace at a time.
async fn opa(namespaces: usize, pods_in: impl AsyncFn(usize) -> Vec<String>) -> f64 {
    let opa = Opa::start(json!({"pods": {}}), Tuning::Size).await;
    for number in 0..namespaces {
        let pods = pods_in(number).await;
        assert_eq!(pods.len(), PODS);
        let named: Vec<_> = pods.iter().enumerate().map(|(n, pod)| format!("\"{n}\":{pod}")).collect();
        let path = format!("/v1/data/kubernetes/pods/{}", fleet::namespace_name(number));
        opa.server.send("PUT", &path, &format!("{{{}}}", named.join(","))).await;
    }
    tokio::time::sleep(SETTLE).await;
    resident(opa.server.pid)
}

fn real_pods(number: usize) -> String {
    format!("/api/v1/namespaces/{}/pods", fleet::namespace_name(number))
}

/// Declares one namespace of the fleet, and waits for the controllers to make its pods.
async fn populate(cluster: &Cluster, number: usize) {
    let namespace = fleet::namespace_name(number);
    cluster.namespace(&namespace).await;
    for resource in ["serviceaccounts", "configmaps", "services", "deployments", "statefulsets"] {
        for object in fleet::apps(number).iter().filter_map(|app| app.declared(resource)) {
            let root = if object["apiVersion"] == "v1" { "api/v1" } else { "apis/apps/v1" };
            cluster.admin.create(&format!("/{root}/namespaces/{namespace}/{resource}"), &object).await;
        }
    }
    let complete = |list: &Value| list["metadata"]["remainingItemCount"] == PODS - 1;
    cluster.admin.wait(&format!("{}?limit=1", real_pods(number)), complete).await;
}

pub async fn run(cluster: &Cluster) {
    table(
        "The webhook's memory (target: under 150 MB, 10 times less than OPA, and decisions no slower)",
        &[
            "Source",
            "Pods",
            "Workloads",
            "Ready after",
            "CPU per decision",
            "Peak at start",
            "Settled",
            "Peak in a relist",
            "Of which its program file",
            "OPA",
            "Times less",
        ],
    );
    let row = |source: &str, namespaces: usize, (cells, most): (String, f64), opa: f64| {
        let (pods, workloads) = (namespaces * PODS, namespaces * WORKLOADS);
        println!("| {source} | {pods} | {workloads} | {cells} | {opa:.0} MB | {:.1} |", opa / most);
    };
    cluster_sh(&["stop", "webhook"]);
    let largest = &fleet::apps(0)[0];
    for namespaces in GENERATED {
        let ours = gate(cluster, Some(namespaces), &largest.workload()).await;
        row("Generated", namespaces, ours, opa(namespaces, async |n| stored::pods(n, namespaces, false)).await);
    }

    futures::stream::iter(0..REAL).for_each_concurrent(2, |number| populate(cluster, number)).await;
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/{}", largest.namespace, largest.name);
    let ours = gate(cluster, None, &cluster.admin.get(&path).await).await;
    let listed = async |number| {
        let untracked = |pod: &mut Value| {
            pod["metadata"].as_object_mut().unwrap().remove("managedFields");
            pod.to_string()
        };
        cluster.admin.get(&real_pods(number)).await["items"].as_array_mut().unwrap().iter_mut().map(untracked).collect()
    };
    row("API server", REAL, ours, opa(REAL, listed).await);
    cluster_sh(&["start", "webhook"]);
}
