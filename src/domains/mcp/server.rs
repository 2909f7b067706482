//! One server's section of the configuration.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use jiff::SignedDuration;
use serde::Deserialize;

use super::description::{Description, level};
use crate::gate::{Period, Protection, settings::typed::names};

/// Leaves time to connect within [`crate::host::LONGEST_ACT`].
const LONGEST_TIMEOUT: SignedDuration = SignedDuration::from_mins(7);
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Server {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// A PEM file of further authorities to trust.
    pub authorities: Option<PathBuf>,
    prefix: Option<String>,
    timeout: Option<Period>,
    /// It may put sampling and elicitation requests to the client, during a read.
    pub may_ask: bool,
    #[serde(deserialize_with = "level")]
    pub protection: Option<Protection>,
    #[serde(deserialize_with = "names")]
    pub protected: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub unprotected: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub reads: Vec<String>,
    pub tools: BTreeMap<String, Description>,
}

impl Server {
    /// What clients see before the names of its tools and prompts.
    pub fn prefix(&self, name: &str) -> String {
        self.prefix.as_ref().map_or_else(|| format!("{name}_"), |prefix| prefix.trim().to_owned())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0.unsigned_abs())
    }

    /// Every tool that the configuration relies on, and so has to be pinned.
    pub fn described(&self) -> BTreeSet<&str> {
        let reverses = self.tools.values().flat_map(|tool| &tool.reverse).flat_map(|reverse| reverse.tools());
        self.reads.iter().chain(self.tools.keys()).map(String::as_str).chain(reverses).collect()
    }

    pub fn check(&self, name: &str) -> anyhow::Result<()> {
        let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        ensure!(
            (1..=32).contains(&name.len()) && name.chars().all(fits),
            "a server's name is up to 32 lower-case letters, digits and hyphens"
        );
        ensure!(
            self.prefix(name).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "a prefix is made of letters, digits, hyphens and underscores"
        );
        match (self.command.is_empty(), &self.url) {
            (true, None) | (false, Some(_)) => bail!("give either a command or a url"),
            (true, Some(_)) => ensure!(self.env.is_empty(), "env goes with a command; a url takes headers"),
            (false, None) => ensure!(
                self.headers.is_empty() && self.authorities.is_none(),
                "headers and authorities go with a url; a command takes env"
            ),
        }
        ensure!(self.timeout.is_none_or(|period| period.0 <= LONGEST_TIMEOUT), "the timeout is 7m at most");
        for read in &self.reads {
            ensure!(!read.contains('*'), "reads takes whole names, and {read:?} is a pattern");
            ensure!(!self.tools.contains_key(read), "{read} is under both reads and tools");
        }
        self.tools.iter().try_for_each(|(tool, said)| said.check(self).with_context(|| format!("tool {tool}")))
    }
}
