//! The loopback cluster that `make bench` has started.

use std::{path::PathBuf, process::Command, time::Duration};

use http::Method;
use kube::{Client, Config};
use serde_json::{Value, json};

pub const AGENT: &str = "system:serviceaccount:agents:bench";
pub const REGISTRATION: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/blastgate";
pub const MANAGER: &str = "bench";

/// Runs a command that must succeed, and returns its output.
pub fn run(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{program} {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The binary under test.
pub fn blastgate() -> String {
    std::env::var("BLASTGATE_BIN").unwrap()
}

pub fn cluster_sh(args: &[&str]) -> String {
    run(concat!(env!("CARGO_MANIFEST_DIR"), "/kind/cluster.sh"), args)
}

#[derive(Clone)]
pub struct Caller(pub Client);

impl Caller {
    pub async fn send(&self, method: Method, path: &str, body: &Value) -> kube::Result<Value> {
        let content =
            if method == Method::PATCH { "application/strategic-merge-patch+json" } else { "application/json" };
        let content = if path.contains("blastgate.io") { content.replace("strategic-", "") } else { content.into() };
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = http::Request::builder().method(method).uri(format!("{path}{separator}fieldManager={MANAGER}"));
        let bytes = if body.is_null() { vec![] } else { body.to_string().into_bytes() };
        blastgate::k8s::call(&self.0, request.header("content-type", content), bytes).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send(Method::GET, path, &Value::Null).await.unwrap()
    }

    pub async fn create(&self, path: &str, object: &Value) -> Value {
        self.send(Method::POST, path, object).await.unwrap()
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Value {
        self.send(Method::PATCH, path, patch).await.unwrap()
    }

    pub async fn delete(&self, path: &str) {
        self.send(Method::DELETE, path, &Value::Null).await.unwrap();
    }

    /// Sends a patch that must be parked, and returns the approval's name.
    pub async fn park(&self, path: &str, patch: &Value) -> String {
        let message = blastgate::k8s::describe(&self.send(Method::PATCH, path, patch).await.unwrap_err());
        message.split("pendingapproval/").nth(1).unwrap().split(' ').next().unwrap().to_owned()
    }

    /// Polls `path` until `holds`.
    pub async fn wait(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        for _ in 0..1200 {
            let found = self.get(path).await;
            if holds(&found) {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("gave up waiting on {path}")
    }
}

/// A new service account with `role` in every namespace.
pub async fn account(namespace: &str, name: &str, role: &str) -> Caller {
    let subject = format!("{namespace}:{name}");
    run("kubectl", &["-n", namespace, "create", "serviceaccount", name]);
    run("kubectl", &["create", "clusterrolebinding", name, "--clusterrole", role, "--serviceaccount", &subject]);
    let mut config = Config::infer().await.unwrap();
    config.auth_info = Default::default();
    config.auth_info.token = Some(run("kubectl", &["-n", namespace, "create", "token", name]).trim().to_owned().into());
    Caller(config.try_into().unwrap())
}

pub struct Cluster {
    pub admin: Caller,
    pub agent: Caller,
    pub state: PathBuf,
}

impl Cluster {
    /// With an agent whose caps are out of the way.
    pub async fn prepare() -> Self {
        let state = PathBuf::from(std::env::var("CLUSTER_STATE").expect("run this with `make bench`"));
        cluster_sh(&[
            "install",
            "--set",
            "budget.writes=1000000,budget.entities=5000,budget.pods=1000000,budget.systems=100,spike.enabled=false",
        ]);
        let admin = Caller(Client::try_default().await.unwrap());
        Self { admin, agent: account("agents", "bench", "blastgate-agent").await, state }
    }

    pub async fn namespace(&self, name: &str) {
        self.admin.create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await;
        self.admin
            .wait(&format!("/api/v1/namespaces/{name}/serviceaccounts"), |list| list["items"][0].is_object())
            .await;
    }

    pub fn pid(&self, component: &str) -> u32 {
        std::fs::read_to_string(self.state.join(format!("{component}.pid"))).unwrap().trim().parse().unwrap()
    }
}
