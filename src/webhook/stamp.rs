//! Everyone's writes to the gate's own records: stamps who made them, and refuses the rest.

use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};
use serde_json::{Value, json};

use super::{Webhook, keys::Keys, reply::Reply};
use crate::{
    domains::kubernetes::{Operation, Review, json::Json},
    gate::{
        ApprovalSpec, Authority, Choice, Decider, FreezeSpec, GROUP, GrantSpec, Grantor, Kind, RunSpec, Stored,
        UndoSpec, redact, settings::service_account,
    },
    k8s,
    store::cluster::decode,
};

/// A JSON patch, or the reason for refusing.
type Stamped = Result<Value, String>;

fn read<K: Kind>(object: Json<'_>) -> Result<Stored<K>, String> {
    decode::<K>(&object.text())
        .map_err(|error| format!("this is not a valid {}: {}", K::KIND, redact::shown(&error.to_string(), 200)))
}

fn replace(path: &str, value: impl serde::Serialize) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn is_own_approval(review: &Review<'_>) -> bool {
    (review.group, review.resource, review.operation) == (GROUP, ApprovalSpec::PLURAL, Operation::Update)
        && review.old.at("spec.actor.username").str() == review.username()
}

/// Labels and annotations are free, but an owner or a finalizer would decide when the record goes.
fn keeps_its_lifetime(review: &Review<'_>) -> bool {
    ["metadata.ownerReferences", "metadata.finalizers"].iter().all(|path| review.old.at(path) == review.new.at(path))
}

fn keeps_its_place(review: &Review<'_>) -> bool {
    keeps_its_lifetime(review) && review.old.get("status") == review.new.get("status")
}

/// Whether this, already stamped, only adds an agent's note to its own request, or withdraws it.
pub fn is_own_remark(review: &Review<'_>) -> bool {
    let remark = || {
        let (old, mut new) = (read::<ApprovalSpec>(review.old).ok()?.spec, read::<ApprovalSpec>(review.new).ok()?.spec);
        if new.decisions.len() > old.decisions.len() {
            new.decisions.pop_if(|last| last.decision == Choice::Withdrawn);
        }
        let untouched =
            ["metadata.labels", "metadata.annotations"].iter().all(|path| review.old.at(path) == review.new.at(path));
        Some(untouched && ApprovalSpec { note: old.note.clone(), ..new } == old)
    };
    is_own_approval(review) && keeps_its_place(review) && remark() == Some(true)
}

/// Whether an agent's edit of an approval so much as tries to be anything but a note or a withdrawal.
fn asks_only_to_remark(review: &Review<'_>) -> bool {
    let remark = || {
        let (old, new) = (read::<ApprovalSpec>(review.old).ok()?.spec, read::<ApprovalSpec>(review.new).ok()?.spec);
        let withdraws = new.decision.as_ref().is_none_or(|typed| typed.parse() == Ok(Choice::Withdrawn));
        Some(
            withdraws && ApprovalSpec { decision: None, reason: None, via: None, note: old.note.clone(), ..new } == old,
        )
    };
    is_own_approval(review) && keeps_its_place(review) && remark() == Some(true)
}

impl Webhook {
    fn may_be_an_agent(&self, review: &Review<'_>) -> bool {
        let actor = review.actor();
        let borrowed = self.borrowed.borrow();
        let is_borrowed = |(namespace, _): (&str, &str)| {
            actor.uid.is_empty() && (borrowed.contains("") || borrowed.contains(namespace))
        };
        self.rules.load().settings.agents.include(&actor.username, &actor.groups)
            || service_account(&actor.username).is_some_and(is_borrowed)
    }

    pub(super) async fn stamp(&self, review: Review<'_>, keys: &Keys) -> Reply {
        let is_agent = self.may_be_an_agent(&review);
        if is_agent && !asks_only_to_remark(&review) {
            // The gate refuses this in every mode, and puts the attempt in the ledger.
            return self.propose(review, keys).await;
        }
        let stamped = match (review.resource, review.operation) {
            (FreezeSpec::PLURAL | GrantSpec::PLURAL, Operation::Delete) => Ok(json!([])),
            (FreezeSpec::PLURAL, _) => stamp_freeze(&review),
            (GrantSpec::PLURAL, _) => stamp_grant(&review),
            (UndoSpec::PLURAL, _) => stamp_undo(&review),
            (_, Operation::Update) if !keeps_its_place(&review) => {
                Err("only the gate sets a record's status, owners and finalizers".into())
            }
            (ApprovalSpec::PLURAL, Operation::Update) => self.stamp_approval(&review, is_agent).await,
            (RunSpec::PLURAL, Operation::Update) => stamp_run(&review),
            (_, Operation::Update) if review.old.get("spec") == review.new.get("spec") => Ok(json!([])),
            (ApprovalSpec::PLURAL, Operation::Delete) => {
                Err("the gate removes settled requests itself; to end this one, set spec.decision to Denied".into())
            }
            (resource, _) => Err(format!("only the gate creates, changes and removes {resource}")),
        };
        match stamped {
            Ok(patch) => Reply::allow("stamped").patched(&patch),
            Err(why) => Reply::refuse("refused", "Forbidden", format!("nothing was changed: {why}")),
        }
    }

    async fn stamp_approval(&self, review: &Review<'_>, is_agent: bool) -> Stamped {
        let (old, new, actor) = (read::<ApprovalSpec>(review.old)?, read::<ApprovalSpec>(review.new)?, review.actor());
        let authority = match new.spec.decision {
            _ if is_agent => Authority::Agent,
            None => Authority::None,
            Some(_) => self
                .authority(review)
                .await
                .map_err(|error| format!("cannot check your rights: {}", k8s::describe(&error)))?,
        };
        let who = Decider { username: &actor.username, groups: &actor.groups, authority };
        let spec = old.stamp(new.spec, &who, Timestamp::now()).map_err(|error| error.to_string())?;
        Ok(json!([replace("/spec", spec)]))
    }

    async fn authority(&self, review: &Review<'_>) -> kube::Result<Authority> {
        let actor = review.actor();
        let extra = review
            .user
            .get("extra")
            .fields()
            .map(|(key, values)| (key.to_owned(), values.strings().map(String::from).collect()));
        let who = SubjectAccessReviewSpec {
            user: Some(actor.username),
            uid: Some(actor.uid),
            groups: Some(actor.groups),
            extra: Some(extra.collect()),
            ..SubjectAccessReviewSpec::default()
        };
        for (verb, authority) in [("approve", Authority::General), ("approve-assigned", Authority::Assigned)] {
            let what = ResourceAttributes {
                verb: Some(verb.into()),
                group: Some(GROUP.into()),
                resource: Some(ApprovalSpec::PLURAL.into()),
                name: Some(review.name.into()),
                ..ResourceAttributes::default()
            };
            if k8s::access::may(&self.client, who.clone(), what).await? {
                return Ok(authority);
            }
        }
        Ok(Authority::None)
    }
}

fn stamp_run(review: &Review<'_>) -> Stamped {
    let (mut run, edited) = (read::<RunSpec>(review.old)?, read::<RunSpec>(review.new)?.spec);
    if edited.agent != run.spec.agent {
        return Err("only spec.command of a run can be set".into());
    }
    if let Some(command) = edited.command {
        run.obey(command, review.username())?;
    }
    Ok(json!([replace("/spec", run.spec), replace("/status", run.status)]))
}

fn stamp_freeze(review: &Review<'_>) -> Stamped {
    let spec = read::<FreezeSpec>(review.new)?.spec;
    if review.old.get("spec") == review.new.get("spec") {
        return Ok(json!([]));
    }
    Ok(json!([replace("/spec", spec.stamped(review.username()))]))
}

fn stamp_grant(review: &Review<'_>) -> Stamped {
    let (spec, actor) = (read::<GrantSpec>(review.new)?.spec, review.actor());
    match review.operation {
        Operation::Update if review.old.get("spec") == review.new.get("spec") => Ok(json!([])),
        Operation::Update => Err("a grant cannot be changed; delete it and make another".into()),
        _ => {
            let by = Grantor { username: actor.username, groups: actor.groups };
            Ok(json!([replace("/spec", spec.stamped(by, Timestamp::now())?)]))
        }
    }
}

fn stamp_undo(review: &Review<'_>) -> Stamped {
    let (by, now) = (review.username(), Timestamp::now());
    match review.operation {
        Operation::Delete => Err("the gate removes the record of an undo itself".into()),
        _ if !keeps_its_lifetime(review) => Err("only the gate sets a record's owners and finalizers".into()),
        Operation::Update => {
            let status = read::<UndoSpec>(review.old)?.continued(read::<UndoSpec>(review.new)?, by, now)?;
            Ok(json!([replace("/status", status)]))
        }
        _ => {
            let undo = read::<UndoSpec>(review.new)?.begun(by, now)?;
            Ok(json!([replace("/spec", undo.spec), replace("/status", undo.status)]))
        }
    }
}
