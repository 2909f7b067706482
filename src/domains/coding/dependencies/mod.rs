//! Dependencies of Cargo, npm and Python projects: which are new, changed or unpinned, and whether they exist.

mod manifest;
mod registry;
mod sources;

use std::collections::HashSet;

pub use manifest::Manifest;
pub use registry::{Existence, confirm};

use super::{Concern, Hazard, UNKNOWN};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ecosystem {
    Cargo,
    Npm,
    Python,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The registry that the person's tool is set to use.
    Usual,
    /// One of the registries that Cargo's configuration names.
    Named(String),
    /// A URL, a repository, or a registry that the agent chose. The gate never calls it.
    Elsewhere(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dependency {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub requirement: String,
    pub source: Source,
    /// Something bounds which release gets installed.
    pub pinned: bool,
}

/// Whether a version requirement has an upper bound, as `1.2`, `^1`, `==1.2` and `>=1,<2` have.
fn is_bounded(requirement: &str) -> bool {
    requirement.split("||").all(|range| {
        let bounds = |part: &str| {
            part.trim_start_matches(['^', '~', '=', '<', ' ', 'v']).starts_with(|c: char| c.is_ascii_digit())
        };
        range.contains('<') || range.split(',').any(bounds)
    })
}

/// Whether a URL ends in a commit or a numbered tag.
fn names_revision(url: &str) -> bool {
    let is_fixed = |revision: &str| {
        revision.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            || (revision.len() >= 7 && revision.chars().all(|c| c.is_ascii_hexdigit()))
    };
    url.split(['#', '@']).skip(1).any(is_fixed) || [".whl", ".tgz", ".tar.gz"].iter().any(|end| url.ends_with(end))
}

impl Dependency {
    pub(super) fn new(ecosystem: Ecosystem, name: &str, requirement: &str) -> Self {
        let name = match ecosystem {
            Ecosystem::Python => name.to_lowercase().replace(['_', '.'], "-"),
            _ => name.to_owned(),
        };
        let requirement = requirement.trim().to_owned();
        Self { ecosystem, name, pinned: is_bounded(&requirement), requirement, source: Source::Usual }
    }

    fn at_url(ecosystem: Ecosystem, name: &str, url: &str) -> Self {
        let (source, pinned) = (Source::Elsewhere(url.into()), names_revision(url));
        Self { ecosystem, name: name.into(), requirement: String::new(), source, pinned }
    }

    /// A package as a command line or a requirements file names it. Nothing, for a local path.
    pub(super) fn parse(ecosystem: Ecosystem, typed: &str) -> Option<Self> {
        let typed = typed.trim();
        if typed.is_empty() || typed.starts_with(['.', '/', '~']) || typed.starts_with("file:") {
            return None;
        }
        if ecosystem == Ecosystem::Python {
            let end = typed.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c) && c != UNKNOWN);
            let (name, rest) = typed.split_at(end.unwrap_or(typed.len()));
            let rest = rest.split(';').next().unwrap_or_default();
            let rest = rest.split_once(']').map_or(rest, |(_extras, rest)| rest).trim_matches([' ', '(', ')']);
            return match rest.strip_prefix('@').map(str::trim) {
                Some(url) if url.contains("://") => Some(Self::at_url(ecosystem, name, url)),
                Some(version) => Some(Self::new(ecosystem, name, version)),
                None if rest.contains("://") => Some(Self::at_url(ecosystem, typed, typed)),
                None if rest.starts_with('/') || name.ends_with(".whl") => None,
                None => Some(Self::new(ecosystem, name, rest)),
            };
        }
        let split = typed.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
        let (name, requirement) = split.map_or((typed, ""), |at| (&typed[..at], &typed[at + 1..]));
        if name.contains(':') || (name.contains('/') && !name.starts_with('@')) {
            return Some(Self::at_url(ecosystem, typed, typed));
        }
        Self::declared(ecosystem, name, requirement)
    }

    /// A name with what `package.json` would give as its version.
    fn declared(ecosystem: Ecosystem, name: &str, requirement: &str) -> Option<Self> {
        match requirement.split_once(':') {
            Some(("npm", aliased)) if !aliased.contains("npm:") => Self::parse(ecosystem, aliased),
            Some(("file" | "link" | "workspace" | "portal" | "catalog", _)) => None,
            _ if requirement.starts_with(['.', '/', '$']) => None,
            _ if requirement.contains([':', '/']) => Some(Self::at_url(ecosystem, name, requirement)),
            _ => Some(Self::new(ecosystem, name, requirement)),
        }
    }

    /// `is_known` says that the project has some version of it already.
    pub(super) fn concern(self, is_known: bool) -> Concern {
        let noun = match self.ecosystem {
            Ecosystem::Cargo => "the crate",
            Ecosystem::Npm => "the npm package",
            Ecosystem::Python => "the Python package",
        };
        let (name, requirement) = (&self.name, &self.requirement);
        let (hazard, change) = match (is_known, requirement.is_empty()) {
            (true, true) => (Hazard::UpgradeDependency, format!("it upgrades {noun} {name}")),
            (true, false) => (Hazard::UpgradeDependency, format!("it moves {noun} {name} to {requirement}")),
            (false, _) => (Hazard::AddDependency, format!("it adds {noun} {name} {requirement}").trim_end().to_owned()),
        };
        let concern = match self.pinned {
            true => Concern::new(hazard, name, change),
            false => Concern::new(Hazard::UnpinnedDependency, name, format!("{change}, unpinned")),
        };
        Concern { dependency: Some(self), ..concern }
    }
}

/// What `after` depends on that `before` did not. An error says why `after` cannot be read.
pub fn changes(manifest: Manifest, before: &str, after: &str) -> Result<Vec<Concern>, String> {
    let (before, mut after) = (manifest.read(before).unwrap_or_default(), manifest.read(after)?);
    let names: HashSet<_> = before.iter().map(|dependency| dependency.name.clone()).collect();
    let mut seen: HashSet<_> = before.into_iter().collect();
    after.retain(|dependency| seen.insert(dependency.clone()));
    let concern = |dependency: Dependency| {
        let is_known = names.contains(&dependency.name);
        dependency.concern(is_known)
    };
    Ok(after.into_iter().map(concern).collect())
}
