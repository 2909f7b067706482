//! The folders that agents may work in.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Halt, named, protection};

/// Git and coding agents run the commands that these name, so a write to one could go round the gate.
const RUN_COMMANDS: [&str; 3] = [".git", ".claude", ".mcp.json"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// By name. Each is one system to caps, freezes, grants and standing rules.
    pub scopes: BTreeMap<String, ScopeConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScopeConfig {
    pub path: PathBuf,
    /// Patterns for what is protected besides what always is.
    #[serde(default)]
    pub protected: Vec<String>,
}

/// All that is needed to assess and run a call. Every payload holds a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scope {
    pub name: String,
    /// Absolute, with no link in it.
    pub root: String,
    pub protected: Vec<String>,
    /// The gate's own paths: absolute, and in lower case, since some file systems ignore it.
    pub guarded: Vec<String>,
}

impl Config {
    pub(super) fn open(&self, base: &Path, gate_paths: &[PathBuf]) -> anyhow::Result<Vec<Scope>> {
        ensure!(!self.scopes.is_empty(), "filesystem.scopes names no folder");
        let mut guarded = Vec::new();
        for path in gate_paths {
            guarded.extend(routes_to(path).with_context(|| format!("cannot locate {}", path.display()))?);
        }
        let mut scopes = Vec::<Scope>::new();
        for (name, config) in &self.scopes {
            let scope = config.open(name, base, &guarded).with_context(|| format!("filesystem.scopes.{name}"))?;
            let holds = |outer: &Scope, inner: &Scope| Path::new(&inner.root).starts_with(&outer.root);
            // A file in two scopes would have the weaker one's protection.
            match scopes.iter().find(|other| holds(other, &scope) || holds(&scope, other) || other.name == scope.name) {
                Some(other) => bail!("filesystem.scopes.{name} overlaps the scope {}", other.name),
                None => scopes.push(scope),
            }
        }
        Ok(scopes)
    }
}

impl ScopeConfig {
    fn open(&self, name: &str, base: &Path, guarded: &[String]) -> anyhow::Result<Scope> {
        let name = name.trim().to_lowercase();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(is_plain && (1..=63).contains(&name.len()), "a name takes 1 to 63 letters, digits or '-'");
        ensure!(!self.path.as_os_str().is_empty(), "path is empty");
        let typed = match self.path.strip_prefix("~") {
            Ok(rest) => std::env::home_dir().context("path starts with ~, and there is no home folder")?.join(rest),
            Err(_) => base.join(&self.path),
        };
        let root = typed.canonicalize().with_context(|| format!("cannot open {}", typed.display()))?;
        ensure!(root.is_dir(), "{} is not a folder", root.display());
        let mut protected: Vec<_> = self.protected.iter().map(|typed| protection::anchored(typed)).collect();
        // A pattern that spells out the scope's own folder would otherwise match nothing.
        let spellings = [&self.path, &typed, &root];
        for pattern in &self.protected {
            let inside = spellings.iter().find_map(|folder| Path::new(pattern.trim()).strip_prefix(folder).ok());
            let inside = inside.filter(|_| pattern.trim().starts_with(['/', '~']));
            protected.extend(inside.map(|rest| protection::anchored(&format!("/{}", rest.display()))));
        }
        protected.extend(RUN_COMMANDS.map(protection::anchored));
        protection::compile(&protected).context("protected")?;
        if self.path.iter().chain(&root).any(|part| protection::is_production(&part.to_string_lossy())) {
            protected.push("**".into());
        }
        let root = root.to_str().context("its path is not UTF-8")?.to_owned();
        Ok(Scope { name, root, protected, guarded: guarded.to_vec() })
    }
}

/// Where `path` really is, or will be, and where each link on the way to it is.
fn routes_to(path: &Path) -> std::io::Result<Vec<String>> {
    let (mut routes, mut reached) = (Vec::new(), PathBuf::new());
    for part in &std::path::absolute(path)? {
        reached.push(part);
        if reached.is_symlink() {
            routes.push(reached.clone());
        }
        reached = reached.canonicalize().unwrap_or(reached);
    }
    Ok(routes.iter().chain([&reached]).map(|route| route.to_string_lossy().to_lowercase()).collect())
}

impl Scope {
    pub fn is_guarded(&self, path: &str) -> bool {
        let whole = format!("{}/{path}", self.root).to_lowercase();
        self.guarded.iter().any(|guarded| Path::new(&whole).starts_with(guarded))
    }

    pub fn keep_off_the_gate(&self, path: &str) -> Result<(), Halt> {
        if self.is_guarded(path) {
            return Err(Halt::Tampers(format!("{} is one of the gate's own files", named(path))));
        }
        Ok(())
    }
}
