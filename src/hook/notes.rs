//! One small file for each call whose entry is still open, so that the end of any other call costs no store.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::gate::text::short_code;

const VERSION: u32 = 1;
/// A note this old belongs to a session that ended without saying so.
const ABANDONED: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub v: u32,
    pub entry: String,
    /// The call was put to the person in Claude Code's prompt.
    pub asked: bool,
    pub subagent: Option<String>,
    /// The call's id, by which the transcript knows it.
    pub call: String,
    /// The entry was ended as not run. The note stays in case the call runs after all.
    pub given_up: bool,
}

impl Note {
    pub fn new(entry: String, call: &str, asked: bool, subagent: Option<String>) -> Self {
        Self { v: VERSION, entry, asked, subagent, call: call.into(), given_up: false }
    }
}

/// The notes of one session.
pub struct Notes {
    folder: PathBuf,
    session: String,
}

pub fn read(path: &Path) -> anyhow::Result<Option<Note>> {
    match std::fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        bytes => Ok(serde_json::from_slice(&bytes?).ok().filter(|note: &Note| note.v == VERSION)),
    }
}

pub fn write(path: &Path, note: &Note) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let bytes = serde_json::to_vec(note)?;
    written.and_then(|()| std::fs::write(path, bytes)).with_context(|| format!("cannot write {}", path.display()))
}

impl Notes {
    pub fn of(gate_home: &Path, session: &str) -> Self {
        Self { folder: gate_home.join("calls"), session: short_code(session, 12) }
    }

    pub fn path(&self, call: &str) -> PathBuf {
        self.folder.join(format!("{}-{}", self.session, short_code(call, 16)))
    }

    /// This session's, and those that other sessions abandoned.
    pub fn all(&self) -> Vec<PathBuf> {
        let is_old = |file: &std::fs::DirEntry| {
            file.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED))
        };
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        let ours = files.filter(|file| file.file_name().to_string_lossy().starts_with(&self.session) || is_old(file));
        ours.map(|file| file.path()).collect()
    }
}
