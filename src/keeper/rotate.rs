//! Removes the file's oldest lines, once the settings say that a copy holds them.

use std::time::Duration;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{journal::Handle, volume::Volume};
use crate::{
    gate::{Settings, spike::MEMORY},
    ledger::{Head, Rotation, Scribe},
};

const PAUSE: Duration = Duration::from_secs(1);
/// Each rotation copies the lines that stay, so those that age meanwhile wait this long.
const AGAIN_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Order {
    archived: Head,
    /// Lines from this time on stay.
    recent: Timestamp,
}

impl Order {
    fn of(settings: &Settings, now: Timestamp) -> anyhow::Result<Self> {
        let archived = settings.ledger.archived_through.parse().map_err(anyhow::Error::msg)?;
        // The spike rule reads its history from the file at each start.
        let history = MEMORY.max(settings.spike.learning.0);
        Ok(Self { archived, recent: if settings.spike.enabled { now - history } else { Timestamp::MAX } })
    }

    /// Has the scribe say which lines go. Returns where the rest starts, unless none go.
    pub(super) fn announce(&self, volume: &Volume, scribe: &mut Scribe) -> anyhow::Result<Option<u64>> {
        let plan = Rotation::plan(&mut volume.reader()?, scribe, &self.archived, self.recent)?;
        Ok(plan.map(|(rotation, offset)| {
            scribe.rotate(&rotation, Timestamp::now());
            offset
        }))
    }
}

/// Rotates at the start, whenever the settings that bear on it change, and daily.
pub(super) async fn run(journal: &Handle, settings: &ArcSwap<Settings>) {
    let mut last = None;
    loop {
        tokio::time::sleep(PAUSE).await;
        let settings = settings.load_full();
        let basis = (settings.ledger.clone(), settings.spike.clone());
        let is_done = last.as_ref().is_some_and(|(done, due)| *done == basis && Instant::now() < *due);
        if is_done || settings.ledger.archived_through.trim().is_empty() {
            continue;
        }
        last = Some((basis, Instant::now() + AGAIN_AFTER));
        match async { journal.rotate(Order::of(&settings, Timestamp::now())?).await }.await {
            Ok(bytes) => tracing::info!(bytes, "removed from the ledger file what is archived and no longer needed"),
            Err(error) => tracing::error!(error = format!("{error:#}"), "cannot act on ledger.archivedThrough"),
        }
    }
}
