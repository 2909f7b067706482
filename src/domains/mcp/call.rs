//! A call to a tool that is not a read: how it is judged, and how it is made.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::{
    Arguments, Definition, FORMAT, Line, Pins, Trouble, Upstream,
    arguments::Shown,
    assess::assess,
    reverse::{self, IN_VAULT, KEPT, Reverse},
};
use crate::{
    engine::{Assessment, InFlight, Material, Request, Vault},
    gate::{Actor, Entry, Evidence, redact::shown, text::sha256_hex},
    host::{Act, Failure},
};

/// How far the configuration speaks for a tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Read,
    Described,
    /// Why nothing is known of what it does.
    Unknown(&'static str),
}

impl Standing {
    pub fn of(upstream: &Upstream, definition: &Definition, pins: &Pins) -> Self {
        let (server, tool) = (&upstream.server, &definition.tool);
        let is_read = server.reads.iter().any(|read| *read == tool.name);
        if !is_read && !server.tools.contains_key(&*tool.name) {
            return Self::Unknown("the gateway's configuration does not describe it");
        }
        if let Err(why) = pins.check(&upstream.name, definition) {
            return Self::Unknown(why);
        }
        match tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) {
            Some(false) if is_read => Self::Unknown("it is listed as a read, and its server says that it writes"),
            _ if is_read => Self::Read,
            _ => Self::Described,
        }
    }
}

pub struct Call {
    upstream: Arc<Upstream>,
    definition: Arc<Definition>,
    arguments: Arguments,
    actor: Actor,
    line: Line,
    vault: Arc<dyn Vault>,
    assessment: Assessment,
    reverse: Option<Reverse>,
    shown: Shown,
    result: OnceLock<CallToolResult>,
}

impl Call {
    pub fn new(
        upstream: Arc<Upstream>,
        (definition, standing): (Arc<Definition>, Standing),
        arguments: Arguments,
        actor: Actor,
        line: Line,
        vault: Arc<dyn Vault>,
    ) -> Self {
        let said = upstream.server.tools.get(&*definition.tool.name);
        let shown = Shown::of(&arguments, said.map_or(&[], |said| &said.secret));
        let assessment = assess(&upstream, &definition, standing, &arguments, &shown);
        let reverse = said.and_then(|said| said.reverse.clone()).filter(|_| standing == Standing::Described);
        let line = Line { takes_questions: false, ..line };
        let result = OnceLock::new();
        Self { upstream, definition, arguments, actor, line, vault, assessment, reverse, shown, result }
    }

    /// The server's own result, if it gave one.
    pub fn into_result(self) -> Option<CallToolResult> {
        self.result.into_inner()
    }

    fn refused(&self, message: &str) -> Failure {
        // Servers quote arguments back, in forms that no pattern would know for a credential.
        let message = if self.shown.has_credentials() { "its words may hold a credential" } else { message };
        let reason = format!("the server {} reported an error: {}", self.upstream.name, self.upstream.scrub(message));
        Failure { reason, evidence: Evidence::confirmed([]) }
    }

    async fn evidence(&self, entry: &Entry, result: &CallToolResult) -> Evidence {
        let hash = sha256_hex(&serde_json::to_vec(result).unwrap_or_default());
        let mut evidence = Evidence::confirmed([("result sha256", &hash)]);
        let kept = self.reverse.as_ref().map(|reverse| reverse.keep(result)).filter(|kept| !kept.is_empty());
        if let Some(kept) = kept.map(|kept| Value::Object(kept).to_string()) {
            let note = if self.shown.is_whole() && shown(&kept, 300) == kept {
                kept
            } else {
                let stored = self.vault.put(&entry.name, &reverse::vault_item(&entry.name), kept.as_bytes()).await;
                stored.map_or_else(|error| shown(&format!("nothing: {error}"), 200), |()| IN_VAULT.into())
            };
            evidence.observed.insert(KEPT.into(), note);
        }
        evidence
    }
}

impl Request for Call {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn assess(&self, _: &InFlight<'_>) -> Assessment {
        self.assessment.clone()
    }

    fn material(&self) -> Material {
        Material {
            payload: json!({"v": FORMAT, "tool": self.definition.tool.name, "arguments": self.arguments}),
            reverse: json!({"v": FORMAT, "call": self.reverse}),
            secret: !self.shown.is_whole(),
        }
    }
}

#[async_trait]
impl Act for Call {
    async fn perform(&self, entry: &Entry) -> Result<Evidence, Failure> {
        let name = &*self.definition.tool.name;
        let tools = self.upstream.tools(None).await.map_err(|trouble| match trouble {
            Trouble::Refused(error) => self.refused(&error.message),
            other => Failure::before_any_change(other.to_string()),
        })?;
        if tools.get(name).is_none_or(|now| now.hash != self.definition.hash) {
            return Err(Failure::before_any_change(
                "stale: the tool's definition has changed since the call was judged",
            ));
        }
        let result = match self.upstream.call(name, self.arguments.clone(), Some(self.line.clone())).await {
            Ok(result) => self.result.get_or_init(|| result),
            Err(Trouble::Down(why)) => return Err(Failure::before_any_change(why)),
            Err(Trouble::Unanswered(why)) => return Err(Failure::with_unknown_effect(why)),
            Err(Trouble::Refused(error)) => {
                let told = rmcp::model::ContentBlock::text(error.message.clone());
                self.result.get_or_init(|| CallToolResult::error(vec![told]))
            }
        };
        if result.is_error == Some(true) {
            return Err(self.refused(reverse::text(result)));
        }
        Ok(self.evidence(entry, result).await)
    }
}
