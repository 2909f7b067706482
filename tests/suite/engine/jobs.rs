//! Work of many writes: one question, then only the steps that were shown.

use blastgate::{
    engine::{Assessment, Disposition, InFlight, Material, Plan, Request},
    gate::*,
};
use serde_json::json;

use super::{
    toy::{Write, set},
    world::World,
};

/// Begins the job `key`, whose steps are `a`, `b` and `record`, and which may stop three pods.
fn start(scope: &str, key: &str, change: impl FnOnce(&mut Plan)) -> Write {
    let job = Job { key: key.into(), writes: 20, pods: 3, ..Job::default() };
    let mut plan = Plan { job, steps: ["a", "b", "record"].map(String::from).into(), ..Plan::default() };
    change(&mut plan);
    set(&format!("{scope}/{key}"), 0).by_pass().stopping(3).with(|a| a.starts = Some(plan))
}

fn part(path: &str, value: u64) -> Write {
    set(path, value).with(|a| a.steps = vec![a.action.target.name.clone()])
}

fn closing(scope: &str, value: u64) -> Write {
    part(&format!("{scope}/record"), value).with(|a| (a.ends, a.winds_up) = (Some("job".into()), true))
}

async fn approve_and_begin(world: &World, first: &Write) -> String {
    let id = world.approved(first).await;
    world.advance(&id).await;
    assert_eq!(world.expect("allowed", first).await, id);
    id
}

async fn stages(world: &World) -> Vec<JobStage> {
    world.run().await.status.jobs.iter().map(|job| job.stage).collect()
}

async fn grants(world: &World) -> Vec<String> {
    world.records.grants.list().await.unwrap().into_iter().map(|grant| grant.name).collect()
}

#[tokio::test]
async fn an_approved_job_covers_its_steps_within_what_was_shown() {
    let world = World::plain();
    let first = start("prod", "job", |plan| plan.job.terms = [(step_code("b"), "prod/b=7".into())].into());
    let id = world.approved(&first).await;
    assert!(world.approval(&id).await.spec.job.unwrap().terms.is_empty());
    world.advance(&id).await;
    let early = world.expect("parked", &part("prod/a", 1)).await;
    world.expect("allowed", &first).await;

    for step in [part("prod/a", 1), part("prod/a", 2).stopping(3), part("prod/b", 7)] {
        let entry = world.entry(&world.expect("allowed", &step).await).await;
        assert!(entry.name != early && entry.spec.grant.unwrap().name == id);
    }
    let lasting = part("prod/a", 4).with(|a| a.radius.reversibility = Reversibility::Irreversible);
    world.expect("denied", &lasting).await;
    let stranger = set("prod/c", 1).with(|a| a.ends = Some("job".into()));
    for write in [part("prod/a", 3).stopping(4), part("prod/b", 8), part("prod/c", 2), stranger] {
        world.expect("parked", &write).await;
    }
    world.expect("parked", &part("prod/a", 5).by("other")).await;
}

#[tokio::test]
async fn a_jobs_grant_covers_no_other_job_and_ends_with_its_own() {
    let world = World::plain();
    let id = approve_and_begin(&world, &start("prod", "job", |_| ())).await;
    world.expect("allowed", &start("dev", "other", |plan| plan.steps = vec!["c".into()])).await;
    world.expect("parked", &part("prod/c", 1)).await;
    world.expect("parked", &start("prod", "third", |_| ()).with(|a| a.steps = vec!["a".into()])).await;
    world.tend().await;
    assert_eq!(grants(&world).await, [id]);

    world.expect("allowed", &closing("prod", 1)).await;
    world.expect("parked", &part("prod/a", 1)).await;
    world.tend().await;
    assert!(grants(&world).await.is_empty());
}

#[tokio::test]
async fn an_ended_job_takes_only_its_own_grant_with_it() {
    let world = World::plain();
    world.expect("allowed", &start("dev", "job", |_| ())).await;
    world.expect("allowed", &closing("dev", 1)).await;
    let id = approve_and_begin(&world, &start("prod", "other", |_| ())).await;
    world.tend().await;
    assert_eq!(grants(&world).await, [id]);
}

#[tokio::test]
async fn a_jobs_grant_lasts_forty_minutes_and_goes_if_its_pass_is_not_used() {
    let world = World::plain();
    world.grant(0).await;
    let unused = world.approved(&start("prod", "unused", |_| ())).await;
    world.advance(&unused).await;
    let id = approve_and_begin(&world, &start("prod", "job", |_| ())).await;
    world.pass(2390).await;
    assert_eq!(world.fate(&unused).await, "timed_out: approved, but not used in time");
    world.tend().await;
    assert_eq!(grants(&world).await, ["night", &id]);
    world.pass(1300).await;
    world.tend().await;
    assert_eq!(grants(&world).await, ["night"]);
}

#[tokio::test]
async fn an_approved_job_runs_to_its_end_past_caps_and_a_stop() {
    let world = World::new(json!({"budget": {"writes": 0}}));
    approve_and_begin(&world, &start("prod", "job", |_| ())).await;
    let allowed_anyway = part("prod/a", 1).with(|a| a.radius.protection = Protection::Unprotected);
    world.expect("allowed", &allowed_anyway).await;
    world.expect("exhausted", &set("dev/x", 1)).await;
    let id = world.expect("allowed", &part("prod/b", 1).stopping(2)).await;
    assert_eq!(world.expect("allowed", &part("prod/b", 1).stopping(2)).await, id);
    assert_eq!(world.run().await.status.approved_pods, 2);
}

#[tokio::test]
async fn a_job_is_ruled_on_by_its_strictest_step_and_keeps_the_first_reason_of_that_rank() {
    let world = World::plain();
    let foreseeing = |scope, Write { assessment, .. }: Write| {
        start(scope, "job", |plan| plan.forecast = vec![(assessment.action, assessment.radius)])
    };
    assert_eq!(world.preview(&foreseeing("dev", set("dev/a", 1))).await, Disposition::Allowed);
    assert_eq!(world.preview(&foreseeing("dev", set("prod/a", 1))).await.as_str(), "parked");
    assert_eq!(world.denial(&foreseeing("prod", set("dev/a", 1).forbidden())).await, "It tampers.");
    let answer = world.submit(&foreseeing("prod", set("dev/a", 1).stopping(26))).await;
    assert_eq!(answer.ruling.reasons, ["Changes to anything protected need approval."]);

    world.reconfigure(json!({"approvers": {"namespaces": [{"namespaces": ["prod"], "users": ["ana"]}]}}));
    let answer = world.submit(&foreseeing("dev", set("prod/a", 1)).stopping(26)).await;
    assert_eq!(answer.ruling.approvers.unwrap().users, ["ana"]);

    world.reconfigure(json!({"policy": {"rules": [{"verdict": "deny", "names": ["a"], "reason": "Not a."}]}}));
    assert_eq!(world.denial(&foreseeing("dev", set("dev/a", 1))).await, "Not a.");
    assert!(stages(&world).await.is_empty());
}

#[tokio::test]
async fn the_steps_of_a_client_that_presses_on_share_the_first_writes_answer_for_a_while() {
    let world = World::plain();
    let first = world.submit(&start("prod", "job", |plan| plan.presses_on = true)).await;
    let step = world.submit(&part("dev/a", 1)).await;
    assert_eq!((step.id, step.disposition), (first.id.clone(), first.disposition));

    let id = first.id.unwrap();
    world.expect("parked", &set("prod/unrelated", 1)).await;
    world.decide(&id, "ana", "deny").await;
    world.advance(&id).await;
    for write in [part("dev/a", 1), closing("dev", 1)] {
        assert_eq!(world.denial(&write).await, "this is a step of a job that was refused as a whole");
    }
    assert_eq!(world.entries().await.len(), 2);

    world.pass(120).await;
    world.expect("allowed", &part("dev/a", 1)).await;
    world.tend().await;
    assert!(stages(&world).await.is_empty() && world.script().closed_jobs.is_empty());
}

#[tokio::test]
async fn a_begun_job_records_its_end_through_a_freeze_but_only_a_few_times() {
    let world = World::plain();
    world.expect("parked", &closing("prod", 0)).await;
    let id = world.expect("allowed", &start("dev", "job", |_| ())).await;
    assert_eq!((world.entry(&id).await.spec.job, world.run().await.used(Meter::Pods)), (None, 0));
    world.freeze("prod").await;
    world.expect("frozen", &closing("prod", 9).with(|a| a.steps.clear())).await;
    world.expect("frozen", &closing("prod", 9).with(|a| a.winds_up = false)).await;
    assert_eq!(world.denial(&closing("prod", 9).with(|a| a.refusal = Some("never".into()))).await, "never");
    assert_eq!(stages(&world).await, [JobStage::Running]);
    for value in 1..=4 {
        let entry = world.entry(&world.expect("allowed", &closing("prod", value)).await).await;
        assert_eq!((entry.spec.ruling.verdict, entry.spec.policy_hash.as_str()), (Verdict::Allow, ""));
    }
    world.expect("frozen", &closing("prod", 5)).await;
    assert_eq!((stages(&world).await, world.run().await.used(Meter::Writes)), (vec![JobStage::Ended], 1));
}

#[tokio::test]
async fn the_gate_closes_a_job_soon_only_if_a_refused_step_strands_it() {
    for (strands, step, closed) in
        [(true, part("prod/a", 1), true), (true, part("dev/a", 1), false), (false, part("prod/a", 1), false)]
    {
        let world = World::plain();
        let id = world.expect("allowed", &start("dev", "job", |plan| plan.strands = strands)).await;
        world.submit(&step).await;
        world.pass(3).await;
        world.tend().await;
        assert_eq!((stages(&world).await.is_empty(), world.script().closed_jobs == [id]), (closed, closed));
    }
}

#[tokio::test]
async fn a_refusal_after_the_end_does_not_hurry_the_closing() {
    let world = World::plain();
    world.expect("allowed", &start("dev", "job", |plan| plan.strands = true)).await;
    world.expect("allowed", &closing("dev", 1)).await;
    world.expect("parked", &part("prod/a", 1)).await;
    world.pass(3).await;
    world.tend().await;
    assert_eq!(stages(&world).await, [JobStage::Ended]);
}

#[tokio::test]
async fn an_abandoned_job_is_tried_for_a_day_and_left_alone_in_audit_mode() {
    let world = World::plain();
    world.expect("allowed", &start("dev", "job", |_| ())).await;
    world.script().unreachable = true;
    for (seconds, remembered) in [(7200, 1), (86_400, 0)] {
        world.pass(seconds).await;
        world.tend().await;
        assert_eq!(stages(&world).await.len(), remembered);
    }
    let world = World::new(json!({"mode": "audit"}));
    world.expect("allowed", &start("dev", "job", |_| ())).await;
    world.pass(7200).await;
    world.tend().await;
    assert!(stages(&world).await.is_empty() && world.script().closed_jobs.is_empty());
}

#[tokio::test]
async fn a_job_that_the_run_has_no_room_for_is_refused_except_in_audit_mode() {
    let world = World::plain();
    let vast = |key| start("dev", key, |plan| plan.steps = vec!["a".into(); 20_001]);
    assert_eq!(world.denial(&vast("first")).await, "this agent has too many unfinished jobs to start another");
    world.reconfigure(json!({"mode": "audit"}));
    for key in ["first", "second"] {
        world.expect("allowed", &vast(key)).await;
    }
    assert_eq!(stages(&world).await.len(), 1);
}

#[tokio::test]
async fn a_domain_that_cannot_check_a_steps_terms_gets_no_cover_for_it() {
    struct Unchecked(Write);
    impl Request for Unchecked {
        fn actor(&self) -> &Actor {
            self.0.actor()
        }
        fn replays(&self) -> Option<&str> {
            None
        }
        fn assess(&self, in_flight: &InFlight<'_>) -> Assessment {
            self.0.assess(in_flight)
        }
        fn material(&self) -> Material {
            self.0.material()
        }
    }
    let world = World::plain();
    approve_and_begin(
        &world,
        &start("prod", "job", |plan| plan.job.terms = [(step_code("b"), "prod/b=7".into())].into()),
    )
    .await;
    assert_eq!(world.preview(&part("prod/b", 7)).await, Disposition::Allowed);
    assert_eq!(world.replica().submit(&Unchecked(part("prod/b", 7))).await.unwrap().disposition.as_str(), "parked");
}
