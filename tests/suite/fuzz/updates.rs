//! Diff, replay and reverse, from a review to the stored edits and back to an object.

use blastgate::domains::kubernetes::payload::{Change, Edit, Finder, Payload, Reverse, apply};
use fastrand::Rng;
use serde_json::{Value, json};

use super::reviews::{OBJECTS, assess, indexed, review};
use crate::seeded;

/// A built-in kind stores no null, and no empty list or map of labels.
fn stored(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().map(|(key, field)| (key.clone(), stored(field)));
            kept.filter(|(_, field)| ![json!(null), json!([]), json!({})].contains(field)).collect()
        }
        Value::Array(items) => items.iter().map(stored).collect(),
        other => other.clone(),
    }
}

/// A sample, and a version of it that differs in everything but its identity.
fn versions(rng: &mut Rng) -> (Value, Value) {
    let mut old = rng.choice(&*OBJECTS).unwrap().clone();
    old["metadata"].as_object_mut().unwrap().remove("managedFields");
    let mut new = old.clone();
    for part in ["/spec", "/data", "/rules", "/subjects", "/metadata/labels"] {
        if let Some(part) = new.pointer_mut(part) {
            *part = seeded::json(rng, part);
        }
    }
    if rng.bool() { (old, new) } else { (new, old) }
}

/// The digest, the edits that replay the update, and those that take it back.
fn recorded(old: &Value, new: &Value) -> Option<(String, Vec<Edit>, Vec<Edit>)> {
    match assess(&review(old, "UPDATE", old, new), &indexed(&[]))? {
        (found, Payload { change: Change::Update { edits, .. }, .. }, Reverse::Revert { edits: back }) => {
            Some((found.action.digest, edits, back))
        }
        other => panic!("{other:?}"),
    }
}

/// As the server would, given the merge patch that the gate sends.
fn patched(object: &Value, edits: &[Edit]) -> Value {
    let mut result = object.clone();
    json_patch::merge(&mut result, &apply(&mut object.clone(), edits).unwrap());
    result
}

/// Someone else's change to another field.
fn churned(object: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &json!({"metadata": {"resourceVersion": "999", "annotations": {"theirs": "1"}}}));
    object
}

#[test]
fn an_update_replays_and_reverses_exactly_and_keeps_what_others_changed() {
    let mut updates = 0;
    seeded::check(800, versions, |(old, new)| {
        let Some((_, edits, back)) = recorded(old, new) else { return assert_eq!(stored(old), stored(new)) };
        assert!(edits.iter().all(|edit| *Finder::new(old).current(edit) == edit.from), "{edits:?}");
        let replayed = patched(&churned(old), &edits);
        assert_eq!(stored(&replayed), stored(&churned(new)), "{edits:?}");
        assert!(
            edits.iter().all(|edit| Finder::new(new).has_landed(edit) && !Finder::new(old).has_landed(edit)),
            "{edits:?}"
        );
        assert_eq!(stored(&patched(&churned(new), &back)), stored(&churned(old)), "{back:?}");
        updates += 1;
    });
    assert!(updates > 500);
}

#[test]
fn a_digest_outlasts_churn_and_tells_any_two_results_apart() {
    let two_updates = |rng: &mut Rng| {
        let (old, new) = versions(rng);
        let mut other = new.clone();
        other["spec"] = seeded::json(rng, &new["spec"]);
        (old, new, other)
    };
    seeded::check(400, two_updates, |(old, new, other)| {
        let digest = |old: &Value, new: &Value| recorded(old, new).map(|(digest, ..)| digest);
        assert_eq!(digest(&churned(old), &churned(new)), digest(old, new));
        assert!(stored(new) == stored(other) || digest(old, new) != digest(old, other));
    });
}
