//! What every session shares.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use futures::future::join_all;
use parking_lot::Mutex;
use rmcp::model::ServerNotification;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Caller, Config, ToolSet, callers::Identity, config::Http};
use crate::{
    domains::mcp::{Pins, Upstream},
    engine::{Records, Rules, Vault},
    host::{Host, Tool, Toolbox},
};

/// How many requests one caller may have in progress.
pub const MOST_AT_ONCE: usize = 64;

/// The tools of a built-in domain.
pub(super) struct Offered {
    pub set: ToolSet,
    pub toolbox: Arc<dyn Toolbox>,
    pub tools: Vec<Tool>,
}

pub struct Gateway {
    pub host: Arc<Host>,
    pub(super) vault: Arc<dyn Vault>,
    pub(super) hold: Duration,
    pub(super) http: Http,
    pub(super) pins: Pins,
    pub(super) built_in: Vec<Offered>,
    pub(super) news: broadcast::Sender<ServerNotification>,
    /// By server: the URIs that it listed, and its templates.
    pub(super) claims: Mutex<HashMap<String, Vec<String>>>,
    /// Cancelled once no further write may start.
    pub(super) stopping: CancellationToken,
    pub(super) writes: TaskTracker,
    upstreams: Vec<Arc<Upstream>>,
    turns: Mutex<HashMap<Identity, Arc<Semaphore>>>,
}

impl Gateway {
    /// Starts connecting to the servers, and waits for none of them.
    pub fn start(
        config: &Config,
        records: Records,
        rules: Arc<ArcSwap<Rules>>,
        toolboxes: Vec<(ToolSet, Arc<dyn Toolbox>)>,
    ) -> anyhow::Result<Arc<Self>> {
        let news = broadcast::Sender::new(256);
        let (upstreams, pins) = (config.upstreams(&news)?, Pins::open(config.lock())?);
        upstreams.iter().for_each(Upstream::start);
        let built_in = toolboxes.into_iter().map(|(set, toolbox)| Offered { set, tools: toolbox.tools(), toolbox });
        Ok(Arc::new(Self {
            vault: records.vault.clone(),
            host: Arc::new(Host::start(records, rules)),
            hold: config.hold(),
            http: config.http.clone(),
            pins,
            built_in: built_in.collect(),
            news,
            claims: Mutex::default(),
            stopping: CancellationToken::new(),
            writes: TaskTracker::new(),
            upstreams,
            turns: Mutex::default(),
        }))
    }

    /// Lets held calls go, waits until the running ones are recorded, and ends the servers.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.writes.close();
        tokio::join!(self.writes.wait(), self.host.stop_replaying());
        join_all(self.upstreams.iter().map(|upstream| upstream.close())).await;
    }

    /// The only way to the servers, so that the Slack key reaches none.
    pub(super) fn upstreams(&self, caller: &Caller) -> &[Arc<Upstream>] {
        if caller.tools == ToolSet::Full { &self.upstreams } else { &[] }
    }

    pub(super) fn has_upstreams(&self) -> bool {
        !self.upstreams.is_empty()
    }

    /// The server that a tool's or a prompt's name belongs to, and that server's own name for it.
    pub(super) fn route<'a>(&self, caller: &Caller, name: &'a str) -> Option<(&Arc<Upstream>, &'a str)> {
        let fitting = self.upstreams(caller).iter().filter_map(|it| Some((it, name.strip_prefix(&it.prefix)?)));
        fitting.min_by_key(|(_, rest)| rest.len())
    }

    pub(super) fn turn(&self, caller: &Caller) -> Option<OwnedSemaphorePermit> {
        let mut turns = self.turns.lock();
        let turns = turns.entry(caller.identity()).or_insert_with(|| Arc::new(Semaphore::new(MOST_AT_ONCE)));
        turns.clone().try_acquire_owned().ok()
    }
}
