//! Files in declared folders.
//!
//! A call becomes a [`plan::Plan`]: a list of steps, each with what it expects to find and what it leaves.
//! The radius, the check for staleness, the evidence and the undo are all read from that list.

mod act;
mod config;
mod describe;
mod diff;
mod disk;
mod plan;
mod protection;
mod read;
mod select;
mod step;
mod tools;
mod undo;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use config::{Config, ScopeConfig};

use self::config::Scope;
use crate::gate::{redact::shown, text::inert};

/// The most files, links and folders that one call may change.
const MOST_NODES: usize = 10_000;
/// The most entries that are looked at in one walk.
const MOST_WALKED: usize = 1_000_000;
const LONGEST_PATH: usize = 1024;
/// The largest file that is written or edited as text.
const LARGEST_TEXT: usize = 4 << 20;
/// The most old content that is kept for undo. In base64 it still fits a stored document.
const LARGEST_SNAPSHOT: u64 = 16 << 20;

/// The default has no scopes. It still runs approved acts and undoes them, since each carries its own scope.
#[derive(Default)]
pub struct Filesystem {
    scopes: Arc<[Scope]>,
}

impl Filesystem {
    /// A scope's relative path starts at `base`.
    /// `gate_paths` are the gate's own files and folders, which no call may read or change.
    pub fn new(config: &Config, base: &Path, gate_paths: &[PathBuf]) -> anyhow::Result<Self> {
        Ok(Self { scopes: config.open(base, gate_paths)?.into() })
    }
}

/// Why a call goes no further. The text is safe for a record.
#[derive(Debug)]
enum Halt {
    /// The agent is told, and nothing is recorded.
    Mistake(String),
    Refused(String),
    Tampers(String),
}

impl Halt {
    fn at(path: &str, problem: impl std::fmt::Display) -> Self {
        Self::Mistake(format!("{}: {problem}", named(path)))
    }

    fn into_reason(self) -> String {
        let (Self::Mistake(reason) | Self::Refused(reason) | Self::Tampers(reason)) = self;
        reason
    }
}

/// A path as records show it. Redacted as a whole, an ordinary long one would pass for a token.
fn named(path: &str) -> String {
    if path.is_empty() {
        return ".".into();
    }
    let parts: Vec<_> = path.split('/').take(200).map(|part| shown(part, 255)).collect();
    inert(&parts.join("/"), 400).into_owned()
}

/// Paths within a scope are relative, with no `.` or `..`. The scope's own folder is the empty path.
fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The path, then each folder above it, up to the scope's own.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

/// File calls block, so they stay off the runtime's own threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| format!("the work on the files broke off: {error}"))
}
