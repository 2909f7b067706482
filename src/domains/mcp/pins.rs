//! The definitions that a person has accepted, in a lock file beside the configuration.
//!
//! The gateway only ever reads the file, so replicas agree and it may be mounted read-only.

use std::{
    collections::BTreeMap,
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Definition;

const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    version: u64,
    /// Whole definitions, by server and tool, so that a change can be reviewed as a diff.
    pub servers: BTreeMap<String, BTreeMap<String, Value>>,
}

impl Lock {
    pub fn beside(config: &Path) -> PathBuf {
        config.with_added_extension("lock")
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let text = match std::fs::read_to_string(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    return Ok(Self { version: VERSION, servers: BTreeMap::new() });
                }
                other => other?,
            };
            let lock: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            ensure!(lock.version == VERSION, "it has version {}, and this release reads {VERSION}", lock.version);
            Ok(lock)
        };
        read().with_context(|| format!("cannot read the pins in {}", path.display()))
    }

    pub fn text(&self) -> anyhow::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            file.write_all(self.text()?.as_bytes())?;
            file.as_file().set_permissions(std::fs::Permissions::from_mode(0o644))?;
            file.persist(path)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}; --print prints it instead", path.display()))
    }
}

pub struct Pins {
    path: PathBuf,
    lock: RwLock<Lock>,
}

impl Pins {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        Ok(Self { lock: RwLock::new(Lock::read(&path)?), path })
    }

    /// An error says why the definition is not the accepted one.
    pub fn check(&self, server: &str, definition: &Definition) -> Result<(), &'static str> {
        let compare = |lock: &Lock| match lock.servers.get(server).and_then(|tools| tools.get(&*definition.tool.name)) {
            Some(pinned) if *pinned == definition.pinned => Ok(()),
            Some(_) => Err("its definition has changed since a person accepted it"),
            None => Err("no person has accepted its definition yet"),
        };
        if compare(&self.lock.read()).is_ok() {
            return Ok(());
        }
        // Someone may have accepted it since the file was read.
        match Lock::read(&self.path) {
            Ok(lock) => *self.lock.write() = lock,
            Err(error) => tracing::warn!("{error:#}"),
        }
        compare(&self.lock.read())
    }
}
