//! A planned call as the gate stores it, runs it, and opens it again once it is approved.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Filesystem, Halt, blocking,
    config::Scope,
    describe,
    disk::Disk,
    named,
    plan::{Call, Plan},
    step::{Contents, Rehearsal, Standing, Step},
    undo::Snapshot,
};
use crate::{
    engine::{Assessment, InFlight, Material, Request},
    gate::{Actor, Entry, Evidence},
    host::{Act, Failure, Replayable, domain},
};

const FORMAT: u32 = 1;
/// A stored document may be 32 MiB.
const LARGEST_PAYLOAD: usize = 30 << 20;

#[derive(Serialize, Deserialize)]
pub struct Payload {
    v: u32,
    pub scope: Scope,
    call: Call,
    pub steps: Vec<Step>,
}

impl Payload {
    pub fn read(stored: &Value) -> Result<Self, String> {
        let payload = Self::deserialize(stored).ok().filter(|payload| payload.v == FORMAT);
        payload.ok_or_else(|| format!("its payload is not in format {FORMAT}, which this version reads"))
    }
}

struct Work {
    payload: Payload,
    old: Contents,
    new: Contents,
}

pub struct FileAct {
    actor: Actor,
    assessment: Assessment,
    /// Absent from a refusal.
    work: Option<Arc<Work>>,
}

impl FileAct {
    pub fn plan(actor: &Actor, scope: &Scope, call: Call) -> Result<Self, Halt> {
        let disk = Disk::open(scope)?;
        let plan = Plan::of(&call, &disk)?;
        let assessment = describe::assessment(&call, &plan, &disk)?;
        let payload = Payload { v: FORMAT, scope: scope.clone(), call, steps: plan.steps };
        if !serde_json::to_vec(&payload).is_ok_and(|stored| stored.len() <= LARGEST_PAYLOAD) {
            return Err(Halt::Refused("it is too large to record".into()));
        }
        let work = Work { payload, old: plan.old, new: plan.new };
        Ok(Self { actor: actor.clone(), assessment, work: Some(Arc::new(work)) })
    }

    pub fn refused(actor: &Actor, scope: &Scope, verb: &str, typed: &str, halt: Halt) -> Self {
        Self { actor: actor.clone(), assessment: describe::refusal(scope, verb, typed, halt), work: None }
    }

    /// Plans the call afresh, and holds it to the steps that were approved.
    fn reopen(actor: &Actor, Payload { scope, call, steps, .. }: Payload) -> Result<Self, String> {
        let act = match Self::plan(actor, &scope, call) {
            Ok(act) => act,
            // The file that changed says more than what the planner made of it.
            Err(halt) => {
                due(&steps, &Disk::open(&scope).map_err(Halt::into_reason)?)?;
                return Err(halt.into_reason());
            }
        };
        let today = act.work.as_ref().map_or(&[][..], |work| &work.payload.steps);
        match missing(&steps, today).or_else(|| missing(today, &steps)) {
            Some(path) => Err(changed(path)),
            None => Ok(act),
        }
    }
}

fn changed(path: &str) -> String {
    format!("{} has changed since the proposal", named(path))
}

/// The path of the first of `steps` that `others` do not have.
fn missing<'a>(steps: &'a [Step], others: &[Step]) -> Option<&'a str> {
    let others: HashMap<_, _> = others.iter().map(|step| (step.path(), step)).collect();
    steps.iter().find(|step| !step.makes_folder() && others.get(step.path()) != Some(step)).map(Step::path)
}

/// The steps to take, if every one of them finds what it expects.
fn due<'a>(steps: &'a [Step], disk: &Disk<'_>) -> Result<Vec<&'a Step>, String> {
    let (mut rehearsal, mut due) = (Rehearsal::new(disk), Vec::new());
    for step in steps {
        match (rehearsal.standing(step)?, rehearsal.leftover(step)) {
            (Standing::Changed(path), _) | (Standing::Due, Some(path)) => return Err(changed(&path)),
            (Standing::Done, _) if step.makes_folder() => {}
            (Standing::Done, _) => return Err(changed(step.path())),
            (Standing::Due, None) => due.push(step),
        }
        rehearsal.assume(step);
    }
    Ok(due)
}

impl Work {
    fn run(&self) -> Result<Evidence, Failure> {
        let stale = |why| Failure::before_any_change(format!("stale: {why}"));
        let disk = Disk::open(&self.payload.scope).map_err(|halt| stale(halt.into_reason()))?;
        let _turn =
            disk.lock().map_err(|error| Failure::before_any_change(format!("cannot lock the scope: {error}")))?;
        take_all(&due(&self.payload.steps, &disk).map_err(stale)?, &disk, &self.old, &self.new)
    }
}

/// Only an executed entry can be undone, so a call that fails halfway takes back what it can at once.
fn take_all(steps: &[&Step], disk: &Disk<'_>, old: &Contents, new: &Contents) -> Result<Evidence, Failure> {
    for (at, step) in steps.iter().enumerate() {
        let Err(error) = step.take(disk, new) else { continue };
        let mut standing: Vec<_> =
            steps[..at].iter().rev().copied().filter(|taken| taken.inverse().take(disk, old).is_err()).collect();
        standing.reverse();
        let state = match standing.len() {
            _ if at == 0 => "nothing was changed".into(),
            0 => "every step before it was taken back, so nothing is changed".into(),
            left => format!("{left} of the {at} steps before it could not be taken back, and are in the evidence"),
        };
        let reason = format!("{}: {error}; {state}", named(step.path()));
        return Err(Failure { reason, evidence: describe::evidence(&standing) });
    }
    Ok(describe::evidence(steps))
}

impl Request for FileAct {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn assess(&self, _: &InFlight<'_>) -> Assessment {
        self.assessment.clone()
    }

    fn material(&self) -> Material {
        let work = self.work.as_deref();
        let (payload, reverse) = (work.map(|work| &work.payload), work.map(|work| Snapshot::of(&work.old)));
        Material { payload: json!(payload), reverse: json!(reverse), secret: true }
    }
}

#[async_trait]
impl Act for FileAct {
    async fn perform(&self, _: &Entry) -> Result<Evidence, Failure> {
        let work = self.work.clone().ok_or_else(|| Failure::before_any_change("it was refused"))?;
        blocking(move || work.run()).await.map_err(Failure::with_unknown_effect)?
    }
}

#[async_trait]
impl Replayable for Filesystem {
    fn domain(&self) -> &'static str {
        domain::FILESYSTEM
    }

    async fn reopen(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Result<Box<dyn Act>, String>> {
        let (actor, payload) = (entry.spec.actor.clone(), Payload::read(payload));
        let reopened = blocking(move || FileAct::reopen(&actor, payload?)).await.map_err(anyhow::Error::msg)?;
        Ok(reopened.map(|act| Box::new(act) as _))
    }
}

#[cfg(test)]
mod tests {
    use super::{super::select::Selector, *};

    #[test]
    fn a_call_that_fails_halfway_takes_back_what_it_can_and_lists_the_rest() {
        for has_snapshot in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().canonicalize().unwrap();
            ["a", "b", "c"].iter().for_each(|name| std::fs::write(root.join(name), name).unwrap());
            let path = root.to_str().unwrap().to_owned();
            let scope = Scope { name: "site".into(), root: path, protected: vec![], guarded: vec![] };
            let disk = Disk::open(&scope).unwrap();
            let plan = Plan::of(&Call::Delete { files: Selector::Pattern("*".into()) }, &disk).unwrap();
            let steps = due(&plan.steps, &disk).unwrap();

            std::fs::write(root.join("b"), "changed after the check").unwrap();
            let old = if has_snapshot { plan.old.clone() } else { Contents::new() };
            let Failure { reason, evidence } = take_all(&steps, &disk, &old, &plan.new).unwrap_err();
            assert!(reason.starts_with("b: something else changed it"), "{reason}");
            assert_eq!(["a", "b", "c"].map(|name| root.join(name).exists()), [true, true, has_snapshot]);
            assert_eq!(reason.ends_with("nothing is changed"), has_snapshot);
            let left = evidence.observed.get("step 01");
            assert_eq!(left.is_some_and(|step| step.starts_with("deleted c (sha256:")), !has_snapshot);
        }
    }
}
