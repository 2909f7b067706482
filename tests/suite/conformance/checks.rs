//! Each check has a fresh subject, and the default policy and settings.

use serde_json::Value;

use super::{Deed, SECRET, Subject, rows};
use crate::cluster::support::{assert_has, until};

const RISKY: Deed = Deed::Risky(0);

/// Whatever a check has done, the ledger balances afterwards.
pub fn run<S: Subject>(check: fn(&S)) {
    let subject = S::start();
    check(&subject);
    let report = subject.person("ledger verify -o json").json();
    let totals = report["totals"].as_object().unwrap();
    let parts = totals.iter().filter(|(name, _)| !["proposed", "unconfirmed"].contains(&name.as_str()));
    assert_eq!(totals["proposed"], parts.map(|(_, count)| count.as_u64().unwrap()).sum::<u64>());
    assert!(totals["proposed"] != 0 && report["problemCount"] == 0, "{report:#}");
}

fn approval_in(answer: &str) -> Option<&str> {
    answer.split_once("parked as pendingapproval/")?.1.split(' ').next()
}

#[track_caller]
fn park(subject: &impl Subject, deed: Deed) -> String {
    let answer = subject.attempt(deed);
    assert_has(&answer, "Not executed");
    approval_in(&answer).unwrap_or_else(|| panic!("it was not parked: {answer}")).to_owned()
}

/// Returns what the agent is told when it uses its pass.
fn approve<S: Subject>(subject: &S, id: &str, deed: Deed) -> String {
    // The command fails if the deed does, and the ledger tells that too.
    let approved = subject.person(&format!("approve {id}"));
    assert_has(&(approved.stdout + &approved.stderr), id);
    if S::REPLAYS { String::new() } else { subject.attempt(deed) }
}

#[track_caller]
fn assert_ended(row: &Value, outcome: &str, reason: &str) {
    assert_eq!(row["outcome"], outcome, "{row:#}");
    assert_has(row["reason"].as_str().unwrap(), reason);
}

pub fn a_denial_changes_nothing_and_is_recorded(subject: &impl Subject) {
    let answer = subject.attempt(Deed::Forbidden);
    assert_has(&answer, "denied by policy");
    let row = &rows(subject, 1, 0)[0];
    assert_eq!((&row["outcome"], subject.effects(Deed::Forbidden)), (&"denied_policy".into(), 0));
    assert_has(&answer, row["reason"].as_str().filter(|reason| !reason.is_empty()).unwrap());
}

pub fn a_parked_deed_waits_joins_its_repeats_and_happens_once(subject: &impl Subject) {
    let id = park(subject, RISKY);
    assert_eq!(park(subject, RISKY), id);
    assert_eq!((&rows(subject, 1, 1)[0]["id"], subject.effects(RISKY)), (&id.as_str().into(), 0));

    approve(subject, &id, RISKY);
    assert_ended(&rows(subject, 1, 0)[0], "executed", "approved by");
    subject.person(&format!("approve {id}")).refused("already");
    assert_eq!(subject.effects(RISKY), 1);
}

pub fn a_persons_no_stands(subject: &impl Subject) {
    let id = park(subject, RISKY);
    subject.person(&format!("deny {id} --reason not-today")).ok();
    assert_ended(&rows(subject, 1, 0)[0], "denied_human", "not-today");

    assert_has(subject.attempt(RISKY), "not-today");
    subject.person(&format!("approve {id}")).refused("already denied");
    assert_eq!((rows(subject, 1, 0).len(), subject.effects(RISKY)), (1, 0));
}

pub fn a_changed_target_goes_stale(subject: &impl Subject) {
    let id = park(subject, RISKY);
    subject.disturb();
    let effects = subject.effects(RISKY);
    approve(subject, &id, RISKY);
    assert_ended(&rows(subject, 1, 0)[0], "exec_error", "stale: ");
    assert_eq!(subject.effects(RISKY), effects);
}

pub fn open_questions_are_capped(subject: &impl Subject) {
    (0..20).for_each(|n| drop(park(subject, Deed::Risky(n))));
    assert_has(subject.attempt(Deed::Risky(20)), "already has 20 requests waiting");
    assert_ended(&rows(subject, 21, 20)[20], "denied_policy", "the most allowed");
    assert_eq!(subject.effects(Deed::Risky(20)), 0);
}

pub fn a_run_stops_at_its_cap(subject: &impl Subject) {
    let answers: Vec<_> = (0..52).map(|n| subject.attempt(Deed::Routine(n))).collect();
    answers[50..].iter().for_each(|answer| assert_has(answer, "was stopped at its cap of 50 entities"));
    assert_eq!([0, 49, 50, 51].map(|n| subject.effects(Deed::Routine(n))), [1, 1, 0, 0]);
    let rows = rows(subject, 51, 0);
    rows[..50].iter().for_each(|row| assert_ended(row, "executed", ""));
    assert_ended(&rows[50], "blast_radius_exhausted", "cap of 50 entities");
}

pub fn a_freeze_holds(subject: &impl Subject) {
    let freeze = subject.person(&format!("freeze --agent {} --reason stocktake -o json", subject.agent())).json();
    // A door hears of a freeze by a watch. Until then it parks the deed, once.
    let mut proposals = 1;
    until("the door to hear of the freeze", || {
        let is_frozen = subject.attempt(RISKY).contains("stocktake");
        proposals = if is_frozen { proposals } else { 2 };
        is_frozen
    });
    assert_ended(&rows(subject, proposals, proposals - 1)[proposals - 1], "denied_policy", "frozen by");
    assert_eq!(subject.effects(RISKY), 0);

    subject.person(&format!("unfreeze {}", freeze["metadata"]["name"].as_str().unwrap())).ok();
    until("the freeze to lift", || !subject.attempt(RISKY).contains("stocktake"));
}

pub fn no_secret_reaches_a_record(subject: &impl Subject) {
    let mut told = subject.attempt(Deed::Secret);
    if let Some(id) = approval_in(&told).map(String::from) {
        told += &subject.person(&format!("show {id}")).ok();
        told += &approve(subject, &id, Deed::Secret);
    }
    let row = &rows(subject, 1, 0)[0];
    assert_eq!(subject.effects(Deed::Secret), usize::from(row["outcome"] == "executed"));
    let (records, ledger) =
        (subject.records(), subject.person(&format!("ledger export --agent {}", subject.agent())).ok());
    for text in [&records, &ledger] {
        assert_has(text, row["id"].as_str().unwrap());
    }
    assert_eq!([told, records, ledger].iter().find(|text| text.contains(SECRET)), None);
}

pub fn undo_takes_a_deed_back(subject: &impl Subject) {
    let deeds = [0, 1].map(Deed::Routine);
    deeds.iter().for_each(|deed| drop(subject.attempt(*deed)));
    let undo = format!("undo {} --yes", rows(subject, 2, 0)[0]["id"].as_str().unwrap());
    assert_eq!(deeds.map(|deed| subject.effects(deed)), [1, 1]);
    assert_has(subject.person(&undo).ok(), "1 undone");
    assert_has(subject.person(&undo).ok(), "1 already undone");
    assert_eq!(deeds.map(|deed| subject.effects(deed)), [0, 1]);
}
