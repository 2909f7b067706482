//! What the gate costs those who are not agents: the same requests with it installed and with it gone.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{
    cluster::{AGENT, Caller, Cluster, REGISTRATION, account, cluster_sh, run as command},
    measure::{Timings, table},
    objects,
};

const ROUNDS: usize = 7;
const PLACE: &str = "/api/v1/namespaces/bystanders";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/bystanders/leases";
/// The API server reloads admission policies once a second.
const TAKES_EFFECT: Duration = Duration::from_millis(1100);

#[derive(Clone, Copy)]
enum Setup {
    NoGate,
    /// No gate, but a registration whose one match condition is `false`: the least that any condition costs.
    Floor,
    Gate,
    /// An agent may impersonate service accounts, so the registration has its second entry.
    Borrowed,
}

impl Setup {
    /// From the one before it.
    async fn enter(self, cluster: &Cluster) {
        let kubectl = |line: &str| drop(command("kubectl", &line.split(' ').collect::<Vec<_>>()));
        match self {
            Self::NoGate => {
                cluster_sh(&["stop", "webhook"]);
                let kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy,\
                             validatingwebhookconfiguration,mutatingwebhookconfiguration";
                kubectl(&format!("delete {kinds} blastgate"));
                kubectl("-n bystanders delete rolebinding borrows --ignore-not-found");
            }
            Self::Floor => {
                let never = json!({
                    "name": "never.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                    "clientConfig": {"service": {"namespace": "bystanders", "name": "never"}},
                    "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "operations": ["*"]}],
                    "matchConditions": [{"name": "never", "expression": "false"}],
                });
                let all = REGISTRATION.trim_end_matches("/blastgate");
                cluster.admin.create(all, &json!({"metadata": {"name": "never"}, "webhooks": [never]})).await;
            }
            Self::Gate => {
                kubectl("delete validatingwebhookconfiguration never");
                cluster_sh(&["install", "--reuse-values"]);
            }
            Self::Borrowed => {
                kubectl(&format!("-n bystanders create rolebinding borrows --clusterrole=edit --user={AGENT}"));
                cluster.admin.wait(REGISTRATION, |registration| registration["webhooks"][1].is_object()).await;
            }
        }
        tokio::time::sleep(TAKES_EFFECT).await;
    }
}

/// By the API server's own metrics: its calls to the gate's webhooks, and its seconds in the admission of updates.
async fn counters(cluster: &Cluster) -> (f64, f64) {
    let text = cluster.admin.0.request_text(http::Request::get("/metrics").body(vec![]).unwrap()).await.unwrap();
    let sum = |name: &str, label: &str| {
        let series = text.lines().filter(|line| line.starts_with(name) && line.contains(label));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    };
    (
        sum("apiserver_admission_webhook_request_total", "blastgate.io"),
        sum("apiserver_admission_step_admission_duration_seconds_sum{", r#"operation="UPDATE""#),
    )
}

struct Case<'a> {
    name: &'static str,
    who: &'a Caller,
    path: String,
    change: fn(usize) -> Value,
    samples: usize,
    /// For each setup and round: the median request, and the mean time in admission.
    rounds: [Vec<(f64, f64)>; 4],
    calls: f64,
}

impl Case<'_> {
    async fn sample(&mut self, cluster: &Cluster, setup: Setup) {
        let (before, mut timings) = (counters(cluster).await, Timings::default());
        let first = self.samples * self.rounds.iter().map(Vec::len).sum::<usize>();
        for change in (first..first + self.samples).map(self.change) {
            let started = Instant::now();
            self.who.patch(&self.path, &change).await;
            timings.0.push(started.elapsed());
        }
        let after = counters(cluster).await;
        self.calls += after.0 - before.0;
        self.rounds[setup as usize].push((timings.median_ms(), (after.1 - before.1) * 1e3 / self.samples as f64));
    }

    fn print(&self) {
        let median = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let plain = median(self.rounds[0].iter().map(|round| round.0).collect());
        let added = |setup: Setup| {
            let pairs = self.rounds[setup as usize].iter().zip(&self.rounds[0]);
            let whole = median(pairs.clone().map(|(with, without)| with.0 / without.0 - 1.0).collect());
            let admission = median(pairs.map(|(with, without)| with.1 - without.1).collect());
            format!("{:+.1}% ({:+.0} µs)", 100.0 * whole, 1e3 * admission)
        };
        let added = [Setup::Floor, Setup::Gate, Setup::Borrowed].map(added).join(" | ");
        println!("| {} | {plain:.2} ms | {added} | {} |", self.name, self.calls);
        assert_eq!(self.calls, 0.0, "the API server called the gate for someone who is no agent");
    }
}

pub async fn run(cluster: &Cluster) {
    let (person, controller) = (&cluster.admin, &account("default", "operator", "cluster-admin").await);
    cluster.namespace("bystanders").await;
    for (name, bytes) in [("small", 500), ("large", 1_000_000)] {
        person.create(&format!("{PLACE}/configmaps"), &objects::config_map(name, bytes)).await;
    }
    person
        .create(&format!("{PLACE}/pods"), &json!({"metadata": {"name": "api"}, "spec": objects::pod_spec("api")}))
        .await;
    person.create(LEASES, &json!({"metadata": {"name": "leader"}})).await;

    let before = counters(cluster).await.0;
    cluster.agent.create(&format!("{PLACE}/configmaps?dryRun=All"), &objects::config_map("probe", 100)).await;
    assert_eq!(counters(cluster).await.0, before + 1.0, "the counter must show an agent's call");

    let case = |name, who, path, change: fn(usize) -> Value, samples| Case {
        name,
        who,
        path,
        change,
        samples,
        rounds: Default::default(),
        calls: 0.0,
    };
    let revise: fn(usize) -> Value = |n| json!({"data": {"revision": format!("r{n}")}});
    let report: fn(usize) -> Value = |n| json!({"status": {"message": format!("m{n}")}});
    let renew: fn(usize) -> Value = |n| json!({"spec": {"leaseTransitions": n}});
    let mut cases = [
        case("A person changes a ConfigMap of 1 kB", person, format!("{PLACE}/configmaps/small"), revise, 200),
        case("A controller sets a pod's status", controller, format!("{PLACE}/pods/api/status"), report, 150),
        case("A controller renews a Lease", controller, format!("{LEASES}/leader"), renew, 200),
        case("A person changes a ConfigMap of 1 MB", person, format!("{PLACE}/configmaps/large"), revise, 10),
    ];
    for setup in [Setup::NoGate, Setup::Floor, Setup::Gate, Setup::Borrowed].repeat(ROUNDS) {
        setup.enter(cluster).await;
        for case in &mut cases {
            case.sample(cluster, setup).await;
        }
    }
    person.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/bystanders/rolebindings/borrows").await;
    table(
        "People's and controllers' requests (target: under 3% added, and no webhook call; in brackets, admission alone)",
        &["Request", "No gate", "A `false` condition adds", "The gate adds", "With `borrowed`", "Webhook calls"],
    );
    cases.iter().for_each(Case::print);
}
