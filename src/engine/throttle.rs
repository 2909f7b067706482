//! Keeps a flood of refused requests away from the store. Writes that are let through are bounded by the caps.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Intake, Store, by_agent::ByAgent};
use crate::gate::{Mode, Run, RunSpec};

/// How many of one agent's requests a process refuses or parks in a row, and how many more each second.
pub const REFUSAL_BURST: u32 = 1000;
pub const REFUSALS_PER_SECOND: u32 = 20;
/// The least time between two writes of one agent's count.
const COUNT_EVERY: Duration = Duration::from_secs(5);

struct Bucket {
    tokens: f64,
    filled: Instant,
}

impl Default for Bucket {
    fn default() -> Self {
        Self { tokens: REFUSAL_BURST.into(), filled: Instant::now() }
    }
}

impl Bucket {
    fn level(&self, now: Instant) -> f64 {
        let earned = now.duration_since(self.filled).as_secs_f64() * f64::from(REFUSALS_PER_SECOND);
        (self.tokens + earned).min(REFUSAL_BURST.into())
    }

    fn is_full(&self) -> bool {
        self.level(Instant::now()) >= REFUSAL_BURST.into()
    }

    fn take(&mut self, now: Instant) -> bool {
        (self.tokens, self.filled) = (self.level(now), now);
        let taken = self.tokens >= 1.0;
        self.tokens -= f64::from(u8::from(taken));
        taken
    }
}

pub(super) struct Throttle {
    buckets: ByAgent<Bucket>,
    runs: Arc<dyn Store<RunSpec>>,
    /// The agents whose count was written a moment ago, and their attempts since.
    uncounted: Arc<Mutex<HashMap<String, u64>>>,
}

impl Throttle {
    pub fn new(runs: Arc<dyn Store<RunSpec>>) -> Self {
        Self { buckets: ByAgent::default(), runs, uncounted: Arc::default() }
    }

    /// Counts on the agent's run an attempt that gets no entry: the first at once, and those that follow it in batches.
    pub async fn count(&self, agent: &str) {
        if *self.uncounted.lock().entry(agent.to_owned()).and_modify(|attempts| *attempts += 1).or_default() > 0 {
            return;
        }
        let first = Timestamp::now();
        let (runs, uncounted, theirs) = (self.runs.clone(), self.uncounted.clone(), agent.to_owned());
        tokio::spawn(async move {
            loop {
                let since = Timestamp::now();
                tokio::time::sleep(COUNT_EVERY).await;
                let attempts = {
                    let mut uncounted = uncounted.lock();
                    let Some(attempts @ 1..) = uncounted.remove(&theirs) else { return };
                    uncounted.insert(theirs.clone(), 0);
                    attempts
                };
                add(&runs, &theirs, attempts, since).await;
            }
        });
        add(&self.runs, agent, 1, first).await;
    }
}

/// The attempts have been refused whether or not this works, and a run that opened after them is not theirs.
async fn add(runs: &Arc<dyn Store<RunSpec>>, agent: &str, attempts: u64, since: Timestamp) {
    let edit = |run: &mut Run| {
        run.status.refused_attempts += attempts;
        run.status.opened_at <= since
    };
    if let Err(error) = runs.update(&Run::name_for(agent), edit).await {
        tracing::warn!(agent, attempts, %error, "cannot count refused attempts");
    }
}

/// Leave to submit one request. It is spent, unless given back.
pub struct Permit<'a> {
    throttle: &'a Throttle,
    agent: &'a str,
}

impl Permit<'_> {
    /// For a request that was let through.
    pub fn give_back(self) {
        self.throttle.buckets.with(self.agent, Bucket::is_full, |bucket| bucket.tokens += 1.0);
    }
}

impl Intake {
    /// A door asks for this before it assesses a request. Without one, the request is turned away: it is counted on
    /// the run, and is no proposal.
    pub async fn permit<'a>(&'a self, agent: &'a str) -> Option<Permit<'a>> {
        let throttle = &self.throttle;
        let taken = throttle.buckets.with(agent, Bucket::is_full, |bucket| bucket.take(Instant::now()));
        if taken || self.rules.load().settings.mode_for(agent) == Mode::Audit {
            return Some(Permit { throttle, agent });
        }
        throttle.count(agent).await;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_burst_then_its_rate_and_saves_no_more_than_the_burst() {
        let (mut bucket, start) = (Bucket::default(), Instant::now());
        assert!(bucket.is_full());
        let mut taken = |second| (0..5000).filter(|_| bucket.take(start + Duration::from_secs(second))).count() as u32;
        assert_eq!(
            [taken(0), taken(0), taken(3), taken(86_400)],
            [REFUSAL_BURST, 0, 3 * REFUSALS_PER_SECOND, REFUSAL_BURST]
        );
        assert!(!bucket.is_full());
    }
}
