//! Seeded nights of agents, people, freezes and faults, checked against the promises from the records alone.

use std::collections::{BTreeMap, BTreeSet};

use blastgate::{engine::Disposition, gate::*};
use fastrand::Rng;
use serde_json::json;

use super::{
    toy::{BOT, Mishap, Write, set},
    world::World,
};

const CAPS: [usize; 4] = [6, 4, 2, 9];

fn any_write(rng: &mut Rng) -> Write {
    let scope = rng.choice(["prod", "prod", "prod", "dev", "dev", "qa", "lab"]).unwrap();
    let value = rng.u64(0..4);
    let write = set(&format!("{scope}/{}", rng.char('a'..='c')), value).stopping(value);
    let write = write.by(rng.choice([BOT, "other"]).unwrap());
    match value {
        0 if rng.bool() => write.forbidden(),
        1 => write.by_pass(),
        _ => write,
    }
}

/// Several agents' requests at once, half of them on a replica that has just started.
async fn burst(world: &World, rng: &mut Rng, sent: &mut Vec<Write>) {
    let mut next = |_| {
        let retry = rng.choice(sent.iter().rev().take(6).cloned()).filter(|_| rng.bool());
        retry.unwrap_or_else(|| any_write(rng)).with(|a| a.attempt += &rng.u64(..).to_string())
    };
    let (writes, replica): (Vec<_>, _) = ((0..3).map(&mut next).collect(), &world.replica());
    world.script().today.extend(writes.iter().map(|write| (write.assessment.action.digest.clone(), write.clone())));
    let tries = writes.iter().enumerate().map(|(n, write)| async move {
        let answer =
            if n % 2 == 0 { replica.submit(write).await } else { world.toy.intake.load_full().submit(write).await };
        if let Some(answer) = answer.ok().filter(|answer| answer.disposition == Disposition::Allowed) {
            world.script().landed.push(answer.id.unwrap());
        }
    });
    futures::future::join_all(tries).await;
    sent.extend(writes);
}

async fn night(seed: u64) -> Vec<Entry> {
    let [writes, entities, systems, pods] = CAPS;
    let world =
        World::new(json!({"budget": {"writes": writes, "entities": entities, "systems": systems, "pods": pods}}));
    let (rng, mut sent, mut ended) = (&mut Rng::with_seed(seed), Vec::new(), BTreeMap::new());
    for _ in 0..60 {
        let mut faults = rng.fork();
        world.fail_writes(move |_| faults.u8(..20) == 0);
        let mut entries = world.entries().await;
        for entry in &entries {
            let outcome = entry.status.outcome;
            assert!(
                ended.insert(entry.name.clone(), outcome).flatten().is_none_or(|was| Some(was) == outcome),
                "{entry:?}"
            );
        }
        entries.retain(|entry| entry.status.outcome.is_none());
        entries.sort_by_key(|entry| (entry.spec.action.digest.clone(), entry.spec.proposed_at));
        let id = rng.choice(entries).map(|entry| entry.name).unwrap_or_default();
        match rng.u8(..12) {
            0..4 => burst(&world, rng, &mut sent).await,
            4..10 => {
                let (who, choice) = rng
                    .choice([
                        ("ana", "approve"),
                        ("bo", "approve"),
                        ("ana", "deny"),
                        (BOT, "approve"),
                        (BOT, "withdraw"),
                    ])
                    .unwrap();
                use Mishap::*;
                let mishaps = [
                    RacedBeforeTheGate,
                    RacedAfterTheGate,
                    RefusedAfterTheGate,
                    CutOffBeforeLanding,
                    CutOffAfterLanding,
                ];
                world.script().mishaps.extend(mishaps.get(rng.usize(..12)));
                // The bot stands in for an agent that RBAC has mistaken for an approver of its own requests.
                if who != BOT
                    || world.records.entries.get(&id).await.unwrap().is_some_and(|e| e.spec.actor.username == BOT)
                {
                    world.try_decide(&id, who, choice).await.ok();
                }
                world.settler.advance(&id, None).await.ok();
            }
            kind => {
                world.fail_writes(|_| false);
                world.records.freezes.delete("prod").await.unwrap();
                match kind {
                    10 if rng.bool() => world.freeze("prod").await,
                    _ => world.pass(rng.choice([40, 400, 2000]).unwrap()).await,
                }
            }
        }
    }
    world.fail_writes(|_| false);
    world.pass(3600).await;
    for entry in world.entries().await {
        assert_eq!(world.advance(&entry.name).await, None, "{entry:?}");
    }
    assert!(world.records.approvals.list().await.unwrap().iter().all(|approval| approval.status.is_settled()));
    let entries = world.entries().await;
    let mut executed: Vec<_> =
        entries.iter().filter(|e| e.status.outcome == Some(Outcome::Executed)).map(|e| e.name.clone()).collect();
    let mut landed = world.script().landed.clone();
    executed.sort();
    landed.sort();
    assert_eq!(landed, executed, "each write lands once, and exactly those are recorded as executed");
    entries
}

#[tokio::test]
async fn whatever_happens_nothing_runs_unapproved_twice_or_past_a_cap_and_everything_ends() {
    let mut outcomes = BTreeSet::new();
    for seed in crate::seeded::seeds(12) {
        println!("seed {seed}");
        let mut runs: BTreeMap<String, Vec<Proposal>> = BTreeMap::new();
        for Entry { spec, status, .. } in night(seed).await {
            outcomes.insert(status.outcome.unwrap());
            match (status.outcome, spec.ruling.verdict) {
                (Some(Outcome::Executed), Verdict::Allow) => runs.entry(spec.run.clone()).or_default().push(spec),
                (Some(Outcome::Executed), verdict) => {
                    let [decision] = &status.decisions[..] else { panic!("{status:?}") };
                    assert_eq!((verdict, decision.decision), (Verdict::RequireApproval, Choice::Approved));
                    assert_ne!(decision.by, spec.actor.username);
                }
                _ => {}
            }
        }
        for run in runs.values() {
            let distinct = |of: fn(&Action) -> String| run.iter().map(|p| of(&p.action)).collect::<BTreeSet<_>>().len();
            let pods = run.iter().filter_map(|p| p.blast_radius.affected.count).sum::<u64>() as usize;
            let used = [run.len(), distinct(|a| a.target.to_string()), distinct(|a| a.scope.clone()), pods];
            assert!(used.iter().zip(CAPS).all(|(used, cap)| *used <= cap), "{used:?}");
        }
    }
    assert_eq!(outcomes, Outcome::ALL.into());
}
