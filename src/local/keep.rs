//! The upkeep that a long-lived process does. One at a time keeps the ledger, and another takes over when it exits.

use std::{
    fs::{File, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use arc_swap::ArcSwap;
use async_trait::async_trait;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio_util::task::AbortOnDropHandle;

use super::Home;
use crate::{
    engine::{Domain, Rules},
    keeper::{LEDGER_FILE, Site, Tally, journal::Journal, prune::Pruner, scheduler, sources::Sources},
    ledger::{Fact, Head},
};

pub(super) const LEDGER_LOCK: &str = "ledger.lock";
const ANCHOR: &str = "ledger-head";
/// How often a lock is tried, and the rules are looked at.
pub(super) const ROUND: Duration = Duration::from_millis(250);

type RuleVersions = Box<dyn Fn() -> BoxStream<'static, Arc<Rules>> + Send + Sync>;

struct HomeSite {
    home: Home,
    versions: RuleVersions,
}

#[async_trait]
impl Site for HomeSite {
    async fn anchor(&self) -> anyhow::Result<Option<Head>> {
        self.home.anchor().await
    }

    async fn set_anchor(&self, head: &Head) -> anyhow::Result<()> {
        Ok(self.home.database.set_mark(ANCHOR, head.to_string()).await?)
    }

    fn rules(&self) -> BoxStream<'static, Fact> {
        let facts = |rules: Arc<Rules>| [Fact::settings(&rules.settings), Fact::policy(rules.policy.hash(), None)];
        (self.versions)().map(facts).flat_map(stream::iter).boxed()
    }
}

/// The rules in force, and then each version that replaces them.
fn versions(rules: Arc<ArcSwap<Rules>>) -> BoxStream<'static, Arc<Rules>> {
    let next = |(rules, last): (Arc<ArcSwap<Rules>>, Option<Arc<Rules>>)| async move {
        loop {
            let current = rules.load_full();
            if !last.as_ref().is_some_and(|last| Arc::ptr_eq(last, &current)) {
                return Some((current.clone(), (rules, Some(current))));
            }
            tokio::time::sleep(ROUND).await;
        }
    };
    stream::unfold((rules, None), next).boxed()
}

impl Home {
    pub fn ledger(&self) -> PathBuf {
        self.dir.join(LEDGER_FILE)
    }

    /// The ledger's head as the database has it, which shows a removed tail.
    pub async fn anchor(&self) -> anyhow::Result<Option<Head>> {
        let head = self.database.mark(ANCHOR).await?.map(|head| head.parse::<Head>()).transpose();
        head.map_err(anyhow::Error::msg).context("cannot read the ledger's head in the database")
    }

    /// Opens a file in the folder, and creates it, for its owner alone, if there is none.
    pub(super) fn private_file(&self, name: &str) -> anyhow::Result<File> {
        let path = self.dir.join(name);
        let opened = File::options().append(true).create(true).mode(0o600).open(&path);
        opened.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Held until it is dropped or the process ends, however that happens. `None` while another holds it.
    pub(super) fn try_lock(&self, name: &str) -> anyhow::Result<Option<File>> {
        let file = self.private_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {name}")),
        }
    }

    /// For the holder of [`LEDGER_LOCK`].
    pub(super) fn keepers(&self, versions: RuleVersions) -> anyhow::Result<(Journal, Pruner)> {
        self.private_file(LEDGER_FILE)?;
        let sources = Sources { records: self.records(), site: Arc::new(HomeSite { home: self.clone(), versions }) };
        let (writer, journal) = Journal::new(self.ledger(), sources, Tally::default());
        Ok((writer, Pruner { records: self.records(), journal, tally: Tally::default() }))
    }

    /// Settles the entries of `domains`, and takes its turn at the ledger, pruning and Slack. Never ends.
    pub async fn keep(&self, rules: Arc<ArcSwap<Rules>>, domains: Vec<Arc<dyn Domain>>) {
        // Cards, and the answers of any door in this process, must name this gate.
        self.adopt();
        let (records, settings) = (self.records(), Arc::new(ArcSwap::new(rules.load().settings.clone())));
        let reload = async {
            let mut versions = versions(rules.clone());
            while let Some(current) = versions.next().await {
                settings.store(current.settings.clone());
            }
        };
        let ledger = async {
            loop {
                if let Err(error) = self.keep_ledger(rules.clone(), &settings).await {
                    tracing::error!(error = format!("{error:#}"), "cannot keep the ledger");
                    tokio::time::sleep(40 * ROUND).await;
                }
                tokio::time::sleep(ROUND).await;
            }
        };
        tokio::join!(reload, ledger, scheduler::run(&records, domains, settings.clone()), self.keep_slack(&settings));
    }

    /// Returns at once if it is another process's turn.
    async fn keep_ledger(
        &self,
        rules: Arc<ArcSwap<Rules>>,
        settings: &ArcSwap<crate::gate::Settings>,
    ) -> anyhow::Result<()> {
        let Some(_lock) = self.try_lock(LEDGER_LOCK)? else { return Ok(()) };
        let (writer, pruner) = self.keepers(Box::new(move || versions(rules.clone())))?;
        tokio::select! {
            stopped = AbortOnDropHandle::new(tokio::spawn(writer.run())) => stopped.context("the journal stopped"),
            () = pruner.run(settings) => Ok(()),
        }
    }
}
