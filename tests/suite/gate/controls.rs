//! Who may decide, grant and freeze.

use blastgate::gate::*;
use serde_json::json;

use super::{at, parked};

fn edit(
    approval: &Approval,
    username: &str,
    change: impl FnOnce(&mut ApprovalSpec),
) -> Result<ApprovalSpec, DecisionError> {
    let mut edited = approval.spec.clone();
    change(&mut edited);
    approval.stamp(edited, &Decider { username, groups: &["sre".into()], authority: Authority::General }, at(5))
}

fn saying(choice: &str, reason: &str) -> impl FnOnce(&mut ApprovalSpec) {
    move |spec| (spec.decision, spec.reason) = (Some(choice.into()), Some(reason.into()))
}

#[test]
fn a_reason_comes_with_a_decision_and_has_a_longest_length() {
    let inbox = Approval::of(&parked()).unwrap();
    assert_eq!(edit(&inbox, "ana", |spec| spec.reason = Some("why".into())), Err(DecisionError::ReasonAlone));
    assert_eq!(
        edit(&inbox, "ana", saying("deny", &"é".repeat(1000))).unwrap().decisions[0].reason.chars().count(),
        1000
    );
    for length in [1001, 2000] {
        assert_eq!(edit(&inbox, "ana", saying("deny", &"é".repeat(length))), Err(DecisionError::TooLong));
    }
}

#[test]
fn an_approver_may_still_say_no_while_a_second_is_awaited_and_that_closes_it() {
    let mut inbox = Approval::of(&parked()).unwrap();
    inbox.spec.ruling.approvals = Some(3);
    inbox.spec = edit(&inbox, "ana", saying("approve", "")).unwrap();
    inbox.spec = edit(&inbox, "ana", saying("deny", "")).unwrap();
    assert_eq!(edit(&inbox, "bo", saying("approve", "")), Err(DecisionError::Closed("denied by ana".into())));
}

#[test]
fn a_request_that_has_ended_or_been_retired_takes_no_decision_or_note() {
    let (mut ended, mut retired) = (Approval::of(&parked()).unwrap(), Approval::of(&parked()).unwrap());
    ended.status.phase = ApprovalPhase::Failed;
    retired.status.slack = Some(Delivery { abandoned: true, ..Delivery::default() });
    for (inbox, how) in [(ended, "Failed"), (retired, "retired")] {
        assert_eq!(edit(&inbox, "ana", saying("approve", "")), Err(DecisionError::Closed(how.into())));
        assert_eq!(edit(&inbox, "bot", |spec| spec.note = Some("hi".into())), Err(DecisionError::Closed(how.into())));
    }
}

#[test]
fn a_named_group_approves() {
    let mut inbox = Approval::of(&parked()).unwrap();
    for (group, result) in [("sre", Ok(())), ("dba", Err(DecisionError::NotNamed("dba".into())))] {
        inbox.spec.ruling.approvers = Some(People { users: vec![], groups: vec![group.into()] });
        assert_eq!(edit(&inbox, "ana", saying("approve", "")).map(drop), result);
    }
}

#[test]
fn a_grant_is_stamped_and_tidied_or_refused_with_the_reason() {
    let ana = Grantor { username: "ana".into(), groups: vec![] };
    let stamped = |change: fn(&mut GrantSpec)| {
        let mut spec = GrantSpec {
            agent: " Agents/Bot".into(),
            scopes: vec![" Prod".into()],
            expires_at: at(86_400),
            writes: 1,
            reason: "token=abc".into(),
            grantors: vec![Grantor::default(); 2],
            ..GrantSpec::default()
        };
        change(&mut spec);
        spec.stamped(ana.clone(), at(0))
    };
    let GrantSpec { agent, scopes, reason, grantors, .. } = stamped(|_| ()).unwrap();
    assert_eq!(
        json!([agent, scopes, reason]),
        json!(["system:serviceaccount:agents:bot", ["prod"], "token=[redacted]"])
    );
    assert_eq!(grantors, std::slice::from_ref(&ana));
    assert!(stamped(|grant| grant.agent = "ana ".into()).unwrap_err().contains("themselves"));
    assert!(stamped(|grant| grant.job = Some(Job::default())).unwrap_err().contains("spec.job"));
    assert!(stamped(|grant| grant.scopes.clear()).unwrap_err().contains("spec.scopes"));
    assert!(stamped(|grant| grant.writes = 0).unwrap_err().contains("one write"));
    assert!(stamped(|grant| grant.expires_at = at(0)).unwrap_err().contains("24 hours"));
    assert!(stamped(|grant| grant.expires_at = at(86_401)).unwrap_err().contains("24 hours"));
}

#[test]
fn a_freeze_is_stamped_and_tidied() {
    let typed = json!({"agents": ["Agents/Bot ", "Ci/x@example.com"], "scopes": ["Prod "], "reason": "a\nb", "by": "bo", "until": at(9)});
    let spec = serde_json::from_value::<FreezeSpec>(typed).unwrap().stamped("ana");
    assert_eq!(
        json!([spec.agents, spec.scopes]),
        json!([["system:serviceaccount:agents:bot", "Ci/x@example.com"], ["prod"]])
    );
    assert_eq!(
        Freeze::new("f", spec, NoStatus {}).describe(),
        format!("frozen by ana until {} (freeze/f): a\\nb", at(9))
    );
}

#[test]
fn an_agent_is_known_by_each_name_that_settings_and_people_give_it() {
    let agents = json!({"agents": {"serviceAccounts": ["ci/deploy"], "users": ["robot"], "groups": ["bots"]}});
    let agents = Settings::parse(&agents.to_string()).unwrap().agents;
    let is_agent = |username: &str, group: &str| agents.include(username, &[group.into()]);
    for (account, wanted) in [("agents:any", true), ("ci:deploy", true), ("ci:other", false), ("shop:deploy", false)] {
        assert_eq!(is_agent(&format!("system:serviceaccount:{account}"), ""), wanted, "{account}");
    }
    assert!(is_agent("robot", "") && is_agent("ana", "bots") && !is_agent("ana", "people") && !agents.by_name("ana"));

    let bot = "system:serviceaccount:agents:bot";
    assert_eq!(["agents/bot", " BOT", bot, "other"].map(|typed| means(typed, bot)), [true, true, true, false]);
    assert_eq!([bot, "robot"].map(settings::short_agent), ["agents/bot", "robot"]);
}

#[test]
fn a_freeze_is_in_force_until_its_end() {
    let spec = FreezeSpec { until: Some(at(10)), ..FreezeSpec::default() };
    assert_eq!([9, 10, 11].map(|second| spec.in_force(at(second))), [true, false, false]);
}

#[test]
fn an_undo_is_stamped_and_anyone_may_leave_it_as_it_is() {
    let spec = UndoSpec { selection: "a\nb".into(), entries: vec!["e".into()], ..UndoSpec::default() };
    let undo = Undo::new("u", spec, UndoStatus::default()).begun("ana", at(1)).unwrap();
    assert_eq!((undo.spec.selection.as_str(), undo.spec.started_at), ("a\\nb", at(1)));
    assert_eq!(undo.continued(undo.clone(), "bo", at(2)), Ok(UndoStatus::default()));
}
