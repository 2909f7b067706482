//! The upkeep that every store needs, whichever process does it.

pub mod journal;
pub mod prune;
mod rotate;
pub mod scheduler;
pub mod sources;
mod volume;

use async_trait::async_trait;
use futures::stream::BoxStream;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};

use crate::ledger::{Fact, Head};

/// The name of the ledger file, wherever it is kept.
pub const LEDGER_FILE: &str = "ledger.jsonl";

/// What the journal needs of the place where it runs, besides the records.
#[async_trait]
pub trait Site: Send + Sync {
    /// The ledger's head, as it is kept apart from the file. `None` until a line has been anchored.
    async fn anchor(&self) -> anyhow::Result<Option<Head>>;
    async fn set_anchor(&self, head: &Head) -> anyhow::Result<()>;
    /// The settings and the policy in force, and then each change to them.
    fn rules(&self) -> BoxStream<'static, Fact>;
    /// Told of lines once they are on disk.
    fn wrote(&self, _lines: &[u8]) {}
}

/// What the upkeep counts, for a process that serves metrics.
#[derive(Clone, Default)]
pub struct Tally {
    pub anchored_seq: Gauge,
    pub journal_failures: Counter,
    pub pruned: Counter,
}
