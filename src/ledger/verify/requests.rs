//! Follows each proposal to its end.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, quality::RandomState};
use jiff::{SignedDuration, Timestamp};

use super::{Fault, Report};
use crate::{
    gate::Outcome,
    ledger::{Line, names, warrant::Warrant},
};

/// An approval given at the last moment has two pass windows to be used in, and then has to land.
const GRACE: SignedDuration = SignedDuration::from_mins(30);

/// The most lines that are held back until it is known whether their proposals are in an earlier part.
const MOST_UNCLAIMED: usize = 100_000;

/// A line whose proposal has not been seen.
struct Unclaimed {
    id: String,
    line: u64,
    outcome: Option<Outcome>,
}

impl Unclaimed {
    fn report(&self, report: &mut Report) {
        let fault = if self.outcome == Some(Outcome::Executed) { Fault::OrphanExecution } else { Fault::Stray };
        let detail = match self.outcome {
            Some(outcome) => format!("{}, though nobody proposed it", outcome.as_str()),
            None => "a decision on no open proposal".into(),
        };
        report.add(fault, self.line, &self.id, &detail);
    }
}

struct Open {
    line: u64,
    deadline: Timestamp,
    warrant: Warrant,
}

#[derive(Default)]
pub struct Requests {
    open: HashMap<String, Open>,
    /// Eight bytes for each id that has ended. The seed is random, so no id can be chosen to collide.
    ended: HashSet<u64>,
    fingerprints: RandomState,
    unclaimed: Vec<Unclaimed>,
}

impl Requests {
    /// `is_part` says that the lines do not start at the beginning of the chain.
    pub fn follow(&mut self, line: &Line<'_>, is_part: bool, report: &mut Report) {
        let id = line.id.as_ref();
        match line.event.as_ref() {
            names::PROPOSED if self.open.contains_key(id) || self.ended.contains(&self.fingerprints.hash_one(id)) => {
                report.add(Fault::TwiceProposed, line.number, id, "an earlier line has this id");
            }
            names::PROPOSED => {
                report.totals.proposed += 1;
                let deadline = line.expires_at.unwrap_or(line.at);
                self.open.insert(id.to_owned(), Open { line: line.number, deadline, warrant: Warrant::of(line) });
            }
            names::DECIDED => match self.open.get_mut(id) {
                Some(open) => open.warrant.add(line),
                None => self.unclaimed.push(Unclaimed { id: id.to_owned(), line: line.number, outcome: None }),
            },
            names::SETTLED => self.settle(line, report),
            _ => {}
        }
        if !is_part || self.unclaimed.len() > MOST_UNCLAIMED {
            self.unclaimed.pop().iter().for_each(|unclaimed| unclaimed.report(report));
        }
    }

    fn settle(&mut self, line: &Line<'_>, report: &mut Report) {
        let id = line.id.as_ref();
        let Some(outcome) = line.outcome else {
            return report.add(Fault::Unreadable, line.number, id, "an ending with no outcome");
        };
        if !self.ended.insert(self.fingerprints.hash_one(id)) {
            return report.add(Fault::TwiceEnded, line.number, id, &format!("it ends again, as {}", outcome.as_str()));
        }
        *report.totals.outcomes.entry(outcome).or_default() += 1;
        let executed = outcome == Outcome::Executed;
        report.totals.unconfirmed += u64::from(executed && !line.is_confirmed());
        let Some(open) = self.open.remove(id) else {
            return self.unclaimed.push(Unclaimed { id: id.to_owned(), line: line.number, outcome: Some(outcome) });
        };
        if let Some(objection) = executed.then(|| open.warrant.objection()).flatten() {
            report.add(Fault::OrphanExecution, line.number, id, &format!("executed, though {objection}"));
        }
    }

    pub fn finish(self, now: Timestamp, began_before: impl Fn(&str) -> bool, report: &mut Report) {
        for unclaimed in &self.unclaimed {
            if began_before(&unclaimed.id) {
                report.totals.proposed += u64::from(unclaimed.outcome.is_some());
            } else {
                unclaimed.report(report);
            }
        }
        report.totals.open = self.open.len() as u64;
        let mut late: Vec<_> = self.open.iter().filter(|(_, open)| now.duration_since(open.deadline) > GRACE).collect();
        late.sort_by_key(|(_, open)| open.line);
        for (id, open) in late {
            report.add(Fault::Unterminated, open.line, id, &format!("still open, and was due at {:.0}", open.deadline));
        }
    }
}
