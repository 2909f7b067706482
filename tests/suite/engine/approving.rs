//! What was approved is what runs: once, for its own agent, and checked again at that moment.

use blastgate::{engine::Disposition, gate::*};
use serde_json::json;

use super::{
    toy::{BOT, Mishap, Write, set},
    world::World,
};

const NOT_EXECUTING: &str = "this request claims an approval that is not being executed";

/// Approves `write`, and leaves its entry where a crash before the replay was sent would.
async fn executing(world: &World, write: &Write) -> String {
    let id = world.approved(write).await;
    let mut entry = world.entry(&id).await;
    for event in [Event::Decided(world.approval(&id).await.spec.decisions), Event::Started(None)] {
        entry.status = step(&entry, event, jiff::Timestamp::now()).unwrap();
    }
    world.records.entries.swap(&mut entry).await.unwrap();
    id
}

#[tokio::test]
async fn an_approved_write_is_replayed_once_on_its_own_allowance() {
    let (world, write) = (World::new(json!({"budget": {"writes": 0}})), set("prod/a", 1).stopping(3));
    let id = world.expect("parked", &write).await;
    assert_eq!(world.advance(&id).await, world.entry(&id).await.spec.expires_at);
    assert!(world.script().landed.is_empty());

    world.decide(&id, "ana", "approve").await;
    for _ in 0..2 {
        assert_eq!(world.fate(&id).await, "executed: approved by ana");
    }
    assert_eq!(world.script().landed, std::slice::from_ref(&id));
    assert_eq!(world.approval(&id).await.status.phase, ApprovalPhase::Executed);
    let run = world.run().await;
    assert_eq!((run.used(Meter::Writes), run.status.approved_writes, run.status.approved_pods), (0, 1, 3));

    assert_eq!(world.denial(&write.clone().replaying(&id)).await, NOT_EXECUTING);
    assert_ne!(world.expect("parked", &write).await, id);
}

#[tokio::test]
async fn nothing_runs_until_the_whole_quorum_has_approved() {
    let world = World::new(json!({"policy": {"criticalApprovals": 2}}));
    for (write, then) in
        [(set("prod/a", 1), "executed: approved by ana; approved by bo"), (set("prod/b", 1).by_pass(), "Executing")]
    {
        let id = world.approved(&write.with(|a| a.radius.severity = Severity::Critical)).await;
        assert_eq!(world.fate(&id).await, "Pending");
        world.decide(&id, "bo", "approve").await;
        assert_eq!(world.fate(&id).await, then);
    }
}

#[tokio::test]
async fn only_its_own_agent_replays_an_entry_and_only_while_the_gate_is_executing_it() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    let (waiting, pass, allowed) = (set("prod/b", 1), set("prod/c", 1).by_pass(), set("dev/a", 1));
    let id = executing(&world, &write).await;
    let claims = [
        write.clone().by("other").replaying(&id),
        write.clone().replaying("no-such-entry"),
        waiting.clone().replaying(&world.expect("parked", &waiting).await),
        pass.clone().replaying(&executing(&world, &pass).await),
        allowed.clone().replaying(&world.expect("allowed", &allowed).await),
    ];
    let before = world.entries().await;
    for claim in claims {
        assert_eq!(world.denial(&claim).await, NOT_EXECUTING);
    }
    assert_eq!(world.entries().await, before);

    // The server may review the replay itself more than once.
    let replay = write.replaying(&id);
    for _ in 0..2 {
        assert_eq!(world.expect("allowed", &replay).await, id);
    }
    assert_eq!(world.denial(&replay.with(|a| a.attempt = "another".into())).await, NOT_EXECUTING);
}

#[tokio::test]
async fn the_agents_own_retry_waits_while_the_gate_replays() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    let id = executing(&world, &write).await;
    for _ in ["before the replay", "after it"] {
        let answer = world.submit(&write).await;
        assert!(matches!(answer.disposition, Disposition::Parked { approved: true, .. }), "{answer:?}");
        world.expect("allowed", &write.clone().replaying(&id)).await;
    }
}

#[tokio::test]
async fn a_replay_is_checked_against_what_the_person_saw_and_todays_policy() {
    let approved = || set("prod/a", 1).stopping(3);
    for (today, fate) in [
        (set("prod/a", 2), "exec_error: stale: it would no longer make the change that was approved"),
        (approved().stopping(4), "exec_error: stale: it now affects 4 pods, and affected 3 pods"),
        (approved().forbidden(), "denied_policy: It tampers."),
    ] {
        let world = World::plain();
        let id = world.approved(&approved()).await;
        world.script().today.insert("prod/a=1".into(), today);
        assert_eq!(world.fate(&id).await, fate);
        assert!(world.script().landed.is_empty());
        let run = world.run().await.status;
        assert_eq!((run.approved_writes, run.tickets), (0, Tickets::default()));
    }
}

#[tokio::test]
async fn a_freeze_or_a_lapse_between_sending_and_admission_stops_a_replay() {
    let (world, write) = (World::plain(), set("prod/a", 1));
    let id = executing(&world, &write).await;
    world.pass(600).await;
    assert_eq!(world.denial(&write.replaying(&id)).await, "the approval has lapsed");

    let id = executing(&world, &set("prod/b", 1)).await;
    world.freeze("prod").await;
    world.expect("frozen", &set("prod/b", 1).replaying(&id)).await;
    assert_eq!(world.fate(&id).await, "denied_policy: frozen by ana (freeze/prod)");
}

#[tokio::test]
async fn a_replay_that_loses_races_is_sent_again_and_counted_once() {
    let world = World::plain();
    let id = world.approved(&set("prod/a", 1)).await;
    world.script().mishaps.extend([Mishap::RacedBeforeTheGate, Mishap::RacedAfterTheGate]);
    assert_eq!(world.fate(&id).await, "executed: approved by ana");
    assert_eq!(world.run().await.status.approved_writes, 1);
    assert_eq!(world.script().landed, [id]);
}

#[tokio::test]
async fn a_replay_that_is_cut_off_is_repeated_only_if_it_certainly_never_landed() {
    for (mishap, at_first) in
        [(Mishap::CutOffAfterLanding, "executed: approved by ana"), (Mishap::CutOffBeforeLanding, "Admitted")]
    {
        let world = World::plain();
        let id = world.approved(&set("prod/a", 1)).await;
        world.script().mishaps.push_back(mishap);
        assert_eq!(world.settler.advance(&id, None).await.unwrap_err().to_string(), "the connection broke");
        assert_eq!(world.fate(&id).await, at_first);
        world.pass(35).await;
        assert_eq!(world.fate(&id).await, "executed: approved by ana");
        assert_eq!(world.script().landed, [id]);
    }
}

#[tokio::test]
async fn a_replay_that_is_stale_or_refused_fails_with_the_reason() {
    let world = World::plain();
    let (refused, stale) = (world.approved(&set("prod/a", 1)).await, world.approved(&set("prod/b", 1)).await);
    world.script().mishaps.push_back(Mishap::RefusedAfterTheGate);
    assert_eq!(world.fate(&refused).await, "exec_error: over quota");
    world.script().stale = true;
    assert_eq!(world.fate(&stale).await, "exec_error: stale: it moved");
    assert!(world.script().landed.is_empty());
}

#[tokio::test]
async fn a_pass_admits_one_identical_retry_with_that_retrys_reverse() {
    let (world, write) = (World::plain(), set("prod/a", 1).by_pass());
    let id = world.approved(&write).await;
    assert_eq!(world.fate(&id).await, "Executing");
    let inbox = world.approval(&id).await.status;
    assert!(inbox.is_settled() && inbox.reason == "approved: run the same command again");

    world.expect("parked", &set("prod/a", 2).by_pass()).await;
    world.expect("parked", &write.clone().by("other")).await;
    assert_eq!(world.expect("allowed", &Write { reverse: json!("later"), ..write.clone() }).await, id);
    assert_eq!(world.entry(&id).await.spec.reverse.unwrap().json.unwrap(), r#""later""#);
    assert_ne!(world.expect("parked", &write.with(|a| a.attempt = "another".into())).await, id);

    world.pass(35).await;
    assert!(world.fate(&id).await.starts_with("exec_error: let through, but it never took effect"));
}

#[tokio::test]
async fn a_pass_for_a_call_is_spent_by_the_call() {
    let (world, call) = (World::plain(), set("prod/a", 1).by_pass().with(|a| a.unobservable = true));
    let id = world.approved(&call).await;
    world.advance(&id).await;
    assert_eq!(world.expect("allowed", &call).await, id);
    assert_ne!(world.expect("parked", &call).await, id);
}

#[tokio::test]
async fn a_pass_given_at_the_last_moment_lasts_its_whole_window_and_no_longer() {
    for (wait, answer) in [(590, "allowed"), (600, "parked")] {
        let (world, write) = (World::plain(), set("prod/a", 1).by_pass());
        let id = world.expect("parked", &write).await;
        world.pass(1790).await;
        world.decide(&id, "ana", "approve").await;
        world.pass(590).await;
        assert_eq!(world.fate(&id).await, "Executing");
        world.pass(wait).await;
        world.expect(answer, &write).await;
    }
}

#[tokio::test]
async fn a_pass_does_not_cover_a_radius_that_has_grown() {
    let (world, write) = (World::plain(), set("prod/a", 1).by_pass().stopping(1));
    let id = world.approved(&write).await;
    world.advance(&id).await;
    assert_ne!(world.expect("parked", &write.stopping(2)).await, id);
    assert_eq!(world.fate(&id).await, "exec_error: stale: it now affects 2 pods, and affected 1 pod");
}

#[tokio::test]
async fn asking_and_withdrawing_in_a_loop_stops_the_run() {
    let world = World::new(json!({"budget": {"denials": 2}}));
    for _ in 0..2 {
        let id = world.expect("parked", &set("prod/a", 1)).await;
        world.decide(&id, BOT, "withdraw").await;
        for _ in 0..2 {
            assert_eq!(world.fate(&id).await, format!("timed_out: withdrawn by {BOT}"));
        }
    }
    world.expect("exhausted", &set("prod/a", 1)).await;
}
