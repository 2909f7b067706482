//! The upkeep that a short-lived command does for itself, since no other process need be running.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io::{BufReader, Read, Seek},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    HOME_VARIABLE, Home,
    keep::{LEDGER_LOCK, ROUND},
};
use crate::{
    engine::{Domain, Rules, Settler},
    gate::{Entry, text::inert},
    host::{Elsewhere, Host, Hosted, Replayable},
    keeper::LEDGER_FILE,
    ledger::{Head, Reader, Scribe},
};

/// How long another process may take to write the ledger file.
const PATIENCE: Duration = Duration::from_secs(30);
const TIDY_EVERY: Duration = Duration::from_mins(5);

pub struct Upkeep {
    pub home: Home,
    rules: Arc<ArcSwap<Rules>>,
    domains: Vec<Arc<dyn Domain>>,
    settler: Settler,
    /// The entries whose trouble has been told.
    troubled: parking_lot::Mutex<HashSet<String>>,
}

impl Upkeep {
    pub fn start(home: Home, replayable: &[Arc<dyn Replayable>]) -> anyhow::Result<Self> {
        let rules = home.follow_rules()?;
        let domains = Hosted::all(Some(&Arc::new(Host::start(home.records(), rules.clone()))), replayable);
        let settings = Arc::new(ArcSwap::new(rules.load().settings.clone()));
        let settler = Settler::start(home.records(), domains.clone(), settings);
        Ok(Self { home, rules, domains, settler, troubled: Default::default() })
    }

    /// Goes on as a long-lived process. Never ends.
    pub async fn keep(&self) {
        self.home.keep(self.rules.clone(), self.domains.clone()).await;
    }

    /// Moves one entry as far as it can go now. One that is stuck stays open, with a warning.
    pub async fn advance(&self, id: &str) {
        if let Err(error) = self.settler.advance(id, None).await
            && !error.is::<Elsewhere>()
            && self.troubled.lock().insert(id.to_owned())
        {
            eprintln!("warning: cannot settle {id} yet: {}", inert(&format!("{error:#}"), 1000));
        }
    }

    /// Ends what has expired, and runs what has been approved.
    pub async fn settle(&self) -> anyhow::Result<()> {
        let (records, mut open) = (self.home.records(), BTreeSet::new());
        for stage in ["Pending", "Executing", "Admitted"] {
            open.extend(records.entries.list_where("status.stage", stage).await?.into_iter().map(|entry| entry.name));
            // A door ends a pass itself, and leaves the approval behind.
            let requests = records.approvals.list_where("status.phase", stage).await?;
            open.extend(requests.into_iter().map(|request| request.name));
        }
        for id in open {
            self.advance(&id).await;
        }
        Ok(())
    }

    /// Settles, writes the ledger file and prunes. Says whether it did the last two, or another process has them in hand.
    pub async fn tidy(&self) -> anyhow::Result<bool> {
        self.settle().await?;
        let Some(_lock) = self.home.try_lock(LEDGER_LOCK)? else { return Ok(false) };
        let rules = self.rules.load_full();
        let settings = rules.settings.clone();
        let (writer, pruner) = self.home.keepers(Box::new(move || stream::iter([rules.clone()]).boxed()))?;
        let written = tokio::spawn(writer.catch_up());
        let pruned = pruner.round(settings, true).await;
        drop(pruner);
        written.await??;
        pruned.map(|()| true)
    }

    /// The ledger file, holding at least every entry of this moment, and an anchor that it must also hold.
    pub async fn ledger(&self) -> anyhow::Result<(impl Read + Send + use<>, Option<Head>)> {
        let (path, started, mut owed) = (self.home.ledger(), Instant::now(), None);
        loop {
            let is_current = self.tidy().await?;
            // First, since the file only grows and is then sure to hold it.
            let anchor = self.home.anchor().await?;
            if !is_current && owed.is_none() {
                owed = Some(self.home.records().entries.list().await?);
            }
            self.home.private_file(LEDGER_FILE)?;
            // One handle throughout, since a rotation may put another file in this one's place.
            let mut file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
            let length = file.metadata()?.len();
            if is_current || holds((&file).take(length), owed.as_deref().unwrap_or_default())? {
                file.rewind()?;
                return Ok((file.take(length), anchor));
            }
            ensure!(
                started.elapsed() < PATIENCE,
                "the process that keeps {} is not writing it; stop it, or read the file as it is with --file",
                path.display()
            );
            tokio::time::sleep(ROUND).await;
        }
    }
}

/// Whether `file` ends with a whole line, and lacks nothing about `entries`.
fn holds(file: impl Read, entries: &[Entry]) -> anyhow::Result<bool> {
    let live: HashSet<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    let mut reader = Reader::new(BufReader::with_capacity(1 << 18, file));
    let (mut scribe, _) = Scribe::resume(&mut reader, &live, &Head::default(), Timestamp::now())?;
    entries.iter().for_each(|entry| scribe.entry(entry));
    Ok(scribe.unwritten().is_empty())
}

impl Home {
    /// For a process that has no time for upkeep: every few minutes, starts one that does it and exits.
    pub fn tidy_in_background(&self) -> anyhow::Result<()> {
        let clock = self.private_file(LEDGER_LOCK)?;
        if clock.metadata()?.modified()?.elapsed().is_ok_and(|age| age < TIDY_EVERY) {
            return Ok(());
        }
        clock.set_modified(SystemTime::now())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--local", "serve", "--once"]).env(HOME_VARIABLE, &self.dir).process_group(0);
        // Whoever waits for this process's output must not wait for that one's.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(drop).context("cannot start the upkeep")
    }
}
