//! Writes the ledger file and anchors its head. Nothing else waits for it, so a failing volume stops only pruning.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::block_in_place,
    time::{Instant, MissedTickBehavior},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Site, Tally,
    rotate::Order,
    sources::{Sighting, Sources},
    volume::Volume,
};
use crate::ledger::{Head, Scribe};

/// The most records that share one fsync.
const BATCH: usize = 256;
/// With this much unwritten, entries are left to wait in the store, where nothing prunes them.
const BACKLOG: usize = 8 << 20;
/// How often the file is looked at, and a failed write tried again.
const TICK: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const ANCHOR_PAUSE: Duration = Duration::from_millis(250);
/// The anchor is set again this often, in case something has emptied it.
const ANCHOR_REFRESH: Duration = Duration::from_secs(60);

/// How far the file is on disk.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub head: Head,
    /// `None` while the journal does not have the file open.
    pub length: Option<u64>,
    pub healthy: bool,
    /// Since when something has been waiting to be written.
    pub behind_since: Option<Instant>,
}

type Question = Box<dyn FnOnce(&Scribe) + Send>;
type Rotating = (Order, oneshot::Sender<anyhow::Result<u64>>);

/// The rest of the process's view of the journal.
#[derive(Clone)]
pub struct Handle {
    pub written: watch::Receiver<Written>,
    questions: mpsc::Sender<Question>,
    rotations: mpsc::Sender<Rotating>,
}

impl Handle {
    /// Looks at the scribe at a moment when all that it knows is on disk. While the volume fails, that is never.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Scribe) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.questions.send(Box::new(move |scribe| drop(reply.send(question(scribe))))).await;
        answer.await.context("the journal has stopped")
    }

    /// Returns how many bytes left the file.
    pub(super) async fn rotate(&self, order: Order) -> anyhow::Result<u64> {
        let (reply, answer) = oneshot::channel();
        let _ = self.rotations.send((order, reply)).await;
        answer.await.context("the journal has stopped")?
    }
}

pub struct Journal {
    path: PathBuf,
    sources: Sources,
    tally: Tally,
    written: watch::Sender<Written>,
    questions: mpsc::Receiver<Question>,
    rotations: mpsc::Receiver<Rotating>,
}

impl Journal {
    pub fn new(path: PathBuf, sources: Sources, tally: Tally) -> (Self, Handle) {
        let (written, watched) = watch::channel(Written { behind_since: Some(Instant::now()), ..Written::default() });
        let ((asking, questions), (ordering, rotations)) = (mpsc::channel(1), mpsc::channel(1));
        let journal = Self { path, sources, tally, written, questions, rotations };
        (journal, Handle { written: watched, questions: asking, rotations: ordering })
    }

    /// Blocks on the disk, so it needs a task of its own.
    pub async fn run(mut self) {
        let anchoring = keep_anchored(self.sources.site.clone(), self.written.subscribe(), self.tally.clone());
        let _anchoring = AbortOnDropHandle::new(tokio::spawn(anchoring));
        let mut pause = TICK;
        loop {
            let Err(error) = match self.open().await {
                Ok((volume, scribe)) => {
                    pause = TICK;
                    self.follow(volume, scribe).await
                }
                Err(error) => Err(error),
            };
            self.failed(&error);
            self.written.send_modify(|written| written.length = None);
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Writes and anchors what the store holds now, and then only answers questions, until no handle is left.
    pub async fn catch_up(mut self) -> anyhow::Result<()> {
        let (mut volume, mut scribe) = self.open().await?;
        let mut sightings = self.sources.listing();
        while let Some(sighting) = sightings.next().await {
            sighting(&mut scribe, Timestamp::now());
        }
        if !scribe.unwritten().is_empty() {
            let appended = block_in_place(|| volume.append(scribe.unwritten()));
            appended.with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        self.publish(&volume, &mut scribe);
        self.sources.site.set_anchor(scribe.head()).await?;
        while let Some(question) = self.questions.recv().await {
            question(&scribe);
        }
        Ok(())
    }

    fn failed(&self, error: &anyhow::Error) {
        tracing::error!(error = format!("{error:#}"), "cannot write the ledger; nothing is pruned until it can");
        self.tally.journal_failures.inc();
        self.written.send_modify(|written| {
            written.healthy = false;
            written.behind_since.get_or_insert_with(Instant::now);
        });
    }

    /// The lock comes first: an entry that is not listed afterwards is either gone, or too new to be in the file.
    async fn open(&self) -> anyhow::Result<(Volume, Scribe)> {
        let mut volume = block_in_place(|| Volume::open(&self.path))?;
        let live = self.sources.entry_names().await?;
        let own = self.written.borrow().head.clone();
        let anchor = if own.seq > 0 { own } else { self.sources.site.anchor().await?.unwrap_or_default() };
        let scribe = block_in_place(|| volume.resume(&live, &anchor))?;
        Ok((volume, scribe))
    }

    async fn follow(&mut self, mut volume: Volume, mut scribe: Scribe) -> anyhow::Result<std::convert::Infallible> {
        let mut entries = self.sources.entries().ready_chunks(BATCH);
        let mut facts = self.sources.facts().ready_chunks(BATCH);
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut due = true;
        loop {
            if due {
                block_in_place(|| self.flush(&mut volume, &mut scribe))?;
            }
            let behind = scribe.unwritten().len();
            let sightings: Vec<Sighting> = tokio::select! {
                Some(batch) = entries.next(), if behind < BACKLOG => batch,
                // These are few, and can be gone from the store before the volume is back.
                Some(batch) = facts.next() => batch,
                Some(question) = self.questions.recv(), if behind == 0 => {
                    block_in_place(|| self.flush(&mut volume, &mut scribe))?;
                    question(&scribe);
                    continue;
                }
                Some((order, reply)) = self.rotations.recv(), if behind == 0 => {
                    let _ = reply.send(block_in_place(|| self.rotate(&order, &mut volume, &mut scribe)));
                    Vec::new()
                }
                _ = ticks.tick() => Vec::new(),
            };
            due = behind == 0 || sightings.is_empty();
            let now = Timestamp::now();
            sightings.into_iter().for_each(|sighting| sighting(&mut scribe, now));
        }
    }

    /// Lines that cannot be written stay with the scribe. An error means that the file must be read again.
    fn flush(&self, volume: &mut Volume, scribe: &mut Scribe) -> anyhow::Result<()> {
        ensure!(volume.is_intact(), "{} was changed or removed by something else", self.path.display());
        if !scribe.unwritten().is_empty() {
            self.written.send_modify(|written| written.behind_since = written.behind_since.or(Some(Instant::now())));
            if let Err(error) = volume.append(scribe.unwritten()) {
                self.failed(&error.into());
                return Ok(());
            }
        }
        self.publish(volume, scribe);
        Ok(())
    }

    /// The line that says what goes is on disk before anything does, so a crash between them loses nothing.
    fn rotate(&self, order: &Order, volume: &mut Volume, scribe: &mut Scribe) -> anyhow::Result<u64> {
        let Some(offset) = order.announce(volume, scribe)? else { return Ok(0) };
        self.flush(volume, scribe)?;
        ensure!(scribe.unwritten().is_empty(), "the file cannot be written");
        volume.keep_from(offset).context("cannot copy the lines that stay")?;
        self.publish(volume, scribe);
        Ok(offset)
    }

    /// To be called once the scribe's lines are on disk.
    fn publish(&self, volume: &Volume, scribe: &mut Scribe) {
        let (head, length) = (scribe.head().clone(), Some(volume.length()));
        self.written.send_replace(Written { head, length, healthy: true, behind_since: None });
        self.sources.site.wrote(&scribe.take_unwritten());
    }
}

async fn keep_anchored(site: Arc<dyn Site>, mut written: watch::Receiver<Written>, tally: Tally) {
    let mut anchored = Head::default();
    loop {
        let moved = written.wait_for(|written| written.head != anchored);
        let _ = tokio::time::timeout(ANCHOR_REFRESH, moved).await.map(drop);
        let head = written.borrow().head.clone();
        if head.seq > 0 {
            match site.set_anchor(&head).await {
                Ok(()) => {
                    tally.anchored_seq.set(head.seq as i64);
                    anchored = head;
                }
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot anchor the ledger's head");
                    tokio::time::sleep(5 * TICK).await;
                }
            }
        }
        tokio::time::sleep(ANCHOR_PAUSE).await;
    }
}
