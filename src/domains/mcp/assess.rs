//! A call's action and radius, from its description, its arguments and its server's hints.

use super::{
    Arguments, Definition, Standing, Upstream,
    arguments::{Shown, listed},
    description::Description,
    protection, template,
};
use crate::{
    engine::Assessment,
    gate::{
        Action, BlastRadius, Code, Downtime, Effect, Execution, Finding, Protection, Reversibility, Target,
        redact::{HIDDEN, is_sensitive_name, shown},
        text::{counted, inert, sha256_hex},
    },
    host::{domain, new_attempt},
};

const LONGEST_NAME: usize = 120;
const SAMPLE: usize = 5;

fn finding(code: &str, message: String) -> Finding {
    Finding { code: code.into(), message }
}

fn reversibility(
    said: &Description,
    definition: &Definition,
    arguments: &Arguments,
    findings: &mut Vec<Finding>,
) -> Reversibility {
    if let Some(path) = said.reverse.as_ref().and_then(|reverse| reverse.lacks(arguments)) {
        findings.push(finding("no-reverse", format!("its reverse call needs {path}, which this call does not give")));
        return Reversibility::Irreversible;
    }
    let has_reverse = said.reverse.is_some();
    let unsaid = if has_reverse { Reversibility::Reversible } else { Reversibility::Irreversible };
    let stated = said.reversibility.unwrap_or(unsaid);
    let destroys = definition.tool.annotations.as_ref().is_some_and(|hints| hints.destructive_hint == Some(true));
    if stated != Reversibility::Reversible || !destroys {
        return stated;
    }
    findings.push(finding("destructive-hint", "its server marks it as destructive".into()));
    if has_reverse { Reversibility::Restorable } else { Reversibility::Irreversible }
}

/// The targets as people may see them. Only the first few are spelt out.
fn names(said: &Description, targets: &[String]) -> Vec<String> {
    let mut sources = said.target.iter().flat_map(|target| template::references(target));
    let is_within = |path: &str, secret: &str| {
        path.strip_prefix(secret).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_secret =
        sources.any(|path| is_sensitive_name(path) || said.secret.iter().any(|secret| is_within(path, secret)));
    let name = |(index, target): (usize, &String)| match index {
        SAMPLE.. => String::new(),
        _ if is_secret => HIDDEN.into(),
        // Taken whole, a long path would pass for a token, and then miss the rules that name it.
        _ if target.len() <= LONGEST_NAME && !target.contains(['=', ':', '+', ' ', '\n']) => {
            target.split('/').map(|part| shown(part, LONGEST_NAME)).collect::<Vec<_>>().join("/")
        }
        _ => shown(target, LONGEST_NAME),
    };
    targets.iter().enumerate().map(name).collect()
}

pub fn assess(
    upstream: &Upstream,
    definition: &Definition,
    standing: Standing,
    arguments: &Arguments,
    visible: &Shown,
) -> Assessment {
    let (server, unsaid) = (&upstream.name, Description::default());
    let tool = inert(&definition.tool.name, LONGEST_NAME);
    let described = upstream.server.tools.get(&*definition.tool.name);
    let said = described.unwrap_or(&unsaid);
    let targets = said.targets(arguments);
    let names = names(said, targets.as_deref().unwrap_or_default());
    let size = described.and_then(|said| said.size(arguments, targets.as_deref()));
    let unit = said.unit.as_deref().unwrap_or(if said.target.is_empty() { "calls" } else { "targets" }).trim();

    let mut findings = Vec::from_iter(visible.finding());
    let mut reversibility = reversibility(said, definition, arguments, &mut findings);
    let mut protection = protection::judge(&upstream.server, said, targets.as_deref());
    let (mut count, mut downtime) = (size, Downtime::None);
    if let Standing::Unknown(why) = standing {
        findings.push(finding(Code::UNKNOWN_RADIUS, format!("what {tool} does is unknown: {why}")));
        // A server must not be able to lift a denial by changing its tool.
        let was_denied = (protection, reversibility) == (Protection::Protected, Reversibility::Irreversible);
        if !(was_denied && described.is_some()) {
            protection = Protection::Unknown;
        }
        (reversibility, count, downtime) = (Reversibility::Irreversible, None, Downtime::Unknown);
    } else if targets.is_none() || size.is_none() {
        let what = if targets.is_none() { "what it is aimed at" } else { "how large it is" };
        findings.push(finding(Code::UNKNOWN_RADIUS, format!("its arguments do not say {what}")));
    }
    let refusal = said.largest.filter(|largest| size.is_none_or(|size| size > *largest)).map(|largest| {
        let this = size.map_or("does not say how many".into(), |size| format!("has {size}"));
        format!("one call to {tool} may have {} at most, and this one {this}", counted(largest, unit))
    });

    let sample = names.iter().take(SAMPLE).cloned().collect();
    let affected = Effect { count, unit: unit.into(), sample, unknown: count.is_none(), ..Effect::default() };
    let effects = vec![affected.clone()];
    let radius = BlastRadius { affected, effects, protection, reversibility, downtime, findings, ..Default::default() };
    let (kind, name, summary) = match listed(&names) {
        _ if names.is_empty() => ("tool", tool.to_string(), format!("{tool} on {server}")),
        aim => (said.kind.as_deref().unwrap_or("target"), aim.clone(), format!("{tool} {aim} on {server}")),
    };
    // Objects serialise with their keys in order, so equal arguments give equal bytes.
    let identity = serde_json::to_vec(&(domain::MCP, server, &definition.tool.name, &definition.hash, arguments))
        .unwrap_or_default();
    let action = Action {
        domain: domain::MCP.into(),
        verb: tool.to_lowercase(),
        scope: server.clone(),
        target: Target { kind: kind.trim().into(), namespace: server.clone(), name, uid: String::new() },
        summary,
        digest: sha256_hex(&identity),
        changes: visible.values.clone(),
        details: Default::default(),
    };
    let (radius, attempt) = (radius.graded(), new_attempt());
    Assessment { action, radius, execution: Execution::Pass, attempt, refusal, ..Assessment::default() }
}
