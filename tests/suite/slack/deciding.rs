//! Who decides, and that it happens once.

use blastgate::gate::{People, Severity, Via};
use serde_json::json;

use super::{gate::*, server::*};

#[test]
fn a_click_runs_the_request_and_the_card_says_so() {
    let gate = Gate::new();
    for (name, user, username, shown) in [("a", ANA, "ana", "by ana"), ("b", CY, "slack:U0CY1", "by @U0CY1")] {
        let card = gate.park(name, |_| ());
        gate.slack.click(user, &card, "Approve");
        let after = gate.card(name, "✅ Executed");
        assert_eq!(after.ts, card.ts);
        assert_has(words(&after.blocks), shown);
        assert!(!after.blocks.to_string().contains("button"));
        let decision = &gate.request(name).spec.decisions[0];
        assert_eq!((decision.by.as_str(), decision.via), (username, Via::Slack));
    }
    assert_eq!(gate.executed(), ["a", "b"]);
}

#[test]
fn a_denial_carries_its_reason_to_the_agent() {
    let gate = Gate::new();
    gate.slack.click(ANA, &gate.park("api", |_| ()), "Deny…");
    let dialog = gate.slack.dialog(ANA);
    assert_has(gate.slack.submit(ANA, &dialog, &"x".repeat(1001)), "1000 characters at most");
    assert_has(gate.slack.submit("U0NOBODY1", &dialog, ""), "not one of this gate's approvers");
    assert_eq!(gate.slack.submit(ANA, &dialog, " not during the sale\r\n"), "");
    gate.card("api", "Denied by ana: not during the sale");
    let status = gate.request_once("api", |request| request.status.is_settled()).status;
    assert_eq!((status.reason.as_str(), gate.executed().len()), ("denied by ana: not during the sale", 0));
}

#[test]
fn a_grant_is_bounded_and_made_once() {
    let gate = Gate::new();
    gate.slack.click(ANA, &gate.park("api", |_| ()), "Approve and grant…");
    let dialog = gate.slack.dialog(ANA);
    assert_eq!(gate.slack.submit(ANA, &dialog, ""), "");
    assert_has(gate.slack.submit(BO, &dialog, ""), "already approved by ana");
    gate.card("api", "with a grant for 5 more writes");
    let grants = gate.run(gate.records.grants.list());
    let [grant] = grants.as_slice() else { panic!("{grants:?}") };
    assert_eq!((grant.spec.agent.as_str(), &grant.spec.scopes[..]), (AGENT, &["prod".to_owned()][..]));
    assert_eq!(
        (grant.spec.writes, grant.spec.max_severity, grant.as_use().by),
        (5, Severity::High, vec!["ana".into()])
    );

    let everywhere = gate.park("node", |proposal| proposal.action.scope.clear());
    assert!(!words(&everywhere.blocks).contains("grant"));
}

#[test]
fn a_grant_that_the_stamp_would_refuse_approves_nothing() {
    let gate = Gate::new();
    gate.slack.click(ANA, &gate.park("api", |_| ()), "Approve and grant…");
    let dialog = serde_json::from_str(&gate.slack.dialog(ANA).to_string().replace("15m", "25h")).unwrap();
    assert_has(gate.slack.submit(ANA, &dialog, ""), "within the next 24 hours");
    assert!(gate.deciders("api").is_empty() && gate.run(gate.records.grants.list()).is_empty());
}

#[test]
fn only_listed_full_members_of_our_workspace_decide() {
    let gate = Gate::with(&json!({"identities": {CY: {"user": AGENT}}}));
    let card = gate.park("api", |_| ());
    gate.slack.workspace().users.insert("U0DI1".into(), json!({"team_id": TEAM}));
    gate.refuses("U0DI1", &card, "api", "not one of this gate's approvers");
    gate.refuses(CY, &card, "api", "no agent may decide");
    let flags = ["deleted", "is_bot", "is_app_user", "is_restricted", "is_ultra_restricted", "is_stranger"];
    let others = [json!({"team_id": "T0THEIRS1"}), json!({})];
    for user in flags.map(|flag| json!({"team_id": TEAM, flag: true})).into_iter().chain(others) {
        gate.slack.workspace().users.insert(BO.into(), user);
        gate.refuses(BO, &card, "api", "only full members of this workspace");
    }
    gate.slack.fail("users.info", [Fault::Status(500)]);
    gate.refuses(ANA, &card, "api", "Slack is unavailable");
}

#[test]
fn nobody_counts_twice_where_policy_wants_two() {
    let gate = Gate::with(&json!({"identities": {CY: {"user": "cy"}}}));
    let card = gate.park("api", |proposal| proposal.ruling.approvals = Some(2));
    gate.decide("api", "ana", "Approved");
    gate.card("api", "2 approvals, and has 1");
    gate.refuses(ANA, &card, "api", "ana has already approved");
    gate.refuses(BO, &card, "api", "only members listed in slack.identities");
    assert!(gate.executed().is_empty());
    gate.slack.click(CY, &card, "Approve");
    gate.card("api", "✅ Executed");
    assert_eq!(gate.deciders("api"), ["ana", "cy"]);
}

#[test]
fn named_approvers_alone_approve_and_anyone_listed_denies() {
    let gate = Gate::with(&json!({"identities": {CY: {"user": "cy"}}}));
    let named = People { users: vec![format!("slack:{BO}")], groups: vec!["sre".into()] };
    let [first, second] = ["a", "b"].map(|name| gate.park(name, |p| p.ruling.approvers = Some(named.clone())));
    gate.refuses(BO, &first, "a", "only members listed in slack.identities");
    gate.refuses(CY, &first, "a", "policy wants this approved by one of");
    gate.slack.click(ANA, &first, "Approve");
    gate.card("a", "✅ Executed");
    gate.slack.click(BO, &second, "Deny…");
    assert_eq!(gate.slack.submit(BO, &gate.slack.dialog(BO), ""), "");
    gate.card("b", "⛔ Denied");
}

#[test]
fn double_clicks_and_people_at_once_give_one_decision() {
    let gate = Gate::new();
    let (card, users, slack) = (gate.park("api", |_| ()), [ANA, ANA, BO, BO, CY, CY], &gate.slack);
    std::thread::scope(|scope| users.map(|user| scope.spawn(|| slack.click(user, &card, "Approve"))).len());
    let whispers = slack.wait("the losers to be told", |now| (now.whispers.len() == 5).then(|| now.whispers.clone()));
    whispers.iter().for_each(|(_, told)| assert_has(words(told), "already approved by"));
    gate.card("api", "✅ Executed");
    assert_eq!((gate.deciders("api").len(), gate.executed().len()), (1, 1));
}

#[test]
fn a_click_for_another_cluster_says_so() {
    let gate = Gate::new();
    let card = gate.park("api", |_| ());
    let altered = |from, to| {
        let blocks = serde_json::from_str(&card.blocks.to_string().replace(from, to)).unwrap();
        Posted { blocks, ..card.clone() }
    };
    gate.refuses(ANA, &altered("eu-1", "us-2"), "api", "this click is for the cluster \"us-2\"");
    gate.refuses(ANA, &altered("api", "web"), "api", "two clusters share this Slack app");
}

#[test]
fn a_channel_that_was_shared_since_takes_no_click_and_loses_the_card() {
    let gate = Gate::new();
    let card = gate.park("api", |_| ());
    gate.slack.workspace().channels.get_mut(CHANNEL).unwrap()["is_pending_ext_shared"] = true.into();
    gate.refuses(ANA, &card, "api", "is_pending_ext_shared is not false");
    assert_eq!(gate.slack.card(&["the channel is now shared"]).ts, card.ts);
    gate.undelivered("api", "is_pending_ext_shared");
}

#[test]
fn clicks_arrive_after_a_refresh_a_cut_and_nonsense() {
    let gate = Gate::new();
    gate.slack.disconnect(Some("refresh_requested"));
    gate.slack.fail("apps.connections.open", [Fault::Status(503)]);
    gate.slack.disconnect(None);
    for kind in ["interactive", "events_api", "slash_commands", "novelty"] {
        gate.slack.deliver(kind, json!({"type": "block_actions", "actions": 7, "user": []}));
    }
    gate.slack.click(ANA, &gate.park("api", |_| ()), "Approve");
    gate.card("api", "✅ Executed");
    assert_eq!(gate.slack.workspace().sockets_opened, 3);
}
