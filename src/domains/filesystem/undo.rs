//! Takes calls back. An entry is undone whole or not at all, so a later change is never overwritten.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Filesystem, Halt,
    act::Payload,
    blocking,
    disk::Disk,
    named,
    step::{Contents, Rehearsal, Standing, Step},
};
use crate::{
    engine::undo::{Opened, Reading, Reverser, Successors},
    gate::{Reversal, Reversibility, UndoResult},
    host::domain,
};

/// An entry's reverse: old contents in base64, by hash. The payload has the steps, and the format's version.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    contents: BTreeMap<String, String>,
}

impl Snapshot {
    pub fn of(old: &Contents) -> Self {
        Self { contents: old.iter().map(|(hash, bytes)| (hash.clone(), BASE64_STANDARD.encode(bytes))).collect() }
    }

    fn read(stored: &Value) -> Option<Contents> {
        let decode = |(hash, text): (String, String)| Some((hash, BASE64_STANDARD.decode(text).ok()?));
        Self::deserialize(stored).ok()?.contents.into_iter().map(decode).collect()
    }
}

/// What became of an entry, and why.
type Ending = (UndoResult, String);

struct Undoing {
    payload: Payload,
    old: Contents,
}

fn failed(why: String) -> Ending {
    (UndoResult::Failed, why)
}

impl Undoing {
    /// Rehearses on the files as they would be after `earlier`, and returns the steps that are still to be taken.
    fn due(&self, earlier: &mut Rehearsal<'_>, stuck: &HashSet<&str>) -> Result<Vec<Step>, Ending> {
        let conflict = |path: &str, why| (UndoResult::Conflict, format!("{} {why}; nothing was changed", named(path)));
        let mut due = Vec::new();
        for step in self.payload.steps.iter().rev().map(Step::inverse) {
            if let Some((path, ..)) = step.transitions().into_iter().find(|(path, ..)| stuck.contains(path)) {
                return Err(conflict(path, "has a later write that is not undone"));
            }
            match earlier.standing(&step).map_err(failed)? {
                Standing::Due if earlier.leftover(&step).is_none() => {
                    earlier.assume(&step);
                    due.push(step);
                }
                Standing::Changed(path) if !step.removes_folder() => return Err(conflict(&path, "has changed since")),
                _ => {}
            }
        }
        Ok(due)
    }
}

/// The entries are of one scope, newest first.
fn take_back(chain: &[Undoing], rehearse: bool) -> Result<Vec<Ending>, String> {
    let Some(newest) = chain.first() else { return Ok(Vec::new()) };
    let disk = Disk::open(&newest.payload.scope).map_err(Halt::into_reason)?;
    let _turn = (!rehearse).then(|| disk.lock()).transpose().map_err(|error| format!("cannot lock it: {error}"))?;
    let (mut rehearsal, mut stuck, mut endings) = (Rehearsal::new(&disk), HashSet::new(), Vec::new());
    for entry in chain {
        let ending = entry.due(&mut rehearsal, &stuck).and_then(|steps| {
            for step in steps.iter().filter(|_| !rehearse) {
                let stopped = |error| failed(format!("{}: {error}; undo again to go on", named(step.path())));
                step.take_gently(&disk, &entry.old).map_err(stopped)?;
            }
            Ok(if steps.is_empty() { UndoResult::AlreadyUndone } else { UndoResult::Undone })
        });
        if ending.is_err() {
            let files = entry.payload.steps.iter().filter(|step| step.is_about_a_file());
            stuck.extend(files.flat_map(Step::transitions).map(|(path, ..)| path));
        }
        rehearsal.conclude(ending.is_ok());
        endings.push(ending.map_or_else(|ending| ending, |result| (result, String::new())));
    }
    Ok(endings)
}

#[async_trait]
impl Reverser for Filesystem {
    fn domain(&self) -> &'static str {
        domain::FILESYSTEM
    }

    fn read(&self, opened: &Opened) -> Result<Reading, String> {
        if opened.entry.spec.blast_radius.reversibility == Reversibility::Irreversible {
            return Err("the old content was too large for a snapshot".into());
        }
        let verb = if opened.entry.spec.action.verb == "delete" { "restore" } else { "revert" };
        // Any two calls in a scope may share a file or a folder, so all of them are one chain.
        Ok(Reading { subject: Payload::read(&opened.payload)?.scope.root, verb, ..Reading::default() })
    }

    async fn reverse(&self, chain: &[Opened], _: &Successors, rehearse: bool) -> Vec<Reversal> {
        let open = |opened: &Opened| {
            let old = Snapshot::read(&opened.reverse).ok_or(format!("{} has no snapshot", opened.entry.name))?;
            Ok(Undoing { payload: Payload::read(&opened.payload)?, old })
        };
        let entries: Result<Vec<_>, String> = chain.iter().map(open).collect();
        let endings = blocking(move || take_back(&entries?, rehearse)).await.flatten();
        let endings = endings.unwrap_or_else(|why| vec![failed(why); chain.len()]);
        chain
            .iter()
            .zip(endings)
            .map(|(opened, (result, why))| Reversal::new(&opened.entry.name, result, &why))
            .collect()
    }
}
