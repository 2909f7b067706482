//! The gate's answers, written for a model to act on: nothing changed, the radius, why, and one next step.

use std::sync::OnceLock;

use jiff::Timestamp;

use crate::{
    engine::{Answer, Disposition, REFUSAL_BURST, REFUSALS_PER_SECOND},
    gate::{Meter, Period},
};

pub const NO_OTHER_ROUTE: &str = "Do not retry or try another route.";

static LOCAL_PROGRAM: OnceLock<String> = OnceLock::new();

/// Says that this process serves a gate with no cluster, which a command reaches with `environment` before it.
pub fn point_to_laptop(environment: String) {
    LOCAL_PROGRAM.get_or_init(|| format!("{environment}blastgate --local"));
}

pub fn is_on_laptop() -> bool {
    LOCAL_PROGRAM.get().is_some()
}

/// What a person types, before a command's name, to reach the gate that this process serves.
pub fn program() -> &'static str {
    LOCAL_PROGRAM.get().map_or("blastgate", String::as_str)
}

/// The action, its radius and its findings, indented.
fn radius(answer: &Answer) -> String {
    let untold = answer.radius.findings.iter().filter(|finding| !answer.ruling.reasons.contains(&finding.message));
    let findings: String = untold.map(|finding| format!("\n  - {}", finding.message)).collect();
    format!("  {}: {}{findings}", answer.action.summary, answer.radius)
}

/// What is waiting, for how long and why. It follows a door's own opening words, and comes before its next step.
pub fn parked(answer: &Answer, expires_at: Timestamp) -> String {
    let (id, left) = (answer.id.as_deref().unwrap_or_default(), Period(expires_at.duration_since(Timestamp::now())));
    let why = if answer.ruling.reasons.is_empty() { String::new() } else { format!("\nWhy: {}", answer.ruling.why()) };
    format!("parked as pendingapproval/{id} (expires in {left}).\n{}{why}", radius(answer))
}

/// The whole answer to a request that was refused. Nothing, if it was allowed or parked.
pub fn refusal(answer: &Answer, agent: &str) -> Option<String> {
    let (headline, next) = match &answer.disposition {
        Disposition::Allowed | Disposition::Parked { .. } => return None,
        Disposition::Denied(why) => (
            "denied by policy".into(),
            format!("Why: {why}\n{NO_OTHER_ROUTE} Tell the person you work for what you wanted to do, and why."),
        ),
        Disposition::Declined(why) => (
            "a person has already refused this".into(),
            format!("Why: {why}\n{NO_OTHER_ROUTE} Carry on without this change."),
        ),
        Disposition::Frozen(why) => (
            "agents' writes are paused".into(),
            format!("Why: {why}\n{NO_OTHER_ROUTE} Reads still work. Report what is left to do."),
        ),
        Disposition::Exhausted { stop, run, touched } => {
            let cause = match stop.meter {
                Meter::Denials => format!("run {run} was stopped after {} denials", stop.cap),
                meter => format!("run {run} was stopped at its cap of {} {}", stop.cap, meter.as_str()),
            };
            let touched = if touched.is_empty() {
                String::new()
            } else {
                format!("The first things that it touched: {}\n", touched.join(", "))
            };
            let next = format!(
                "{touched}{NO_OTHER_ROUTE} Stop, and report what is done and what is left. Only a person can go on from here:\n  \
                 {0} undo --run {run}\n  {0} resume {agent}",
                program()
            );
            (cause, next)
        }
    };
    let recorded = answer.id.as_ref().map(|id| format!(" (ledger entry {id})")).unwrap_or_default();
    Some(format!("Not executed: {headline}{recorded}.\n{}\n{next}", radius(answer)))
}

pub fn unavailable(why: &str) -> String {
    format!("Not executed: the gate refuses what it cannot check and record, and {why}. Try again in a minute.")
}

pub fn throttled() -> String {
    format!(
        "Not executed, and not looked at: too many of this agent's requests have been refused or parked \
         (the limit is {REFUSAL_BURST} in a row, then {REFUSALS_PER_SECOND} a second).\n\
         Stop sending requests in a loop. The earlier answers say why they were not executed, and what to do."
    )
}
