//! One test's corner of the shared cluster: its own agent, people and namespaces.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Person, Ran, cluster_sh, eventually, kubelet, on_loopback, shell::workload_image, turn::Turn, until};

pub struct World {
    /// Ends every name that this test makes.
    pub id: String,
    pub admin: Person,
    files: TempDir,
    /// What to delete afterwards, as kubectl names it.
    litter: RefCell<Vec<String>>,
    disturbed: Cell<bool>,
    _turn: Turn,
}

impl World {
    pub fn shared() -> Self {
        Self::holding(Turn::shared())
    }

    /// Runs with no other test, so it may call `install` and `stop`, and has the cores to itself.
    pub fn alone() -> Self {
        Self::holding(Turn::alone())
    }

    fn holding(turn: Turn) -> Self {
        let admin = Person::admin();
        if on_loopback() {
            kubelet::start();
        }
        let id = std::iter::repeat_with(|| fastrand::char('f'..='n')).take(8).collect();
        Self {
            id,
            admin,
            files: TempDir::new().unwrap(),
            litter: RefCell::default(),
            disturbed: Cell::new(false),
            _turn: turn,
        }
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> std::path::PathBuf {
        let path = self.files.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Upgrades the release to exactly these values. The defaults come back after the test.
    pub fn install(&self, values: &Value) {
        self.disturbed.set(true);
        cluster_sh(&["install", "--values", self.file("values.json", values.to_string()).to_str().unwrap()]);
    }

    /// Kills `webhook` or `controller`. It comes back with `start`, or after the test.
    pub fn stop(&self, component: &str) {
        self.disturbed.set(true);
        cluster_sh(&["stop", component]);
    }

    pub fn start(&self, component: &str) {
        cluster_sh(&["start", component]);
    }

    /// Has a cluster-scoped object, such as `freeze/all`, deleted after the test.
    pub fn delete_later(&self, object: &str) {
        self.litter.borrow_mut().push(object.to_owned());
    }

    /// A namespace whose name starts with `word`: prod is protected, dev is not, and shop is unknown.
    pub fn namespace(&self, word: &str) -> String {
        let name = format!("{word}-{}", self.id);
        self.admin.kubectl(&format!("create namespace {name}")).ok();
        self.delete_later(&format!("namespace/{name}"));
        until("the default service account", || self.admin.exists(&format!("-n {name} serviceaccount/default")));
        name
    }

    /// An agent with the chart's ready-made role.
    pub fn agent(&self) -> Person {
        self.agent_with("blastgate-agent")
    }

    /// An agent, with a real token, bound across the cluster to `role`.
    pub fn agent_with(&self, role: &str) -> Person {
        let name = format!("bot{}-{}", self.litter.borrow().len(), self.id);
        self.admin.kubectl(&format!("-n agents create serviceaccount {name}")).ok();
        let token = self.admin.kubectl(&format!("-n agents create token {name}")).ok();
        self.bound(format!("system:serviceaccount:agents:{name}"), json!({"token": token.trim()}), role)
    }

    /// A user who is no agent, bound across the cluster to `role`.
    pub fn person(&self, name: &str, role: &str) -> Person {
        let username = format!("{name}-{}", self.id);
        let mut user = self.admin_config()["users"][0]["user"].take();
        user["as"] = username.as_str().into();
        self.bound(username, user, role)
    }

    fn admin_config(&self) -> Value {
        self.admin.kubectl("config view --raw --minify --flatten -o json").json()
    }

    fn bound(&self, username: String, user: Value, role: &str) -> Person {
        let binding = format!("test-{}", username.replace(':', "-"));
        self.admin.kubectl(&format!("create clusterrolebinding {binding} --clusterrole={role} --user={username}")).ok();
        self.delete_later(&format!("clusterrolebinding/{binding}"));
        Person { kubeconfig: self.kubeconfig(&binding, user), username }
    }

    /// A kubeconfig for this cluster, with these credentials.
    pub fn kubeconfig(&self, name: &str, user: Value) -> std::path::PathBuf {
        let mut config = self.admin_config();
        config["users"][0]["user"] = user;
        self.file(name, config.to_string())
    }

    /// Has the administrator apply a workload, and waits until all its pods are ready.
    pub fn run_workload(&self, workload: &Value) {
        self.admin.send("apply", workload).ok();
        let name = |value: &Value| value.as_str().unwrap().to_owned();
        let target = format!(
            "-n {} {}/{}",
            name(&workload["metadata"]["namespace"]),
            name(&workload["kind"]),
            name(&workload["metadata"]["name"])
        );
        self.admin.kubectl(&format!("rollout status {target} --timeout=120s")).ok();
    }

    /// A namespace with a ready Deployment `api`.
    pub fn namespace_with_api(&self, word: &str, replicas: u32) -> String {
        let namespace = self.namespace(word);
        self.run_workload(&deployment(&namespace, "api", replicas));
        namespace
    }

    pub fn replicas(&self, namespace: &str) -> u64 {
        self.admin.get(&format!("-n {namespace} deployment/api"))["spec"]["replicas"].as_u64().unwrap()
    }

    pub fn decide(&self, who: &Person, id: &str, decision: &str) -> Ran {
        who.patch(&format!("pa/{id}"), &json!({"spec": {"decision": decision}}))
    }

    /// Approves as the administrator, and returns the approval's status once it has settled.
    #[track_caller]
    pub fn approve(&self, id: &str) -> Value {
        self.decide(&self.admin, id, "Approved").ok();
        self.settled(id)
    }

    #[track_caller]
    pub fn settled(&self, id: &str) -> Value {
        self.admin.kubectl(&format!("wait pa/{id} --for=condition=Settled --timeout=120s -o json")).json()["status"]
            .take()
    }

    /// The agent's ledger entries, oldest first.
    pub fn entries(&self, agent: &Person) -> Vec<Value> {
        let mut list = self.admin.get(&format!("le --field-selector spec.actor.username={}", agent.username));
        let mut entries = list["items"].as_array_mut().map(std::mem::take).unwrap();
        entries.sort_by_key(|entry| entry["spec"]["proposedAt"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        entries
    }

    /// `verb outcome` for each of the agent's entries, once they have all ended.
    #[track_caller]
    pub fn outcomes(&self, agent: &Person) -> Vec<String> {
        let line = |entry: &Value| {
            Some(format!("{} {}", entry["spec"]["action"]["verb"].as_str()?, entry["status"]["outcome"].as_str()?))
        };
        eventually("every entry to end", || self.entries(agent).iter().map(line).collect())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/kind/cluster.sh");
        // A failure here must not hide the test's own, and would show in the next test anyway.
        if self.disturbed.get() {
            for args in [&["start", "webhook"][..], &["start", "controller"], &["install"]] {
                let _ = self.admin.run(script, args, "");
            }
        }
        let _ =
            self.admin.kubectl(&format!("delete --wait=false --ignore-not-found {}", self.litter.borrow().join(" ")));
    }
}

/// A Deployment whose pods are labelled `app: <name>`.
pub fn deployment(namespace: &str, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": workload_image(1)}]}},
        },
    })
}

/// The name of the approval that a command was parked as.
#[track_caller]
pub fn parked_as(ran: Ran) -> String {
    let message = ran.refused("parked as pendingapproval/");
    message.split("pendingapproval/").nth(1).unwrap().split(' ').next().unwrap().to_owned()
}
