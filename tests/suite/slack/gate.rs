//! A gate without a cluster: the real door and settler, and a domain that counts what it is asked to run.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use blastgate::{
    engine::{Domain, Observation, Readiness, Records, Sent, Settler},
    gate::*,
    outbound::Outbound,
    slack::{self, Credentials, Setup},
};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{runtime::Runtime, task::JoinHandle};

use super::server::{ANA, BO, CHANNEL, GROUP, LocalSlack, OTHER_CHANNEL, Posted};

pub const AGENT: &str = "system:serviceaccount:agents:bot";

#[derive(Default)]
struct Counter(Mutex<Vec<String>>);

#[async_trait]
impl Domain for Counter {
    fn name(&self) -> &'static str {
        "counter"
    }

    async fn prepare(&self, entry: &Entry, _: &Value) -> anyhow::Result<Readiness> {
        Ok(match entry.name.as_str() {
            "stale" => Readiness::Stale("the target has changed".into()),
            _ => Readiness::Ready(String::new()),
        })
    }

    async fn execute(&self, entry: &Entry, _: &Value) -> anyhow::Result<Sent> {
        self.0.lock().push(entry.name.clone());
        Ok(Sent::Done(Evidence::confirmed([])))
    }

    async fn observe(&self, _: &Entry, _: &Value, _: bool) -> anyhow::Result<Observation> {
        Ok(Observation::Absent)
    }
}

pub struct Gate {
    pub slack: LocalSlack,
    pub records: Records,
    settings: Arc<Settings>,
    domain: Arc<Counter>,
    door: Option<JoinHandle<()>>,
    runtime: Runtime,
}

/// A request to scale `prod/<name>` to nothing, in a run of its own.
pub fn proposal(name: &str) -> Proposal {
    let pods = Effect { effect: EffectKind::Stopped, count: Some(12), unit: "pods".into(), ..Effect::default() };
    let change = FieldChange { path: "spec.replicas".into(), from: Some("12".into()), to: Some("0".into()) };
    let radius = BlastRadius {
        effects: vec![pods.clone()],
        affected: pods,
        protection: Protection::Protected,
        downtime: Downtime::Indefinite,
        ..BlastRadius::default()
    };
    Proposal {
        actor: Actor { username: AGENT.into(), ..Actor::default() },
        action: Action {
            domain: "counter".into(),
            scope: "prod".into(),
            summary: format!("scale deployment prod/{name} 12 -> 0"),
            changes: vec![change],
            ..Action::default()
        },
        blast_radius: radius.graded(),
        ruling: Ruling::because(Verdict::RequireApproval, "writes to production need approval"),
        run: format!("run-{name}"),
        proposed_at: Timestamp::now(),
        expires_at: Some(Timestamp::now() + SignedDuration::from_mins(30)),
        payload: Some(Sealed { json: Some("{}".into()), ..Sealed::default() }),
        ..Proposal::default()
    }
}

impl Gate {
    pub fn new() -> Self {
        Self::with(&json!({}))
    }

    /// Ana is mapped, Bo is not, and Cy is listed through a group. `changes` is merged into the Slack settings.
    pub fn with(changes: &Value) -> Self {
        let mut slack = json!({
            "enabled": true,
            "channel": CHANNEL,
            "routes": [{"namespaces": ["pay-*"], "channel": OTHER_CHANNEL}],
            "approvers": {"users": [ANA, BO], "groups": ["S0GONE1", GROUP]},
            "identities": {ANA: {"user": "ana", "groups": ["sre"]}},
        });
        json_patch::merge(&mut slack, changes);
        let settings = Arc::new(Settings::parse(&json!({"clusterName": "eu-1", "slack": slack}).to_string()).unwrap());
        let (records, domain) = (crate::store::in_memory(), Arc::new(Counter::default()));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(settle(records.clone(), domain.clone(), settings.clone()));
        let mut gate =
            Self { slack: LocalSlack::start(Ipv4Addr::LOCALHOST), records, settings, domain, door: None, runtime };
        gate.start();
        gate
    }

    pub fn credentials(&self) -> Result<Credentials, String> {
        let secret = self.slack.secret();
        Credentials::read(|key| Some(secret[key].as_str().unwrap().to_owned()))
    }

    pub fn start(&mut self) {
        self.start_with(self.credentials());
    }

    pub fn start_with(&mut self, credentials: Result<Credentials, String>) {
        let setups = stream::iter([Setup { settings: self.settings.clone(), credentials }]).chain(stream::pending());
        self.door = Some(self.runtime.spawn(slack::run(self.records.clone(), Outbound::new().unwrap(), setups)));
    }

    /// The door forgets all that it has not stored.
    pub fn stop(&mut self) {
        let door = self.door.take().unwrap();
        door.abort();
        assert!(self.runtime.block_on(door).unwrap_err().is_cancelled());
        self.slack.wait("the sockets to close", |workspace| workspace.is_disconnected().then_some(()));
    }

    pub fn run<T, E: std::fmt::Debug>(&self, work: impl Future<Output = Result<T, E>>) -> T {
        self.runtime.block_on(work).unwrap()
    }

    pub fn propose(&self, name: &str, edit: impl FnOnce(&mut Entry)) {
        let mut entry = Entry::new(name, proposal(name), Progress::default());
        edit(&mut entry);
        self.run(self.records.entries.create(&mut entry));
        if let Some(mut approval) = Approval::of(&entry) {
            self.run(self.records.approvals.ensure(&mut approval));
        }
    }

    /// Parks a request, and returns its card once the address is stored.
    #[track_caller]
    pub fn park(&self, name: &str, edit: impl FnOnce(&mut Proposal)) -> Posted {
        self.propose(name, |entry| edit(&mut entry.spec));
        self.request_once(name, |request| request.status.slack.as_ref().is_some_and(Delivery::is_posted));
        self.card(name, "Approve")
    }

    #[track_caller]
    pub fn card(&self, name: &str, says: &str) -> Posted {
        self.slack.card(&[&format!(" {name}\n"), says])
    }

    pub fn request(&self, name: &str) -> Approval {
        self.run(self.records.approvals.get(name)).unwrap()
    }

    #[track_caller]
    pub fn request_once(&self, name: &str, holds: impl Fn(&Approval) -> bool) -> Approval {
        self.slack.wait(&format!("the request {name} to change"), |_| Some(self.request(name)).filter(&holds))
    }

    /// What the request says of its card, once that is `part` of an error.
    #[track_caller]
    pub fn undelivered(&self, name: &str, part: &str) -> Approval {
        self.request_once(name, |request| request.status.slack.as_ref().is_some_and(|card| card.error.contains(part)))
    }

    /// As the stamp does for kubectl.
    pub fn decide(&self, name: &str, username: &str, decision: &str) {
        self.run(self.records.approvals.update(name, |request| {
            let edited = ApprovalSpec { decision: Some(decision.into()), ..request.spec.clone() };
            let who = Decider { username, groups: &[], authority: Authority::General };
            request.spec = request.stamp(edited, &who, Timestamp::now()).unwrap();
            true
        }));
    }

    pub fn deciders(&self, name: &str) -> Vec<String> {
        self.request(name).spec.decisions.into_iter().map(|decision| decision.by).collect()
    }

    pub fn executed(&self) -> Vec<String> {
        self.domain.0.lock().clone()
    }

    /// The click is refused to the user's face, for this reason, and leaves the request as it was.
    #[track_caller]
    pub fn refuses(&self, user: &str, card: &Posted, name: &str, reason: &str) {
        let before = self.request(name).spec;
        self.slack.click(user, card, "Approve");
        assert_has(self.slack.whisper(user), reason);
        assert_eq!(self.request(name).spec, before);
    }
}

pub use crate::cluster::support::assert_has;

async fn settle(records: Records, domain: Arc<Counter>, settings: Arc<Settings>) {
    let settler = Settler::start(records.clone(), vec![domain], Arc::new(ArcSwap::new(settings)));
    loop {
        for entry in records.entries.list().await.unwrap().iter().filter(|entry| entry.status.outcome.is_none()) {
            settler.advance(&entry.name, None).await.unwrap();
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            super::python::audit(&self.slack);
        }
    }
}
