//! The gateway's configuration file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use rmcp::model::ServerNotification;
use serde::Deserialize;
use tokio::sync::broadcast;

use super::ToolSet;
use crate::{
    domains::{
        filesystem::{self, Filesystem},
        mcp::{Lock, Pins, Recaller, Server, Upstream},
        slack::{self, SlackPosts},
    },
    engine::Vault,
    gate::{Period, settings::typed::names},
    host::{Replayable, Toolbox},
};

const CONFIG_VARIABLE: &str = "BLASTGATE_MCP_CONFIG";
/// Under the minute after which most clients give up.
const DEFAULT_HOLD: Duration = Duration::from_secs(45);

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Config {
    hold: Option<Period>,
    pub http: Http,
    pub servers: BTreeMap<String, Server>,
    filesystem: Option<filesystem::Config>,
    slack: Option<slack::Config>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// Besides loopback's names.
    #[serde(deserialize_with = "names")]
    pub hosts: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub origins: Vec<String>,
}

#[derive(Default)]
pub struct BuiltIn {
    /// For [`super::Gateway::start`].
    pub toolboxes: Vec<(ToolSet, Arc<dyn Toolbox>)>,
    /// For the settler, which runs their approved acts.
    pub replayable: Vec<Arc<dyn Replayable>>,
}

impl BuiltIn {
    fn add(&mut self, set: ToolSet, domain: impl Toolbox + Replayable + 'static) {
        let domain = Arc::new(domain);
        self.toolboxes.push((set, domain.clone()));
        self.replayable.push(domain);
    }
}

impl Config {
    /// The file that was named, else the one in the environment, else the one in the gate's folder.
    pub fn locate(named: Option<&Path>, home: &Path) -> PathBuf {
        let named = named.map(PathBuf::from).or_else(|| std::env::var_os(CONFIG_VARIABLE).map(PathBuf::from));
        named.unwrap_or_else(|| home.join("mcp.yaml"))
    }

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let load = || {
            let text = std::fs::read_to_string(path)?;
            // A snippet of the file could show a credential.
            let options = serde_saphyr::options! { with_snippet: false };
            let config: Self = serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options)?;
            config.check()?;
            anyhow::Ok(Self { path: std::path::absolute(path)?, ..config })
        };
        load().with_context(|| format!("cannot use {}", path.display()))
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.offers(ToolSet::Full) || self.offers(ToolSet::Slack),
            "it offers no tools: add servers, filesystem or slack"
        );
        for (name, server) in &self.servers {
            server.check(name).with_context(|| format!("server {name}"))?;
            let is_scope = self.filesystem.as_ref().is_some_and(|files| files.scopes.contains_key(name));
            ensure!(!is_scope, "{name} is both a server and a filesystem scope, and caps would count them as one");
            let prefix = server.prefix(name);
            for (other, theirs) in self.servers.iter().map(|(other, server)| (other, server.prefix(other))) {
                let overlaps = theirs == prefix || (!prefix.is_empty() && theirs.starts_with(&prefix));
                ensure!(other == name || !overlaps, "the prefixes of {name} and {other} overlap, so tools could clash");
            }
        }
        Ok(())
    }

    pub fn offers(&self, tools: ToolSet) -> bool {
        match tools {
            ToolSet::Full => !self.servers.is_empty() || self.filesystem.is_some(),
            ToolSet::Slack => self.slack.is_some(),
        }
    }

    /// The built-in domains that it switches on. `gate_paths` are kept out of agents' reach, as its own files are.
    pub fn built_in(&self, gate_paths: &[PathBuf]) -> anyhow::Result<BuiltIn> {
        let mut built_in = BuiltIn::default();
        if let Some(config) = &self.filesystem {
            let credentials = self.slack.iter().map(|slack| self.directory().join(&slack.credentials));
            let own = credentials.chain([self.path.clone(), self.lock()]).chain(gate_paths.iter().cloned());
            built_in.add(ToolSet::Full, Filesystem::new(config, self.directory(), &own.collect::<Vec<_>>())?);
        }
        if let Some(config) = &self.slack {
            built_in.add(ToolSet::Slack, SlackPosts::new(config, self.directory())?);
        }
        Ok(built_in)
    }

    /// How long a parked call waits for a person.
    pub fn hold(&self) -> Duration {
        self.hold.map_or(DEFAULT_HOLD, |period| period.0.unsigned_abs())
    }

    /// What relative paths start from.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(super) fn lock(&self) -> PathBuf {
        Lock::beside(&self.path)
    }

    pub(super) fn upstreams(&self, news: &broadcast::Sender<ServerNotification>) -> anyhow::Result<Vec<Arc<Upstream>>> {
        let upstream = |(name, server): (&String, _)| Upstream::new(name, server, self.directory(), news.clone());
        self.servers.iter().map(upstream).collect()
    }

    /// What takes back calls to the servers in this file. It reads the file only once it is needed.
    pub fn reverser(path: PathBuf, vault: Arc<dyn Vault>) -> Recaller {
        let open = move || {
            ensure!(path.exists(), "set {CONFIG_VARIABLE} to the gateway's configuration file");
            let config = Self::load(&path)?;
            Ok((config.upstreams(&broadcast::Sender::new(1))?, Pins::open(config.lock())?))
        };
        Recaller::new(open, vault)
    }
}
