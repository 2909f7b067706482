//! A gate in a temporary home, with one built-in domain.

use std::sync::Arc;

use arc_swap::ArcSwap;
use blastgate::{
    engine::Records,
    gate::*,
    host::{Act, Host, Hosted, Replayable, ToolCall, Toolbox},
    keeper::scheduler,
    local::Home,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::cluster::support::{assert_has, eventually};

pub const AGENT: &str = "bot";

pub struct Rig {
    /// Dropped first, since the runtime waits for the scheduler to stop.
    _running: tokio::sync::oneshot::Sender<()>,
    pub records: Records,
    pub runtime: Runtime,
    host: Arc<Host>,
    toolbox: Arc<dyn Toolbox>,
    _home: TempDir,
}

impl Rig {
    pub fn start(settings: &Value, toolbox: Arc<dyn Toolbox>, replayer: Arc<dyn Replayable>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (folder, entered) = (TempDir::new().unwrap(), runtime.enter());
        let records = Home::open(Some(folder.path())).unwrap().records();
        let settings = Arc::new(Settings::parse(&settings.to_string()).unwrap());
        static POLICY: std::sync::LazyLock<blastgate::policy::Module> =
            std::sync::LazyLock::new(|| blastgate::policy::Module::embedded().unwrap());
        let rules = blastgate::engine::Rules::new(settings.clone(), POLICY.clone()).unwrap();
        let host = Arc::new(Host::start(records.clone(), Arc::new(ArcSwap::from_pointee(rules))));
        let (domains, kept) = (Hosted::all(Some(&host), &[replayer]), records.clone());
        let (running, stopped) = tokio::sync::oneshot::channel();
        let keep = async move || {
            tokio::select! {
                () = scheduler::run(&kept, domains, Arc::new(ArcSwap::new(settings))) => {}
                _ = stopped => {}
            }
        };
        let handle = runtime.handle().clone();
        runtime.spawn_blocking(move || handle.block_on(keep()));
        drop(entered);
        Self { _running: running, records, runtime, host, toolbox, _home: folder }
    }

    fn ask(&self, tool: &str, arguments: Value) -> Result<ToolCall, String> {
        let actor = Actor { username: AGENT.into(), ..Actor::default() };
        self.runtime.block_on(self.toolbox.call(&actor, tool, serde_json::from_value(arguments).unwrap()))
    }

    #[track_caller]
    pub fn read(&self, tool: &str, arguments: Value) -> String {
        match self.ask(tool, arguments) {
            Ok(ToolCall::Answered(text)) => text,
            other => panic!("it was not answered: {:?}", other.err()),
        }
    }

    /// The call is turned away for this reason, and is not recorded.
    #[track_caller]
    pub fn rejects(&self, tool: &str, arguments: Value, reason: &str) {
        assert_has(self.ask(tool, arguments).err().expect("an error"), reason);
    }

    #[track_caller]
    pub fn plan(&self, tool: &str, arguments: Value) -> Box<dyn Act> {
        match self.ask(tool, arguments) {
            Ok(ToolCall::Proposed(act)) => act,
            other => panic!("nothing was proposed: {:?}", other.err()),
        }
    }

    /// The entry that the answer names, without waiting for a person.
    #[track_caller]
    pub fn submit(&self, act: &dyn Act) -> Entry {
        let answer = self.runtime.block_on(self.host.call(act, std::future::ready(()))).text;
        self.entries().into_iter().find(|entry| answer.contains(&entry.name)).unwrap_or_else(|| panic!("{answer}"))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Entry {
        self.submit(&*self.plan(tool, arguments))
    }

    #[track_caller]
    pub fn runs(&self, tool: &str, arguments: Value) -> Entry {
        ended(self.call(tool, arguments), Outcome::Executed, "allowed by policy")
    }

    #[track_caller]
    pub fn denies(&self, tool: &str, arguments: Value, reason: &str) -> Entry {
        ended(self.call(tool, arguments), Outcome::DeniedPolicy, reason)
    }

    #[track_caller]
    pub fn parks(&self, tool: &str, arguments: Value) -> Entry {
        let entry = self.call(tool, arguments);
        assert_eq!(entry.status.stage, Stage::Pending, "{entry:#?}");
        entry
    }

    /// The entry once it has ended.
    #[track_caller]
    pub fn approve(&self, entry: &Entry) -> Entry {
        let decide = self.records.approvals.update(&entry.name, |request| {
            let edited = ApprovalSpec { decision: Some("Approved".into()), ..request.spec.clone() };
            let who = Decider { username: "ana", groups: &[], authority: Authority::General };
            request.spec = request.stamp(edited, &who, Timestamp::now()).unwrap();
            true
        });
        self.runtime.block_on(decide).unwrap();
        let is_ended = |found: &Entry| found.name == entry.name && found.status.outcome.is_some();
        eventually("the entry to end", || self.entries().into_iter().find(is_ended))
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.runtime.block_on(self.records.entries.list()).unwrap()
    }
}

#[track_caller]
pub fn ended(entry: Entry, outcome: Outcome, reason: &str) -> Entry {
    assert_eq!(entry.status.outcome, Some(outcome), "{:#?}\n{:#?}", entry.spec.action, entry.status);
    assert_has(&entry.status.reason, reason);
    entry
}

/// All that the entry itself holds.
pub fn recorded(entry: &Entry) -> String {
    json!([entry.spec, entry.status]).to_string()
}
