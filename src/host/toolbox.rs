//! The tools that a built-in domain offers to agents, in terms that name no protocol.

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::Act;
use crate::gate::Actor;

pub struct Tool {
    pub name: &'static str,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub arguments: Map<String, Value>,
    pub read_only: bool,
}

pub enum ToolCall {
    /// It was a read, and this is its result.
    Answered(String),
    /// It is a write, and nothing has been done yet.
    Proposed(Box<dyn Act>),
}

#[async_trait]
pub trait Toolbox: Send + Sync {
    fn tools(&self) -> Vec<Tool>;
    /// An error tells the agent what is wrong with its call, and is not recorded.
    /// A call that belongs in the ledger as refused is an act whose assessment has a `refusal`.
    async fn call(&self, actor: &Actor, tool: &str, arguments: Map<String, Value>) -> Result<ToolCall, String>;
}
