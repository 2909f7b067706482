//! Small values for unit tests.

use jiff::Timestamp;

use super::*;

pub const AGENT: &str = "system:serviceaccount:agents:bot";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn radius(pods: u64) -> BlastRadius {
    let affected = Effect { effect: EffectKind::Stopped, count: Some(pods), unit: "pods".into(), ..Effect::default() };
    BlastRadius {
        effects: vec![affected.clone()],
        affected,
        scopes: vec!["prod".into()],
        protection: Protection::Protected,
        ..BlastRadius::default()
    }
}

/// Parked at second 0, until second 1800.
pub fn parked() -> Entry {
    let spec = Proposal {
        actor: Actor { username: AGENT.into(), ..Actor::default() },
        action: Action { verb: "scale".into(), scope: "prod".into(), ..Action::default() },
        blast_radius: radius(12),
        proposed_at: at(0),
        expires_at: Some(at(1800)),
        ..Proposal::default()
    };
    Entry::new("scale-api-7k2m9", spec, Progress::default())
}

pub fn decision(by: &str, decision: Choice) -> Decision {
    Decision { decision, by: by.into(), via: Via::Kubectl, reason: "because".into(), at: at(1) }
}

pub fn admission() -> Admission {
    Admission { at: at(3), attempt: "a".into(), follows: None, revision: "1".into(), superseded_at: None }
}

/// The ticket of a write that was charged at second 0.
pub fn charged(id: &str, pods: u64) -> Ticket {
    let (kind, until) = (TicketKind::Admitted, at(0) + LANDING_WINDOW);
    Ticket { key: id.into(), id: id.into(), kind, until, disrupts: vec![], base: None, charged_pods: Some(pods) }
}
