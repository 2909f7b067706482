//! The ledger entry: one proposal, and how far it has come.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Actor, BlastRadius, Decision, GrantUse, Job, Kind, Mode, PolicyInput, Record, Ruling};

pub type Entry = Record<Proposal, Progress>;

/// How an approved action comes about: the gate replays it, or the agent gets one retry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Execution {
    #[default]
    Replay,
    Pass,
}

/// A JSON document in exactly one of three forms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sealed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<String>,
    /// Base64 of the gzipped document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gzip: Option<String>,
    /// The vault items that hold the gzipped document, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
}

/// What an agent asked for and what policy said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    #[serde(default)]
    pub cluster: String,
    pub actor: Actor,
    pub action: Action,
    pub blast_radius: BlastRadius,
    pub run: String,
    pub proposed_at: Timestamp,
    /// Set when the proposal was parked for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    pub mode: Mode,
    pub ruling: Ruling,
    /// Empty when the ruling is the gate's own, which no policy could change.
    pub policy_hash: String,
    pub execution: Execution,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// Set when a grant stood in for an approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantUse>,
    /// The request, in its domain's terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Sealed>,
    /// What would take the request back, in its domain's terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse: Option<Sealed>,
}

impl Kind for Proposal {
    type Status = Progress;
    const KIND: &'static str = "LedgerEntry";
    const PLURAL: &'static str = "ledgerentries";
}

impl Proposal {
    pub fn policy_input(&self) -> PolicyInput<'_> {
        PolicyInput {
            cluster: &self.cluster,
            actor: &self.actor,
            action: &self.action,
            blast_radius: &self.blast_radius,
        }
    }

    pub fn was_parked(&self) -> bool {
        self.expires_at.is_some()
    }

    /// Whether no person had a say in it, by approval or by grant.
    pub fn is_unattended(&self) -> bool {
        !self.was_parked() && self.grant.is_none()
    }
}

/// Pending waits for people, Executing for the write to be sent, Admitted for its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    #[default]
    Pending,
    Executing,
    Admitted,
    Settled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Executed,
    ExecError,
    DeniedPolicy,
    DeniedHuman,
    TimedOut,
    BlastRadiusExhausted,
}

impl Outcome {
    pub const ALL: [Self; 6] = [
        Self::Executed,
        Self::ExecError,
        Self::DeniedPolicy,
        Self::DeniedHuman,
        Self::TimedOut,
        Self::BlastRadiusExhausted,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Executed => "executed",
            Self::ExecError => "exec_error",
            Self::DeniedPolicy => "denied_policy",
            Self::DeniedHuman => "denied_human",
            Self::TimedOut => "timed_out",
            Self::BlastRadiusExhausted => "blast_radius_exhausted",
        }
    }
}

/// What an outcome rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    /// False when the gate let the write through and could not see what became of it.
    pub confirmed: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub observed: BTreeMap<String, String>,
}

impl Evidence {
    pub fn confirmed<const N: usize>(observed: [(&str, &str); N]) -> Self {
        let observed = observed.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned()));
        Self { confirmed: true, observed: observed.collect() }
    }
}

/// The moment at which the gate let the write through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    pub at: Timestamp,
    /// Tells further reviews of this very request from a new, similar one.
    pub attempt: String,
    /// Stands for the old values that the reverse leads back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// A revision of the store from before the write, from which its history can be read.
    pub revision: String,
    /// The target's version when the same change was proposed afresh. A later landing is that proposal's.
    #[serde(rename = "supersededAt", skip_serializing_if = "Option::is_none")]
    pub superseded_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
    /// The state of the target that a replay is conditional on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// When an approval that has not been used lapses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usable_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled_at: Option<Timestamp>,
}

impl Progress {
    pub fn admitted(admission: Admission) -> Self {
        Self { stage: Stage::Admitted, admission: Some(admission), ..Self::default() }
    }

    /// This progress, ended.
    pub fn settled(self, outcome: Outcome, reason: impl Into<String>, evidence: Evidence, now: Timestamp) -> Self {
        Self {
            stage: Stage::Settled,
            outcome: Some(outcome),
            reason: reason.into(),
            evidence: Some(evidence),
            settled_at: Some(now),
            ..self
        }
    }
}
