//! A flagged call, as the engine sees it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{Call, Concern, Hazard, Place, among};
use crate::{
    engine::{Assessment, InFlight, Material, Request, Rules},
    gate::{
        Action, Actor, BlastRadius, Code, Effect, Execution, Finding, PolicyInput, Protection, Target, Verdict,
        redact::shown,
        text::{sha256_hex, short_code},
    },
    host::domain,
};

pub const AGENT: &str = "hook:claude-code";
/// One system on the run's meters, however many projects are open.
const SCOPE: &str = "workstation";
const MOST_LISTED: usize = 12;
/// A command with one of these may hold a secret in a form that redaction does not know.
const WITHHELD_FOR: [&str; 8] = ["secret", "sshpass", "htpasswd", "login", "cookie", "--user", "--auth ", "--otp"];
/// The same goes for these programs with one of these short flags.
const LOGIN_FLAGS: [(&str, &str); 3] = [("curl", "ubUE"), ("http https xh", "a"), ("twine", "p")];

pub struct Flagged {
    actor: Actor,
    assessment: Assessment,
}

impl Flagged {
    /// One proposal for the whole call, under the concern that policy is strictest about.
    /// So a rule that allows one part of a command lets no other part through. Nothing, without a concern.
    pub fn new(call: &Call<'_>, place: &Place<'_>, call_id: &str, concerns: &[Concern], rules: &Rules) -> Option<Self> {
        let actor = Actor { username: AGENT.into(), ..Actor::default() };
        let (digest, details) = (digest(call, place), details(call, place, concerns));
        let parts = concerns.iter().map(|concern| (action(concern, &digest, &details), radius(concern)));
        let strictness = |(action, blast_radius): &(Action, BlastRadius)| {
            let input = PolicyInput { cluster: &rules.settings.cluster_name, actor: &actor, action, blast_radius };
            let ruling = rules.rule(&input, Timestamp::now());
            let is = |verdict| ruling.verdict == verdict;
            (is(Verdict::Deny), is(Verdict::RequireApproval), ruling.approvals_needed(), ruling.approvers.is_some())
        };
        let (action, mut radius) =
            if concerns.len() > 1 { parts.rev().max_by_key(strictness) } else { parts.into_iter().next() }?;

        let others: Vec<_> = concerns.iter().map(finding).filter(|other| !radius.findings.contains(other)).collect();
        let unlisted = others.len().saturating_sub(MOST_LISTED);
        radius.findings.extend(others.into_iter().take(MOST_LISTED));
        if unlisted > 0 {
            radius.findings.push(Finding { code: "more".into(), message: format!("and {unlisted} more") });
        }
        let attempt = short_code(&format!("{call_id} {digest}"), 16);
        let assessment = Assessment { action, radius, execution: Execution::Pass, attempt, ..Assessment::default() };
        Some(Self { actor, assessment })
    }
}

impl Request for Flagged {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn assess(&self, _: &InFlight<'_>) -> Assessment {
        self.assessment.clone()
    }

    /// The gate never runs or undoes such a call, so it keeps none of its text.
    fn material(&self) -> Material {
        Material { payload: Value::Null, reverse: Value::Null, secret: false }
    }
}

fn digest(call: &Call<'_>, place: &Place<'_>) -> String {
    let what = match call {
        Call::Shell(text) => format!("shell {text}"),
        Call::Code { language, text } => format!("code {language} {text}"),
        Call::Read(path) => format!("read {path:?}"),
        Call::Write { path, text } => format!("write {path:?} {text}"),
        Call::Edit { path, replacements } => {
            let edits: Vec<_> = replacements.iter().map(|edit| (edit.old, edit.new, edit.everywhere)).collect();
            format!("edit {path:?} {edits:?}")
        }
        Call::Fetch(url) => format!("fetch {url}"),
    };
    sha256_hex(format!("{:?} {what}", place.cwd).as_bytes())
}

fn has_login_flag(text: &str) -> bool {
    let flags = text.split_whitespace().filter_map(|word| word.strip_prefix('-'));
    let letters: String = flags.flat_map(|flags| flags.chars().take_while(char::is_ascii_alphanumeric)).collect();
    let runs =
        |programs| text.split(|c: char| c.is_whitespace() || "/;|&(`\"'".contains(c)).any(|word| among(word, programs));
    LOGIN_FLAGS.into_iter().any(|(programs, flags)| letters.contains(|c: char| flags.contains(c)) && runs(programs))
}

fn details(call: &Call<'_>, place: &Place<'_>, concerns: &[Concern]) -> BTreeMap<String, String> {
    let mut details = BTreeMap::from([
        ("project".to_owned(), shown(&place.project.to_string_lossy(), 200)),
        ("directory".to_owned(), shown(&place.cwd.to_string_lossy(), 200)),
    ]);
    if let Call::Shell(text) | Call::Code { text, .. } | Call::Fetch(text) = call {
        let lower = text.to_lowercase();
        let is_withheld = WITHHELD_FOR.iter().any(|word| lower.contains(word))
            || has_login_flag(text)
            || concerns.iter().any(|concern| matches!(concern.hazard, Hazard::WriteCredential | Hazard::TouchEnv));
        let kept = if is_withheld { "(not kept, since it may hold a secret)".into() } else { shown(text, 1000) };
        details.insert("call".into(), kept);
    }
    details
}

fn action(concern: &Concern, digest: &str, details: &BTreeMap<String, String>) -> Action {
    let (traits, name) = (concern.hazard.traits(), shown(&concern.name, 200));
    Action {
        domain: domain::HOOK.into(),
        verb: traits.verb.into(),
        scope: SCOPE.into(),
        summary: format!("{} {name}", traits.verb),
        target: Target { kind: traits.kind.into(), name, ..Target::default() },
        digest: digest.into(),
        changes: vec![],
        details: details.clone(),
    }
}

fn finding(concern: &Concern) -> Finding {
    // Not being able to vouch for a package outweighs a rule that allows new ones.
    let code = if concern.unconfirmed { Code::UNKNOWN_RADIUS } else { concern.hazard.code() };
    Finding { code: code.into(), message: shown(&concern.message, 300) }
}

fn radius(concern: &Concern) -> BlastRadius {
    let (hazard, traits) = (concern.hazard, concern.hazard.traits());
    let unknown = matches!(hazard, Hazard::RunUnknown | Hazard::RunCode);
    let affected = Effect {
        effect: traits.effect,
        count: (!unknown).then_some(1),
        unit: traits.unit.into(),
        sample: vec![],
        unknown,
    };
    let radius = BlastRadius {
        effects: vec![affected.clone()],
        affected,
        protection: if hazard.is_forbidden() { Protection::Protected } else { Protection::Unknown },
        reversibility: hazard.reversibility(),
        findings: vec![finding(concern)],
        ..BlastRadius::default()
    };
    radius.graded()
}
