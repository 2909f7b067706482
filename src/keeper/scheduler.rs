//! Runs the settler on every open entry of its domains: when it or its approval changes, and when its time comes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use futures::StreamExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::{
    engine::{Change, Domain, Records, Settler},
    gate::{Action, ApprovalPhase, Entry, Settings, Stage},
    host::Elsewhere,
};

/// Enough to hide the API server's latency, and few enough not to crowd it after an outage.
const AT_ONCE: usize = 32;
/// An entry is stored before its write. A look any sooner would find nothing, and slow that write down.
const LANDING: Duration = Duration::from_millis(10);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How often an entry is looked at while another task or process has it in hand.
const GLANCE: Duration = Duration::from_secs(5);

struct Scheduler {
    settler: Settler,
    /// One task per open entry, so that no entry is ever advanced twice at once.
    tasks: Mutex<HashMap<String, Arc<Notify>>>,
    turns: Semaphore,
}

/// Any number of processes may run this on one store: every step is a compare-and-swap.
pub async fn run(records: &Records, domains: Vec<Arc<dyn Domain>>, settings: Arc<ArcSwap<Settings>>) {
    let names: Vec<_> = domains.iter().map(|domain| domain.name()).collect();
    let is_ours = |action: &Action| names.contains(&action.domain.as_str());
    let settler = Settler::start(records.clone(), domains, settings);
    let scheduler = Arc::new(Scheduler { settler, tasks: Mutex::default(), turns: Semaphore::new(AT_ONCE) });
    let entries = records.entries.watch().for_each(async |change| match change {
        Change::Put(entry) if !is_ours(&entry.spec.action) => {}
        Change::Put(entry) if entry.status.outcome.is_none() => scheduler.wake(entry.name.clone(), Some(entry)),
        // A door itself ends a pass, and the approval has yet to say so.
        Change::Put(entry) if scheduler.tasks.lock().contains_key(&entry.name) && entry.spec.was_parked() => {
            scheduler.wake(entry.name, None)
        }
        Change::Lost(error) => tracing::warn!(error, "lost the watch on entries"),
        _ => {}
    });
    let approvals = records.approvals.watch().for_each(async |change| match change {
        Change::Put(approval) | Change::Removed(approval)
            if is_ours(&approval.spec.action)
                && [ApprovalPhase::Pending, ApprovalPhase::Executing].contains(&approval.status.phase) =>
        {
            scheduler.wake(approval.name, None);
        }
        _ => {}
    });
    tokio::join!(entries, approvals);
}

impl Scheduler {
    fn wake(self: &Arc<Self>, id: String, seen: Option<Entry>) {
        let mut tasks = self.tasks.lock();
        match tasks.get(&id) {
            Some(task) => task.notify_one(),
            None => drop(tokio::spawn(self.clone().tend(id.clone(), tasks.entry(id).or_default().clone(), seen))),
        }
    }

    async fn tend(self: Arc<Self>, id: String, changed: Arc<Notify>, mut seen: Option<Entry>) {
        if seen.as_ref().is_some_and(|entry| entry.status.stage == Stage::Admitted) {
            tokio::time::sleep(LANDING).await;
        }
        let mut retry = FIRST_RETRY;
        loop {
            let turn = self.turns.acquire().await;
            let advanced = self.settler.advance(&id, seen.take()).await;
            drop(turn);
            match advanced {
                Ok(None) => break,
                Ok(Some(wake)) => {
                    retry = FIRST_RETRY;
                    let pause = wake.duration_since(Timestamp::now()).try_into().unwrap_or_default();
                    let _ = tokio::time::timeout(pause, changed.notified()).await;
                }
                Err(error) if error.is::<Elsewhere>() => drop(tokio::time::timeout(GLANCE, changed.notified()).await),
                // A failed try may itself have changed the entry, so a change must not cut this pause short.
                Err(error) => {
                    tracing::warn!(entry = id, error = format!("{error:#}"), "cannot advance an entry yet");
                    tokio::time::sleep(retry).await;
                    retry = LAST_RETRY.min(2 * retry);
                }
            }
        }
        self.tasks.lock().remove(&id);
    }
}
