//! A run's short memory of its proposals, by which a repeat finds the entry that it belongs to.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Bounds the run's record. The oldest go first, and open questions never do.
const MOST_REMEMBERED: usize = 96;
/// How long a charged ticket is kept after it has run out. Its entry cannot have been pruned by then.
pub const REFUND_WINDOW: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TicketKind {
    /// Waiting for a person.
    Parked,
    /// A person said no, and that stands.
    Declined,
    /// Let through lately, so more reviews of the same request may follow.
    Admitted,
    /// Refused lately, so the same request may be reviewed once more.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    /// The action's digest or, once admitted, its attempt.
    pub key: String,
    /// The entry's name.
    pub id: String,
    pub kind: TicketKind,
    pub until: Timestamp,
    /// Things that this write takes down, which may not show as down yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disrupts: Vec<String>,
    /// The version of the target that a refusal or an admission was last given for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Set if the present run was charged one write for it, and this many pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged_pods: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Tickets(Vec<Ticket>);

impl Tickets {
    pub fn live(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = &Ticket> {
        self.0.iter().filter(move |ticket| now < ticket.until)
    }

    /// The newest ticket under either key, refusals apart.
    pub fn find(&self, digest: &str, attempt: &str, now: Timestamp) -> Option<&Ticket> {
        self.live(now).rfind(|ticket| ticket.kind != TicketKind::Refused && [digest, attempt].contains(&&*ticket.key))
    }

    /// The refusal that this is a second review of. A server that had a stale copy asks again with a newer `base`.
    pub fn echoed(&self, digest: &str, base: Option<&str>, now: Timestamp) -> Option<&Ticket> {
        let refusal = self.live(now).rfind(|ticket| ticket.kind == TicketKind::Refused && ticket.key == digest);
        refusal.filter(|ticket| base.is_none() || ticket.base.as_deref() != base)
    }

    pub fn open_questions(&self, now: Timestamp) -> usize {
        self.live(now).filter(|ticket| ticket.kind == TicketKind::Parked).count()
    }

    /// The tickets of charged writes that can no longer land.
    pub fn lapsed_charges(&self, now: Timestamp) -> impl Iterator<Item = &Ticket> {
        self.0.iter().filter(move |ticket| ticket.charged_pods.is_some() && now >= ticket.until)
    }

    /// The same tickets, for a new run, which paid for none of them.
    pub fn uncharged(self) -> Self {
        Self(self.0.into_iter().map(|ticket| Ticket { charged_pods: None, ..ticket }).collect())
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Ticket> {
        self.0.iter_mut().find(|ticket| ticket.id == id)
    }

    pub fn forget(&mut self, id: &str) {
        self.0.retain(|ticket| ticket.id != id);
    }

    /// Forgets the admitted writes that a later one shows to have landed, so that doing one again is new.
    pub fn landed(&mut self, starts: &[String]) {
        self.0.retain(|ticket| {
            ticket.kind != TicketKind::Admitted || !starts.iter().any(|start| ticket.key.starts_with(start))
        });
    }

    pub fn add(&mut self, ticket: Ticket, now: Timestamp) {
        self.0.retain(|old| now < old.until || (old.charged_pods.is_some() && now < old.until + REFUND_WINDOW));
        let lapsed = self.0.iter().position(|old| now >= old.until);
        let oldest = |kind| self.0.iter().position(|old| old.kind == kind);
        let spare = [TicketKind::Refused, TicketKind::Admitted, TicketKind::Declined].into_iter().find_map(oldest);
        if let Some(spare) = lapsed.or(spare).filter(|_| self.0.len() >= MOST_REMEMBERED) {
            self.0.remove(spare);
        }
        self.0.push(ticket);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::fixtures::at;

    fn ticket(key: &str, kind: TicketKind) -> Ticket {
        Ticket {
            key: key.into(),
            id: key.into(),
            kind,
            until: at(60),
            disrupts: vec![],
            base: None,
            charged_pods: None,
        }
    }

    #[test]
    fn a_refusal_covers_a_review_of_a_newer_version_but_no_retry_and_hides_no_question() {
        let mut tickets = Tickets::default();
        tickets.add(ticket("scale", TicketKind::Parked), at(0));
        tickets.add(Ticket { base: Some("7".into()), ..ticket("scale", TicketKind::Refused) }, at(0));
        let echoed = |digest, base, second| tickets.echoed(digest, Some(base), at(second)).is_some();
        assert!(echoed("scale", "8", 1));
        assert!(!echoed("scale", "7", 1) && !echoed("other", "8", 1) && !echoed("scale", "8", 60));
        assert_eq!(tickets.find("scale", "", at(1)).unwrap().kind, TicketKind::Parked);
    }

    #[test]
    fn a_flood_pushes_out_neither_questions_nor_standing_denials() {
        let mut tickets = Tickets::default();
        tickets.add(ticket("asked", TicketKind::Parked), at(0));
        tickets.add(ticket("no", TicketKind::Declined), at(0));
        for n in 0..1000 {
            tickets.add(ticket(&n.to_string(), TicketKind::Admitted), at(1));
        }
        assert_eq!(tickets.live(at(2)).count(), MOST_REMEMBERED);
        assert!(["asked", "no", "999"].iter().all(|key| tickets.find(key, "", at(2)).is_some()));
        assert!(tickets.find("asked", "", at(60)).is_none());
    }
}
