//! The meters and the lifecycle against plain models, and the readers of what people and agents type.

use std::{collections::BTreeSet, sync::Arc};

use blastgate::{
    engine::Rules,
    gate::{redact::shown, text::*, *},
    policy::Module,
};
use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::json;

use super::at;
use crate::seeded;

fn any_budget_and_costs(rng: &mut Rng) -> (Budget, Vec<Cost>) {
    let mut cap = || rng.u64(0..14);
    let budget = Budget {
        writes: 3 * cap(),
        entities: cap(),
        systems: cap(),
        pods: 5 * cap(),
        kinds: Some(cap()),
        ..Budget::default()
    };
    let mut cost = |_| Cost {
        entity: rng.u8(..13).to_string(),
        systems: rng.choose_multiple((0..8).map(|n| n.to_string()), 2),
        kind: rng.u8(..6).to_string(),
        pods: rng.choice([0, 0, 0, 1, 2, 9, 9, u64::MAX]).unwrap(),
    };
    (budget, (0..30).map(&mut cost).collect())
}

#[test]
fn a_run_refuses_exactly_the_writes_that_would_pass_a_cap() {
    seeded::check(200, any_budget_and_costs, |(budget, costs)| {
        let (mut run, mut done) = (Run::first("bot"), Vec::new());
        run.touch(budget, at(0));
        for cost in costs {
            let all = || done.iter().copied().chain([cost]);
            let distinct = |things: Vec<&String>| BTreeSet::from_iter(things).len() as u128;
            let needed = [
                all().count() as u128,
                distinct(all().map(|cost| &cost.entity).collect()),
                distinct(all().flat_map(|cost| &cost.systems).collect()),
                all().map(|cost| u128::from(cost.pods)).sum(),
                distinct(all().map(|cost| &cost.kind).collect()),
            ];
            let meters = || Meter::ALL.into_iter().zip(needed);
            let passed = meters().find(|(meter, needed)| *needed > budget.cap(*meter).unwrap().into());
            assert_eq!(run.overrun(cost, budget, at(1)).map(|stop| stop.meter), passed.map(|(meter, _)| meter));
            if passed.is_none() {
                run.charge(cost, budget);
                assert!(meters().all(|(meter, needed)| u128::from(run.used(meter)) == needed));
                done.push(cost);
            }
        }
        assert_eq!(run.status.touched.len() as u64, run.used(Meter::Entities).min(10));
    });
}

fn any_events(rng: &mut Rng) -> Vec<(i64, Event)> {
    let (mut second, mut decisions) = (0, Vec::new());
    let mut event = |_| {
        second += rng.choice([0, 0, 1, 299, 300, 1200]).unwrap();
        let event = match rng.u8(..12) {
            0..4 => {
                let decision =
                    [Choice::Denied, Choice::Withdrawn].get(rng.usize(..20)).copied().unwrap_or(Choice::Approved);
                let by = rng.choice(["ana", "bo", "cy", "bot"]).unwrap().into();
                decisions.push(Decision { decision, by, via: Via::Cli, reason: String::new(), at: at(second) });
                Event::Decided(decisions.clone())
            }
            4 => Event::Tick,
            5..8 => Event::Started(None),
            8 | 9 => Event::Admitted(Admission {
                at: at(second),
                attempt: "a".into(),
                follows: None,
                revision: "1".into(),
                superseded_at: None,
            }),
            10 => Event::Bounced,
            _ => Event::Ended(Outcome::Executed, String::new(), Evidence::default()),
        };
        (second, event)
    };
    (0..14).map(&mut event).collect()
}

#[test]
fn an_entry_is_let_through_only_with_a_quorum_of_others_and_within_its_window() {
    let mut admitted = 0;
    seeded::check(2000, any_events, |events| {
        let (actor, ruling) =
            (Actor { username: "bot".into(), ..Actor::default() }, Ruling { approvals: Some(2), ..Ruling::default() });
        let spec = Proposal { actor, ruling, expires_at: Some(at(1800)), ..Proposal::default() };
        let (mut entry, mut started) = (Entry::new("e", spec, Progress::default()), None);
        for (second, event) in events {
            let Some(next) = step(&entry, event.clone(), at(*second)) else { continue };
            assert!(entry.status.outcome.is_none() && next.outcome.is_some() == (next.stage == Stage::Settled));
            if matches!(next.stage, Stage::Executing | Stage::Admitted) || next.outcome == Some(Outcome::Executed) {
                assert!(next.decisions.iter().all(|made| made.decision == Choice::Approved));
                assert!(
                    next.decisions.iter().map(|made| &made.by).filter(|by| *by != "bot").collect::<BTreeSet<_>>().len()
                        >= 2
                );
                let started = *started.get_or_insert(*second);
                if (entry.status.stage, next.stage) == (Stage::Executing, Stage::Admitted) {
                    assert!(*second < started + 600);
                    admitted += 1;
                }
            }
            entry.status = next;
        }
        if matches!(entry.status.stage, Stage::Pending | Stage::Executing) {
            assert_eq!(step(&entry, Event::Tick, at(100_000)).unwrap().outcome, Some(Outcome::TimedOut));
        }
    });
    assert!(admitted > 50);
}

#[test]
fn a_period_is_positive_bounded_stored_exactly_and_shown_to_its_second_unit() {
    let samples = ["90s", "1h30m", "7d", "2w 3d", "3660d", "1.5h", "PT1M", "500ms", "1 day, 2 hours", "01:02:03"];
    seeded::check(
        3000,
        |rng| seeded::text(rng, &samples),
        |typed| match typed.parse::<Period>() {
            Ok(period) => {
                assert!(period.0.is_positive() && period.0 <= SignedDuration::from_hours(24 * 3660));
                assert_eq!(String::from(period).parse(), Ok(period));
                let shown = period.to_string().parse().map_or(SignedDuration::ZERO, |shown: Period| shown.0);
                assert!((period.0 - shown).abs() <= (period.0 / 24).max(SignedDuration::from_secs(1)), "{period}");
            }
            Err(error) => assert!(error.starts_with(&format!("{typed:?} is not"))),
        },
    );
}

#[test]
fn settings_are_refused_by_name_or_can_be_stored_and_used() {
    let mut sample = json!(Settings::default());
    let rule =
        json!({"verdict": "deny", "names": ["api-?", "*a*b*"], "namespaces": ["prod"], "maxPods": 5, "reason": "No."});
    let more = json!({
        "agents": {"overrides": {"agents/bot": {"mode": "audit", "budget": {"writes": 7, "allowedSystems": ["dev*"]}}}},
        "approvers": {"namespaces": [{"namespaces": ["prod"], "users": ["ana"]}]},
        "policy": {"rules": [rule]},
        "slack": {"channel": "C01", "identities": {"U01": {"user": "ana"}}, "routes": [{"namespaces": ["a"], "channel": "C02"}]},
    });
    json_patch::merge(&mut sample, &more);
    let typed = |rng: &mut Rng| match rng.u8(..4) {
        0 => seeded::text(rng, &[sample.to_string()]),
        1 => json!({"policy": {"rules": [seeded::json(rng, &rule)]}}).to_string(),
        _ => seeded::json(rng, &sample).to_string(),
    };
    let mut used = 0;
    seeded::check(400, typed, |typed| {
        let settings = match Settings::parse(typed) {
            Ok(settings) => Arc::new(settings),
            Err(error) => return assert!(error.starts_with("bad setting ")),
        };
        assert!(serde_json::from_str::<serde_json::Value>(typed.trim_start_matches('\u{feff}')).is_ok());
        assert_eq!(Settings::parse(&json!(*settings).to_string()).as_ref(), Ok(&*settings));
        let (budget, mut run) = (settings.budget_for("system:serviceaccount:agents:bot"), Run::first("bot"));
        run.touch(&budget, at(0));
        run.charge(&Cost::default(), &budget);
        run.nearly_spent(&budget);

        let rules = Rules::new(settings, Module::embedded().unwrap()).unwrap();
        let mut proposal = Proposal::default();
        (proposal.action.scope, proposal.action.target.name) = ("prod".into(), "api-1".into());
        let why = rules.rule(&proposal.policy_input(), at(0)).why();
        assert!(!why.starts_with("policy") || why.contains("ran for more than"), "{why}");
        used += 1;
    });
    assert!(used > 80);
}

#[test]
fn a_credential_is_hidden_wherever_it_stands_and_what_is_shown_is_one_short_line() {
    let carriers = [
        "postgres://app:@@@db/x",
        "--password @@",
        "DB_PASSWORD=@@",
        r#""apiKey": "a @@""#,
        "token: '@@'",
        "Authorization: Bearer @@",
        "mysql -u root -p@@",
        "curl -u ana:@@",
        "ghp_@@@@",
        "hooks.slack.com/services/@@",
    ];
    let ordinary =
        ["run --fast", "shop/api:1.42", r#"{"level": "info"}"#, "MODE=live ./serve", "https://example.com:8443/a"];
    let text = |rng: &mut Rng| {
        // A long credential in front shrinks, and so brings the end of the searched part into view.
        let before = match rng.u8(..4) {
            0 => format!("secret={}", "x".repeat(rng.usize(2000..2050))),
            _ => seeded::text(rng, &ordinary),
        };
        let carrier = rng.choice(carriers).unwrap().replace("@@", "qzqzqzqzqz");
        (format!("{before} {carrier} {}", seeded::text(rng, &ordinary)), rng.usize(..300))
    };
    seeded::check(1500, text, |(text, limit)| {
        let line = shown(text, *limit);
        assert!(!line.contains("qzq"), "{line}");
        assert!(!line.contains(|c: char| c.is_control() || "\u{202e}\u{feff}".contains(c)));
        assert!(line.chars().count() <= limit + r"\u{202e}".len());
    });
}

#[test]
fn a_glob_fits_exactly_what_its_definition_says() {
    fn fits(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['*', rest @ ..] => (0..=text.len()).any(|skipped| fits(rest, &text[skipped..])),
            [first, rest @ ..] => text.first() == Some(first) && fits(rest, &text[1..]),
        }
    }
    let word =
        |rng: &mut Rng| (0..rng.usize(..7)).map(|_| rng.choice(['a', 'a', 'é', '*']).unwrap()).collect::<Vec<_>>();
    seeded::check(
        5000,
        |rng| (word(rng), word(rng)),
        |(pattern, text)| assert_eq!(glob(&String::from_iter(pattern), &String::from_iter(text)), fits(pattern, text)),
    );
}

#[test]
fn any_words_make_a_name_fit_for_dns() {
    let samples = ["scale Deployment.apps api", "system:serviceaccount:a-very-long-namespace:and-a-longer-name"];
    seeded::check(
        1000,
        |rng| seeded::text(rng, &samples),
        |words| {
            let name = record_name(words, "7k2m9");
            let is_word =
                |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
            assert!(name.len() <= 45 && name.split('-').all(is_word), "{name}");
        },
    );
}
