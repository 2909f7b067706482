//! Takes one object's changes back in memory, newest first.

use serde_json::Value;

use super::content::{COUNTERS, changed_since, same};
use crate::{
    domains::kubernetes::payload::{Address, Edit, Finder, LAST_APPLIED, Reverse, Step, apply},
    gate::{Reversal, UndoResult},
};

/// One ledger entry, as far as undoing goes.
pub struct Change {
    pub entry: String,
    pub address: Address,
    pub reverse: Reverse,
    /// It was seen to take effect.
    pub confirmed: bool,
    /// It has not been seen to take effect, and the API server may still be working on it.
    pub may_yet_land: bool,
}

impl Change {
    pub fn ends(&self, result: UndoResult, detail: &str) -> Reversal {
        Reversal::new(&self.entry, result, detail)
    }

    /// The result when the object shows nothing of this change.
    pub fn left_no_trace(&self) -> Reversal {
        if self.may_yet_land {
            self.ends(UndoResult::Failed, "it has not taken effect, but still could; run the undo again in a minute")
        } else {
            self.ends(UndoResult::AlreadyUndone, "")
        }
    }

    /// The edits that take it back, apart from those to annotations that only follow from the rest.
    fn edits(&self) -> impl DoubleEndedIterator<Item = &Edit> + Clone {
        let edits = if let Reverse::Revert { edits } = &self.reverse { &edits[..] } else { &[] };
        let has_substance = !edits.iter().all(is_derived);
        edits.iter().filter(move |edit| !(has_substance && is_derived(edit)))
    }
}

fn is_derived(edit: &Edit) -> bool {
    matches!(&edit.path[..], [_, _, Step::Field(name)] if name == LAST_APPLIED || COUNTERS.contains(&name.as_str()))
}

fn overlap(a: &Edit, b: &Edit) -> bool {
    a.path.iter().zip(&b.path).all(|steps| match steps {
        (Step::Item { value: a, .. }, Step::Item { value: b, .. }) => a == b,
        (a, b) => a == b,
    })
}

/// `object` with `edits` made, unless the place for one has gone.
fn edited(object: &Value, edits: impl Iterator<Item = Edit>) -> Option<Value> {
    let mut object = object.clone();
    apply(&mut object, &edits.collect::<Vec<_>>()).is_ok().then_some(object)
}

/// `object` without `change`, if it still shows it. Fields that are back already may stay so.
fn reverted(object: &Value, change: &Change) -> Option<Value> {
    let Reverse::Revert { edits } = &change.reverse else { return None };
    let finder = Finder::new(object);
    let shows = |edit: &Edit| same(finder.current(edit), &edit.from);
    let fits = change.edits().any(shows) && change.edits().all(|e| shows(e) || same(finder.current(e), &e.to));
    fits.then(|| edited(object, edits.iter().filter(|edit| shows(edit)).cloned()))?
}

/// `object` with `change` made again, if it is as the change found it.
fn redone(object: &Value, change: &Change) -> Option<Value> {
    let forwards = |edit: &Edit| Edit { path: edit.path.clone(), from: edit.to.clone(), to: edit.from.clone() };
    let finder = Finder::new(object);
    let fits = change.edits().all(|edit| same(finder.current(edit), &edit.to));
    fits.then(|| edited(object, change.edits().rev().map(forwards)))?
}

fn conflict(change: &Change, field: &str) -> Reversal {
    change.ends(UndoResult::Conflict, &format!("{field} has been changed since"))
}

/// The object as it should be, or `None` if it should not exist, and a result for each change.
/// `changes` are the object's updates, newest first, and perhaps last its creation.
pub fn rewind(mut object: Value, changes: &[Change]) -> (Option<Value>, Vec<Reversal>) {
    let mut results: Vec<_> = changes.iter().map(|change| change.ends(UndoResult::Undone, "")).collect();
    // Changes that were not taken back, each with the newer one that stands in its way, if that is why.
    let mut stuck: Vec<(usize, Option<usize>)> = Vec::new();
    for (at, change) in changes.iter().enumerate().filter(|(_, c)| matches!(c.reverse, Reverse::Revert { .. })) {
        let Some(before) = reverted(&object, change) else {
            if !change.confirmed && redone(&object, change).is_some() {
                results[at] = change.left_no_trace();
                continue;
            }
            let finder = Finder::new(&object);
            let moved = change.edits().find(|edit| !same(finder.current(edit), &edit.from)).or(change.edits().next());
            results[at] = conflict(change, &moved.map(Edit::label).unwrap_or_default());
            stuck.push((at, None));
            continue;
        };
        // If a newer change to the field does not show, the value is someone else's, though it looks like this one's.
        let in_the_way = stuck.iter().find_map(|(newer, _)| {
            Some((*newer, change.edits().find(|edit| changes[*newer].edits().any(|other| overlap(edit, other)))?))
        });
        match in_the_way {
            Some((newer, edit)) => {
                results[at] = conflict(change, &edit.label());
                stuck.push((at, Some(newer)));
            }
            None => object = before,
        }
    }
    // What can be made again from here, oldest first, has been taken back before.
    let (mut replayed, mut upheld) = (object.clone(), Vec::new());
    for (at, in_the_way) in stuck.into_iter().rev() {
        match redone(&replayed, &changes[at]).filter(|_| !upheld.contains(&at)) {
            Some(next) => (replayed, results[at]) = (next, changes[at].ends(UndoResult::AlreadyUndone, "")),
            None => upheld.extend(in_the_way),
        }
    }
    if let Some((change, result)) = changes.last().zip(results.last_mut())
        && let Reverse::Remove { object: created } = &change.reverse
    {
        match changed_since(created, &object) {
            Some(field) => *result = conflict(change, &field),
            None => return (None, results),
        }
    }
    (Some(object), results)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gate::UndoResult::{AlreadyUndone, Conflict, Failed, Undone};

    fn change(reverse: Reverse) -> Change {
        Change { entry: String::new(), address: Address::default(), reverse, confirmed: true, may_yet_land: false }
    }

    fn scaled(&(from, to): &(u8, u8)) -> Change {
        let edit = Edit { path: vec![Step::Field("replicas".into())], from: to.into(), to: from.into() };
        change(Reverse::Revert { edits: vec![edit] })
    }

    fn outcome(now: u8, changes: &[Change]) -> (Option<u64>, Vec<UndoResult>) {
        let (object, results) = rewind(json!({"replicas": now}), changes);
        (object.and_then(|object| object["replicas"].as_u64()), results.iter().map(|r| r.result).collect())
    }

    #[test]
    fn a_chain_of_writes_to_one_field() {
        // The agent's writes, newest first; the value now; the value and results wanted.
        for (writes, now, value, results) in [
            (&[(5, 7), (3, 5)][..], 7, 3, &[Undone, Undone][..]),
            (&[(5, 7), (3, 5)], 3, 3, &[AlreadyUndone, AlreadyUndone]),
            (&[(5, 7), (3, 5)], 9, 9, &[Conflict, Conflict]),
            (&[(5, 7), (3, 5)], 5, 5, &[Conflict, Conflict]),
            (&[(6, 7), (3, 5)], 7, 6, &[Undone, Conflict]),
            (&[(6, 7), (3, 5)], 6, 6, &[AlreadyUndone, Conflict]),
            (&[(7, 3), (3, 5)], 3, 7, &[Undone, Conflict]),
            (&[(3, 5), (5, 3), (3, 5)], 5, 3, &[Undone, Undone, Undone]),
            (&[(3, 5), (5, 3), (3, 5)], 3, 3, &[AlreadyUndone, AlreadyUndone, AlreadyUndone]),
        ] {
            let changes: Vec<_> = writes.iter().map(scaled).collect();
            assert_eq!(outcome(now, &changes), (Some(value), results.to_vec()), "{writes:?} at {now}");
        }
    }

    #[test]
    fn a_write_that_has_not_landed_stays_open_and_blocks_nothing() {
        let unseen = Change { confirmed: false, may_yet_land: true, ..scaled(&(5, 7)) };
        let changes = [unseen, scaled(&(3, 5))];
        assert_eq!(outcome(5, &changes), (Some(3), vec![Failed, Undone]));
        assert_eq!(outcome(7, &changes), (Some(3), vec![Undone, Undone]));
    }

    #[test]
    fn a_created_object_goes_only_if_it_rewinds_to_what_was_created() {
        let changes = |created| [scaled(&(3, 5)), change(Reverse::Remove { object: json!({"replicas": created}) })];
        assert_eq!(outcome(5, &changes(3)), (None, vec![Undone, Undone]));
        assert_eq!(outcome(5, &changes(2)), (Some(3), vec![Undone, Conflict]));
    }
}
