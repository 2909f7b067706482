//! What a coding agent's tool call would do on the machine that it runs on.
//!
//! [`inspect`] runs before every call, so it opens no store and compiles nothing that the call does not need.

mod concern;
pub mod dependencies;
mod files;
pub mod paths;
mod request;
pub mod secrets;
mod shell;

use std::path::{Path, PathBuf};

pub use concern::{Concern, Hazard};
pub use files::read_text;
pub use request::{AGENT, Flagged};

use crate::gate::settings::Agents;
use files::Access;

/// Stands in a word for text that only running the command would give.
const UNKNOWN: char = '\u{fffd}';
/// Policy rules on each concern, so their number is bounded.
const MOST_CONCERNS: usize = 200;

/// Where a call is made. Every path is absolute.
pub struct Place<'a> {
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub user_home: PathBuf,
    pub gate_home: PathBuf,
    /// Reads who the cluster's agents are. Called only for a write to a cluster.
    pub agents: &'a dyn Fn() -> Option<Agents>,
}

pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub everywhere: bool,
}

pub enum Call<'a> {
    Shell(&'a str),
    /// Code in a language that the gate does not read.
    Code {
        language: &'a str,
        text: &'a str,
    },
    Read(PathBuf),
    Write {
        path: &'a Path,
        text: &'a str,
    },
    Edit {
        path: &'a Path,
        replacements: Vec<Replacement<'a>>,
    },
    Fetch(&'a str),
}

/// Everything about `call` that policy should rule on, gravest first. Nothing, if it is harmless.
pub fn inspect(call: &Call<'_>, place: &Place<'_>) -> Vec<Concern> {
    let mut found = Inspection { place, guards: paths::Guards::of(place), concerns: vec![], changed: vec![] };
    match call {
        Call::Shell(script) => {
            found.credentials("", script, "the command");
            shell::inspect(script, &mut found);
        }
        Call::Code { language, text } => {
            found.credentials("", text, "the command");
            found.code(language);
        }
        Call::Read(path) => found.touch(&place.cwd.join(path), Access::Read),
        Call::Write { path, text } => found.touch(&place.cwd.join(path), Access::Write(text)),
        Call::Edit { path, replacements } => found.edit(&place.cwd.join(path), replacements),
        Call::Fetch(url) => {
            found.credentials("", url, "the address");
            found.egress("fetches from", url);
        }
    }
    let mut concerns = found.concerns;
    concerns.sort_by(|a, b| (a.hazard, &a.name).cmp(&(b.hazard, &b.name)));
    concerns.dedup_by(|a, b| (a.hazard, &a.name, &a.message) == (b.hazard, &b.name, &b.message));
    if concerns.len() > MOST_CONCERNS {
        concerns.truncate(MOST_CONCERNS);
        let message = format!("it does more than {MOST_CONCERNS} things that need a look, and the rest are not listed");
        concerns.push(Concern::new(Hazard::RunUnknown, "many", message));
    }
    concerns
}

struct Inspection<'a> {
    place: &'a Place<'a>,
    guards: paths::Guards,
    concerns: Vec<Concern>,
    /// Files that the call changes, whose present contents therefore prove nothing.
    changed: Vec<PathBuf>,
}

impl Inspection<'_> {
    fn flag(&mut self, hazard: Hazard, name: &str, message: impl Into<String>) {
        self.concerns.push(Concern::new(hazard, name, message.into()));
    }

    fn unclear(&mut self, name: &str, why: &str) {
        self.flag(Hazard::RunUnknown, name, format!("the gate cannot tell what it does: {why}"));
    }

    fn code(&mut self, language: &str) {
        self.flag(Hazard::RunCode, language, format!("it runs {language} code, which the gate cannot read"));
    }

    fn credentials(&mut self, before: &str, after: &str, holder: &str) {
        for secret in secrets::added(before, after).iter().take(MOST_CONCERNS) {
            let message = format!("it puts {} in {holder}; read it from the environment instead", secret.kind);
            self.flag(Hazard::WriteCredential, holder, message);
        }
    }
}

/// Whether `word` is in a list that spaces separate.
fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
