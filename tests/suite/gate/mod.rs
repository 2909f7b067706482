//! The pure rules, through their public names.

mod controls;
mod fuzz;
mod notices;
mod records;
mod spikes;
mod words;

use blastgate::gate::*;
use jiff::Timestamp;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn pods(count: u64) -> BlastRadius {
    let affected = Effect { effect: EffectKind::Stopped, count: Some(count), unit: "pods".into(), ..Effect::default() };
    BlastRadius { effects: vec![affected.clone()], affected, ..BlastRadius::default() }
}

/// The bot's request, parked at second 0 until second 1800.
fn parked() -> Entry {
    let actor = Actor { username: "bot".into(), ..Actor::default() };
    let spec = Proposal { actor, proposed_at: at(0), expires_at: Some(at(1800)), ..Proposal::default() };
    Entry::new("e", spec, Progress::default())
}
