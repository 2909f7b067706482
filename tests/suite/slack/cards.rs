//! What cards say.

use blastgate::gate::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{gate::*, server::*};

#[test]
fn a_question_reads_from_the_top_down() {
    let gate = Gate::new();
    let finding = Finding { code: Code::WILL_BE_REVERTED.into(), message: "Argo CD will put this back".into() };
    let card = gate.park("api", |proposal| proposal.blast_radius.findings.push(finding));
    let said = words(&card.blocks);
    let lines: Vec<_> = said.lines().filter(|line| !line.is_empty()).collect();
    let expected = [
        "🔴 scale deployment prod/api 12 -> 0",
        "Critical: 12 pods stopped  ·  production  ·  reversible  ·  down until someone fixes it",
        "Asked by agents/bot on eu-1",
        "Why: writes to production need approval",
        "⚠️ Argo CD will put this back",
        "spec.replicas: 12 → 0",
        "Approve",
        "Deny…",
        "Approve and grant…",
    ];
    assert_eq!(lines[..9], expected);
    assert!(lines[9].starts_with("Expires <!date^"), "{said}");
}

#[test]
fn a_card_tells_every_ending() {
    let gate = Gate::new();
    for name in ["kubectl", "stale", "withdrawn", "pass"] {
        gate.park(name, |p| p.execution = if name == "pass" { Execution::Pass } else { Execution::Replay });
    }
    gate.park("late", |proposal| proposal.expires_at = Some(Timestamp::now() + SignedDuration::from_secs(6)));
    ["kubectl", "stale", "pass"].into_iter().for_each(|name| gate.decide(name, "di", "Approved"));
    gate.decide("withdrawn", AGENT, "Withdrawn");
    for (name, title, detail) in [
        ("kubectl", "✅ Executed", "Approved by di"),
        ("stale", "❌ Approved, but failed", "stale: the target has changed"),
        ("withdrawn", "Withdrawn", AGENT),
        ("pass", "Approved, for the agent to run", "Approved by di"),
        ("late", "⌛ Expired, not run", "nobody decided in time"),
    ] {
        let card = gate.slack.card(&[&format!(" {name}\n"), title, detail]);
        assert!(!card.blocks.to_string().contains("button"), "{name}");
    }
}

fn deny(entry: &mut Entry) {
    entry.spec.expires_at = None;
    entry.spec.ruling.verdict = Verdict::Deny;
    entry.status = Progress::default().settled(Outcome::DeniedPolicy, "no", Evidence::default(), Timestamp::now());
}

#[test]
fn denials_by_policy_are_told_once_in_one_thread_and_old_ones_not_at_all() {
    let mut gate = Gate::new();
    for (name, age) in [("old", 60), ("a", 0), ("b", 0)] {
        gate.propose(name, |entry| {
            deny(entry);
            entry.spec.run = "one".into();
            entry.spec.proposed_at -= SignedDuration::from_mins(age);
        });
    }
    let first = gate.card("a", "Denied by policy");
    assert_eq!(gate.card("b", "Denied by policy").thread, Some(first.ts));
    gate.slack.wait("both to be stored", |_| (gate.run(gate.records.notices.list()).len() == 2).then_some(()));
    gate.stop();
    gate.start();
    gate.propose("c", deny);
    gate.card("c", "Denied by policy");
    assert_eq!(gate.slack.workspace().messages.len(), 3);
}

/// Every string that Slack would read markup in.
fn parsed(value: &Value) -> String {
    match value {
        Value::Object(fields) if value["type"] == "mrkdwn" => fields["text"].to_string(),
        Value::Object(fields) => fields.values().map(parsed).collect(),
        Value::Array(items) => items.iter().map(parsed).collect(),
        _ => String::new(),
    }
}

#[test]
fn an_agents_text_stays_inert_hides_credentials_and_always_fits() {
    let gate = Gate::new();
    let evil = format!("EVIL <!channel> token=hunter2 \u{202e}\n``` <https://x.test|ok> {}", "\"𝕏\\".repeat(2000));
    let spoil = |proposal: &mut Proposal| {
        let change = FieldChange { path: evil.clone(), from: Some(String::new()), to: Some(evil.clone()) };
        let effect = Effect { unit: evil.clone(), ..Effect::default() };
        (proposal.action.summary, proposal.actor.username) = (evil.clone(), evil.clone());
        (proposal.action.changes, proposal.ruling.reasons) = (vec![change; 60], vec![format!("{evil}!"); 60]);
        proposal.blast_radius.findings = vec![Finding { code: String::new(), message: evil.clone() }; 60];
        (proposal.blast_radius.effects, proposal.blast_radius.affected) = (vec![effect.clone(); 60], effect);
        proposal.blast_radius.reversibility = Reversibility::Irreversible;
    };
    let card = gate.park("api", spoil);
    assert!(card.blocks.to_string().len() <= 8000);
    assert_eq!(card.blocks[2]["elements"][0]["confirm"]["title"]["text"], "This cannot be undone");
    gate.run(gate.records.approvals.update("api", |request| request.spec.note.replace(evil.clone()).is_none()));
    gate.card("api", "The agent says (unchecked): EVIL");
    gate.propose("denied", |entry| {
        spoil(&mut entry.spec);
        deny(entry);
    });
    gate.card("denied", "EVIL");
    gate.slack.open_home(ANA);
    gate.slack.home(ANA, &["EVIL"]);
    assert_has(gate.slack.command(ANA, "pending"), "EVIL");
    gate.slack.click(ANA, &card, "Deny…");
    gate.slack.submit(ANA, &gate.slack.dialog(ANA), "no");
    gate.card("api", "⛔ Denied");

    let workspace = gate.slack.workspace();
    for shown in &workspace.rendered {
        let all = words(shown);
        assert!(!parsed(shown).contains("EVIL") && !all.contains("hunter2") && !all.contains('\u{202e}'), "{all}");
    }
    assert!(workspace.messages.iter().all(|message| !message.text.contains("EVIL")));
}

#[test]
fn words_that_an_action_publishes_are_on_its_card_in_full() {
    let gate = Gate::new();
    let text = format!("{}\n\n{} the end", "\"".repeat(1300), "語".repeat(550));
    let whole = FieldChange { path: FieldChange::WHOLE_TEXT.into(), from: None, to: Some(text.clone()) };
    let card = gate.park("api", |proposal| proposal.action.changes = vec![whole]);
    assert_has(words(&card.blocks), &text);
}
