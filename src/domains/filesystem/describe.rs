//! A plan in the gate's terms: the action, its radius, and afterwards the evidence.

use super::{
    Halt, LARGEST_SNAPSHOT,
    config::Scope,
    disk::Disk,
    named,
    plan::{Call, Plan},
    protection::Signs,
    step::{Node, Step},
};
use crate::{
    engine::Assessment,
    gate::{
        Action, BlastRadius, Code, Effect, EffectKind, Evidence, Finding, Protection, Reversibility, Target,
        text::{counted, sha256_hex},
    },
    host::{domain, new_attempt},
};

/// Changing more files than this in one call is a bulk change.
const MANY: usize = 25;
const SAMPLE: usize = 10;
/// How many steps the evidence lists one by one.
const LISTED: usize = 25;

fn finding(code: &str, message: String) -> Finding {
    Finding { code: code.into(), message }
}

fn action(scope: &Scope, verb: &str, path: &str, identity: &str) -> Action {
    Action {
        domain: domain::FILESYSTEM.into(),
        verb: verb.into(),
        scope: scope.name.clone(),
        target: Target { kind: "Path".into(), namespace: scope.name.clone(), name: named(path), ..Target::default() },
        summary: format!("{verb} {} in {}", named(path), scope.name),
        digest: sha256_hex(format!("{}\0{verb}\0{identity}", scope.root).as_bytes()),
        ..Action::default()
    }
}

pub fn refusal(scope: &Scope, verb: &str, typed: &str, halt: Halt) -> Assessment {
    let affected = Effect { unit: "files".into(), unknown: true, ..Effect::default() };
    let mut radius = BlastRadius { effects: vec![affected.clone()], affected, ..BlastRadius::default() };
    if let Halt::Tampers(why) = &halt {
        radius.protection = Protection::Protected;
        radius.findings.push(finding(Code::TAMPERS_WITH_GATE, why.clone()));
    }
    Assessment {
        action: action(scope, verb, typed, typed),
        radius: radius.graded(),
        attempt: new_attempt(),
        refusal: Some(halt.into_reason()),
        ..Assessment::default()
    }
}

pub fn assessment(call: &Call, plan: &Plan, disk: &Disk<'_>) -> Result<Assessment, Halt> {
    let steps: Vec<_> = plan.steps.iter().filter(|step| !step.makes_folder()).collect();
    let identity = serde_json::json!([plan.target, plan.destination, steps]).to_string();
    let mut action = action(disk.scope, call.verb(), &plan.target, &identity);
    if let Some(to) = &plan.destination {
        action.summary = format!("move {} to {} in {}", action.target.name, named(to), action.scope);
        action.details.insert("to".into(), named(to));
    }
    action.changes.clone_from(&plan.diff.changes);

    let mut radius = size(call, plan);
    place(&mut radius, plan, disk)?;
    Ok(Assessment { action, radius: radius.graded(), attempt: new_attempt(), ..Assessment::default() })
}

/// How much changes, and whether it can be had back.
fn size(call: &Call, plan: &Plan) -> BlastRadius {
    let creates = plan.steps.iter().all(|step| matches!(step, Step::Set { before: None, .. }));
    let (kind, reversibility) = match (call, plan.is_restorable()) {
        (_, false) => (EffectKind::Destroyed, Reversibility::Irreversible),
        (Call::Delete { .. }, _) => (EffectKind::Deleted, Reversibility::Restorable),
        (Call::Move { .. }, _) => (EffectKind::Changed, Reversibility::Reversible),
        _ if creates => (EffectKind::Created, Reversibility::Reversible),
        _ => (EffectKind::Changed, Reversibility::Restorable),
    };
    let effect = |effect, unit: &str, counts: fn(&Step) -> bool| {
        let mut paths: Vec<_> = plan.steps.iter().filter(|step| counts(step)).map(Step::path).collect();
        paths.sort_unstable();
        let sample = paths.iter().take(SAMPLE).map(|path| named(path)).collect();
        Effect { effect, count: Some(paths.len() as u64), unit: unit.into(), sample, unknown: false }
    };
    let files = effect(kind, "files", Step::is_about_a_file);
    let folders = effect(kind.max(EffectKind::Deleted), "folders", Step::removes_folder);

    let mut findings = Vec::new();
    if let Call::Delete { .. } = call {
        findings.push(finding(Code::DELETES_DATA, format!("it deletes {}", counted(plan.lost_bytes, "bytes"))));
    }
    if files.count > Some(MANY as u64) {
        findings.push(finding(Code::BULK_CHANGE, format!("It changes more than {MANY} files at once.")));
    }
    if !plan.is_restorable() {
        let most = LARGEST_SNAPSHOT >> 20;
        findings.push(finding("no-snapshot", format!("the old content is over {most} MiB, so no copy is kept")));
    }
    if plan.diff.partial {
        findings.push(finding("partly-shown", "it changes more than the lines that are shown".into()));
    }
    let effects: Vec<_> = [files, folders].into_iter().filter(|effect| effect.count > Some(0)).collect();
    let affected = effects.first().cloned().unwrap_or_default();
    BlastRadius { affected, effects, reversibility, findings, ..BlastRadius::default() }
}

/// Whether any of it is protected.
fn place(radius: &mut BlastRadius, plan: &Plan, disk: &Disk<'_>) -> Result<(), Halt> {
    let mut signs = Signs::new(disk)?;
    let surveyed = signs.survey(!plan.shared.is_empty());
    let is_protected = |(path, before, _): &(&str, Option<&Node>, Option<&Node>)| {
        signs.protect(path) || (matches!(before, Some(Node::Link { .. })) && signs.protect_link(path))
    };
    let by_name = plan.steps.iter().flat_map(Step::transitions).find(is_protected).map(|(path, ..)| path);
    let by_inode = || plan.shared.iter().find(|(_, inode)| signs.protect_inode(*inode)).map(|(path, _)| path.as_str());
    let (protection, reason) = match by_name.or_else(by_inode) {
        Some(path) => (Protection::Protected, Some(format!("{} is protected", named(path)))),
        None if surveyed => (Protection::Unprotected, None),
        None => (Protection::Unknown, Some("the scope is too large to search for links from protected paths".into())),
    };
    radius.protection = protection;
    radius.findings.extend(reason.map(|reason| finding("protected-path", reason)));

    let exposed = plan.steps.iter().find_map(|step| match step {
        Step::Move { from, to, .. } if signs.protect(from) && !signs.protect(to) => Some((named(from), named(to))),
        _ => None,
    });
    radius.findings.extend(exposed.map(|(from, to)| {
        finding(Code::LOWERS_PROTECTION, format!("{from} is protected, and as {to} it would not be."))
    }));
    Ok(())
}

/// The steps that were taken: the first of them in full, a count, and one hash over all.
pub fn evidence(steps: &[&Step]) -> Evidence {
    let files: Vec<_> = steps.iter().filter(|step| step.is_about_a_file()).collect();
    let all = sha256_hex(serde_json::json!(steps).to_string().as_bytes());
    let mut evidence = Evidence::confirmed([("files", &files.len().to_string()), ("sha256 of all steps", &all)]);
    let listed = files.into_iter().chain(steps.iter().filter(|step| !step.is_about_a_file())).take(LISTED);
    evidence.observed.extend(listed.zip(1..).map(|(step, n)| (format!("step {n:02}"), step.to_string())));
    if steps.len() > LISTED {
        evidence.observed.insert("steps not listed".into(), (steps.len() - LISTED).to_string());
    }
    evidence
}
