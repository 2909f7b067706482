//! Gives a run back what it was charged for writes that certainly never happened, as when a door died before answering.
//!
//! The charge goes back in the same write that removes its ticket, so it goes back once at most.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;

use super::{Records, StoreError};
use crate::gate::{Entry, REFUND_WINDOW, Run, Settings, Stage, Ticket};

#[derive(Default)]
pub(super) struct Refunds {
    /// The tickets that have been looked into and are still on their runs.
    closed: HashSet<String>,
}

/// Whether the write of a ticket that has run out never happened. `None` while that is not known.
fn is_void(ticket: &Ticket, entry: Option<&Entry>, now: Timestamp) -> Option<bool> {
    match entry {
        // Nothing is let through without an entry. Later on, a missing one may have been pruned.
        None => Some(now < ticket.until + REFUND_WINDOW),
        Some(entry) => (entry.status.stage == Stage::Settled).then(|| entry.status.never_landed()),
    }
}

impl Refunds {
    pub async fn round(&mut self, records: &Records, runs: &[Arc<Run>], settings: &Settings) -> Result<(), StoreError> {
        let now = Timestamp::now();
        let due = || runs.iter().flat_map(|run| run.status.tickets.lapsed_charges(now).map(move |due| (run, due)));
        let standing: HashSet<_> = due().map(|(_, ticket)| &ticket.id).collect();
        self.closed.retain(|id| standing.contains(id));
        for (run, ticket) in due() {
            if self.closed.contains(&ticket.id) {
                continue;
            }
            let entry = records.entries.get(&ticket.id).await?;
            let Some(void) = is_void(ticket, entry.as_ref(), Timestamp::now()) else { continue };
            if void {
                let budget = settings.budget_for(&run.spec.agent);
                records.runs.update(&run.name, |run| run.refund(ticket, &budget)).await?;
            }
            self.closed.insert(ticket.id.clone());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::{
        Event, Evidence, Outcome, Progress,
        fixtures::{admission, at, charged, parked},
        step,
    };

    #[test]
    fn only_a_write_that_was_never_recorded_or_is_known_not_to_have_landed_is_void() {
        let ticket = charged("e", 3);
        assert_eq!(is_void(&ticket, None, at(36)), Some(true));
        assert_eq!(is_void(&ticket, None, at(60)), Some(false), "its entry may have been pruned");

        let open = Entry { status: Progress::admitted(admission()), ..parked() };
        assert_eq!(is_void(&ticket, Some(&open), at(36)), None);
        for (ending, void) in [
            (Event::never_landed(), true),
            (Event::refused(Outcome::ExecError, "the tool failed halfway"), false),
            (Event::Ended(Outcome::Executed, "let through".into(), Evidence::default()), false),
        ] {
            let ended = Entry { status: step(&open, ending, at(36)).unwrap(), ..parked() };
            assert_eq!(is_void(&ticket, Some(&ended), at(600)), Some(void));
        }
    }
}
