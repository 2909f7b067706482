//! Checks that the file is what was written, and that every proposal in it has one rightful end.

mod chain;
mod requests;

use std::{collections::BTreeMap, fmt, io::BufRead};

use jiff::Timestamp;
use serde::Serialize;

use super::{Head, ReadError, Reader, Rotation};
use crate::gate::{Outcome, text::inert};

/// Further problems are only counted.
const MOST_NAMED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    OrphanExecution,
    Unterminated,
    TwiceEnded,
    TwiceProposed,
    /// A decision or an ending that belongs to no open proposal.
    Stray,
    Edited,
    Removed,
    Reordered,
    CutOff,
    Unreadable,
    /// The controller recorded that it found the file short of its anchor.
    Gap,
}

impl Fault {
    fn as_str(self) -> &'static str {
        match self {
            Self::OrphanExecution => "orphan execution",
            Self::Unterminated => "unterminated",
            Self::TwiceEnded => "ended twice",
            Self::TwiceProposed => "proposed twice",
            Self::Stray => "stray",
            Self::Edited => "edited",
            Self::Removed => "removed",
            Self::Reordered => "reordered",
            Self::CutOff => "cut off",
            Self::Unreadable => "unreadable",
            Self::Gap => "gap",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub fault: Fault,
    pub line: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub detail: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = if self.id.is_empty() { String::new() } else { format!(" ({})", self.id) };
        write!(f, "{}: line {}{id}: {}", self.fault.as_str(), self.line, self.detail)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Totals {
    pub proposed: u64,
    #[serde(flatten)]
    pub outcomes: BTreeMap<Outcome, u64>,
    pub open: u64,
    /// The part of `executed` that nothing was seen of.
    pub unconfirmed: u64,
}

impl Default for Totals {
    fn default() -> Self {
        Self { proposed: 0, outcomes: Outcome::ALL.map(|outcome| (outcome, 0)).into(), open: 0, unconfirmed: 0 }
    }
}

/// The invariant, on one line.
impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "proposed={}", self.proposed)?;
        self.outcomes.iter().try_for_each(|(outcome, count)| write!(f, " {}={count}", outcome.as_str()))?;
        write!(f, " open={}", self.open)
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub totals: Totals,
    pub head: Head,
    /// The head that the first line follows, if earlier lines are rightly elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Head>,
    /// The heads that the file was held to. Without one, a removed tail cannot show.
    pub anchors: Vec<Head>,
    pub problem_count: u64,
    pub problems: Vec<Problem>,
}

impl Report {
    fn add(&mut self, fault: Fault, line: u64, id: &str, detail: &str) {
        self.problem_count += 1;
        if self.problems.len() < MOST_NAMED {
            self.problems.push(Problem { fault, line, id: inert(id, 100).into(), detail: inert(detail, 300).into() });
        }
    }
}

/// `anchors` must have been read before the file. Without `now`, deadlines are judged as of the newest event.
pub fn verify(
    reader: &mut Reader<impl BufRead>,
    anchors: Vec<Head>,
    now: Option<Timestamp>,
) -> Result<Report, ReadError> {
    verify_after(reader, None, anchors, now)
}

/// The same, for a part that should carry on from the head `after`.
pub fn verify_after(
    reader: &mut Reader<impl BufRead>,
    after: Option<Head>,
    anchors: Vec<Head>,
    now: Option<Timestamp>,
) -> Result<Report, ReadError> {
    let mut report = Report { anchors, ..Report::default() };
    let (mut chain, mut requests) = (chain::Chain::default(), requests::Requests::default());
    let (mut newest, mut start, mut rotation) = (Timestamp::MIN, None, None);
    while let Some(read) = reader.next_line()? {
        match read {
            Ok(line) => {
                newest = newest.max(line.at);
                let start = start.get_or_insert_with(|| line.previous());
                if let Some(found) = Rotation::of(&line).filter(|found| found.through == *start) {
                    rotation = Some(found);
                }
                chain.link(&line, &mut report);
                requests.follow(&line, start.seq > 0, &mut report);
            }
            Err(damage) => chain.damaged(&damage, &mut report),
        }
    }
    if let (Some(after), Some(start)) = (&after, &start)
        && after != start
    {
        report.add(Fault::Removed, 1, "", &format!("it follows {start}, and should follow {after}"));
    }
    let is_part = after.is_some() && after == start;
    report.after = start.filter(|start| start.seq > 0 && (is_part || rotation.is_some()));
    chain.finish(&mut report);
    let began_before = |id: &str| rotation.as_ref().map_or(is_part, |rotation| rotation.open.contains(id));
    requests.finish(now.unwrap_or(newest), began_before, &mut report);
    report.problems.sort_by_key(|problem| problem.line);
    Ok(report)
}
