//! The gate on one machine, with no cluster and no daemon: a folder that every process shares.

mod keep;
mod rules;
mod slack;
mod upkeep;
mod user;

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

pub use upkeep::Upkeep;
pub use user::User;

use crate::{
    advice,
    engine::Records,
    store::sqlite::{self, Database},
};

pub const HOME_VARIABLE: &str = "BLASTGATE_HOME";
const USUAL: &str = "~/.blastgate";
const DATABASE: &str = "records.db";

/// The folder with the settings, the policy, the records and the ledger. Cheap to clone.
#[derive(Clone)]
pub struct Home {
    dir: PathBuf,
    database: Database,
}

/// What to call this gate when `clusterName` does not say.
pub fn machine() -> String {
    whoami::fallible::hostname().unwrap_or_else(|_| "this machine".into())
}

fn make_private(dir: &Path) -> anyhow::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.with_context(|| format!("cannot create the folder {}", dir.display()))
}

impl Home {
    /// Where the folder is: `dir`, else `$BLASTGATE_HOME`, else `~/.blastgate`.
    pub fn locate(dir: Option<&Path>) -> anyhow::Result<PathBuf> {
        let named = dir.map(PathBuf::from).or_else(|| std::env::var_os(HOME_VARIABLE).map(PathBuf::from));
        let named = named.filter(|dir| !dir.as_os_str().is_empty()).unwrap_or_else(|| USUAL.into());
        // A client's JSON configuration passes through no shell.
        let Ok(rest) = named.strip_prefix("~") else { return Ok(std::path::absolute(named)?) };
        Ok(std::env::home_dir().with_context(|| format!("you have no home folder: set {HOME_VARIABLE}"))?.join(rest))
    }

    /// Opens the folder that [`Home::locate`] finds, and creates it on first use.
    pub fn open(dir: Option<&Path>) -> anyhow::Result<Self> {
        let dir = Self::locate(dir)?;
        make_private(&dir)?;
        Ok(Self { database: Database::open(&dir.join(DATABASE))?, dir })
    }

    /// Makes this the gate that every command in this process's advice leads to.
    pub fn adopt(&self) {
        let is_usual = Self::locate(Some(Path::new(USUAL))).is_ok_and(|usual| usual == self.dir);
        let dir = self.dir.to_string_lossy();
        let quoted = shlex::try_quote(&dir).unwrap_or_default();
        advice::point_to_laptop(if is_usual { String::new() } else { format!("{HOME_VARIABLE}={quoted} ") });
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The gate's own access: nothing written through this is stamped.
    pub fn records(&self) -> Records {
        sqlite::records(&self.database)
    }
}
