//! How a server is reached: its command or URL, with the variables that the configuration names filled in.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, bail, ensure};
use http::{HeaderName, HeaderValue};
use rmcp::transport::{
    StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
};

use super::Server;
use crate::{
    gate::redact::{HIDDEN, is_sensitive_name, shown},
    outbound::{Outbound, parse_url},
};

/// All that a child gets without being given it by name.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
/// The variables that hold the gateway's keys and the Slack tokens begin with this.
const OWN_PREFIX: &str = "BLASTGATE_";
/// Shorter values are no credentials, and hiding them would garble a message.
const SHORTEST_SECRET: usize = 8;
const MOST_AT_ONCE: usize = 256;

pub struct Launch {
    route: Route,
    secrets: Vec<String>,
}

enum Route {
    Command { words: Vec<String>, env: Vec<(String, String)>, directory: std::path::PathBuf },
    Url { url: String, headers: HashMap<HeaderName, HeaderValue>, client: reqwest::Client },
}

#[expect(clippy::large_enum_variant, reason = "there is one for each connection, and it is taken apart at once")]
pub enum Opened {
    Child(TokioChildProcess),
    Http(StreamableHttpClientTransport<reqwest::Client>),
}

/// Fills in each `${NAME}`, and remembers the values.
struct Variables {
    used: Vec<String>,
}

impl Variables {
    fn fill(&mut self, text: &str) -> anyhow::Result<String> {
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, after) = piece.split_once('}').context("a ${ has no closing }")?;
            let read = |name: &str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
            let value = read(name.trim()).with_context(|| format!("the variable {name} is not set"))?;
            let mut names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            let is_own = |name: &str| name.starts_with(OWN_PREFIX) && is_sensitive_name(name);
            if let Some(own) = names.find(|own| is_own(own) && read(own).is_some_and(|own| value.contains(&own))) {
                bail!("{name} holds the gate's own credential ({own}), which no server is given");
            }
            filled = filled + &value + after;
            self.used.push(value);
        }
        Ok(filled)
    }
}

impl Launch {
    /// Paths are relative to `directory`.
    pub fn of(server: &Server, directory: &Path) -> anyhow::Result<Self> {
        let mut variables = Variables { used: Vec::new() };
        let route = if let Some(url) = &server.url {
            let url = parse_url(&variables.fill(url)?)?.to_string();
            let mut headers = HashMap::new();
            for (name, value) in &server.headers {
                let malformed = || format!("the header {name:?} is malformed");
                let mut value = HeaderValue::try_from(variables.fill(value)?.trim()).with_context(malformed)?;
                value.set_sensitive(true);
                headers.insert(HeaderName::try_from(name.trim()).with_context(malformed)?, value);
            }
            let read = |file| std::fs::read(directory.join(file)).context("cannot read its authorities");
            let tls = Outbound::trusting(server.authorities.as_ref().map(read).transpose()?.as_deref())?.tls_config();
            // A redirect would carry the headers to another host.
            let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
            variables.used.insert(0, url.clone());
            Route::Url { url, headers, client: client.tls_backend_preconfigured((*tls).clone()).build()? }
        } else {
            let words = server.command.iter().map(|word| variables.fill(word)).collect::<Result<_, _>>()?;
            let inherited = INHERITED.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)));
            let mut env: Vec<_> = inherited.collect();
            for (name, value) in &server.env {
                ensure!(!name.contains('='), "{name:?} is not a variable's name");
                env.push((name.trim().to_owned(), variables.fill(value)?));
            }
            Route::Command { words, env, directory: directory.to_owned() }
        };
        variables.used.retain(|value| value.len() >= SHORTEST_SECRET);
        Ok(Self { route, secrets: variables.used })
    }

    pub fn open(&self) -> anyhow::Result<Opened> {
        Ok(match &self.route {
            Route::Command { words, env, directory } => {
                let (program, arguments) = words.split_first().context("its command is empty")?;
                let mut command = tokio::process::Command::new(program);
                command.args(arguments).env_clear().envs(env.iter().cloned()).current_dir(directory).kill_on_drop(true);
                let spawned = TokioChildProcess::builder(command).process_tree_cleanup(true).spawn();
                Opened::Child(spawned.with_context(|| format!("cannot run {program}"))?.0)
            }
            Route::Url { url, headers, client } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let config = config.custom_headers(headers.clone()).max_concurrent_requests(MOST_AT_ONCE);
                Opened::Http(StreamableHttpClientTransport::with_client(client.clone(), config))
            }
        })
    }

    /// A message about this server that is safe for agents to read.
    pub fn scrub(&self, message: &str) -> String {
        shown(&self.secrets.iter().fold(message.to_owned(), |text, secret| text.replace(secret, HIDDEN)), 400)
    }
}
