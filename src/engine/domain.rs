//! What the engine needs of a place where agents act.

use async_trait::async_trait;
use serde_json::Value;

use super::Plan;
use crate::gate::{Action, Actor, BlastRadius, Entry, Evidence, Execution};

/// Things that admitted writes are taking down, and that may not show as down yet.
pub type InFlight<'a> = std::collections::HashSet<&'a str>;

/// A domain's reading of one request.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub action: Action,
    pub radius: BlastRadius,
    pub execution: Execution,
    /// The same for every review of this one request. Unlike the digest, it covers generated values.
    pub attempt: String,
    /// For a change to something that exists: stands for the state that it starts from.
    pub follows: Option<String>,
    /// That state shows any attempt which begins with one of these to have landed.
    pub landed: Vec<String>,
    /// What later assessments should count as down, by the domain's own identifiers.
    pub disrupts: Vec<String>,
    /// A reason to refuse that no policy, grant or mode can lift.
    pub refusal: Option<String>,
    /// Nothing will show whether it happened.
    pub unobservable: bool,
    /// It can happen to its target only once, so a repeat is a late review of a write that has landed.
    pub continues: bool,
    /// The client sends this request a second time when it is refused.
    pub echoes: bool,
    /// The version of the target that the request was reviewed against.
    pub base: Option<String>,
    /// The job that this write starts.
    pub starts: Option<Plan>,
    /// The names under which a job may list this write among its steps.
    pub steps: Vec<String>,
    /// The key of the job that this write ends.
    pub ends: Option<String>,
    /// It only records how a job ended. If the agent began that job, refusing it would leave the job stuck.
    pub winds_up: bool,
}

/// What is stored so that a request can be replayed, observed and undone.
pub struct Material {
    pub payload: Value,
    pub reverse: Value,
    pub secret: bool,
}

/// One write, as a door received it.
pub trait Request: Sync {
    fn actor(&self) -> &Actor;
    /// The entry that this request claims to be the replay of.
    fn replays(&self) -> Option<&str> {
        None
    }
    /// May be called again, when another of the agent's writes gets in first.
    fn assess(&self, in_flight: &InFlight<'_>) -> Assessment;
    fn material(&self) -> Material;
    /// Whether this step of a job writes what the job's terms hold for it.
    fn meets(&self, _terms: &str) -> bool {
        false
    }
}

pub enum Readiness {
    /// Sending is safe on condition of this checkpoint.
    Ready(String),
    /// The world has moved on from what was approved.
    Stale(String),
}

pub enum Sent {
    Done(Evidence),
    /// The checkpoint no longer held, and nothing was done.
    Raced,
    Refused(String),
}

pub enum Observation {
    Landed(Evidence),
    /// No trace of the write so far.
    Absent,
    /// There is no way to tell, for this reason.
    Unknowable(String),
}

/// Carries out and watches over the actions of one domain. An error means "try again later".
#[async_trait]
pub trait Domain: Send + Sync {
    fn name(&self) -> &'static str;
    async fn prepare(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Readiness>;
    /// Sends the action with the agent's own rights, conditional on the entry's checkpoint.
    async fn execute(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Sent>;
    /// Looks for an admitted write. `last_look` asks for every means of finding it.
    async fn observe(&self, entry: &Entry, payload: &Value, last_look: bool) -> anyhow::Result<Observation>;
    /// Records the job that `entry` began as failed, if its client has left it open.
    async fn close_job(&self, _entry: &Entry, _payload: &Value) -> anyhow::Result<()> {
        Ok(())
    }
}
