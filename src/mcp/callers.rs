//! Who is calling, and which tools that opens.

use anyhow::ensure;
use async_trait::async_trait;

use crate::gate::{Actor, text::sha256_hex};

pub const FULL_KEY: &str = "BLASTGATE_MCP_KEY";
pub const SLACK_KEY: &str = "BLASTGATE_MCP_SLACK_KEY";
const SHORTEST_KEY: usize = 16;

/// No tool is in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ToolSet {
    /// The servers and the filesystem.
    Full,
    Slack,
}

#[derive(Clone, Debug)]
pub struct Caller {
    pub actor: Actor,
    pub tools: ToolSet,
}

/// What a session is bound to. A token is no part of it, since a service account's is renewed.
pub(super) type Identity = (String, String, ToolSet);

impl Caller {
    /// An agent on this machine.
    pub fn named(name: &str, tools: ToolSet) -> Self {
        Self { actor: Actor { username: format!("mcp:{name}"), ..Actor::default() }, tools }
    }

    pub(super) fn identity(&self) -> Identity {
        (self.actor.username.clone(), self.actor.uid.clone(), self.tools)
    }
}

#[derive(Debug)]
pub enum Refusal {
    /// The token proves nothing: 401.
    Unknown,
    /// It proves who this is, and they may not call: 403.
    Forbidden(String),
    /// It cannot be checked just now: 503.
    Unavailable(String),
}

/// Asked about the bearer token of every HTTP request.
#[async_trait]
pub trait Callers: Send + Sync {
    /// What to send, for a caller whose token proves nothing.
    fn wanted(&self) -> &'static str;
    async fn identify(&self, token: &str) -> Result<Caller, Refusal>;
}

/// The keys in the environment. They are held as hashes, so that the time a comparison takes tells nothing.
pub struct Keys(Vec<(String, Caller)>);

impl Keys {
    pub fn from_environment(agent: &str) -> anyhow::Result<Self> {
        let mut keys = Vec::new();
        for (variable, tools) in [(FULL_KEY, ToolSet::Full), (SLACK_KEY, ToolSet::Slack)] {
            let Some(key) = std::env::var_os(variable).filter(|key| !key.is_empty()) else { continue };
            let key = key.to_string_lossy();
            let key = key.trim_start_matches('\u{feff}').trim();
            ensure!(
                key.len() >= SHORTEST_KEY && key.chars().all(|c| c.is_ascii_graphic()),
                "{variable} must be {SHORTEST_KEY} or more ASCII characters with no space; try `openssl rand -hex 32`"
            );
            let hash = sha256_hex(key.as_bytes());
            ensure!(
                keys.iter().all(|(other, _)| *other != hash),
                "{FULL_KEY} and {SLACK_KEY} are equal; the Slack tools need a key of their own"
            );
            keys.push((hash, Caller::named(agent, tools)));
        }
        Ok(Self(keys))
    }

    /// Fails, naming the variable, unless some key opens these tools.
    pub fn require(&self, tools: ToolSet) -> anyhow::Result<()> {
        let variable = if tools == ToolSet::Full { FULL_KEY } else { SLACK_KEY };
        ensure!(
            self.0.iter().any(|(_, caller)| caller.tools == tools),
            "HTTP needs a credential: set {variable}, to the output of `openssl rand -hex 32` for example"
        );
        Ok(())
    }
}

#[async_trait]
impl Callers for Keys {
    fn wanted(&self) -> &'static str {
        "a valid key"
    }

    async fn identify(&self, token: &str) -> Result<Caller, Refusal> {
        let hash = sha256_hex(token.as_bytes());
        self.0.iter().find(|(key, _)| *key == hash).map(|(_, caller)| caller.clone()).ok_or(Refusal::Unknown)
    }
}

pub(super) fn agent_name(typed: &str) -> Result<String, &'static str> {
    let typed = typed.trim().to_lowercase();
    let name = typed.strip_prefix("mcp:").unwrap_or(&typed);
    let fits = (1..=63).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    fits.then(|| name.to_owned()).ok_or("a name is up to 63 letters, digits, dots, hyphens and underscores")
}
