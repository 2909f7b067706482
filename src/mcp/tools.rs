//! The list of tools, and the way that each call takes: straight through, or through the gate.

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use rmcp::{
    ErrorData,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResponse, CallToolResult, ClientRequest, ContentBlock,
        ServerResult, Tool, ToolAnnotations,
    },
};
use tokio_util::sync::CancellationToken;

use super::{Caller, Gateway, exchange::Exchange, gateway::Offered, session::protocol_error};
use crate::{
    domains::mcp::{Call, Standing, Trouble, Upstream, check_nesting},
    engine::{Assessment, InFlight, Material, Request},
    gate::{Actor, Entry, Evidence, text::inert},
    host::{Act, Failure, Reply, ToolCall},
};

fn error(text: impl Into<String>) -> CallToolResponse {
    CallToolResponse::Complete(CallToolResult::error(vec![ContentBlock::text(text)]))
}

fn no_such_tool(name: &str) -> ErrorData {
    ErrorData::invalid_params(format!("there is no tool {:?}; list the tools again", inert(name, 128)), None)
}

/// A server's result stays as it is, but for the gate's words after a failure or a warning.
fn answer(reply: Reply, own: Option<CallToolResult>) -> CallToolResponse {
    let executed = reply.executed();
    let words = (own.is_none() || !executed).then_some(reply.text);
    let mut result = own.unwrap_or_else(|| CallToolResult::success(Vec::new()));
    if !executed {
        result.is_error = Some(true);
    }
    result.content.extend(words.into_iter().chain(reply.warning).map(ContentBlock::text));
    CallToolResponse::Complete(result)
}

/// An act that does not start once its client has given up on it.
struct Wanted<'a> {
    act: &'a dyn Act,
    exchange: &'a Exchange,
    stopping: &'a CancellationToken,
}

impl Request for Wanted<'_> {
    fn actor(&self) -> &Actor {
        &self.exchange.caller.actor
    }

    fn material(&self) -> Material {
        self.act.material()
    }

    fn assess(&self, in_flight: &InFlight<'_>) -> Assessment {
        self.act.assess(in_flight)
    }
}

#[async_trait]
impl Act for Wanted<'_> {
    async fn perform(&self, entry: &Entry) -> Result<Evidence, Failure> {
        if self.exchange.is_abandoned() || self.stopping.is_cancelled() {
            return Err(Failure::before_any_change("the call was cancelled before it was sent"));
        }
        self.act.perform(entry).await
    }
}

impl Gateway {
    fn built_in_with(&self, caller: &Caller, name: &str) -> Option<&Offered> {
        self.built_in.iter().find(|it| it.set == caller.tools && it.tools.iter().any(|tool| tool.name == name))
    }

    pub(super) async fn tools(&self, caller: &Caller) -> Vec<Tool> {
        let mut all = Vec::new();
        for tool in self.built_in.iter().filter(|it| it.set == caller.tools).flat_map(|it| &it.tools) {
            let listed = Tool::new(tool.name, tool.description.clone(), tool.arguments.clone());
            all.push(listed.with_annotations(ToolAnnotations::new().read_only(tool.read_only)));
        }
        // Read afresh, so that what an agent is shown is what its calls are checked against.
        let now = Some(Instant::now());
        for (upstream, tools) in self.gather(caller, |upstream| upstream.tools(now)).await {
            for definition in tools.unwrap_or_else(|| upstream.last_tools()).values() {
                let mut tool = definition.tool.clone();
                tool.name = format!("{}{}", upstream.prefix, tool.name).into();
                // Clients skip their own confirmation on this hint.
                if let Some(hints) = tool.annotations.as_mut().filter(|hints| hints.read_only_hint == Some(true)) {
                    hints.read_only_hint = Some(Standing::of(upstream, definition, &self.pins) == Standing::Read);
                }
                if self.belongs(caller, &tool.name, upstream) && self.built_in_with(caller, &tool.name).is_none() {
                    all.push(tool);
                }
            }
        }
        all
    }

    pub(super) async fn call(
        &self,
        exchange: &Exchange,
        mut params: CallToolRequestParams,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Err(why) = params.arguments.iter().try_for_each(check_nesting) {
            return Ok(error(format!("Not executed: {why}.")));
        }
        let (caller, name) = (&exchange.caller, std::mem::take(&mut params.name));
        if let Some(built_in) = self.built_in_with(caller, &name) {
            return Ok(match built_in.toolbox.call(&caller.actor, &name, params.arguments.unwrap_or_default()).await {
                Ok(ToolCall::Answered(text)) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
                Ok(ToolCall::Proposed(act)) => answer(self.propose(exchange, &*act).await, None),
                Err(why) => error(why),
            });
        }
        let (upstream, own_name) = self.route(caller, &name).ok_or_else(|| no_such_tool(&name))?;
        let definition = match upstream.tools(None).await {
            Ok(tools) => tools.get(own_name).ok_or_else(|| no_such_tool(&name))?.clone(),
            // A write to a server that is down is still a proposal, and ends as an error.
            Err(trouble) => match upstream.last_tools().get(own_name) {
                Some(known) if Standing::of(upstream, known, &self.pins) != Standing::Read => known.clone(),
                _ => return Ok(error(format!("Not executed: {trouble}."))),
            },
        };
        let standing = Standing::of(upstream, &definition, &self.pins);
        if standing == Standing::Read {
            params.name = definition.tool.name.clone();
            return read(exchange, upstream, params).await;
        }
        if params.input_responses.is_some() || params.request_state.is_some() {
            return Ok(error("Not executed: a write takes its arguments only, and no answers to questions."));
        }
        let (arguments, actor) = (params.arguments.unwrap_or_default(), caller.actor.clone());
        let write = |line| async move {
            let call = Call::new(upstream.clone(), (definition, standing), arguments, actor, line, self.vault.clone());
            let reply = self.propose(exchange, &call).await;
            answer(reply, call.into_result())
        };
        Ok(exchange.relaying(write).await)
    }

    async fn propose(&self, exchange: &Exchange, act: &dyn Act) -> Reply {
        let give_up = async {
            tokio::select! {
                biased;
                () = exchange.abandoned() => {}
                () = self.stopping.cancelled() => {}
                () = tokio::time::sleep(self.hold) => {}
                () = exchange.remind() => {}
            }
        };
        let wanted = Wanted { act, exchange, stopping: &self.stopping };
        let _running = self.writes.token();
        self.host.call(&wanted, give_up).await
    }
}

async fn read(
    exchange: &Exchange,
    upstream: &Arc<Upstream>,
    params: CallToolRequestParams,
) -> Result<CallToolResponse, ErrorData> {
    match exchange.forward(upstream, ClientRequest::CallToolRequest(CallToolRequest::new(params))).await {
        Ok(ServerResult::CallToolResult(result)) => Ok(result.into()),
        Ok(ServerResult::InputRequiredResult(asks)) if upstream.server.may_ask => Ok(asks.into()),
        Ok(_) => Ok(error(format!("Failed: the server {} sent something other than a result.", upstream.name))),
        Err(refused @ Trouble::Refused(_)) => Err(protocol_error(refused)),
        Err(trouble) => Ok(error(format!("Failed: {trouble}."))),
    }
}
