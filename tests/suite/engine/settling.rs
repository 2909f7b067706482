//! How entries come to their outcomes.

use blastgate::gate::*;
use jiff::Timestamp;
use serde_json::json;

use super::{
    toy::set,
    world::{World, from_now},
};

#[tokio::test]
async fn an_allowed_write_is_looked_for_until_it_can_no_longer_land() {
    let world = World::plain();
    let id = world.expect("allowed", &set("dev/a", 1)).await;
    for seconds in [0, 32] {
        world.pass(seconds).await;
        let (before, wake) = (Timestamp::now(), world.advance(&id).await.unwrap());
        assert!(before < wake && wake <= world.entry(&id).await.status.admission.unwrap().at + LANDING_WINDOW);
    }
    world.pass(3).await;
    assert!(world.fate(&id).await.starts_with("exec_error: let through, but it never took effect"));
    assert_eq!(world.advance(&id).await, None);
    assert_eq!(world.script().last_looks, [false, false, true]);
}

#[tokio::test]
async fn an_outcome_says_what_it_rests_on() {
    let world = World::new(json!({"mode": "audit"}));
    let (seen, unseen) =
        (world.expect("allowed", &set("prod/a", 1)).await, world.expect("allowed", &set("dev/a", 1)).await);
    world.script().landed.push(seen.clone());
    assert_eq!(world.fate(&seen).await, "executed: audit mode; policy said require_approval");
    assert_eq!(world.entry(&seen).await.status.evidence, Some(Evidence::confirmed([("by", "looking")])));
    world.script().blind = true;
    assert_eq!(world.fate(&unseen).await, "executed: let through; nothing shows");
    assert_eq!(world.entry(&unseen).await.status.evidence, Some(Evidence::default()));
}

#[tokio::test]
async fn a_failure_to_look_settles_nothing_even_after_a_long_outage() {
    let world = World::plain();
    let id = world.expect("allowed", &set("dev/a", 1)).await;
    let foreign = world.expect("allowed", &set("dev/b", 1).with(|a| a.action.domain = "other".into())).await;
    world.pass(3600).await;
    world.script().unreachable = true;
    for (id, error) in [(id, "the toy is unreachable"), (foreign, "no domain other here")] {
        assert_eq!(world.settler.advance(&id, None).await.unwrap_err().to_string(), error);
        assert_eq!(world.entry(&id).await.status.stage, Stage::Admitted);
    }
}

#[tokio::test]
async fn an_old_copy_of_an_entry_sets_nothing_back() {
    let world = World::plain();
    let id = world.expect("allowed", &set("dev/a", 1)).await;
    let old = world.entry(&id).await;
    world.script().landed.push(id.clone());
    assert_eq!(world.fate(&id).await, "executed: allowed by policy");
    world.script().blind = true;
    assert_eq!(world.settler.advance(&id, Some(old)).await.unwrap(), None);
    assert_eq!(world.fate(&id).await, "executed: allowed by policy");

    let id = world.expect("parked", &set("prod/a", 1)).await;
    let old = world.entry(&id).await;
    world.pass(1800).await;
    assert_eq!(world.fate(&id).await, "timed_out: nobody decided in time");
    world.settler.advance(&id, Some(old)).await.unwrap();
    assert_eq!(world.approval(&id).await.status.phase, ApprovalPhase::TimedOut);
    assert_eq!(world.run().await.used(Meter::Denials), 0);
}

#[tokio::test]
async fn a_freeze_holds_an_approved_write_back_and_ends_it_if_it_outlasts_the_approval() {
    let world = World::plain();
    let (resumed, lapsed) = (world.approved(&set("prod/a", 1)).await, world.approved(&set("prod/b", 1)).await);
    let unanswered = world.expect("parked", &set("prod/c", 1)).await;
    world.freeze("prod").await;
    let (before, wake) = (Timestamp::now(), world.advance(&resumed).await.unwrap());
    assert!(before < wake && wake <= from_now(1));
    assert!(world.script().landed.is_empty());

    world.records.freezes.delete("prod").await.unwrap();
    world.freeze("dev").await;
    assert_eq!(world.fate(&resumed).await, "executed: approved by ana");
    world.freeze("prod").await;
    world.pass(1800).await;
    assert_eq!(world.fate(&lapsed).await, "denied_policy: frozen by ana (freeze/prod)");
    assert_eq!(world.fate(&unanswered).await, "timed_out: nobody decided in time");
}

#[tokio::test]
async fn a_request_that_reached_nobody_ends_at_once_and_keeps_its_cards_record() {
    let world = World::plain();
    let id = world.expect("parked", &set("prod/a", 1)).await;
    let mut approval = world.approval(&id).await;
    let card = Some(Delivery { abandoned: true, error: "no such channel".into(), ..Delivery::default() });
    approval.status.slack = card.clone();
    world.records.approvals.swap(&mut approval).await.unwrap();
    assert!(world.fate(&id).await.ends_with("no approver could be asked: no such channel"));
    let status = world.approval(&id).await.status;
    assert_eq!((status.phase, status.slack), (ApprovalPhase::NotQueued, card));
    assert_eq!(world.run().await.used(Meter::Denials), 1);
}

#[tokio::test]
async fn an_inbox_is_made_for_its_entry_left_alone_while_nothing_changes_and_removed_with_it() {
    let world = World::plain();
    let id = world.expect("parked", &set("prod/a", 1)).await;
    world.records.approvals.delete(&id).await.unwrap();
    world.advance(&id).await;
    let mended = world.approval(&id).await;
    world.advance(&id).await;
    assert_eq!(world.approval(&id).await, mended);
    world.records.entries.delete(&id).await.unwrap();
    assert_eq!(world.advance(&id).await, None);
    assert_eq!(world.records.approvals.list().await.unwrap(), []);
}
