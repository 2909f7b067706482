//! Decides which lines the file still lacks, and chains them.
//!
//! All that it knows comes from lines, whether read at start or just written, so the file is the only
//! state and a crash at any point repeats nothing. It remembers only records that still exist.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::BufRead,
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Damage, Event, FORMAT, Fact, Head, Line, ReadError, Reader, Rotation, names, warrant::Warrant};
use crate::gate::{Entry, Evidence, Outcome, Progress, text::sha256_hex};

const ENDED: &str = "ended";

/// All that is kept of an entry whose end the file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ended {
    pub outcome: Outcome,
    pub at: Timestamp,
    pub parked: bool,
    pub audited: bool,
}

struct Open {
    proposed: String,
    decisions: usize,
    warrant: Warrant,
}

/// The file's last word on a fact that stands.
struct Standing {
    digest: String,
    seq: u64,
    line: String,
}

#[derive(Default)]
pub struct Scribe {
    head: Head,
    open: HashMap<String, Open>,
    ended: HashMap<String, Ended>,
    facts: HashMap<String, Standing>,
    unwritten: Vec<u8>,
}

impl Scribe {
    /// Carries on from a file. `live` names the entries in the store, and `anchor` is a head that the file once had.
    ///
    /// Returns the offset of a torn last line, if there is one, which the next lines must overwrite.
    pub fn resume(
        reader: &mut Reader<impl BufRead>,
        live: &HashSet<String>,
        anchor: &Head,
        now: Timestamp,
    ) -> Result<(Self, Option<u64>), ReadError> {
        let (mut scribe, mut torn, mut last) = (Self::default(), None, String::new());
        let (mut anchored, gap_id) = (anchor.seq == 0, Event::gap_id(anchor));
        while let Some(read) = reader.next_line()? {
            let line = match read {
                Ok(line) => line,
                Err(damage) => {
                    torn = damage.cut_off.then_some(damage);
                    continue;
                }
            };
            // A crash can come between recording a gap and moving the anchor.
            anchored |= line.id == gap_id || (line.seq == anchor.seq && line.head() == *anchor);
            anchored |= Rotation::of(&line).is_some_and(|rotation| anchor.seq <= rotation.through.seq);
            scribe.learn(&line);
            if line.event == names::SETTLED && !live.contains(line.id.as_ref()) {
                scribe.ended.remove(line.id.as_ref());
            }
            if line.seq > scribe.head.seq {
                scribe.head.seq = line.seq;
                line.raw.clone_into(&mut last);
            }
        }
        if !last.is_empty() {
            scribe.head.hash = sha256_hex(last.as_bytes());
        }
        let found = scribe.head.seq;
        if let Some(Damage { line, offset, .. }) = &torn {
            let reason = format!("line {line} had been written only in part, and was removed");
            scribe.write(Event::new("ledger", names::TORN, now, json!({"offset": offset, "reason": reason})));
        }
        if !anchored {
            let reason = if found < anchor.seq {
                format!("the file ended at seq {found}, and had reached seq {}", anchor.seq)
            } else {
                format!("seq {} was not the line that had been written", anchor.seq)
            };
            scribe.write(Event::gap(anchor, &reason, now));
        }
        Ok((scribe, torn.map(|damage| damage.offset)))
    }

    fn learn(&mut self, line: &Line<'_>) {
        let id = line.id.as_ref();
        match (line.event.as_ref(), line.outcome, line.state.as_ref()) {
            (names::PROPOSED, ..) => {
                let open = Open { proposed: line.raw.to_owned(), decisions: 0, warrant: Warrant::of(line) };
                self.open.insert(id.to_owned(), open);
            }
            (names::DECIDED, ..) => {
                if let Some(open) = self.open.get_mut(id) {
                    open.decisions += 1;
                    open.warrant.add(line);
                }
            }
            (names::SETTLED, Some(outcome), _) => {
                let audited = self.open.remove(id).is_some_and(|open| open.warrant.audit);
                let ended = Ended { outcome, at: line.at, parked: line.expires_at.is_some(), audited };
                self.ended.insert(id.to_owned(), ended);
            }
            (.., "") => {}
            (.., ENDED) => drop(self.facts.remove(id)),
            (.., digest) => {
                let standing = Standing { digest: digest.to_owned(), seq: line.seq, line: line.raw.to_owned() };
                self.facts.insert(id.to_owned(), standing);
            }
        }
    }

    /// Adds a line, whether or not the file has one like it.
    pub fn write(&mut self, event: Event) {
        self.append(&event.id, event.name, event.at, event.body);
    }

    /// Says which lines go, and repeats those of them that state a fact which still stands.
    pub fn rotate(&mut self, rotation: &Rotation, now: Timestamp) {
        self.write(rotation.event(now));
        let going = self.facts.values().filter(|fact| fact.seq <= rotation.through.seq);
        for (seq, raw) in going.map(|fact| (fact.seq, fact.line.clone())).collect::<BTreeMap<_, _>>() {
            if let Ok(line) = Line::parse(&raw, seq)
                && let Ok(body) = line.body()
            {
                self.append(&line.id, &line.event, line.at, body);
            }
        }
    }

    fn append(&mut self, id: &str, event: &str, at: Timestamp, mut body: Map<String, Value>) {
        #[derive(Serialize)]
        struct Written<'a> {
            v: u64,
            seq: u64,
            prev: &'a str,
            id: &'a str,
            event: &'a str,
            at: Timestamp,
            #[serde(flatten)]
            body: Map<String, Value>,
        }
        body.retain(|key, _| !["v", "seq", "prev", "id", "event", "at"].contains(&key.as_str()));
        let seq = self.head.seq.saturating_add(1);
        let written = Written { v: FORMAT, seq, prev: &self.head.hash, id, event, at, body };
        #[expect(clippy::expect_used, reason = "JSON values with string keys always serialise")]
        let raw = serde_json::to_string(&written).expect("plain JSON");
        if let Ok(line) = Line::parse(&raw, seq) {
            self.learn(&line);
        }
        self.head = Head { seq, hash: sha256_hex(raw.as_bytes()) };
        self.unwritten.extend(raw.as_bytes());
        self.unwritten.push(b'\n');
    }

    /// Adds whatever the file does not yet say about this entry.
    pub fn entry(&mut self, entry: &Entry) {
        if self.ended.contains_key(&entry.name) {
            return;
        }
        let known = self.open.get(&entry.name).map(|open| open.decisions);
        if known.is_none() {
            self.write(Event::proposed(entry));
        }
        for decision in entry.status.decisions.iter().skip(known.unwrap_or(0)) {
            self.write(Event::decided(entry, decision));
        }
        if entry.status.outcome.is_some() {
            self.write(Event::settled(entry));
        }
    }

    /// Forgets an entry that has left the store. If it was open, nothing else will end it.
    pub fn entry_gone(&mut self, id: &str, now: Timestamp) {
        if let Some(open) = self.open.remove(id)
            && let Ok(spec) = serde_json::from_str(&open.proposed)
        {
            let (outcome, reason) = match open.warrant.objection() {
                None => {
                    (Outcome::Executed, "its entry was removed before it ended; it was cleared to run, and may have")
                }
                Some(_) => (Outcome::TimedOut, "its entry was removed before it ended"),
            };
            let status = Progress::default().settled(outcome, reason, Evidence::default(), now);
            self.write(Event::settled(&Entry::new(id, spec, status)));
        }
        self.ended.remove(id);
    }

    /// Treats every entry but these as gone.
    pub fn only_entries(&mut self, live: &HashSet<String>, now: Timestamp) {
        let gone: Vec<_> =
            self.open.keys().chain(self.ended.keys()).filter(|id| !live.contains(*id)).cloned().collect();
        gone.iter().for_each(|id| self.entry_gone(id, now));
    }

    /// Whether the file's last word on this fact is the same.
    pub fn knows(&self, fact: &Fact) -> bool {
        self.facts.get(&fact.id).map(|standing| &standing.digest) == fact.digest.as_ref()
    }

    pub fn fact(&mut self, fact: Fact, now: Timestamp) {
        if !self.knows(&fact) {
            let state = json!({"state": fact.digest.as_deref().unwrap_or(ENDED)});
            self.write(Event::new(&fact.id, fact.event, now, fact.body).with(state));
        }
    }

    /// Ends, with `event`, every fact under `prefix` but these.
    pub fn only_facts(&mut self, prefix: &str, event: &'static str, live: &HashSet<String>, now: Timestamp) {
        let gone: Vec<_> =
            self.facts.keys().filter(|id| id.starts_with(prefix) && !live.contains(*id)).cloned().collect();
        gone.into_iter().for_each(|id| self.fact(Fact::ended(id, event, json!({})), now));
    }

    /// The head that the file has once it holds the unwritten lines.
    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn unwritten(&self) -> &[u8] {
        &self.unwritten
    }

    pub fn take_unwritten(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unwritten)
    }

    /// The settled entries that are still in the store.
    pub fn ended(&self) -> &HashMap<String, Ended> {
        &self.ended
    }

    /// Whether `id` names an entry that is still in the store.
    pub fn is_stored(&self, id: &str) -> bool {
        self.open.contains_key(id) || self.ended.contains_key(id)
    }

    pub fn open_entries(&self) -> usize {
        self.open.len()
    }
}

#[cfg(test)]
mod tests;
