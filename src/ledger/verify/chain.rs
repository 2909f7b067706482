//! Follows `seq` and `prev`, and tells an edited line from a removed or a moved one.

use std::ops::Range;

use ring::digest::{SHA256, digest};

use super::{Fault, MOST_NAMED, Report};
use crate::{
    gate::text::hex,
    ledger::{Damage, Head, Line, names},
};

/// Numbers that were skipped, and the line that skipped them.
struct Hole {
    seqs: Range<u64>,
    line: u64,
    id: String,
}

#[derive(Default)]
pub struct Chain {
    /// Of the line with the highest `seq` so far.
    seq: u64,
    hash: [u8; 32],
    line: u64,
    id: String,
    /// Damaged lines since then, each of which may have held a number.
    damaged: u64,
    holes: Vec<Hole>,
}

impl Chain {
    pub fn link(&mut self, line: &Line<'_>, report: &mut Report) {
        if line.event == names::GAP {
            report.add(
                Fault::Gap,
                line.number,
                "",
                &format!("at {:.0} the controller found that {}", line.at, line.reason),
            );
        }
        if report.anchors.iter().any(|anchor| anchor.seq == line.seq && *anchor != line.head()) {
            report.add(Fault::Edited, line.number, &line.id, "it is not the line that the head names");
        }
        if line.seq <= self.seq {
            return self.out_of_order(line, report);
        }
        let skipped = self.seq + 1..line.seq;
        if skipped.end - skipped.start > self.damaged {
            let hole = Hole { seqs: skipped, line: line.number, id: line.id.to_string() };
            if self.holes.len() < MOST_NAMED { self.holes.push(hole) } else { hole.report(report) }
        } else if skipped.is_empty() && !spells(&line.prev, &self.hash) {
            match self.line {
                0 => report.add(Fault::Edited, line.number, &line.id, "it is first, and names a line before it"),
                _ => report.add(Fault::Edited, self.line, &self.id, "its hash is not the `prev` of the next line"),
            }
        }
        (self.seq, self.line, self.damaged) = (line.seq, line.number, 0);
        self.hash.copy_from_slice(digest(&SHA256, line.raw.as_bytes()).as_ref());
        line.id.as_ref().clone_into(&mut self.id);
    }

    fn out_of_order(&mut self, line: &Line<'_>, report: &mut Report) {
        report.add(Fault::Reordered, line.number, &line.id, &format!("seq {} comes after seq {}", line.seq, self.seq));
        if let Some(found) = self.holes.iter().position(|hole| hole.seqs.contains(&line.seq)) {
            let Hole { seqs, line: number, id } = self.holes.swap_remove(found);
            let rest = [seqs.start..line.seq, line.seq + 1..seqs.end].into_iter().filter(|seqs| !seqs.is_empty());
            self.holes.extend(rest.map(|seqs| Hole { seqs, line: number, id: id.clone() }));
            if self.holes.len() > MOST_NAMED {
                self.holes.swap_remove(0).report(report);
            }
        }
    }

    pub fn damaged(&mut self, damage: &Damage, report: &mut Report) {
        self.damaged += 1;
        report.add(if damage.cut_off { Fault::CutOff } else { Fault::Unreadable }, damage.line, "", &damage.why);
    }

    pub fn finish(self, report: &mut Report) {
        let after = report.after.clone().unwrap_or_default();
        self.holes.iter().filter(|hole| hole.seqs.end - 1 > after.seq).for_each(|hole| hole.report(report));
        let is_unchecked = |anchor: &&Head| (1..=after.seq).contains(&anchor.seq) && **anchor != after;
        if let Some(anchor) = report.anchors.iter().find(is_unchecked) {
            let detail =
                format!("the head at seq {} is not in this part: verify the earlier parts with it", anchor.seq);
            report.add(Fault::Removed, 1, "", &detail);
        }
        if let Some(reached) = report.anchors.iter().map(|anchor| anchor.seq).max().filter(|seq| *seq > self.seq) {
            let detail =
                format!("the tail is missing: the file ends at seq {}, and the head is seq {reached}", self.seq);
            report.add(Fault::Removed, self.line, &self.id, &detail);
        }
        report.head = Head { seq: self.seq, hash: hex(&self.hash) };
    }
}

impl Hole {
    fn report(&self, report: &mut Report) {
        let (first, last) = (self.seqs.start, self.seqs.end - 1);
        let seqs = if first == last { format!("seq {first} is") } else { format!("seq {first} to {last} are") };
        report.add(Fault::Removed, self.line, &self.id, &format!("{seqs} missing before this line"));
    }
}

/// Whether `text` is `hash` in hex. It runs for every line, so it builds no string.
fn spells(text: &str, hash: &[u8; 32]) -> bool {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    text.len() == 64
        && text.as_bytes().chunks_exact(2).zip(hash).all(|(pair, b)| pair == [digit(b >> 4), digit(b & 15)])
}
