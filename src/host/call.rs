//! One call, from the agent's asking to its answer.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::broadcast;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{Act, Failure};
use crate::{
    advice::{self, NO_OTHER_ROUTE},
    engine::{Answer, Change, Disposition, Intake, Records, Rules, credit},
    gate::{Entry, Event, Execution, Outcome, PASS_WINDOW, Period, Stage, step},
};

/// A held call reads its entry this often even if it hears nothing, since a watch can break.
const RECHECK: Duration = Duration::from_secs(2);
/// How many times, a second apart, the result of an act is offered to a failing store.
const REPORTS: usize = 30;

pub struct Host {
    records: Records,
    pub(super) intake: Intake,
    /// The approved acts that the settler is running. Closed once no other may start.
    pub(super) replays: TaskTracker,
    /// The names of approvals as they change.
    changed: broadcast::Sender<String>,
    _watcher: AbortOnDropHandle<()>,
}

/// What the agent is told.
#[derive(Debug)]
pub struct Reply {
    /// The call's entry, if it has ended after being admitted or parked.
    pub ended: Option<Entry>,
    /// The gate's own words. For an executed call they list the evidence.
    pub text: String,
    /// What the agent should know even though its call went through.
    pub warning: Option<String>,
}

impl Reply {
    pub fn executed(&self) -> bool {
        self.ended.as_ref().is_some_and(|entry| entry.status.outcome == Some(Outcome::Executed))
    }

    fn only(text: String) -> Self {
        Self { ended: None, text, warning: None }
    }

    fn of(entry: Entry, warning: Option<String>) -> Self {
        let (id, summary, status) = (&entry.name, &entry.spec.action.summary, &entry.status);
        let (evidence, reason) = (status.evidence.clone().unwrap_or_default(), &status.reason);
        let observed: String = evidence.observed.iter().map(|(key, value)| format!("\n  {key}: {value}")).collect();
        let text = match status.outcome {
            Some(Outcome::Executed) => format!("Executed: {summary} (ledger entry {id}; {reason}).{observed}"),
            Some(Outcome::ExecError) if evidence.confirmed => {
                format!("Failed: {summary} (ledger entry {id}).\nWhy: {reason}{observed}")
            }
            Some(Outcome::ExecError) => format!(
                "Failed: {summary} (ledger entry {id}).\nWhy: {reason}{observed}\nIt may have taken effect all the same. Look before you try again."
            ),
            _ => format!(
                "Not executed: {summary} (ledger entry {id}).\nWhy: {reason}\n{NO_OTHER_ROUTE} Carry on without this change."
            ),
        };
        Self { ended: Some(entry), text, warning }
    }
}

impl Host {
    pub fn start(records: Records, rules: Arc<ArcSwap<Rules>>) -> Self {
        let changed = broadcast::Sender::new(256);
        let (announce, mut changes) = (changed.clone(), records.approvals.watch());
        let watcher = tokio::spawn(async move {
            while let Some(change) = changes.next().await {
                if let Change::Put(approval) = change {
                    let _ = announce.send(approval.name);
                }
            }
        });
        let intake = Intake::start(records.clone(), rules);
        Self { records, intake, replays: TaskTracker::new(), changed, _watcher: AbortOnDropHandle::new(watcher) }
    }

    /// Leaves further approved acts to other processes, and waits until the running ones are recorded.
    pub async fn stop_replaying(&self) {
        self.replays.close();
        self.replays.wait().await;
    }

    /// Proposes `act`, and performs it if that is allowed. A parked call is held until `give_up` completes.
    ///
    /// Let this run to its end: dropped while it performs, it leaves an entry that can only end unconfirmed.
    pub async fn call(&self, act: &dyn Act, give_up: impl Future<Output = ()>) -> Reply {
        let mut give_up = pin!(give_up);
        loop {
            let Some(permit) = self.intake.permit(&act.actor().username).await else {
                return Reply::only(advice::throttled());
            };
            let answer = match self.intake.submit(act).await {
                Ok(answer) => answer,
                Err(error) => return Reply::only(advice::unavailable(&format!("its store failed: {error}"))),
            };
            let id = answer.id.as_deref().unwrap_or_default();
            let (expires_at, execution) = match answer.disposition {
                Disposition::Allowed => {
                    permit.give_back();
                    return match self.carry_out(act, id).await {
                        Ok(entry) => Reply::of(entry, answer.warning),
                        Err(error) => Reply::only(format!("{error:#} (ledger entry {id}).")),
                    };
                }
                Disposition::Parked { expires_at, execution, .. } => (expires_at, execution),
                _ => return Reply::only(advice::refusal(&answer, &act.actor().username).unwrap_or_default()),
            };
            // A client that has gone must not have its pass spent for it.
            tokio::select! {
                biased;
                () = &mut give_up => return Reply::only(awaiting(&answer, expires_at, execution)),
                entry = self.decided(id) => if entry.status.stage == Stage::Settled {
                    return Reply::of(entry, None);
                },
            }
        }
    }

    /// The entry, once it has ended or has a pass to be used.
    async fn decided(&self, id: &str) -> Entry {
        let mut changed = self.changed.subscribe();
        loop {
            if let Ok(Some(entry)) = self.records.entries.get(id).await
                && matches!(
                    (entry.status.stage, entry.spec.execution),
                    (Stage::Settled, _) | (Stage::Executing, Execution::Pass)
                )
            {
                return entry;
            }
            let heard = async { while changed.recv().await.is_ok_and(|name| name != id) {} };
            let _ = tokio::time::timeout(RECHECK, heard).await;
        }
    }

    /// Performs an act that has been admitted, and ends its entry with the result.
    pub(super) async fn carry_out(&self, act: &dyn Act, id: &str) -> anyhow::Result<Entry> {
        let read = self.records.entries.get(id).await.context("Not executed: the gate cannot read its own record")?;
        let mut entry = read.context("Not executed: the gate's record of this call is gone")?;
        let ending = match act.perform(&entry).await {
            Ok(evidence) => Event::Ended(Outcome::Executed, credit(&entry), evidence),
            Err(Failure { reason, evidence }) => Event::Ended(Outcome::ExecError, reason, evidence),
        };
        let end = |entry: &mut Entry| {
            step(entry, ending.clone(), Timestamp::now()).map(|status| entry.status = status).is_some()
        };
        end(&mut entry);
        if self.records.entries.swap(&mut entry).await.is_ok() {
            return Ok(entry);
        }
        // The agent gets its result even if the store stays away. The entry then ends unconfirmed.
        for _ in 0..REPORTS {
            match self.records.entries.update(id, end).await {
                Ok(()) => break,
                Err(error) => tracing::warn!(entry = id, %error, "cannot record a result yet"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(entry)
    }
}

fn awaiting(answer: &Answer, expires_at: Timestamp, execution: Execution) -> String {
    let next = match execution {
        Execution::Replay => format!("If a person approves, the gate runs it for you. {NO_OTHER_ROUTE}"),
        Execution::Pass => format!(
            "Make this same call again to go on waiting. Once a person approves, it runs one time, if you make it within {}. \
             Do not try another route.",
            Period(PASS_WINDOW)
        ),
    };
    format!("Not executed, awaiting approval: {}\n{next}", advice::parked(answer, expires_at))
}
