//! The cards about one action: the question, how it ended, and a denial by policy.

use jiff::Timestamp;
use serde_json::Value;

use super::{Act, Aim, Message, blocks::*, grantable_scopes};
use crate::gate::{
    Action, Actor, Approval, ApprovalPhase, BlastRadius, Choice, Decision, Downtime, Effect, Entry, Execution,
    FieldChange, Protection, Reversibility, Ruling, Severity, redact::shown, settings::short_agent, text::counted,
};

const MOST_CHANGES: usize = 6;
const MOST_FINDINGS: usize = 5;

pub fn light(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "🔴",
        Severity::High => "🟠",
        Severity::Medium => "🟡",
        Severity::Low => "🟢",
    }
}

fn effect(effect: &Effect) -> String {
    format!("{effect} {}", format!("{:?}", effect.effect).to_lowercase())
}

/// The line that a decision rests on. What is alarming is bold.
fn stakes(radius: &BlastRadius, width: usize) -> Value {
    let place = match radius.protection {
        Protection::Protected => bold("production"),
        Protection::Unknown => text("may be production"),
        Protection::Unprotected => text("not production"),
    };
    let undo = match radius.reversibility {
        Reversibility::Reversible => text("reversible"),
        Reversibility::Restorable => text("restorable from a snapshot"),
        Reversibility::Irreversible => bold("cannot be undone"),
    };
    let downtime = match radius.downtime {
        Downtime::None => text("no downtime"),
        Downtime::Seconds => text("seconds of downtime"),
        Downtime::Unknown => bold("downtime unknown"),
        Downtime::Indefinite => bold("down until someone fixes it"),
    };
    let mut parts = vec![bold(format!("{:?}: {}", radius.severity, clean(&effect(&radius.affected), width.max(60))))];
    parts.extend([place, undo, downtime].into_iter().flat_map(|part| [text("  ·  "), part]));
    line(parts)
}

fn who(actor: &Actor, cluster: &str, width: usize) -> Value {
    let (agent, cluster) = (clean(&short_agent(&actor.username), width), clean(cluster, width));
    line(vec![text("Asked by "), bold(agent), text(" on "), bold(cluster)])
}

fn change(change: &FieldChange, width: usize) -> String {
    if let (FieldChange::WHOLE_TEXT, Some(words)) = (change.path.as_str(), &change.to)
        && words.len() <= FieldChange::WHOLE_TEXT_BYTES
    {
        let lines: Vec<_> = words.lines().map(|line| shown(line, FieldChange::WHOLE_TEXT_CHARACTERS)).collect();
        return format!("{}:\n{}", change.path, lines.join("\n"));
    }
    let value = |value: &Option<String>| value.as_ref().map_or("(none)".into(), |value| clean(value, width / 2));
    format!("{}: {} → {}", clean(&change.path, width / 2), value(&change.from), value(&change.to))
}

/// Why policy objects, what else is hit, and the change itself.
fn grounds(action: &Action, radius: &BlastRadius, ruling: &Ruling, width: usize) -> Vec<Value> {
    let mut parts = Vec::new();
    if !ruling.reasons.is_empty() {
        parts.push(labelled("Why", first(&ruling.reasons, 3, |reason| clean(reason, width)).join("; ")));
    }
    let others: Vec<_> = radius.effects.iter().filter(|other| **other != radius.affected).collect();
    if !others.is_empty() {
        parts.push(labelled("Also", first(&others, 5, |other| clean(&effect(other), width / 2)).join(", ")));
    }
    let findings: Vec<_> = radius.findings.iter().filter(|found| !ruling.reasons.contains(&found.message)).collect();
    if !findings.is_empty() {
        let lines = first(&findings, MOST_FINDINGS, |found| format!("⚠️ {}", clean(&found.message, width)));
        parts.push(line(vec![text(lines.join("\n"))]));
    }
    if !action.changes.is_empty() {
        parts.push(code(&first(&action.changes, MOST_CHANGES, |changed| change(changed, width))));
    }
    parts
}

fn decision(made: &Decision, width: usize) -> Value {
    let reason = (!made.reason.is_empty()).then(|| text(format!(": {}", clean(&made.reason, width))));
    line([text(format!("{:?} by ", made.decision)), person(&made.by)].into_iter().chain(reason).collect())
}

/// What an approval would and would not do, where that is not simply to run this.
fn terms(request: &Approval, width: usize) -> Vec<Value> {
    let (spec, mut parts) = (&request.spec, Vec::new());
    match (&spec.job, spec.execution) {
        (Some(job), _) => {
            parts.push(labelled(
                "Approving allows",
                format!("the whole job, up to {}", counted(job.writes.into(), "writes")),
            ));
        }
        (None, Execution::Pass) => parts.push(labelled("Approving allows", "the agent to run this once".into())),
        (None, Execution::Replay) => {}
    }
    let (needed, named) = (spec.ruling.approvals_needed(), spec.ruling.approvers.as_ref());
    if needed > 1 || named.is_some() {
        let names = named.map(|people| [people.users.as_slice(), &people.groups].concat().join(", "));
        let from = names.map(|names| format!(" from {}", clean(&names, width))).unwrap_or_default();
        let needs = counted(needed as u64, "approvals");
        parts.push(labelled("Needs", format!("{needs}{from}, and has {}", spec.decisions.len())));
    }
    parts.extend(spec.note.iter().map(|note| labelled("The agent says (unchecked)", clean(note, width))));
    parts
}

fn buttons(request: &Approval, cluster: &str) -> Value {
    let (aim, radius) = (Aim::new(cluster, &request.name), &request.spec.blast_radius);
    let mut approve = button("Approve", Act::Approve, &aim, Some("primary"));
    if radius.reversibility == Reversibility::Irreversible {
        approve = confirmed(approve, "This cannot be undone", &clean(&request.spec.action.summary, 120));
    }
    let grant = grantable_scopes(request).map(|_| button("Approve and grant…", Act::Grant, &aim, None));
    actions([approve, button("Deny…", Act::Deny, &aim, Some("danger"))].into_iter().chain(grant).collect())
}

pub fn question(request: &Approval, cluster: &str) -> Vec<Value> {
    let spec = &request.spec;
    fitted(|width| {
        let mut parts = vec![stakes(&spec.blast_radius, width), who(&spec.actor, cluster, width)];
        parts.extend(grounds(&spec.action, &spec.blast_radius, &spec.ruling, width));
        parts.extend(terms(request, width));
        parts.extend(spec.decisions.iter().take(4).map(|made| decision(made, width)));
        vec![
            header(&format!("{} {}", light(spec.blast_radius.severity), clean(&spec.action.summary, 150))),
            rich(parts),
            buttons(request, cluster),
            context(vec![
                markup(&format!("Expires {}", time(spec.expires_at))),
                plain(&format!("{} show {}", crate::advice::program(), request.name), 300),
            ]),
        ]
    })
}

/// How a request that takes no more decisions stands. The phase can lag behind the decisions and the clock.
fn ending(request: &Approval) -> &'static str {
    match (request.status.phase, request.spec.decisions.last().map(|last| last.decision)) {
        (ApprovalPhase::Executed, _) => "✅ Executed",
        (ApprovalPhase::Failed, _) => "❌ Approved, but failed",
        (ApprovalPhase::Denied, _) | (_, Some(Choice::Denied)) => "⛔ Denied",
        (_, Some(Choice::Withdrawn)) => "↩️ Withdrawn",
        (ApprovalPhase::Executing, _) if request.spec.execution == Execution::Pass => {
            "▶️ Approved, for the agent to run"
        }
        (ApprovalPhase::Executing, _) => "▶️ Approved, running",
        (ApprovalPhase::Pending, _) if request.spec.decisions.len() >= request.spec.ruling.approvals_needed() => {
            "▶️ Approved, not yet run"
        }
        _ => "⌛ Expired, not run",
    }
}

fn answer(request: &Approval, cluster: &str) -> Vec<Value> {
    let Approval { spec, status, .. } = request;
    let is_told = spec.decisions.last().is_some_and(|last| status.reason.ends_with(&last.to_string()));
    fitted(|width| {
        let mut parts: Vec<_> = spec.decisions.iter().take(5).map(|made| decision(made, width)).collect();
        if !is_told && !status.reason.is_empty() {
            parts.push(labelled("Result", clean(&status.reason, 2 * width)));
        }
        parts.extend([who(&spec.actor, cluster, width), line(vec![text(clean(&spec.blast_radius.to_string(), 200))])]);
        let verb = if status.phase == ApprovalPhase::Executed { "undo" } else { "show" };
        vec![
            header(&format!("{}: {}", ending(request), clean(&spec.action.summary, 150))),
            rich(parts),
            context(vec![plain(&format!("blastgate {verb} {}", request.name), 150)]),
        ]
    })
}

/// `waiting` counts the open requests in this card's thread.
pub fn request(request: &Approval, cluster: &str, waiting: usize, now: Timestamp) -> Message {
    let severity = request.spec.blast_radius.severity;
    let (text, mut blocks) = match request.require_open(now) {
        Ok(()) => (format!("{} An agent needs a decision ({severity:?})", light(severity)), question(request, cluster)),
        Err(_) => (ending(request).into(), answer(request, cluster)),
    };
    if waiting > 0 {
        blocks.push(rich(vec![line(vec![bold(format!("🧵 {waiting} more from this run waiting in the thread"))])]));
    }
    Message { text, blocks }
}

pub fn denial(entry: &Entry, cluster: &str) -> Message {
    let spec = &entry.spec;
    let blocks = fitted(|width| {
        let mut parts = vec![stakes(&spec.blast_radius, width), who(&spec.actor, cluster, width)];
        parts.extend(grounds(&spec.action, &spec.blast_radius, &spec.ruling, width));
        vec![
            header(&format!("🛡️ Denied by policy: {}", clean(&spec.action.summary, 150))),
            rich(parts),
            context(vec![plain(
                &format!(
                    "Nothing was changed, and nothing is needed. {} show {}",
                    crate::advice::program(),
                    entry.name
                ),
                350,
            )]),
        ]
    });
    Message { text: "🛡️ Policy denied an agent's request".into(), blocks }
}
