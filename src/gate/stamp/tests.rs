use super::*;
use crate::gate::{
    Approval, Run, Severity,
    fixtures::{AGENT, at, decision, parked},
};

const APPROVALS: &str = ApprovalSpec::PLURAL;

fn record(spec: impl serde::Serialize) -> Value {
    json!({"metadata": {"name": "r"}, "spec": spec})
}

fn approval() -> Value {
    record(Approval::of(&parked()).unwrap().spec)
}

/// A null patch deletes, and a patch of null creates.
fn write<'a>(resource: &'a str, by: &str, old: &Value, patch: Value) -> RecordWrite<'a> {
    let mut new = old.clone();
    json_patch::merge(&mut new, &patch);
    RecordWrite { resource, old: old.clone(), new, by: Actor { username: by.into(), ..Actor::default() } }
}

/// The record as it is stored after ana's write.
fn stored(resource: &str, old: &Value, patch: Value) -> Result<Value, String> {
    let mut write = write(resource, "ana", old, patch);
    let stamp: json_patch::Patch = serde_json::from_value(write.stamp(Authority::General, at(1))?).unwrap();
    json_patch::patch(&mut write.new, &stamp).unwrap();
    Ok(write.new)
}

#[track_caller]
fn assert_refused(resource: &str, old: &Value, patch: Value, why: &str) {
    let refusal = stored(resource, old, patch).unwrap_err();
    assert!(refusal.contains(why), "{refusal}");
}

#[test]
fn an_agent_may_ask_only_for_a_note_or_a_withdrawal_and_never_stamp_one_itself() {
    let stamped = |choice| json!({"spec": {"decisions": [decision("ana", choice)]}});
    for (patch, is_asked, is_stamped) in [
        (json!({"spec": {"note": "safe"}}), true, true),
        (json!({"spec": {"decision": " withdraw", "reason": "mistake", "via": "cli"}}), true, false),
        (json!({"spec": {"decision": "Approved"}}), false, false),
        (stamped(Choice::Withdrawn), false, true),
        (stamped(Choice::Approved), false, false),
        (json!({"spec": {"run": "other"}}), false, false),
        (json!({"metadata": {"labels": {"a": "b"}}}), true, false),
        (json!({"metadata": {"finalizers": ["mine"]}}), false, false),
        (json!({"status": {"phase": "Executed"}}), false, false),
        (Value::Null, false, false),
    ] {
        let remarks = |resource, by| {
            let write = write(resource, by, &approval(), patch.clone());
            (write.asks_only_to_remark(), write.is_stamped_remark())
        };
        assert_eq!(remarks(APPROVALS, AGENT), (is_asked, is_stamped), "{patch}");
        assert_eq!([remarks(APPROVALS, "other"), remarks("widgets", AGENT)], [(false, false); 2], "{patch}");
    }
    let withdrawn = write(APPROVALS, AGENT, &approval(), stamped(Choice::Withdrawn)).new;
    assert!(write(APPROVALS, AGENT, &withdrawn, json!({"spec": {"note": "sorry"}})).is_stamped_remark());
}

#[test]
fn a_decision_is_stamped_and_nothing_else_of_an_approval_or_an_entry_changes() {
    let (approve, label) = (json!({"spec": {"decision": "Approved"}}), json!({"metadata": {"labels": {"a": "b"}}}));
    let decides = |resource, patch: &Value| write(resource, "ana", &approval(), patch.clone()).decides();
    assert_eq!(
        [decides(APPROVALS, &approve), decides(APPROVALS, &label), decides("undos", &approve)],
        [true, false, false]
    );
    assert_eq!(stored(APPROVALS, &approval(), approve).unwrap()["spec"]["decisions"][0]["by"], "ana");
    assert_refused(APPROVALS, &approval(), json!({"spec": {"execution": 7}}), "not a valid PendingApproval");
    assert_refused(APPROVALS, &approval(), json!({"status": {"phase": "Executed"}}), "only the gate sets");
    assert_refused(APPROVALS, &approval(), Value::Null, "set spec.decision to Denied");
    assert_refused(APPROVALS, &Value::Null, approval(), "only the gate creates");

    let entry = record(parked().spec);
    assert_eq!(stored("ledgerentries", &entry, label).unwrap()["spec"], entry["spec"]);
    assert_refused("ledgerentries", &entry, json!({"spec": {"run": "other"}}), "only the gate creates, changes");
    assert_refused("ledgerentries", &entry, json!({"metadata": {"ownerReferences": [{}]}}), "only the gate sets");
}

#[test]
fn a_run_takes_only_a_command() {
    let run = record(Run::first(AGENT).spec);
    let closed = stored("agentruns", &run, json!({"spec": {"command": "Close"}})).unwrap();
    assert_eq!((&closed["spec"], &closed["status"]["closedBy"]), (&run["spec"], &json!("ana")));
    assert_refused("agentruns", &run, json!({"spec": {"agent": "other"}}), "only spec.command");
}

#[test]
fn freezes_and_grants_name_who_last_set_their_terms() {
    let (freeze, label) = (record(json!({"by": "bo"})), json!({"metadata": {"labels": {"a": "b"}}}));
    let by = |old: &Value, patch| stored("freezes", old, patch).unwrap()["spec"]["by"].take();
    let reworded = by(&freeze, json!({"spec": {"reason": "audit"}}));
    assert_eq!([by(&Value::Null, freeze.clone()), by(&freeze, label.clone()), reworded], ["ana", "bo", "ana"]);

    let terms =
        json!({"agent": AGENT, "scopes": ["prod"], "expiresAt": at(60), "writes": 1, "maxSeverity": Severity::Low});
    let grant = stored("grants", &Value::Null, record(terms)).unwrap();
    assert_eq!(grant["spec"]["grantors"][0]["username"], "ana");
    assert_eq!(stored("grants", &grant, label).unwrap()["spec"], grant["spec"]);
    assert_refused("grants", &grant, json!({"spec": {"writes": 9}}), "cannot be changed");
    assert_eq!(
        [stored("grants", &grant, Value::Null), stored("freezes", &freeze, Value::Null)],
        [const { Ok(Value::Null) }; 2]
    );
}

#[test]
fn an_undo_is_begun_and_continued_but_never_held_or_removed() {
    let undo = stored("undos", &Value::Null, record(json!({"entries": ["a"], "by": "bo"}))).unwrap();
    assert_eq!(undo["spec"]["by"], "ana");
    let finished = stored("undos", &undo, json!({"status": {"finishedAt": at(99)}})).unwrap();
    assert_eq!(finished["status"]["finishedAt"], json!(at(1)));
    assert_refused("undos", &undo, json!({"metadata": {"finalizers": ["mine"]}}), "owners and finalizers");
    assert_refused("undos", &undo, Value::Null, "removes the record of an undo itself");
}
