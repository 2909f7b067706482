//! Takes calls back by making their reverse calls.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use rmcp::model::CallToolResult;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Arguments, FORMAT, Pins, Upstream,
    reverse::{self, Condition, IN_VAULT, KEPT, Reverse},
    template::{self, RESULT},
};
use crate::{
    engine::{
        Vault,
        undo::{Opened, Reading, Reverser, Successors},
    },
    gate::{Outcome, Reversal, UndoResult},
    host::domain,
};

type Servers = (Vec<Arc<Upstream>>, Pins);
type Opener = Box<dyn FnOnce() -> anyhow::Result<Servers> + Send>;

pub struct Recaller {
    /// An error fails this domain's entries only.
    servers: LazyLock<anyhow::Result<Servers>, Opener>,
    vault: Arc<dyn Vault>,
}

type Stop = (UndoResult, String);

fn failed(why: impl ToString) -> Stop {
    (UndoResult::Failed, why.to_string())
}

fn stored(opened: &Opened) -> Result<Reverse, String> {
    if opened.reverse["v"] != FORMAT {
        return Err("its reverse was stored by another release".into());
    }
    let call =
        Option::deserialize(&opened.reverse["call"]).map_err(|error| format!("its reverse is unreadable: {error}"));
    call?.ok_or_else(|| "no reverse call was in force for this tool".into())
}

impl Recaller {
    pub fn new(open: impl FnOnce() -> anyhow::Result<Servers> + Send + 'static, vault: Arc<dyn Vault>) -> Self {
        Self { servers: LazyLock::new(Box::new(open)), vault }
    }

    async fn kept(&self, opened: &Opened) -> Result<Arguments, Stop> {
        let entry = &opened.entry;
        let json = match entry.status.evidence.as_ref().and_then(|evidence| evidence.observed.get(KEPT)) {
            Some(note) if note == IN_VAULT => {
                self.vault.get(&reverse::vault_item(&entry.name)).await.map_err(failed)?
            }
            note => note.cloned().unwrap_or_default().into_bytes(),
        };
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }

    /// The server, if its tools are still those that the reverse was written for.
    async fn upstream(&self, name: &str, reverse: &Reverse) -> Result<&Arc<Upstream>, Stop> {
        let (upstreams, pins) = self.servers.as_ref().map_err(|error| failed(format!("{error:#}")))?;
        let upstream = upstreams.iter().find(|upstream| upstream.name == name);
        let upstream = upstream.ok_or_else(|| failed(format!("the configuration has no server {name}")))?;
        let tools = upstream.tools(None).await.map_err(failed)?;
        for tool in reverse.tools() {
            let definition = tools.get(tool).ok_or_else(|| failed(format!("{name} has no tool {tool}")))?;
            pins.check(name, definition).map_err(|why| failed(format!("{tool} is not called: {why}")))?;
        }
        Ok(upstream)
    }

    async fn take_back(&self, opened: &Opened, check: bool, rehearse: bool) -> Result<(), Stop> {
        if opened.entry.status.outcome != Some(Outcome::Executed) {
            return Err(failed("its server has not said whether it ran"));
        }
        let (reverse, kept) = (stored(opened).map_err(failed)?, self.kept(opened).await?);
        let find = |path: &str| match opened.payload["arguments"].as_object() {
            Some(arguments) if !path.starts_with(RESULT) => template::lookup(arguments, path),
            _ => kept.get(path),
        };
        let fill = |fields| {
            let lacking = |path| (UndoResult::Irreversible, format!("its reverse call needs {path}, which it lacks"));
            template::fill_fields(fields, &find).map_err(lacking)
        };
        let arguments = fill(&reverse.arguments)?;
        let upstream = self.upstream(&opened.entry.spec.action.scope, &reverse).await?;
        if let Some(Condition { tool, arguments, returns }) = reverse.only_if.as_ref().filter(|_| check) {
            let now = reverse::fields(&call(upstream, tool, fill(arguments)?).await?);
            let differs = |(path, then): &(String, Value)| template::lookup(&now, path) != Some(then);
            if let Some((path, _)) = fill(returns)?.into_iter().find(differs) {
                return Err((UndoResult::Conflict, format!("{tool} shows that {path} has changed since")));
            }
        }
        if !rehearse {
            call(upstream, &reverse.tool, arguments).await?;
        }
        Ok(())
    }
}

async fn call(upstream: &Arc<Upstream>, tool: &str, arguments: Arguments) -> Result<CallToolResult, Stop> {
    let why = match upstream.call(tool, arguments, None).await {
        Ok(result) if result.is_error != Some(true) => return Ok(result),
        Ok(result) => reverse::text(&result).to_owned(),
        Err(trouble) => trouble.to_string(),
    };
    Err(failed(format!("{tool} failed: {}", upstream.scrub(&why))))
}

#[async_trait]
impl Reverser for Recaller {
    fn domain(&self) -> &'static str {
        domain::MCP
    }

    fn read(&self, opened: &Opened) -> Result<Reading, String> {
        let reverse = stored(opened)?;
        let unchecked = if reverse.only_if.is_none() { ", without looking for later changes" } else { "" };
        let caveats = vec![format!("calls {}{unchecked}", reverse.tool)];
        // The gate cannot tell which of a server's targets depend on each other, so all go back in order.
        Ok(Reading { subject: opened.entry.spec.action.scope.clone(), verb: "reverse", caveats, ..Reading::default() })
    }

    async fn reverse(&self, chain: &[Opened], _: &Successors, rehearse: bool) -> Vec<Reversal> {
        let mut reversals = Vec::new();
        // Whether each target's later calls have all been taken back.
        let mut later = std::collections::HashMap::new();
        for opened in chain {
            let target = opened.entry.spec.action.target.to_string();
            let outcome = match later.get(&target) {
                Some(false) => Err((UndoResult::Conflict, "a later call on this target was not taken back".into())),
                // In a rehearsal the later call still stands, and would look like someone else's change.
                seen => self.take_back(opened, !rehearse || seen.is_none(), rehearse).await,
            };
            later.insert(target, outcome.is_ok());
            let (result, detail) = outcome.err().unwrap_or((UndoResult::Undone, String::new()));
            reversals.push(Reversal::new(&opened.entry.name, result, &detail));
        }
        reversals
    }
}
