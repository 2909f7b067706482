//! What somebody does to the gate's records by hand, whichever store holds them.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::gate::{
    Approval, Choice, Freeze, FreezeSpec, Grant, GrantSpec, NoStatus, Record, Run, RunCommand,
    text::{record_name, short_code},
};

/// Each change is checked against the caller's rights, and stamped with their name by the rules in [`crate::gate`].
#[async_trait]
pub trait Person: Send + Sync {
    /// Approves, denies or withdraws. Returns the request with the decision stamped on it.
    async fn decide(&self, name: &str, choice: Choice, reason: Option<&str>) -> anyhow::Result<Approval>;
    async fn note(&self, name: &str, text: &str) -> anyhow::Result<Approval>;
    /// The request once it has settled, or as it stands when `patience` runs out.
    async fn settled(&self, request: Approval, patience: Duration) -> anyhow::Result<Approval>;
    async fn command(&self, agent: &str, command: RunCommand) -> anyhow::Result<Run>;
    async fn freeze(&self, spec: FreezeSpec) -> anyhow::Result<Freeze>;
    /// Like `revoke`, this fails if there is nothing to remove: a mistyped name must not look like success.
    async fn unfreeze(&self, name: &str) -> anyhow::Result<()>;
    async fn grant(&self, spec: GrantSpec) -> anyhow::Result<Grant>;
    /// Fails as `grant` would, and stores nothing.
    async fn rehearse_grant(&self, spec: GrantSpec) -> anyhow::Result<()>;
    async fn revoke(&self, name: &str) -> anyhow::Result<()>;
}

fn new_name(words: &str, spec: &impl std::fmt::Debug) -> String {
    record_name(words, &short_code(&format!("{} {spec:?}", Timestamp::now()), 6))
}

pub(crate) fn named_freeze(spec: FreezeSpec) -> Freeze {
    Record::new(new_name("freeze", &spec), spec, NoStatus {})
}

pub(crate) fn named_grant(spec: GrantSpec) -> Grant {
    Record::new(new_name(spec.agent.rsplit(':').next().unwrap_or_default(), &spec), spec, NoStatus {})
}
