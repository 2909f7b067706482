//! What others than the gate may write to its records, and the stamp that such a write gets.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Actor, ApprovalSpec, Authority, Choice, Decider, FreezeSpec, GrantSpec, Grantor, Kind, Record, RunSpec, Stored,
    UndoSpec, redact,
};

/// A JSON patch, or the reason for refusing.
type Stamped = Result<Value, String>;

/// One write to a record. `old` is null for a create, and `new` for a delete.
pub struct RecordWrite<'a> {
    /// The plural of the record's kind.
    pub resource: &'a str,
    pub old: Value,
    pub new: Value,
    pub by: Actor,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Create,
    Update,
    Delete,
}

fn read<K: Kind>(object: &Value) -> Result<Stored<K>, String> {
    let invalid = |error: serde_json::Error| {
        format!("this is not a valid {}: {}", K::KIND, redact::shown(&error.to_string(), 200))
    };
    let spec = K::deserialize(&object["spec"]).map_err(invalid)?;
    let status = Option::deserialize(&object["status"]).map_err(invalid)?.unwrap_or_default();
    Ok(Record::new(object["metadata"]["name"].as_str().unwrap_or_default(), spec, status))
}

fn replace(path: &str, value: impl serde::Serialize) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

impl RecordWrite<'_> {
    fn verb(&self) -> Verb {
        match (&self.old, &self.new) {
            (_, Value::Null) => Verb::Delete,
            (Value::Null, _) => Verb::Create,
            _ => Verb::Update,
        }
    }

    fn keeps(&self, pointers: &[&str]) -> bool {
        pointers.iter().all(|pointer| self.old.pointer(pointer) == self.new.pointer(pointer))
    }

    /// Labels and annotations are free, but an owner or a finalizer would decide when the record goes.
    fn keeps_its_lifetime(&self) -> bool {
        self.keeps(&["/metadata/ownerReferences", "/metadata/finalizers"])
    }

    fn keeps_its_place(&self) -> bool {
        self.keeps_its_lifetime() && self.keeps(&["/status"])
    }

    /// The spec before and after, if this edits the writer's own approval and leaves it in its place.
    fn own_approval(&self) -> Option<[ApprovalSpec; 2]> {
        let [old, new] = [&self.old, &self.new].map(|object| ApprovalSpec::deserialize(&object["spec"]).ok());
        let is_own = |old: &ApprovalSpec| {
            self.resource == ApprovalSpec::PLURAL && old.actor.username == self.by.username && self.keeps_its_place()
        };
        Some([old.filter(is_own)?, new?])
    }

    /// Whether this, before its stamp, asks for nothing but a note or a withdrawal.
    pub fn asks_only_to_remark(&self) -> bool {
        self.own_approval().is_some_and(|[old, new]| {
            let withdraws = new.decision.as_ref().is_none_or(|typed| typed.parse() == Ok(Choice::Withdrawn));
            withdraws && ApprovalSpec { decision: None, reason: None, via: None, note: old.note.clone(), ..new } == old
        })
    }

    /// Whether this, already stamped, only adds an agent's note to its own request, or withdraws it.
    pub fn is_stamped_remark(&self) -> bool {
        self.own_approval().is_some_and(|[old, mut new]| {
            if new.decisions.len() > old.decisions.len() {
                new.decisions.pop_if(|last| last.decision == Choice::Withdrawn);
            }
            self.keeps(&["/metadata/labels", "/metadata/annotations"])
                && ApprovalSpec { note: old.note.clone(), ..new } == old
        })
    }

    /// Whether the stamp depends on the writer's authority.
    pub fn decides(&self) -> bool {
        self.resource == ApprovalSpec::PLURAL && !self.new["spec"]["decision"].is_null()
    }

    pub fn stamp(&self, authority: Authority, now: Timestamp) -> Stamped {
        match (self.resource, self.verb()) {
            (FreezeSpec::PLURAL | GrantSpec::PLURAL, Verb::Delete) => Ok(json!([])),
            (FreezeSpec::PLURAL, _) => self.stamp_freeze(),
            (GrantSpec::PLURAL, _) => self.stamp_grant(now),
            (UndoSpec::PLURAL, _) => self.stamp_undo(now),
            (_, Verb::Update) if !self.keeps_its_place() => {
                Err("only the gate sets a record's status, owners and finalizers".into())
            }
            (ApprovalSpec::PLURAL, Verb::Update) => self.stamp_approval(authority, now),
            (RunSpec::PLURAL, Verb::Update) => self.stamp_run(),
            (_, Verb::Update) if self.keeps(&["/spec"]) => Ok(json!([])),
            (ApprovalSpec::PLURAL, Verb::Delete) => {
                Err("the gate removes settled requests itself; to end this one, set spec.decision to Denied".into())
            }
            (resource, _) => Err(format!("only the gate creates, changes and removes {resource}")),
        }
    }

    fn stamp_approval(&self, authority: Authority, now: Timestamp) -> Stamped {
        let (old, new) = (read::<ApprovalSpec>(&self.old)?, read::<ApprovalSpec>(&self.new)?);
        let who = Decider { username: &self.by.username, groups: &self.by.groups, authority };
        let spec = old.stamp(new.spec, &who, now).map_err(|error| error.to_string())?;
        Ok(json!([replace("/spec", spec)]))
    }

    fn stamp_run(&self) -> Stamped {
        let (mut run, edited) = (read::<RunSpec>(&self.old)?, read::<RunSpec>(&self.new)?.spec);
        if edited.agent != run.spec.agent {
            return Err("only spec.command of a run can be set".into());
        }
        if let Some(command) = edited.command {
            run.obey(command, &self.by.username)?;
        }
        Ok(json!([replace("/spec", run.spec), replace("/status", run.status)]))
    }

    fn stamp_freeze(&self) -> Stamped {
        let spec = read::<FreezeSpec>(&self.new)?.spec;
        Ok(if self.keeps(&["/spec"]) { json!([]) } else { json!([replace("/spec", spec.stamped(&self.by.username))]) })
    }

    fn stamp_grant(&self, now: Timestamp) -> Stamped {
        let spec = read::<GrantSpec>(&self.new)?.spec;
        match self.verb() {
            Verb::Update if self.keeps(&["/spec"]) => Ok(json!([])),
            Verb::Update => Err("a grant cannot be changed; delete it and make another".into()),
            _ => {
                let by = Grantor { username: self.by.username.clone(), groups: self.by.groups.clone() };
                Ok(json!([replace("/spec", spec.stamped(by, now)?)]))
            }
        }
    }

    fn stamp_undo(&self, now: Timestamp) -> Stamped {
        let by = &self.by.username;
        match self.verb() {
            Verb::Delete => Err("the gate removes the record of an undo itself".into()),
            _ if !self.keeps_its_lifetime() => Err("only the gate sets a record's owners and finalizers".into()),
            Verb::Update => {
                let status = read::<UndoSpec>(&self.old)?.continued(read::<UndoSpec>(&self.new)?, by, now)?;
                Ok(json!([replace("/status", status)]))
            }
            Verb::Create => {
                let undo = read::<UndoSpec>(&self.new)?.begun(by, now)?;
                Ok(json!([replace("/spec", undo.spec), replace("/status", undo.status)]))
            }
        }
    }
}

#[cfg(test)]
mod tests;
