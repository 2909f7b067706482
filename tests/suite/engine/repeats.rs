//! Which requests join an entry that exists, and which are new.

use blastgate::{engine::Disposition, gate::*};
use serde_json::json;

use super::{
    toy::{Write, set},
    world::World,
};

fn update(path: &str, from: &str) -> Write {
    Write { reverse: json!(from), ..set(path, 1).with(|a| a.follows = Some(from.into())) }
}

#[tokio::test]
async fn a_repeat_joins_its_open_question_and_mends_a_missing_inbox() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    let first = world.submit(&write).await;
    let id = first.id.unwrap();
    world.records.approvals.delete(&id).await.unwrap();
    let again = world.submit(&write.clone().with(|a| a.attempt = "another".into())).await;
    assert_eq!((again.id, again.disposition), (Some(id.clone()), first.disposition));
    world.approval(&id).await;

    assert_ne!(world.expect("parked", &write.clone().by("other")).await, id);
    world.pass(1790).await;
    assert_eq!(world.expect("parked", &write).await, id);
    world.pass(10).await;
    assert_ne!(world.expect("parked", &write).await, id);
}

#[tokio::test]
async fn a_question_hides_no_freeze_and_holds_nothing_back_in_audit_mode() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    world.expect("parked", &write).await;
    world.freeze("prod").await;
    world.expect("frozen", &write).await;
    world.reconfigure(json!({"mode": "audit"}));
    let id = world.expect("allowed", &write).await;
    assert_eq!(world.expect("allowed", &write).await, id);
}

#[tokio::test]
async fn a_persons_no_stands_for_one_timeout_without_asking_again() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    let id = world.expect("parked", &write).await;
    assert_eq!(world.preview(&write).await.as_str(), "parked");
    world.decide(&id, "ana", "deny").await;
    assert_eq!(world.fate(&id).await, "denied_human: denied by ana");
    world.pass(1790).await;
    assert_eq!(world.expect("declined", &write).await, id);
    assert_eq!(world.preview(&write).await, Disposition::Declined("denied by ana".into()));
    assert_eq!(world.run().await.used(Meter::Denials), 0);

    world.reconfigure(json!({"mode": "audit"}));
    assert_eq!(world.preview(&write).await, Disposition::Allowed);
    world.reconfigure(json!({}));
    world.pass(10).await;
    assert_ne!(world.expect("parked", &write).await, id);
}

#[tokio::test]
async fn a_request_whose_entry_was_not_stored_is_not_charged_twice() {
    let (world, write) = (World::new(json!({"budget": {"writes": 1}})), set("dev/a", 1));
    world.fail_writes(|kind| kind == "LedgerEntry");
    world.try_submit(&write).await.unwrap_err();
    world.fail_writes(|_| false);
    let id = world.expect("allowed", &write).await;
    let run = world.run().await;
    assert_eq!((run.used(Meter::Writes), run.status.proposals), (1, 1));

    // The charge buys no way round a verdict that has changed meanwhile.
    world.records.entries.delete(&id).await.unwrap();
    world.reconfigure(json!({"policy": {"rules": [{"verdict": "ask"}]}}));
    assert_ne!(world.expect("parked", &write).await, id);
}

#[tokio::test]
async fn a_question_that_was_not_stored_is_no_payment_for_a_write() {
    let world = World::new(json!({"budget": {"writes": 0}, "policy": {"rules": [{"verdict": "ask"}]}}));
    let id = world.expect("parked", &set("dev/a", 1)).await;
    world.records.entries.delete(&id).await.unwrap();
    world.reconfigure(json!({"budget": {"writes": 0}}));
    world.expect("exhausted", &set("dev/a", 1)).await;
}

#[tokio::test]
async fn a_refusal_that_the_client_or_server_repeats_by_itself_is_one_proposal() {
    let refused = || set("dev/a", 1).forbidden();
    let (based_on, echoing) =
        (|base: &str| refused().with(|a| a.base = Some(base.into())), refused().with(|a| a.echoes = true));
    for (first, second, seconds, proposals) in [
        (echoing.clone(), echoing.clone(), 0, 1),
        (echoing.clone(), echoing, 2, 2),
        (based_on("1"), based_on("2"), 0, 1),
        (based_on("1"), based_on("1"), 0, 2),
        (refused(), refused(), 0, 2),
    ] {
        let world = World::plain();
        world.expect("denied", &first).await;
        world.pass(seconds).await;
        world.expect("denied", &second).await;
        assert_eq!(
            (world.entries().await.len() as u64, world.run().await.used(Meter::Denials)),
            (proposals, proposals)
        );
    }
}

#[tokio::test]
async fn a_refusal_whose_entry_was_never_stored_gets_it_at_its_next_review() {
    let (world, based_on) =
        (World::plain(), |base: &str| set("dev/a", 1).forbidden().with(|a| a.base = Some(base.into())));
    world.fail_writes(|kind| kind == "LedgerEntry");
    world.try_submit(&based_on("1")).await.unwrap_err();
    world.fail_writes(|_| false);

    let id = world.expect("denied", &based_on("2")).await;
    assert_eq!(world.entries().await.iter().map(|entry| &entry.name).collect::<Vec<_>>(), [&id]);
    assert_eq!(world.run().await.used(Meter::Denials), 1);
}

#[tokio::test]
async fn further_reviews_of_an_admitted_request_cost_nothing_but_a_new_attempt_does() {
    let (world, write) = (World::plain(), set("dev/a", 1));
    let id = world.expect("allowed", &write).await;
    let stored = (world.entry(&id).await, world.run().await);
    assert_eq!(world.expect("allowed", &write).await, id);
    assert_eq!((world.entry(&id).await, world.run().await), stored);
    assert_ne!(world.expect("allowed", &write.with(|a| a.attempt = "another".into())).await, id);
    assert_eq!(world.run().await.used(Meter::Writes), 2);
}

#[tokio::test]
async fn a_request_that_has_the_digest_of_an_admitted_attempt_is_not_that_attempt() {
    let world = World::plain();
    let id = world.expect("allowed", &set("dev/a", 1).with(|a| a.attempt = a.action.digest.clone())).await;
    assert_ne!(world.expect("allowed", &set("dev/a", 1)).await, id);
}

#[tokio::test]
async fn retries_keep_one_entry_waiting_for_ten_minutes_at_most() {
    let (world, write) = (World::plain(), set("dev/a", 1));
    let id = world.expect("allowed", &write).await;
    for _ in 0..29 {
        world.pass(20).await;
        assert_eq!(world.expect("allowed", &write).await, id);
        assert_eq!(world.fate(&id).await, "Admitted");
    }
    world.pass(25).await;
    assert_eq!(world.expect("allowed", &write).await, id);
    world.pass(25).await;
    assert_ne!(world.expect("allowed", &write).await, id);
}

#[tokio::test]
async fn retrying_does_not_outlast_the_grant_that_let_it_through() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    world.grant(5).await;
    let id = world.expect("allowed", &write).await;
    world.records.grants.delete("night").await.unwrap();
    world.pass(20).await;
    assert_eq!(world.expect("allowed", &write).await, id);
    world.pass(20).await;
    world.expect("parked", &write).await;
}

#[tokio::test]
async fn when_another_writer_gets_in_first_the_reverse_leads_back_to_their_value() {
    let world = World::plain();
    let id = world.expect("allowed", &update("dev/a", "3")).await;
    assert_eq!(world.expect("allowed", &update("dev/a", "4")).await, id);
    assert_eq!(world.entry(&id).await.spec.reverse.unwrap().json.unwrap(), r#""4""#);
}

#[tokio::test]
async fn an_update_that_has_landed_and_been_taken_back_is_new_on_every_replica() {
    let (world, write) = (World::plain(), update("dev/a", "3"));
    let id = world.expect("allowed", &write).await;
    let back = set("dev/a", 3).with(|a| a.landed = vec!["dev/a=1".into()]);
    world.replica().submit(&back.clone().forbidden()).await.unwrap();
    assert_eq!(world.expect("allowed", &write).await, id);
    world.replica().submit(&back).await.unwrap();
    assert_ne!(world.expect("allowed", &write).await, id);
}

#[tokio::test]
async fn a_review_that_does_more_than_the_admitted_one_is_judged_afresh() {
    let (dev, prod) = (|| update("dev/a", "3").stopping(2), || update("prod/a", "3"));
    let change = FieldChange { path: "replicas".into(), from: None, to: None };
    let changed = |write: Write| write.with(|a| a.action.changes = vec![change.clone()]);
    let graver = |write: Write| write.with(|a| a.radius.severity = Severity::High);
    for (case, (first, second, joins)) in [
        (dev(), dev().stopping(26), false),
        (dev(), changed(dev().stopping(3)), false),
        (dev(), dev().stopping(3), true),
        (dev(), changed(dev()), true),
        (dev(), changed(dev().stopping(1)), true),
        (dev(), graver(dev()), true),
        (prod(), graver(prod()), false),
        (prod(), prod(), true),
        (set("dev/a", 1), set("dev/a", 1).stopping(26), true),
    ]
    .into_iter()
    .enumerate()
    {
        let world = World::plain();
        world.grant(1).await;
        let id = world.expect("allowed", &first).await;
        assert_eq!(world.submit(&second).await.id == Some(id), joins, "case {case}");
    }
}

#[tokio::test]
async fn after_it_has_executed_only_what_cannot_happen_twice_still_joins() {
    for continues in [true, false] {
        let (world, write) = (World::plain(), set("dev/a", 1).with(|a| a.continues = continues));
        let id = world.expect("allowed", &write).await;
        world.script().landed.push(id.clone());
        assert_eq!(world.fate(&id).await, "executed: allowed by policy");
        assert_eq!(world.expect("allowed", &write).await == id, continues);
    }
}

#[tokio::test]
async fn an_update_whose_target_has_changed_joins_only_while_it_could_be_a_lost_race() {
    let based_on = |base: &str| update("dev/a", "3").with(|a| a.base = Some(base.into()));
    let races =
        [(&[1][..], "2", true), (&[3], "2", false), (&[6], "1", true), (&[1; 4], "", true), (&[1; 6], "", false)];
    for (waits, base, joins) in races {
        let (world, mut last) = (World::plain(), String::new());
        let id = world.expect("allowed", &based_on("1")).await;
        for (n, seconds) in waits.iter().enumerate() {
            world.pass(*seconds).await;
            last = world.expect("allowed", &based_on(&format!("{base}{}", "x".repeat(n)))).await;
        }
        assert_eq!(last == id, joins, "{waits:?}");
    }
}

#[tokio::test]
async fn a_superseded_update_is_never_joined_again_and_its_charge_comes_back_if_it_did_not_land() {
    let based_on = |base: &str| update("dev/a", "3").with(|a| a.base = Some(base.into()));
    let world = World::new(json!({"budget": {"writes": 1}}));
    let id = world.expect("allowed", &based_on("1")).await;
    world.pass(6).await;
    for _ in 0..2 {
        assert_eq!(world.submit(&based_on("2")).await.disposition.as_str(), "exhausted");
    }
    assert_eq!(world.entry(&id).await.status.admission.unwrap().superseded_at.as_deref(), Some("2"));

    world.pass(30).await;
    assert!(world.fate(&id).await.starts_with("exec_error"));
    world.tend().await;
    assert_eq!(world.run().await.status.refunded_writes, 1);
}

#[tokio::test]
async fn a_thousand_other_agents_cost_a_run_none_of_its_count() {
    let world = World::new(json!({"budget": {"writes": 1}}));
    world.expect("allowed", &set("dev/a", 1)).await;
    for agent in 0..1000 {
        world.expect("allowed", &set("dev/a", 1).by(&agent.to_string())).await;
    }
    world.expect("exhausted", &set("dev/b", 1)).await;
}
