//! How a new proposal is answered, charged and recorded.

use blastgate::{engine::Disposition, gate::*};
use jiff::SignedDuration;
use serde_json::json;

use super::{
    toy::{BOT, set},
    world::World,
};

#[tokio::test]
async fn an_allowed_write_is_charged_and_recorded_with_what_undo_needs() {
    let world = World::new(json!({"clusterName": "eu"}));
    let id = world.expect("allowed", &set("dev/a", 1).stopping(3)).await;
    let (Entry { spec, status, .. }, run) = (world.entry(&id).await, world.run().await);
    assert_eq!((status.stage, status.admission.unwrap().revision), (Stage::Admitted, run.version.clone()));
    assert_eq!((spec.cluster.as_str(), &spec.run, spec.expires_at), ("eu", &run.status.id, None));
    assert_eq!((spec.policy_hash.len(), spec.reverse.unwrap().json.unwrap().as_str()), (64, r#""before""#));
    assert_eq!(Meter::ALL.map(|meter| run.used(meter)), [1, 1, 1, 3, 1, 0]);
    assert_eq!(world.records.approvals.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_denied_write_is_recorded_without_its_payload_and_counts_towards_a_stop() {
    let world = World::new(json!({"budget": {"denials": 2}}));
    assert_eq!(world.denial(&set("dev/a", 1).forbidden()).await, "It tampers.");
    let Entry { spec, status, .. } = world.entries().await.remove(0);
    assert_eq!((status.outcome, spec.payload), (Some(Outcome::DeniedPolicy), None));
    assert_eq!(world.run().await.used(Meter::Writes), 0);
    world.expect("denied", &set("dev/a", 1).forbidden()).await;
    world.expect("exhausted", &set("dev/a", 1)).await;
}

#[tokio::test]
async fn a_parked_write_gets_an_inbox_and_costs_nothing_yet() {
    let world = World::new(json!({"approval": {"timeout": "5m"}}));
    let answer = world.submit(&set("prod/a", 1)).await;
    let entry = world.entry(answer.id.as_ref().unwrap()).await;
    let expires_at = entry.spec.proposed_at + SignedDuration::from_mins(5);
    assert_eq!(answer.disposition, Disposition::Parked { expires_at, execution: Execution::Replay, approved: false });
    assert_eq!(world.approval(&entry.name).await.spec.expires_at, expires_at);
    assert_eq!(world.run().await.used(Meter::Writes), 0);
}

#[tokio::test]
async fn nothing_is_allowed_unless_its_records_are_stored() {
    for (kind, path) in [("AgentRun", "dev/a"), ("LedgerEntry", "dev/a"), ("PendingApproval", "prod/a")] {
        let world = World::plain();
        world.fail_writes(move |written| written == kind);
        assert_eq!(world.try_submit(&set(path, 1)).await.unwrap_err().to_string(), "the store is down");
    }
}

#[tokio::test]
async fn a_run_is_warned_then_stopped_and_further_attempts_are_only_counted() {
    let world = World::new(json!({"budget": {"writes": 5}}));
    let mut warnings = Vec::new();
    for value in 0..5 {
        warnings.push(world.submit(&set("dev/a", value)).await.warning);
    }
    let left = |n| Some(format!("this run has {n} of 5 writes left; past a cap it stops"));
    assert_eq!(warnings, [None, None, None, left(1), left(0)]);
    assert_eq!(world.submit(&set("prod/a", 1)).await.warning, None);

    let id = world.expect("exhausted", &set("dev/a", 9)).await;
    assert_eq!(world.fate(&id).await, "blast_radius_exhausted: the run reached its cap of 5 writes");
    for path in ["dev/b", "prod/b"] {
        assert_eq!(world.expect("exhausted", &set(path, 1)).await, "");
    }
    assert_eq!((world.run().await.status.refused_attempts > 0, world.entries().await.len()), (true, 7));
    world.expect("allowed", &set("dev/a", 1).by("other")).await;
}

#[tokio::test]
async fn two_replicas_together_keep_a_cap_exactly() {
    let world = World::new(json!({"budget": {"writes": 7}}));
    let (replicas, writes): (_, Vec<_>) =
        ([world.replica(), world.replica()], (0..20).map(|n| set("dev/a", n)).collect());
    let tries = writes.iter().zip(replicas.iter().cycle()).map(|(write, replica)| replica.submit(write));
    let answers = futures::future::try_join_all(tries).await.unwrap();
    assert_eq!(answers.iter().filter(|answer| answer.disposition == Disposition::Allowed).count(), 7);
    assert_eq!(world.entries().await.len(), 8);
}

#[tokio::test]
async fn a_preview_stores_nothing_and_goes_by_the_agents_own_open_run() {
    let world = World::new(json!({"budget": {"writes": 1}}));
    assert_eq!(world.preview(&set("dev/a", 1)).await, Disposition::Allowed);
    assert_eq!(world.preview(&set("prod/a", 1)).await.as_str(), "parked");
    assert_eq!((world.entries().await, world.records.runs.list().await.unwrap()), (vec![], vec![]));

    world.expect("allowed", &set("dev/a", 1)).await;
    assert_eq!(world.preview(&set("dev/a", 2)).await.as_str(), "exhausted");
    assert_eq!(world.preview(&set("dev/a", 2).by("other")).await, Disposition::Allowed);
    world.pass(1800).await;
    assert_eq!(world.preview(&set("dev/a", 2)).await, Disposition::Allowed);
}

#[tokio::test]
async fn audit_mode_lets_everything_through_but_the_domains_own_refusal() {
    let world = World::new(json!({"mode": "audit", "budget": {"writes": 1}}));
    world.freeze("prod").await;
    for write in [set("dev/a", 1), set("dev/a", 2).forbidden(), set("prod/a", 1)] {
        let answer = world.submit(&write).await;
        assert_eq!((answer.disposition, answer.warning), (Disposition::Allowed, None));
    }
    let id = world.expect("denied", &set("dev/a", 3).with(|a| a.refusal = Some("never".into()))).await;
    let entry = world.entry(&id).await;
    assert_eq!((entry.status.reason.as_str(), entry.spec.policy_hash.as_str()), ("never", ""));
}

#[tokio::test]
async fn an_agent_is_held_to_its_systems_wherever_a_write_reaches() {
    let world = World::new(json!({"budget": {"allowedSystems": ["dev*"]}}));
    world.expect("allowed", &set("dev-1/a", 1)).await;
    let wide = set("dev-1/a", 2).with(|a| a.radius.scopes = vec!["qa".into()]);
    for write in [wide, set("qa/a", 1)] {
        assert_eq!(world.denial(&write).await, "this agent may write only to dev*, and this reaches qa");
    }
}

#[tokio::test]
async fn a_freeze_holds_its_scope_until_it_is_removed() {
    let world = World::plain();
    world.freeze("dev").await;
    let id = world.expect("frozen", &set("dev/a", 1)).await;
    assert_eq!(world.fate(&id).await, "denied_policy: frozen by ana (freeze/dev)");
    world.expect("allowed", &set("qa/a", 1)).await;
    // A replica that has just started reads the store, since its watch is not yet current.
    assert_eq!(world.replica().preview(&set("dev/a", 1)).await.unwrap().disposition.as_str(), "frozen");
    world.records.freezes.delete("dev").await.unwrap();
    world.expect("allowed", &set("dev/a", 1)).await;
}

#[tokio::test]
async fn a_grant_answers_only_questions_and_only_so_many() {
    let world = World::plain();
    world.grant(2).await;
    let free = world.expect("allowed", &set("dev/a", 1)).await;
    world.expect("denied", &set("prod/a", 0).forbidden()).await;
    let granted = world.expect("allowed", &set("prod/a", 1).stopping(4)).await;
    world.expect("allowed", &set("prod/a", 2).stopping(1)).await;
    world.expect("parked", &set("prod/a", 3)).await;
    assert_eq!(world.entry(&free).await.spec.grant, None);
    world.script().landed.push(granted.clone());
    assert_eq!(world.fate(&granted).await, "executed: granted by ana");
    let run = world.run().await;
    assert_eq!((run.used(Meter::Writes), run.status.approved_writes, run.status.approved_pods), (1, 2, 5));
}

#[tokio::test]
async fn a_grant_lifts_neither_a_stop_nor_a_freeze() {
    let world = World::new(json!({"budget": {"denials": 1}}));
    world.grant(9).await;
    world.freeze("prod").await;
    world.expect("frozen", &set("prod/a", 1)).await;
    world.records.freezes.delete("prod").await.unwrap();
    world.expect("exhausted", &set("prod/a", 1)).await;
}

#[tokio::test]
async fn open_questions_are_capped_and_an_ended_one_makes_room() {
    let world = World::new(json!({"approval": {"maxOpen": 2}}));
    let first = world.expect("parked", &set("prod/a", 1)).await;
    world.expect("parked", &set("prod/a", 2)).await;
    assert!(world.denial(&set("prod/a", 3)).await.contains("already has 2 requests waiting"));
    world.decide(&first, BOT, "withdraw").await;
    world.advance(&first).await;
    world.expect("parked", &set("prod/a", 3)).await;
}

#[tokio::test]
async fn policy_hears_of_the_pods_that_the_open_run_has_disrupted() {
    let world = World::plain();
    world.grant(1).await;
    let heard = async |write| world.submit(&write).await.radius.findings.pop().map(|finding| finding.message);
    assert_eq!(heard(set("dev/a", 1).stopping(3)).await, None);
    heard(set("prod/a", 1).stopping(2)).await;
    assert_eq!(heard(set("dev/a", 2)).await.unwrap(), "this run has already disrupted 5 pods");
    world.pass(1800).await;
    assert_eq!(world.toy.intake.load_full().preview(&set("dev/a", 3)).await.unwrap().radius.findings, []);
}

#[tokio::test]
async fn what_any_agent_is_taking_down_counts_as_down_until_it_could_have_landed() {
    let world = World::plain();
    let taking = |path: &str| set(path, 1).with(|a| a.disrupts = vec![path.into()]);
    world.expect("allowed", &taking("dev/mine")).await;
    world.expect("allowed", &taking("dev/theirs").by("other")).await;
    world.expect("parked", &taking("prod/unsent")).await;
    let down = async |value| world.submit(&set("dev/a", value)).await.action.details.into_keys().collect::<Vec<_>>();
    assert_eq!(down(1).await, ["dev/mine", "dev/theirs"]);
    world.pass(35).await;
    assert!(down(2).await.is_empty());
}

#[tokio::test]
async fn a_write_that_leaves_no_trace_ends_at_once_and_is_charged_every_time() {
    let (world, call) = (World::plain(), set("dev/a", 1).with(|a| a.unobservable = true));
    let (first, second) = (world.expect("allowed", &call).await, world.expect("allowed", &call).await);
    let Entry { spec, status, .. } = world.entry(&first).await;
    assert_eq!((status.outcome, status.evidence), (Some(Outcome::Executed), Some(Evidence::default())));
    assert!(first != second && spec.payload.is_some());
    assert_eq!(world.run().await.status.tickets, Tickets::default());
}
