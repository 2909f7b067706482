//! `doctor`: is the gate in force, and can an agent get round it?

mod admission;
mod agents;
mod certificate;
mod state;

use std::process::ExitCode;

use kube::{Api, Resource};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    connection::{ClusterSession, api_error},
    output::{Output, line},
};
use crate::{gate::text::counted, k8s};

#[derive(clap::Args, Debug)]
#[command(after_help = "Exits 1 if a check fails. Warnings, and checks that you may not make, do not count.")]
pub struct Doctor {
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Debug, Serialize)]
struct Check {
    check: &'static str,
    level: Level,
    message: String,
    /// A command that puts it right.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Default)]
struct Report {
    checks: Vec<Check>,
}

impl Report {
    fn add(&mut self, check: &'static str, level: Level, message: impl Into<String>) {
        self.checks.push(Check { check, level, message: message.into(), hint: None });
    }

    fn hint(&mut self, command: String) {
        if let Some(last) = self.checks.last_mut() {
            last.hint = Some(command);
        }
    }

    /// The value, or else `None` and a line that says why.
    fn read<T>(&mut self, check: &'static str, what: &str, result: kube::Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match k8s::status_code(&error) {
            Some(403) => self.add(check, Level::Skipped, format!("you may not read {what}")),
            Some(404) => self.add(check, Level::Failed, format!("{what} is missing")),
            _ => self.add(check, Level::Failed, format!("cannot read {what}: {}", k8s::describe(&error))),
        }
        None
    }

    async fn get<K>(&mut self, check: &'static str, api: Api<K>, name: &str) -> Option<K>
    where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
    {
        let result = api.get(name).await;
        self.read(check, &format!("{} {name}", K::kind(&())), result)
    }

    fn count(&self, level: Level) -> u64 {
        self.checks.iter().filter(|check| check.level == level).count() as u64
    }

    fn text(&self) -> String {
        let row = |Check { check, level, message, hint }: &Check| {
            let mark = match level {
                Level::Ok => "ok",
                Level::Warning => "warn",
                Level::Failed => "FAIL",
                Level::Skipped => "skip",
            };
            let hint = hint.as_ref().map(|command| line(&format!("{:20}{command}", "")));
            line(&format!("{mark:4}  {check:12}  {message}")) + &hint.unwrap_or_default()
        };
        let totals = [(Level::Failed, "failures"), (Level::Warning, "warnings"), (Level::Skipped, "skips")];
        let totals = totals.map(|(level, noun)| counted(self.count(level), noun)).join(", ");
        format!("{}\n{totals}\n", self.checks.iter().map(row).collect::<String>())
    }
}

impl ClusterSession {
    fn in_gate_namespace<K: Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.gate_namespace)
    }
}

impl Doctor {
    pub async fn run(self, session: &ClusterSession) -> anyhow::Result<ExitCode> {
        // With no server, or no login, every check would fail for the same reason.
        session.client.list_core_api_versions().await.map_err(api_error)?;
        let mut report = Report::default();
        admission::answers(&mut report, session).await;
        let registered = admission::registrations(&mut report, session).await;
        let webhook = state::workloads(&mut report, session, registered.by_url).await;
        certificate::check(&mut report, session, registered.authorities, webhook).await;
        state::storage(&mut report, session, registered.by_url).await;
        let settings = state::settings(&mut report, session).await;
        agents::caller(&mut report, session, settings.as_ref()).await;
        if let Some(settings) = settings {
            state::policy(&mut report, session, &settings).await;
            agents::identities(&mut report, session, &settings).await;
            agents::namespaces(&mut report, session, &settings).await;
            agents::rights(&mut report, session, &settings).await;
        } else {
            report.add("agents", Level::Skipped, "policy, agents, namespaces and rights all need the settings");
        }
        self.output.print(&report.checks, || report.text())?;
        Ok(u8::from(report.count(Level::Failed) > 0).into())
    }
}
