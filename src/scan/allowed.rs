//! The matches that a person has said are intended. The hook never reads this, and lets no agent change it.

use std::{collections::HashSet, io::ErrorKind, path::Path};

use anyhow::Context;
use globset::{Glob, GlobSet, GlobSetBuilder};

use super::Finding;
use crate::domains::coding::paths::ALLOW_FILE;

pub struct Allowed {
    fingerprints: HashSet<String>,
    paths: GlobSet,
}

impl Allowed {
    /// Each line is a finding's code, or `path:` and a pattern. `#` starts a comment.
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let text = match std::fs::read_to_string(root.join(ALLOW_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.with_context(|| format!("cannot read {ALLOW_FILE}"))?,
        };
        let (mut fingerprints, mut paths) = (HashSet::new(), GlobSetBuilder::new());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let code = line.trim_matches(['[', ']']).to_lowercase();
            if let Some(pattern) = line.strip_prefix("path:") {
                paths.add(Glob::new(pattern.trim()).with_context(|| format!("line {number} of {ALLOW_FILE}"))?);
            } else if !line.is_empty() {
                let is_code = code.len() == 12 && code.chars().all(|c| c.is_ascii_hexdigit());
                anyhow::ensure!(
                    is_code,
                    "line {number} of {ALLOW_FILE} is neither a finding's code nor `path: PATTERN`"
                );
                fingerprints.insert(code);
            }
        }
        Ok(Self { fingerprints, paths: paths.build()? })
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.fingerprints.contains(&finding.fingerprint) || self.paths.is_match(&finding.path)
    }
}
