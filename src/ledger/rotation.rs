//! Which of the file's oldest lines may go, once a copy of them is kept elsewhere.

use std::{collections::BTreeSet, io::BufRead};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Event, Head, Line, ReadError, Reader, Scribe, names};

#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("this ledger has no line {0}, so that is not the head of a copy of it")]
    Foreign(Head),
}

/// The body of a `rotated` line, by which a verifier tells a rotation from a loss.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rotation {
    /// The last line that went.
    pub through: Head,
    /// The proposals that went, and whose endings stay.
    pub open: BTreeSet<String>,
}

impl Rotation {
    pub(super) fn of(line: &Line<'_>) -> Option<Self> {
        (line.event == names::ROTATED).then(|| line.body().ok()).flatten()
    }

    pub fn event(&self, now: Timestamp) -> Event {
        Event::new("ledger", names::ROTATED, now, json!(self))
    }

    /// The most that can go, and the offset at which the rest starts. `archived` is the head of the copy.
    ///
    /// Lines stay from the first that is as new as `recent`, or is about an entry still in the store: without those,
    /// the scribe would write that entry again.
    pub fn plan(
        reader: &mut Reader<impl BufRead>,
        scribe: &Scribe,
        archived: &Head,
        recent: Timestamp,
    ) -> Result<Option<(Self, u64)>, RotationError> {
        let (mut plan, mut offset, mut cutting) = (Self::default(), 0, true);
        let (mut start, mut is_copy) = (None, false);
        // Of the proposals that the last rotation took: those that it named, and those that have ended in what goes.
        let (mut carried, mut ended) = (BTreeSet::new(), BTreeSet::new());
        while let Some(read) = reader.next_line()? {
            let Ok(line) = read else { continue };
            let start = start.get_or_insert_with(|| line.previous());
            if archived.seq < start.seq || archived == start {
                return Ok(None);
            }
            is_copy |= line.seq == archived.seq && line.head() == *archived;
            if let Some(earlier) = Self::of(&line).filter(|earlier| earlier.through == *start) {
                carried = earlier.open;
            }
            cutting &= line.seq <= archived.seq && line.at < recent && !scribe.is_stored(&line.id);
            if cutting {
                match line.event.as_ref() {
                    names::PROPOSED => _ = plan.open.insert(line.id.to_string()),
                    names::SETTLED if !plan.open.remove(line.id.as_ref()) => _ = ended.insert(line.id.to_string()),
                    _ => {}
                }
                plan.through = line.head();
                offset = reader.offset();
            }
        }
        if !is_copy {
            return Err(RotationError::Foreign(archived.clone()));
        }
        plan.open.extend(&carried - &ended);
        Ok((offset > 0).then_some((plan, offset)))
    }
}
