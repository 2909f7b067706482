//! Keeps calls within Slack's rate limits.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A call that would have to wait longer than this fails at once.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// So many calls in any window of this length.
#[derive(Clone, Copy)]
pub struct Limit(pub usize, pub Duration);

#[derive(Default)]
struct Lane {
    turns: VecDeque<Instant>,
    paused_until: Option<Instant>,
}

#[derive(Default)]
pub struct Pace(Mutex<HashMap<String, Lane>>);

impl Pace {
    /// Books the next turn in `lane`, unless it is too far off.
    pub fn book(&self, lane: &str, Limit(calls, window): Limit, now: Instant) -> Option<Instant> {
        let mut lanes = self.0.lock();
        let lane = lanes.entry(lane.to_owned()).or_default();
        let room = lane.turns.front().filter(|_| lane.turns.len() >= calls).map(|oldest| *oldest + window);
        let turn = [room, lane.paused_until].into_iter().flatten().fold(now, Instant::max);
        if turn > now + PATIENCE {
            return None;
        }
        lane.turns.push_back(turn);
        if lane.turns.len() > calls {
            lane.turns.pop_front();
        }
        Some(turn)
    }

    pub fn pause(&self, lane: &str, length: Duration, now: Instant) {
        self.0.lock().entry(lane.to_owned()).or_default().paused_until = Some(now + length.min(LONGEST_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_spread_over_windows_and_a_distant_one_is_refused() {
        let (pace, now, limit) = (Pace::default(), Instant::now(), Limit(2, Duration::from_secs(6)));
        let wait = |lane| pace.book(lane, limit, now).map(|turn| (turn - now).as_secs());
        assert_eq!(["a"; 5].map(wait), [Some(0), Some(0), Some(6), Some(6), None]);
        pace.pause("b", Duration::from_secs(3), now);
        pace.pause("c", Duration::MAX, now);
        assert_eq!(["b", "c", "d"].map(wait), [Some(3), None, Some(0)]);
    }
}
