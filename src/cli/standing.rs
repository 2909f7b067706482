//! The standing rules that would allow or deny a request's like. The default policy itself says which is enough.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::output::line;
use crate::{
    engine::Rules,
    gate::{PolicyInput, Ruling, Settings, Verdict, settings::StandingRule},
    policy::Module,
};

/// The rule for this verb, by this agent, on this target. No pod's name comes twice, so that is left open.
fn like(input: &PolicyInput<'_>, verdict: Verdict) -> StandingRule {
    let (action, target) = (input.action, &input.action.target);
    // A glob has no escapes, and a name that holds `*` must not match everything.
    let literal = |text: &str| vec![text.replace('*', "?")];
    let mut namespaces = vec![action.scope.clone()];
    if verdict == Verdict::Allow {
        namespaces.extend(input.blast_radius.scopes.iter().filter(|scope| **scope != action.scope).cloned());
    }
    StandingRule {
        verdict,
        verbs: vec![action.verb.clone()],
        kinds: vec![target.kind.to_lowercase()],
        // A list cannot name the cluster's own scope.
        namespaces: if namespaces.contains(&String::new()) { Vec::new() } else { namespaces },
        names: if target.kind == "Pod" { Vec::new() } else { literal(&target.name) },
        agents: literal(&input.actor.username),
        ..StandingRule::default()
    }
}

/// The narrowest rule that allows it beside the rules in force, or policy's reasons why none does.
fn allowing(input: &PolicyInput<'_>, settings: &Settings) -> anyhow::Result<Result<StandingRule, Vec<String>>> {
    let module = Module::embedded()?;
    let ruling = |rule: &StandingRule| -> anyhow::Result<Ruling> {
        let mut settings = settings.clone();
        settings.policy.rules.push(rule.clone());
        Ok(Rules::new(Arc::new(settings), module.clone())?.rule(input, Timestamp::now()))
    };
    let radius = input.blast_radius;
    let mut rows: Vec<_> = radius.findings.iter().map(|finding| finding.code.clone()).collect();
    rows.push("irreversible".into());
    let max_pods =
        radius.affected.count.filter(|pods| *pods > settings.policy.max_pods && radius.affected.unit == "pods");
    let mut rule = StandingRule { max_pods, despite: rows, ..like(input, Verdict::Allow) };
    let widest = ruling(&rule)?;
    if widest.verdict != Verdict::Allow {
        return Ok(Err(widest.reasons));
    }
    for place in (0..rule.despite.len()).rev() {
        let mut narrower = rule.clone();
        narrower.despite.remove(place);
        if ruling(&narrower)?.verdict == Verdict::Allow {
            rule = narrower;
        }
    }
    Ok(Ok(rule))
}

/// The rule as chart values, without the fields that it leaves open.
fn values(rule: &StandingRule) -> anyhow::Result<String> {
    let fields = serde_json::to_value(rule)?;
    let given = ["verdict", "verbs", "kinds", "namespaces", "names", "agents", "maxPods", "despite"]
        .into_iter()
        .filter(|key| ![Value::Null, json!([])].contains(&fields[key]));
    // JSON values are YAML too, and quote whatever an agent put in a name.
    let lines: Vec<_> = given.map(|key| line(&format!("{key}: {}", fields[key]))).collect();
    Ok(format!("  policy:\n    rules:\n      - {}", lines.join("        ")))
}

pub fn advice(input: &PolicyInput<'_>, settings: &Settings) -> anyhow::Result<String> {
    let allow = match allowing(input, settings)? {
        Ok(rule) => {
            let place = if crate::advice::is_on_laptop() { "settings.yaml" } else { "the chart's values" };
            format!("To allow its like without asking, add this rule to {place}:\n{}", values(&rule)?)
        }
        Err(reasons) => line(&format!("No standing rule can allow its like: {}", reasons.join(" "))),
    };
    let caveat = match settings.policy.config_map.as_str() {
        "" => "",
        _ => "\nThis gate runs its own policy module, so these hold only as far as that extends the default.\n",
    };
    Ok(format!("{allow}\nTo deny its like, add this rule:\n{}{caveat}", values(&like(input, Verdict::Deny))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::{Code, Finding, Proposal, Protection, Reversibility, fixtures};

    fn request(pods: u64, findings: &[&str]) -> Proposal {
        let mut spec = fixtures::parked().spec;
        (spec.action.target.kind, spec.action.target.name) = ("Deployment".into(), "api".into());
        spec.blast_radius = fixtures::radius(pods);
        spec.blast_radius.findings =
            findings.iter().map(|code| Finding { code: (*code).into(), message: (*code).into() }).collect();
        spec
    }

    /// Each block of values that is printed for `request`, read back as the gate would read it.
    fn printed(request: &Proposal) -> Vec<Settings> {
        let text = advice(&request.policy_input(), &Settings::default()).unwrap();
        let blocks = text.split("\n\n").filter_map(|part| part.find("  policy:").map(|start| &part[start..]));
        blocks
            .map(|yaml| Settings::parse(&serde_saphyr::from_str::<Value>(yaml).unwrap().to_string()).unwrap())
            .collect()
    }

    fn verdict(settings: &Settings, request: &Proposal) -> Verdict {
        let rules = Rules::new(Arc::new(settings.clone()), Module::embedded().unwrap()).unwrap();
        rules.rule(&request.policy_input(), fixtures::at(0)).verdict
    }

    #[test]
    fn the_printed_rules_give_their_verdicts_and_lift_no_more_than_they_must() {
        let mut wide = request(60, &[Code::BREAKS_DISRUPTION_BUDGET, Code::WILL_BE_REVERTED]);
        wide.blast_radius.scopes.push("payments".into());
        let mut lasting = request(1, &[]);
        (lasting.blast_radius.protection, lasting.blast_radius.reversibility) =
            (Protection::Unknown, Reversibility::Irreversible);
        (lasting.action.scope, lasting.action.target.name) = (String::new(), "*".into());
        for (request, max_pods, despite) in [
            (request(12, &[]), None, &[][..]),
            (wide, Some(60), &[Code::BREAKS_DISRUPTION_BUDGET]),
            (lasting, None, &["irreversible"]),
        ] {
            let [allow, deny] = &printed(&request)[..] else { panic!("expected two rules") };
            assert_eq!((verdict(allow, &request), verdict(deny, &request)), (Verdict::Allow, Verdict::Deny));
            assert_eq!(allow.policy.rules[0].max_pods, max_pods);
            assert_eq!(allow.policy.rules[0].despite, despite);
            let mut other = request.clone();
            other.action.target.name = "db".into();
            assert_eq!(verdict(allow, &other), Verdict::RequireApproval);
        }
    }

    #[test]
    fn says_why_no_rule_can_allow_it() {
        let mut uncounted = request(60, &[]);
        uncounted.blast_radius.affected.unknown = true;
        let mut forbidding = Settings::default();
        forbidding.policy.rules.push(StandingRule { verdict: Verdict::Deny, ..StandingRule::default() });
        for (request, settings, why) in [
            (request(3, &[Code::DELETES_RUNNING_WORKLOAD]), Settings::default(), "It deletes a protected workload"),
            (uncounted, Settings::default(), "more than 25 pods"),
            (request(3, &[]), forbidding, "A standing rule denies it."),
        ] {
            let text = advice(&request.policy_input(), &settings).unwrap();
            assert!(text.starts_with("No standing rule can allow its like") && text.contains(why), "{text}");
        }
    }
}
