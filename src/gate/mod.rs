//! Values and pure rules. Nothing here does I/O or reads a clock.

mod action;
mod approval;
mod control;
mod delivery;
mod entry;
mod job;
mod lifecycle;
mod notice;
mod period;
mod radius;
pub mod redact;
mod ruling;
mod run;
pub mod settings;
pub mod spike;
mod stamp;
pub mod text;
mod ticket;
mod undo;

#[cfg(test)]
pub(crate) mod fixtures;

pub use action::{Action, Actor, FieldChange, Target};
pub use approval::{
    Approval, ApprovalPhase, ApprovalSpec, ApprovalStatus, Authority, Choice, Condition, Decider, Decision,
    DecisionError, Via,
};
pub use control::{Freeze, FreezeSpec, Grant, GrantSpec, GrantUse, Grantor, NoStatus, agent_username, means};
pub use delivery::{Delivery, Occasion, SlackNotice, SlackNoticeSpec};
pub use entry::{Admission, Entry, Evidence, Execution, Outcome, Progress, Proposal, Sealed, Stage};
pub use job::{JOB_WINDOW, Job, JobStage, Jobs, OpenJob, step_code};
pub use lifecycle::{Event, LANDING_WINDOW, PASS_WINDOW, step};
pub use notice::{Notice, Topic};
pub use period::Period;
pub use radius::{BlastRadius, Code, Downtime, Effect, EffectKind, Finding, Protection, Reversibility, Severity};
pub use ruling::{People, PolicyInput, Ruling, Verdict};
pub use run::{Cost, Meter, Run, RunCommand, RunSpec, RunStatus, Stop};
pub use settings::{Budget, Mode, Settings};
pub use stamp::RecordWrite;
pub use ticket::{REFUND_WINDOW, Ticket, TicketKind, Tickets};
pub use undo::{MOST_UNDONE, Reversal, Successor, Undo, UndoResult, UndoSpec, UndoStatus};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

/// The API group of every record.
pub const GROUP: &str = "blastgate.io";
/// The version of every record's stored format.
pub const VERSION: &str = "v1alpha1";

/// A named value as a store holds it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record<Spec, Status> {
    pub name: String,
    /// The store's revision, for compare-and-swap. Empty until stored.
    pub version: String,
    pub spec: Spec,
    pub status: Status,
}

impl<Spec, Status> Record<Spec, Status> {
    pub fn new(name: impl Into<String>, spec: Spec, status: Status) -> Self {
        Self { name: name.into(), version: String::new(), spec, status }
    }
}

/// What a store needs of either half of a record.
pub trait Part: Clone + std::fmt::Debug + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {}
impl<T: Clone + std::fmt::Debug + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> Part for T {}

/// Implemented by each record's spec, to name the kind of record.
pub trait Kind: Part {
    type Status: Part + Default;
    const KIND: &'static str;
    const PLURAL: &'static str;
}

/// The record whose spec is `K`.
pub type Stored<K> = Record<K, <K as Kind>::Status>;
