//! What each line says. Every field is redacted already, since agents can read the controller's log.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::Head;
use crate::gate::{
    Decision, Entry, FreezeSpec, GrantSpec, Kind, Proposal, RunSpec, Settings, Stored, UndoSpec, redact,
    text::sha256_hex,
};

/// The events that readers act on.
pub mod names {
    pub const PROPOSED: &str = "proposed";
    pub const DECIDED: &str = "decided";
    pub const SETTLED: &str = "settled";
    pub const OF_ENTRIES: [&str; 3] = [PROPOSED, DECIDED, SETTLED];
    pub const RUN_STOPPED: &str = "run_stopped";
    /// The file was found to lack lines that had been written.
    pub const GAP: &str = "gap";
    /// Half a line, left by a crash, was removed.
    pub const TORN: &str = "torn";
    /// The file's oldest lines were removed, since a copy holds them.
    pub const ROTATED: &str = "rotated";
}

/// A line, but for its place in the chain.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: String,
    pub name: &'static str,
    pub at: Timestamp,
    pub body: Map<String, Value>,
}

impl Event {
    pub fn new(id: &str, name: &'static str, at: Timestamp, body: Value) -> Self {
        Self { id: id.to_owned(), name, at, body: Map::new() }.with(body)
    }

    /// Adds the fields of an object.
    pub(super) fn with(mut self, fields: Value) -> Self {
        if let Value::Object(fields) = fields {
            self.body.extend(fields);
        }
        self
    }

    pub(super) fn proposed(entry: &Entry) -> Self {
        let spec = Proposal { payload: None, reverse: None, ..entry.spec.clone() };
        Self::new(&entry.name, names::PROPOSED, spec.proposed_at, json!(spec))
    }

    pub(super) fn decided(entry: &Entry, decision: &Decision) -> Self {
        Self::new(&entry.name, names::DECIDED, decision.at, subject(&entry.spec)).with(json!(decision))
    }

    pub(super) fn settled(entry: &Entry) -> Self {
        let (spec, end) = (&entry.spec, &entry.status);
        Self::new(&entry.name, names::SETTLED, end.settled_at.unwrap_or(spec.proposed_at), subject(spec))
            .with(json!({"outcome": end.outcome, "reason": end.reason, "evidence": end.evidence}))
    }

    pub(super) fn gap(anchor: &Head, reason: &str, now: Timestamp) -> Self {
        Self::new(&Self::gap_id(anchor), names::GAP, now, json!({"anchor": anchor, "reason": reason}))
    }

    pub(super) fn gap_id(anchor: &Head) -> String {
        format!("ledger/{anchor}")
    }
}

/// Enough of a proposal, under the same names, to read and filter a later line alone.
fn subject(proposal: &Proposal) -> Value {
    let Proposal { actor, action, blast_radius, run, expires_at, .. } = proposal;
    let mut subject = json!({
        "actor": {"username": actor.username},
        "action": {"verb": action.verb, "scope": action.scope, "summary": action.summary},
        "blastRadius": {"scopes": blast_radius.scopes},
        "run": run,
    });
    if let Some(expiry) = expires_at {
        subject["expiresAt"] = json!(expiry);
    }
    subject
}

/// Something that stands for a time. It gets a line when it begins, when it changes and when it ends.
#[derive(Clone, Debug)]
pub struct Fact {
    pub id: String,
    pub event: &'static str,
    pub body: Value,
    /// Of what stands. `None` once it has ended.
    pub(super) digest: Option<String>,
}

impl Fact {
    pub fn standing(id: String, event: &'static str, body: Value) -> Self {
        Self { digest: Some(sha256_hex(body.to_string().as_bytes())[..16].to_owned()), id, event, body }
    }

    pub fn ended(id: String, event: &'static str, body: Value) -> Self {
        Self { digest: None, id, event, body }
    }

    pub fn settings(settings: &Settings) -> Self {
        Self::standing("settings".into(), "settings", json!({"settings": settings})).redacted()
    }

    /// The policy in force, and why a newer one was refused.
    pub fn policy(hash: &str, error: Option<&str>) -> Self {
        Self::standing("policy".into(), "policy", json!({"hash": hash, "error": error})).redacted()
    }

    /// For text that nothing has redacted yet.
    fn redacted(mut self) -> Self {
        fn walk(value: &mut Value) {
            match value {
                Value::String(text) => *text = redact::shown(text, 1000),
                Value::Array(items) => items.iter_mut().for_each(walk),
                Value::Object(fields) => fields.values_mut().for_each(walk),
                _ => {}
            }
        }
        walk(&mut self.body);
        self
    }
}

/// A kind of record whose comings and goings are events. The controller's `sources` lists them.
pub trait Chronicled: Kind {
    /// What its ids start with.
    const PREFIX: &'static str;
    const BEGAN: &'static str;
    const ENDED: &'static str;

    /// The line's fields. Any change in them is a new line.
    fn body(record: &Stored<Self>) -> Value;

    /// Whether the record, which exists, is in the state that `BEGAN` reports.
    fn stands(_: &Stored<Self>) -> bool {
        true
    }

    fn id(record: &Stored<Self>) -> String {
        format!("{}{}", Self::PREFIX, record.name)
    }

    fn fact(record: &Stored<Self>, exists: bool) -> Fact {
        if exists && Self::stands(record) {
            Fact::standing(Self::id(record), Self::BEGAN, Self::body(record))
        } else {
            Fact::ended(Self::id(record), Self::ENDED, Self::body(record))
        }
    }
}

impl Chronicled for FreezeSpec {
    const PREFIX: &'static str = "freeze/";
    const BEGAN: &'static str = "frozen";
    const ENDED: &'static str = "unfrozen";

    fn body(freeze: &Stored<Self>) -> Value {
        json!(freeze.spec)
    }
}

impl Chronicled for GrantSpec {
    const PREFIX: &'static str = "grant/";
    const BEGAN: &'static str = "granted";
    const ENDED: &'static str = "grant_ended";

    fn body(grant: &Stored<Self>) -> Value {
        let mut body = json!(grant.spec);
        body["actor"] = json!({"username": grant.spec.agent});
        body
    }
}

/// An undo stands until it is pruned, so that one which began and finished unseen still gets its line.
impl Chronicled for UndoSpec {
    const PREFIX: &'static str = "undo/";
    const BEGAN: &'static str = "undo_started";
    const ENDED: &'static str = "undo_pruned";

    fn body(undo: &Stored<Self>) -> Value {
        let mut body = json!(undo.spec);
        if let Some(end) = undo.status.finished_at {
            body["finishedAt"] = json!(end);
            body["results"] = json!(undo.status.results);
        }
        body
    }

    fn fact(undo: &Stored<Self>, exists: bool) -> Fact {
        let event = if undo.status.finished_at.is_some() { "undo_finished" } else { Self::BEGAN };
        if exists {
            Fact::standing(Self::id(undo), event, Self::body(undo)).redacted()
        } else {
            Fact::ended(Self::id(undo), Self::ENDED, json!({}))
        }
    }
}

impl Chronicled for RunSpec {
    const PREFIX: &'static str = "agentrun/";
    const BEGAN: &'static str = names::RUN_STOPPED;
    const ENDED: &'static str = "run_resumed";

    fn body(run: &Stored<Self>) -> Value {
        let mut body = json!({"actor": {"username": run.spec.agent}, "run": run.status.id});
        if let Some(stop) = &run.status.stopped {
            body["stop"] = json!(stop);
            body["reason"] = format!("the run reached its cap of {} {}", stop.cap, stop.meter.as_str()).into();
        } else if let Some(person) = &run.status.closed_by {
            body["by"] = person.as_str().into();
        }
        body
    }

    fn stands(run: &Stored<Self>) -> bool {
        run.status.stopped.is_some()
    }
}
