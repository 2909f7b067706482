//! Keeps the store small, by removing records whose story the file on disk already tells.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use arc_swap::ArcSwap;
use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};

use super::{Tally, journal::Handle};
use crate::{
    engine::{Records, Store},
    gate::{ApprovalPhase, Outcome, Period, Settings, Stored, Undo, UndoSpec},
    ledger::{Chronicled, Ended},
};

/// Until then, a late review of the same request may still look for its entry.
const YOUNGEST: SignedDuration = SignedDuration::from_mins(1);
const PAUSE: Duration = Duration::from_secs(3);
const ROUNDS_BETWEEN_SWEEPS: u64 = 20;
/// An undo that has not finished after this long was killed.
const LONGEST_UNDO: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: usize = 8;

pub struct Pruner {
    pub records: Records,
    pub journal: Handle,
    pub tally: Tally,
}

/// The entries to remove, out of the `ended` ones and `open` others.
fn surplus(ended: &HashMap<String, Ended>, open: usize, settings: &Settings, now: Timestamp) -> Vec<(String, Ended)> {
    let age = |end: &Ended| now.duration_since(end.at);
    let may_go = |end: &Ended| {
        // A person's no is repeated from its entry for this long.
        let stands = end.outcome == Outcome::DeniedHuman && age(end) <= settings.approval.timeout.0;
        age(end) > YOUNGEST && !stands
    };
    let (executed, others): (Vec<_>, Vec<_>) = ended.iter().partition(|(_, end)| end.outcome == Outcome::Executed);
    let (audited, capped): (Vec<_>, _) = executed.into_iter().partition(|(_, end)| end.audited);
    // Undo needs executed entries, so nothing that comes without a cap may push them out.
    let mut room = settings.ledger.max_entries;
    let mut surplus = Vec::new();
    // Audit mode is also the way to break glass, and what is done then may need an undo too.
    let least_audited = audited.len().min(room / 10);
    for (mut group, taken, least) in [(capped, 0, 0), (audited, 0, least_audited), (others, open, 0)] {
        room = room.saturating_sub(taken).max(least);
        group.sort_unstable_by_key(|(_, end)| std::cmp::Reverse(end.at));
        for (id, end) in group {
            if may_go(end) && (room == 0 || age(end) > settings.ledger.retention.0) {
                surplus.push((id.clone(), *end));
            } else {
                room = room.saturating_sub(1);
            }
        }
    }
    surplus
}

impl Pruner {
    /// Prunes the store, and rotates the file.
    pub async fn run(&self, settings: &ArcSwap<Settings>) {
        tokio::join!(self.keep_pruning(settings), super::rotate::run(&self.journal, settings));
    }

    async fn keep_pruning(&self, settings: &ArcSwap<Settings>) {
        for round in 0u64.. {
            tokio::time::sleep(PAUSE).await;
            if let Err(error) = self.round(settings.load_full(), round % ROUNDS_BETWEEN_SWEEPS == 0).await {
                tracing::warn!(error = format!("{error:#}"), "cannot prune yet");
            }
        }
    }

    /// `sweep` also looks for leftovers that no removal of this round accounts for.
    pub async fn round(&self, settings: Arc<Settings>, sweep: bool) -> anyhow::Result<()> {
        let (now, retention) = (Timestamp::now(), settings.ledger.retention);
        let surplus =
            self.journal.ask(move |scribe| surplus(scribe.ended(), scribe.open_entries(), &settings, now)).await?;
        let mut removals =
            futures::stream::iter(surplus).map(|(id, end)| self.remove(id, end)).buffer_unordered(AT_ONCE);
        let (mut removed, mut failure) = (HashSet::new(), Ok(()));
        // One entry that cannot be removed must not hold up the rest.
        while let Some(removal) = removals.next().await {
            match removal {
                Ok(id) => removed.extend(id),
                Err(error) => failure = Err(error),
            }
        }
        if sweep || !removed.is_empty() {
            self.sweep_vault(&removed, now).await?;
            self.remove_expired(&self.records.grants, |grant| Some(grant.spec.expires_at), now).await?;
            self.remove_expired(&self.records.freezes, |freeze| freeze.spec.until, now).await?;
            self.remove_expired(&self.records.runs, |run| Some(run.matters_until()? + retention.0), now).await?;
            self.sweep_undos(retention, now).await?;
        }
        failure
    }

    /// The approval goes first, so that a crash leaves none without its entry.
    async fn remove(&self, id: String, end: Ended) -> anyhow::Result<Option<String>> {
        if !self.journal.written.borrow().healthy {
            return Ok(None);
        }
        if end.parked
            && let Some(approval) = self.records.approvals.get(&id).await?
        {
            if [ApprovalPhase::Pending, ApprovalPhase::Executing].contains(&approval.status.phase) {
                return Ok(None);
            }
            self.records.approvals.delete(&id).await?;
        }
        self.records.entries.delete(&id).await?;
        self.tally.pruned.inc();
        Ok(Some(id))
    }

    /// Removes the items of entries that are gone, or were never written. An item is put before its entry.
    async fn sweep_vault(&self, removed: &HashSet<String>, now: Timestamp) -> anyhow::Result<()> {
        let (items, just_removed) = (self.records.vault.items().await?, removed.clone());
        let suspects = self.journal.ask(move |scribe| {
            let unclaimed =
                |entry: &String, put| now.duration_since(put) > YOUNGEST && !scribe.ended().contains_key(entry);
            items
                .into_iter()
                .filter(|(_, entry, put)| just_removed.contains(entry) || unclaimed(entry, *put))
                .collect::<Vec<_>>()
        });
        for (item, entry, _) in suspects.await? {
            if removed.contains(&entry) || self.records.entries.get(&entry).await?.is_none() {
                self.records.vault.remove(&item).await?;
            }
        }
        Ok(())
    }

    /// Closes undos that were killed, which journals their results, and removes those that are no longer needed.
    async fn sweep_undos(&self, retention: Period, now: Timestamp) -> anyhow::Result<()> {
        for undo in self.records.undos.list().await? {
            let name = undo.name.clone();
            match undo.status.finished_at {
                None if now > undo.spec.started_at + LONGEST_UNDO => {
                    let close = |undo: &mut Undo| undo.status.finished_at.replace(now).is_none();
                    self.records.undos.update(&name, close).await?;
                }
                Some(end) if now > end + retention.0 => {
                    // While one of its entries is here, only this record keeps that from being undone twice.
                    let is_spent = self.journal.ask(move |scribe| {
                        scribe.knows(&UndoSpec::fact(&undo, true))
                            && !undo.spec.entries.iter().any(|entry| scribe.ended().contains_key(entry))
                    });
                    if is_spent.await? {
                        self.records.undos.delete(&name).await?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn remove_expired<K: Chronicled>(
        &self,
        store: &Arc<dyn Store<K>>,
        end: impl Fn(&Stored<K>) -> Option<Timestamp>,
        now: Timestamp,
    ) -> anyhow::Result<()> {
        for record in store.list().await? {
            let fact = K::fact(&record, true);
            if end(&record).is_some_and(|end| end < now) && self.journal.ask(move |scribe| scribe.knows(&fact)).await? {
                // Somebody may have extended it since it was listed.
                store.delete_unchanged(&record).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::{Outcome::*, fixtures::at};

    /// Which go, of entries given as outcome and age in seconds, when at most three are wanted for a day.
    fn pruned(entries: &[(Outcome, i64)], open: usize) -> Vec<usize> {
        pruned_of(entries.iter().map(|(outcome, age)| end(*outcome, *age)), open, 3)
    }

    fn end(outcome: Outcome, age: i64) -> Ended {
        Ended { outcome, at: at(-age), parked: false, audited: false }
    }

    fn pruned_of(ends: impl Iterator<Item = Ended>, open: usize, most: usize) -> Vec<usize> {
        let settings =
            Settings::parse(&format!(r#"{{"ledger": {{"maxEntries": {most}, "retention": "1d"}}}}"#)).unwrap();
        let ended = ends.enumerate().map(|(n, end)| (n.to_string(), end));
        let mut ids: Vec<_> =
            surplus(&ended.collect(), open, &settings, at(0)).iter().map(|(id, _)| id.parse().unwrap()).collect();
        ids.sort();
        ids
    }

    #[test]
    fn entries_go_when_old_or_when_there_are_too_many() {
        assert_eq!(pruned(&[(Executed, 90_000), (TimedOut, 90_000), (Executed, 80_000), (TimedOut, 100)], 0), [0, 1]);
        assert_eq!(pruned(&[(Executed, 500), (Executed, 400), (Executed, 300), (Executed, 200)], 0), [0]);
        assert_eq!(pruned(&[(TimedOut, 500), (TimedOut, 400), (TimedOut, 300)], 1), [0]);
    }

    #[test]
    fn no_flood_of_refusals_pushes_out_an_execution() {
        let mut entries = vec![(Executed, 9000), (Executed, 8000), (DeniedPolicy, 100), (ExecError, 200)];
        entries.extend([(DeniedPolicy, 5); 100]);
        assert_eq!(pruned(&entries, 50), [2, 3]);
    }

    #[test]
    fn no_flood_in_audit_mode_pushes_out_a_capped_agents_execution() {
        let audited = [300, 200, 100].map(|age| Ended { audited: true, ..end(Executed, age) });
        assert_eq!(pruned_of([end(Executed, 9000)].into_iter().chain(audited), 0, 3), [1]);
        assert_eq!(pruned_of([end(Executed, 9000); 20].into_iter().chain(audited), 0, 20), [20], "they keep a tenth");
    }

    #[test]
    fn the_last_minute_and_a_standing_denial_stay() {
        assert_eq!(
            pruned(&[(DeniedPolicy, 59), (DeniedPolicy, 61), (DeniedHuman, 1799), (DeniedHuman, 1801)], 9),
            [1, 3]
        );
    }
}
