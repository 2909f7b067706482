//! The controller's Prometheus metrics.

use std::{collections::HashSet, time::Duration};

use futures::StreamExt;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    engine::{Change, Records},
    gate::{ApprovalPhase, Outcome},
    keeper::{Tally, journal::Handle},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Metrics {
    outcomes: Family<[(&'static str, &'static str); 1], Counter>,
    open_approvals: Gauge,
    journal_healthy: Gauge,
    journal_lag: Gauge,
    journal_bytes: Gauge,
    journal_seq: Gauge,
    pub gaps: Counter,
    pub stopped_runs: Counter,
    pub upkeep: Tally,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        // A series that first appears at 1 has no rate.
        Outcome::ALL.into_iter().for_each(|outcome| drop(metrics.outcome(outcome)));
        registry.register("outcomes", "Proposals that have ended, by outcome", metrics.outcomes.clone());
        for (name, help, gauge) in [
            ("open_approvals", "Requests that wait for a person", &metrics.open_approvals),
            ("journal_healthy", "1 while the ledger file can be written", &metrics.journal_healthy),
            ("journal_lag_seconds", "How long the oldest unwritten event has waited", &metrics.journal_lag),
            ("journal_size_bytes", "The size of the ledger file", &metrics.journal_bytes),
            ("journal_seq", "The last line on disk", &metrics.journal_seq),
            ("journal_anchored_seq", "The last line anchored in the cluster", &metrics.upkeep.anchored_seq),
        ] {
            registry.register(name, help, gauge.clone());
        }
        for (name, help, counter) in [
            ("journal_failures", "Failed tries to open or write the ledger file", &metrics.upkeep.journal_failures),
            ("journal_gaps", "Times that the ledger file was found short of its anchor", &metrics.gaps),
            ("stopped_runs", "Runs that were stopped at a cap", &metrics.stopped_runs),
            ("pruned_entries", "Ledger entries removed from the cluster", &metrics.upkeep.pruned),
        ] {
            registry.register(name, help, counter.clone());
        }
        metrics
    }

    pub fn outcome(&self, outcome: Outcome) -> Counter {
        self.outcomes.get_or_create(&[("outcome", outcome.as_str())]).clone()
    }

    /// From outside the journal, so that the lag also grows while a write hangs.
    pub async fn sample_journal(&self, journal: &Handle) {
        loop {
            let written = journal.written.borrow().clone();
            self.journal_healthy.set(written.healthy.into());
            self.journal_lag.set(written.behind_since.map_or(0, |since| since.elapsed().as_secs() as i64));
            self.journal_seq.set(written.head.seq as i64);
            if let Some(length) = written.length {
                self.journal_bytes.set(length as i64);
            }
            tokio::time::sleep(SAMPLE_EVERY).await;
        }
    }

    pub async fn count_open_approvals(&self, records: &Records) {
        let (mut changes, mut open, mut synced) = (records.approvals.watch(), HashSet::new(), false);
        while let Some(change) = changes.next().await {
            match change {
                Change::Relisting | Change::Lost(_) => (open, synced) = (HashSet::new(), false),
                Change::Put(approval) if approval.status.phase == ApprovalPhase::Pending => {
                    open.insert(approval.name);
                }
                Change::Put(approval) | Change::Removed(approval) => _ = open.remove(&approval.name),
                Change::Synced => synced = true,
            }
            if synced {
                self.open_approvals.set(open.len() as i64);
            }
        }
    }
}
