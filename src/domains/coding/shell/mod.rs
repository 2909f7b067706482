//! Follows a shell script as far as its text says what it does, and flags the rest as unknown.

mod arguments;
mod cluster;
mod expand;
mod git;
mod install;
mod network;
mod programs;
mod syntax;
mod words;
mod wrappers;

use std::{collections::HashMap, path::PathBuf};

use super::{Inspection, UNKNOWN, files::Access};

/// The only variables taken from the hook's environment. Others could carry a secret into the ledger.
const INHERITED: [&str; 5] = ["BLASTGATE_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "KUBECONFIG", "TMPDIR"];
const LONGEST_VALUE: usize = 4096;

/// What a subshell gets a copy of.
#[derive(Clone)]
struct Scope {
    cwd: PathBuf,
    variables: HashMap<String, String>,
}

struct Shell<'a, 'p> {
    found: &'a mut Inspection<'p>,
    /// The whole script, as the agent wrote it.
    whole: &'a str,
    scope: Scope,
    /// How deep the walk is in syntax, and in commands that run commands.
    depth: usize,
    /// The kubeconfig on disk no longer says who a later command runs as.
    identity_changed: bool,
}

/// One program, with its words expanded.
#[derive(Clone, Copy)]
struct Command<'a> {
    /// Without its directory.
    program: &'a str,
    words: &'a [String],
    /// The text of its here-document or here-string.
    input: Option<&'a str>,
}

pub(super) fn inspect(script: &str, found: &mut Inspection<'_>) {
    let inherited = INHERITED.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)));
    let home = ("HOME".to_owned(), found.place.user_home.to_string_lossy().into_owned());
    let scope = Scope { cwd: found.place.cwd.clone(), variables: inherited.chain([home]).collect() };
    Shell { found, whole: script, scope, depth: 0, identity_changed: false }.script(script);
}

impl Shell<'_, '_> {
    fn variable(&self, name: &str) -> String {
        match self.scope.variables.get(name) {
            Some(value) => value.clone(),
            None if name == "PWD" => self.scope.cwd.to_string_lossy().into_owned(),
            None => UNKNOWN.into(),
        }
    }

    /// Branches are not followed, so a variable that is given two values could hold either.
    fn assign(&mut self, name: &str, value: String) {
        let differs = !INHERITED.contains(&name) && self.scope.variables.get(name).is_some_and(|was| *was != value);
        let value = if differs || value.len() > LONGEST_VALUE { UNKNOWN.into() } else { value };
        self.scope.variables.insert(name.to_owned(), value);
    }

    fn in_subshell(&mut self, run: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        run(self);
        self.scope = outer;
    }

    fn touch(&mut self, word: &str, access: Access<'_>) {
        if !word.is_empty() {
            self.found.touch(&self.scope.cwd.join(word), access);
        }
    }
}
