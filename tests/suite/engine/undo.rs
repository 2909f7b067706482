//! Which entries an undo takes back, in what order, and what it records.

use std::{future::pending, sync::Arc};

use async_trait::async_trait;
use blastgate::{
    engine::undo::{Opened, Plan, Reading, Report, Reverser, Selection, Successors, Undoer},
    gate::*,
};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    toy::{BOT, Write, set},
    world::World,
};

/// Reads a reverse such as `{"stage": 1, "needs": "b", "result": "conflict"}`, and notes what it takes back.
#[derive(Default)]
struct Rewind(Mutex<Vec<String>>);

#[async_trait]
impl Reverser for Rewind {
    fn domain(&self) -> &'static str {
        "toy"
    }

    fn read(&self, Opened { entry, reverse, .. }: &Opened) -> Result<Reading, String> {
        let name = &entry.spec.action.target.name;
        let reading = Reading {
            subject: name.clone(),
            verb: "revert",
            caveats: vec![],
            stage: reverse["stage"].as_u64().unwrap_or(0) as u8,
            restores: Some(name.clone()),
            needs: reverse["needs"].as_str().map(String::from).into_iter().collect(),
        };
        if reverse.is_null() { Err("it is gone for good".into()) } else { Ok(reading) }
    }

    async fn reverse(&self, chain: &[Opened], successors: &Successors, rehearse: bool) -> Vec<Reversal> {
        let back = |Opened { entry, payload, reverse }: &Opened| {
            self.0.lock().extend(payload.as_str().filter(|_| !rehearse).map(String::from));
            let result = serde_json::from_value(reverse["result"].clone()).unwrap_or(UndoResult::Undone);
            let name = &entry.spec.action.target.name;
            let successor = Some(Successor { was: name.clone(), now: format!("new {name}") }).filter(|_| !rehearse);
            Reversal { successor, ..Reversal::new(&entry.name, result, successors.latest("a")) }
        };
        chain.iter().map(back).collect()
    }
}

struct Desk {
    world: World,
    rewind: Arc<Rewind>,
    undoer: Undoer,
}

impl Desk {
    fn new() -> Self {
        let (world, rewind) = (World::plain(), Arc::new(Rewind::default()));
        Self { undoer: Undoer { records: world.records.clone(), reversers: vec![rewind.clone()] }, world, rewind }
    }

    async fn did(&self, write: Write, reverse: serde_json::Value) -> String {
        self.world.expect("allowed", &Write { reverse, ..write }).await
    }

    async fn plan(&self) -> Plan {
        self.undoer.plan(&Selection::Run(self.world.run().await.status.id)).await.unwrap()
    }

    async fn undo(&self) -> Report {
        self.undoer.carry_out(self.plan().await, pending(), |_, _| ()).await.unwrap()
    }

    async fn refusal(&self, selection: Selection) -> String {
        self.undoer.plan(&selection).await.err().unwrap().to_string()
    }
}

fn results(report: &Report) -> Vec<&'static str> {
    report.items.iter().map(|item| item.reversal.result.as_str()).collect()
}

#[tokio::test]
async fn a_run_is_taken_back_by_stage_and_need_and_then_newest_first() {
    let desk = Desk::new();
    desk.did(set("dev/a", 1), json!({})).await;
    desk.did(set("dev/b", 1), json!({"stage": 2})).await;
    desk.did(set("dev/a", 2), json!({})).await;
    desk.did(set("dev/c", 1), json!({"stage": 1})).await;
    desk.did(set("dev/d", 1), json!({"needs": "c"})).await;
    desk.did(set("dev/e", 1), json!({"needs": "e"})).await;
    let plan = desk.plan().await;
    assert!(plan.has_work() && plan.items[0].verb == "revert" && desk.rewind.0.lock().is_empty());

    let mut steps = Vec::new();
    let report = desk.undoer.carry_out(plan, pending(), |done, of| steps.push((done, of))).await.unwrap();
    assert_eq!(*desk.rewind.0.lock(), ["dev/e=1", "dev/a=2", "dev/a=1", "dev/c=1", "dev/d=1", "dev/b=1"]);
    assert_eq!(steps, [1, 3, 4, 5, 6].map(|done| (done, 6)));
    assert_eq!(report.items[1].reversal.detail, "new a");
    let record = desk.world.records.undos.get(&report.undo.unwrap()).await.unwrap().unwrap();
    assert_eq!(record.spec.selection, format!("run {}", desk.world.run().await.status.id));
    assert_eq!((record.spec.entries.len(), record.status.results.len()), (6, 6));
    assert!(record.status.finished_at.is_some());
}

#[tokio::test]
async fn what_cannot_be_taken_back_is_reported_and_what_has_been_is_not_done_again() {
    let desk = Desk::new();
    desk.did(set("dev/a", 1), json!({})).await;
    desk.did(set("dev/b", 1), json!({"result": "conflict"})).await;
    desk.did(set("dev/c", 1), json!(null)).await;
    desk.did(set("dev/d", 1).with(|a| a.action.domain = "other".into()), json!({})).await;
    desk.world.expect("denied", &set("dev/e", 1).forbidden()).await;
    desk.world.expect("parked", &set("prod/f", 1)).await;
    assert_eq!(desk.plan().await.waiting, 1);
    let first = desk.undo().await;
    assert_eq!((results(&first), first.left().count()), (vec!["failed", "irreversible", "conflict", "undone"], 3));

    let second = desk.undo().await;
    assert_eq!(second.items[3].reversal.detail, format!("by ana (undo/{})", first.undo.unwrap()));
    assert_eq!((results(&second)[3], second.undo), ("already undone", None));

    desk.did(set("dev/g", 1), json!({})).await;
    let third = desk.world.records.undos.get(&desk.undo().await.undo.unwrap()).await.unwrap().unwrap();
    assert_eq!((third.spec.entries.len(), third.status.results.len()), (4, 4));
    assert_eq!(*desk.rewind.0.lock(), ["dev/a=1", "dev/g=1"]);
}

#[tokio::test]
async fn a_selection_takes_what_it_names_and_says_when_that_is_nothing() {
    let desk = Desk::new();
    let old = desk.did(set("dev/a", 1), json!({})).await;
    desk.world.script().landed.push(old.clone());
    desk.world.advance(&old).await;
    desk.world.pass(120).await;
    let lost = [Some(2), None].map(|count| Effect {
        effect: EffectKind::Destroyed,
        count,
        unit: "volumes".into(),
        ..Effect::default()
    });
    let new = desk.did(set("dev/b", 1).stopping(1).with(|a| a.radius.effects.extend(lost)), json!({})).await;

    let lately = Selection::Agent { username: BOT.into(), since: "1m".parse().unwrap() };
    let plan = desk.undoer.plan(&lately).await.unwrap();
    assert_eq!((plan.items.len(), plan.selection), (1, format!("the last 1m of {BOT}")));
    assert_eq!(plan.items[0].caveats, ["the data in 2 volumes is gone", "the data in its volumes is gone"]);
    let named = desk.undoer.plan(&Selection::Entries(vec![old.clone(), new, old.clone()])).await.unwrap();
    assert_eq!((named.items.len(), named.selection.as_str()), (2, "3 entries"));
    assert_eq!(Selection::Entries(vec![old.clone()]).to_string(), format!("entry {old}"));

    let parked = desk.world.expect("parked", &set("prod/a", 1)).await;
    assert!(desk.refusal(Selection::Entries(vec![parked])).await.contains("has changed nothing (still waiting)"));
    assert!(desk.refusal(Selection::Entries(vec!["x".into()])).await.starts_with("the ledger has no entry \"x\""));
    assert!(desk.refusal(Selection::Run("x".into())).await.starts_with("the ledger has no entry for \"x\""));
}

#[tokio::test]
async fn an_undo_that_cannot_be_recorded_or_is_stopped_changes_nothing() {
    let desk = Desk::new();
    desk.did(set("dev/a", 1), json!({})).await;
    desk.world.fail_writes(|kind| kind == "Undo");
    let error = desk.undoer.carry_out(desk.plan().await, pending(), |_, _| ()).await.unwrap_err();
    assert_eq!(error.to_string(), "nothing was changed, since the undo cannot be recorded");
    desk.world.fail_writes(|_| false);
    let report = desk.undoer.carry_out(desk.plan().await, async {}, |_, _| ()).await.unwrap();
    assert_eq!(report.items[0].reversal.detail, "the undo was interrupted");
    assert!(desk.rewind.0.lock().is_empty());
}

#[test]
fn a_target_is_followed_through_every_time_that_it_was_brought_back() {
    let became = |was: &str, now: &str| Reversal {
        successor: Some(Successor { was: was.into(), now: now.into() }),
        ..Reversal::new("", UndoResult::Undone, "")
    };
    let mut successors = Successors::default();
    successors.learn(&[became("a", "b"), became("b", "c")]);
    assert_eq!(["a", "c", "x"].map(|identity| successors.latest(identity)), ["c", "c", "x"]);
}

#[tokio::test]
async fn a_line_of_needs_stays_within_its_stage() {
    let desk = Desk::new();
    for (name, needs) in [("a", ""), ("b", "a"), ("c", "b"), ("d", "c")] {
        desk.did(set(&format!("dev/{name}"), 1), json!({"needs": needs})).await;
    }
    desk.did(set("dev/late", 1), json!({"stage": 1})).await;
    desk.undo().await;
    assert_eq!(desk.rewind.0.lock().last().unwrap(), "dev/late=1");
}

#[tokio::test]
async fn an_undo_too_large_to_record_is_refused() {
    let desk = Desk::new();
    let entry = desk.world.entry(&desk.did(set("dev/a", 1), json!({})).await).await;
    for n in 0..MOST_UNDONE {
        desk.world.records.entries.create(&mut Entry { name: n.to_string(), ..entry.clone() }).await.unwrap();
    }
    assert!(desk.refusal(Selection::Run(entry.spec.run)).await.contains("has 2501 writes to undo"));
}
