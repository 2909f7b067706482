//! Attempts that get no entry, and charges that bought nothing.

use std::time::Duration;

use blastgate::{
    engine::REFUSAL_BURST,
    gate::{Meter, RunCommand},
};
use serde_json::json;

use super::{
    toy::{BOT, set},
    world::{World, catch_up},
};

#[tokio::test]
async fn only_permits_that_are_not_given_back_run_out_and_never_in_audit_mode() {
    for (mode, gives_back, runs_out) in [("enforce", false, true), ("enforce", true, false), ("audit", false, false)] {
        let (intake, mut refused) = (World::new(json!({"mode": mode})).replica(), 0);
        for _ in 0..3 * REFUSAL_BURST {
            match intake.permit(BOT).await {
                Some(permit) if gives_back => permit.give_back(),
                permit => refused += u32::from(permit.is_none()),
            }
        }
        assert_eq!(refused > 0, runs_out, "{mode}");
        assert!(intake.permit("other").await.is_some());
    }
}

#[tokio::test]
async fn a_stopped_runs_attempts_are_counted_in_batches_and_a_resumed_run_works_at_once() {
    let world = World::new(json!({"budget": {"pods": 0}}));
    for value in 0..5 {
        world.expect("exhausted", &set("dev/a", value).stopping(1)).await;
    }
    assert_eq!(world.run().await.status.refused_attempts, 1);
    while world.run().await.status.refused_attempts == 1 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let mut run = world.run().await;
    assert_eq!(run.status.refused_attempts, 4);
    run.obey(RunCommand::Resume, "ana").unwrap();
    world.records.runs.swap(&mut run).await.unwrap();
    world.expect("allowed", &set("dev/a", 9)).await;
}

#[tokio::test]
async fn a_charge_is_given_back_only_once_its_write_certainly_never_happened() {
    let world = World::plain();
    world.fail_writes(|kind| kind == "LedgerEntry");
    for _ in 0..2 {
        world.try_submit(&set("dev/unrecorded", 1).stopping(1)).await.unwrap_err();
    }
    world.fail_writes(|_| false);
    let landed = world.expect("allowed", &set("dev/landed", 1).stopping(2)).await;
    let lost = world.expect("allowed", &set("dev/lost", 1).stopping(4)).await;
    world.script().landed.push(landed.clone());
    let pods_charged = async || {
        world.tend().await;
        world.run().await.used(Meter::Pods)
    };
    assert_eq!(pods_charged().await, 7);
    world.pass(35).await;
    // A later proposal must not push out the tickets that have just run out.
    world.expect("allowed", &set("dev/later", 1)).await;
    assert_eq!(pods_charged().await, 6);
    for id in [landed, lost] {
        world.advance(&id).await;
    }
    assert_eq!((pods_charged().await, pods_charged().await), (2, 2));
}

#[tokio::test]
async fn repeating_a_question_writes_nothing() {
    let world = World::plain();
    world.grant(0).await;
    let id = world.expect("parked", &set("prod/a", 1)).await;
    world.fail_writes(|kind| kind != "PendingApproval");
    assert_eq!(world.expect("parked", &set("prod/a", 1)).await, id);
}

#[tokio::test]
async fn an_intake_that_is_dropped_leaves_no_watch_running() {
    let (world, tasks) = (World::plain(), || tokio::runtime::Handle::current().metrics().num_alive_tasks());
    let before = tasks();
    drop(world.replica());
    catch_up().await;
    assert_eq!(tasks(), before);
}
