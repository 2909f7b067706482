//! The one place where an entry moves on.
//!
//! ```text
//! Pending ─► Executing ◄─► Admitted ─► Settled      (any stage may settle; Settled is final)
//! ```

use jiff::{SignedDuration, Timestamp};

use super::{Admission, Choice, Decision, Entry, Evidence, Outcome, Progress, Stage};

/// How long an approval stays usable once given.
pub const PASS_WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// How long an admitted write can still land. The API server abandons a write after 34 seconds.
pub const LANDING_WINDOW: SignedDuration = SignedDuration::from_secs(35);

const QUEUED: &str = "queued";
const NEVER_LANDED: &str = "let through, but it never took effect: something after the gate refused it";

#[derive(Clone, Debug)]
pub enum Event {
    /// Every decision so far, from the approval.
    Decided(Vec<Decision>),
    /// Time has passed.
    Tick,
    /// The action is about to be sent, conditional on this checkpoint; or a pass is issued.
    Started(Option<String>),
    /// The gate let the write through.
    Admitted(Admission),
    /// The admitted replay lost a race and certainly did not land.
    Bounced,
    Ended(Outcome, String, Evidence),
}

impl Event {
    /// An ending in which the gate itself knows that nothing was done.
    pub fn refused(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self::Ended(outcome, reason.into(), Evidence::confirmed([]))
    }

    /// The end of a write that was let through and left no trace.
    pub fn never_landed() -> Self {
        Self::refused(Outcome::ExecError, NEVER_LANDED)
    }

    /// The end of a request that could not be put to anyone.
    pub fn never_queued(why: &str) -> Self {
        let reason = format!("nothing was queued or changed, because no approver could be asked: {why}");
        Self::Ended(Outcome::TimedOut, reason, Evidence::confirmed([(QUEUED, "false")]))
    }
}

impl Progress {
    pub fn never_landed(&self) -> bool {
        self.outcome == Some(Outcome::ExecError) && self.reason == NEVER_LANDED
    }

    pub fn was_never_queued(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.observed.contains_key(QUEUED))
    }
}

impl Entry {
    /// When the last necessary approval was given. Neither the actor nor a repeat counts.
    pub fn approved_at(&self) -> Option<Timestamp> {
        let mut people = std::collections::BTreeSet::new();
        self.status
            .decisions
            .iter()
            .filter(|d| d.decision == Choice::Approved && d.by != self.spec.actor.username && people.insert(&d.by))
            .nth(self.spec.ruling.approvals_needed() - 1)
            .map(|d| d.at)
    }

    /// When a `Tick` will end this entry, if one can.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self.status.stage {
            Stage::Pending => self.spec.expires_at.max(self.approved_at().map(|at| at + PASS_WINDOW)),
            Stage::Executing => self.status.usable_until,
            Stage::Admitted | Stage::Settled => None,
        }
    }
}

/// The entry's next state, or `None` if the event does not apply to it.
pub fn step(entry: &Entry, event: Event, now: Timestamp) -> Option<Progress> {
    let was = entry.status.clone();
    let in_time = entry.deadline().is_none_or(|deadline| now < deadline);
    match (was.stage, event) {
        (Stage::Settled, _) => None,
        (Stage::Pending | Stage::Executing, Event::Decided(decisions)) if decisions != was.decisions => {
            let ending = decisions.iter().find_map(|d| match d.decision {
                Choice::Approved => None,
                Choice::Denied => Some((Outcome::DeniedHuman, d.to_string())),
                Choice::Withdrawn => Some((Outcome::TimedOut, d.to_string())),
            });
            let next = Progress { decisions, ..was };
            Some(match ending {
                Some((outcome, reason)) => next.settled(outcome, reason, Evidence::confirmed([]), now),
                None => next,
            })
        }
        (stage @ (Stage::Pending | Stage::Executing), Event::Tick) if !in_time => {
            let reason = match (stage, entry.approved_at()) {
                (Stage::Pending, None) => "nobody decided in time",
                _ => "approved, but not used in time",
            };
            Some(was.settled(Outcome::TimedOut, reason, Evidence::confirmed([]), now))
        }
        (Stage::Pending | Stage::Executing, Event::Started(checkpoint)) if in_time && entry.approved_at().is_some() => {
            let usable_until = was.usable_until.or(Some(now + PASS_WINDOW));
            Some(Progress { stage: Stage::Executing, checkpoint, usable_until, ..was })
        }
        (Stage::Executing | Stage::Admitted, Event::Admitted(admission)) if in_time => {
            Some(Progress { stage: Stage::Admitted, admission: Some(admission), ..was })
        }
        (Stage::Admitted, Event::Bounced) if entry.approved_at().is_some() => {
            Some(Progress { stage: Stage::Executing, admission: None, ..was })
        }
        (Stage::Pending, Event::Ended(Outcome::Executed, ..)) => None,
        (_, Event::Ended(outcome, reason, evidence)) => Some(was.settled(outcome, reason, evidence, now)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::fixtures::{AGENT, admission, at, decision, parked};

    fn after(mut entry: Entry, events: impl IntoIterator<Item = (i64, Event)>) -> Entry {
        for (second, event) in events {
            entry.status = step(&entry, event, at(second)).unwrap_or(entry.status.clone());
        }
        entry
    }

    fn approved_by(people: &[&str]) -> Event {
        Event::Decided(people.iter().map(|by| decision(by, Choice::Approved)).collect())
    }

    #[test]
    fn nothing_starts_without_enough_different_people() {
        let mut entry = parked();
        entry.spec.ruling.approvals = Some(2);
        for (people, starts) in
            [(&["ana"][..], false), (&["ana", "ana"], false), (&["ana", AGENT], false), (&["ana", "bo"], true)]
        {
            let next = after(entry.clone(), [(1, approved_by(people)), (2, Event::Started(None))]);
            assert_eq!(next.status.stage == Stage::Executing, starts, "{people:?}");
        }
    }

    #[test]
    fn a_denial_carries_the_person_and_their_reason() {
        let entry = after(parked(), [(1, Event::Decided(vec![decision("ana", Choice::Denied)]))]);
        assert_eq!(entry.status.outcome, Some(Outcome::DeniedHuman));
        assert_eq!(entry.status.reason, "denied by ana: because");
    }

    #[test]
    fn an_unanswered_request_times_out_at_its_expiry() {
        assert_eq!(after(parked(), [(1799, Event::Tick)]).status.outcome, None);
        let late = after(parked(), [(1800, Event::Tick)]).status;
        assert_eq!((late.outcome, late.reason.as_str()), (Some(Outcome::TimedOut), "nobody decided in time"));
    }

    #[test]
    fn an_approval_found_hours_later_does_not_run() {
        let entry = after(parked(), [(9000, approved_by(&["ana"])), (9000, Event::Started(None)), (9000, Event::Tick)]);
        assert_eq!(entry.status.reason, "approved, but not used in time");
    }

    #[test]
    fn a_lapsed_pass_admits_nothing() {
        let issued = after(parked(), [(1, approved_by(&["ana"])), (2, Event::Started(None))]);
        assert!(step(&issued, Event::Admitted(admission()), at(601)).is_some());
        assert!(step(&issued, Event::Admitted(admission()), at(602)).is_none());
    }

    #[test]
    fn any_order_of_events_ends_once_and_executes_only_when_approved() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut executed = 0;
        for _ in 0..3000 {
            let (mut entry, mut second) = (parked(), 0);
            for _ in 0..12 {
                second += random.i64(0..300);
                let event = match random.u8(0..8) {
                    0 => approved_by(&["ana"]),
                    1 => Event::Decided(vec![decision("bo", Choice::Denied)]),
                    2 => Event::Tick,
                    3 | 4 => Event::Started(None),
                    5 => Event::Admitted(admission()),
                    6 => Event::Bounced,
                    _ => Event::Ended(Outcome::Executed, String::new(), Evidence::default()),
                };
                if let Some(next) = step(&entry, event, at(second)) {
                    assert_eq!(entry.status.outcome, None, "a settled entry moved");
                    entry.status = next;
                }
            }
            if entry.status.outcome == Some(Outcome::Executed) {
                assert!(entry.approved_at().is_some());
                executed += 1;
            }
        }
        assert!(executed > 50);
    }
}
