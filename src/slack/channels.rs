//! Keeps the gate out of channels that outsiders can read.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::slack_api::{
    Api, Error,
    pace::{Limit, Pace},
    require_internal,
};

const RECENT: Duration = Duration::from_secs(5);
/// Of the 50 that Slack allows. The rest are kept for clicks.
const CHECKS_FOR_CARDS: Limit = Limit(30, Duration::from_secs(60));

type Checked = Result<(), Error>;

/// The latest check of each channel, so that neither a burst nor a broken channel uses up the checks that clicks need.
#[derive(Default)]
pub struct Clearances {
    latest: Mutex<HashMap<String, (Instant, Checked)>>,
    pace: Pace,
}

impl Clearances {
    pub async fn for_click(&self, api: &Api, channel: &str) -> Result<(), Error> {
        let checked = require_internal(api, channel).await;
        if !checked.as_ref().is_err_and(Error::is_passing) {
            self.latest.lock().insert(channel.to_owned(), (Instant::now(), checked.clone()));
        }
        checked
    }

    /// A recent refusal always stands. A recent pass does unless `afresh`.
    pub async fn for_card(&self, api: &Api, channel: &str, afresh: bool) -> Result<(), Error> {
        let latest = self.latest.lock().get(channel).filter(|(at, _)| at.elapsed() < RECENT).cloned();
        if let Some((_, checked)) = latest.filter(|(_, checked)| checked.is_err() || !afresh) {
            return checked;
        }
        let turn = self.pace.book("cards", CHECKS_FOR_CARDS, Instant::now());
        tokio::time::sleep_until(turn.ok_or(Error::Unavailable("cards must wait for its rate limit".into()))?).await;
        self.for_click(api, channel).await
    }
}
