//! The call that takes another back, and the parts of a result that it needs.

use anyhow::ensure;
use rmcp::model::CallToolResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Arguments, Server,
    template::{self, RESULT},
};

/// The evidence that holds the values kept from a result.
pub const KEPT: &str = "kept for undo";
/// Stands there for values that are long or look like credentials.
pub const IN_VAULT: &str = "in the vault";

pub fn vault_item(entry: &str) -> String {
    format!("{entry}-result")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reverse {
    pub tool: String,
    #[serde(default)]
    pub arguments: Arguments,
    pub only_if: Option<Condition>,
}

/// A read that shows the target to be as the call left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub tool: String,
    #[serde(default)]
    pub arguments: Arguments,
    /// By path in its result.
    pub returns: Arguments,
}

impl Reverse {
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.only_if.iter().map(|condition| condition.tool.as_str()).chain([self.tool.as_str()])
    }

    fn templates(&self) -> impl Iterator<Item = &str> {
        let conditions = self.only_if.iter().flat_map(|condition| [&condition.arguments, &condition.returns]);
        conditions.chain([&self.arguments]).flat_map(Arguments::values).flat_map(template::strings)
    }

    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.templates().flat_map(template::references)
    }

    pub fn check(&self, server: &Server) -> anyhow::Result<()> {
        if let Some(Condition { tool, .. }) = &self.only_if {
            ensure!(server.reads.contains(tool), "onlyIf calls {tool}, which is not under reads");
        }
        self.templates().try_for_each(template::check)
    }

    /// The first argument that it needs and that a call lacks.
    pub fn lacks(&self, arguments: &Arguments) -> Option<&str> {
        self.references().find(|path| !path.starts_with(RESULT) && template::lookup(arguments, path).is_none())
    }

    /// What it needs of a result, by reference.
    pub fn keep(&self, result: &CallToolResult) -> Arguments {
        let wanted: Vec<_> = self.references().filter_map(|path| Some((path, path.strip_prefix(RESULT)?))).collect();
        if wanted.is_empty() {
            return Arguments::new();
        }
        let fields = fields(result);
        let found = |(path, within): (&str, &str)| Some((path.to_owned(), template::lookup(&fields, within)?.clone()));
        wanted.into_iter().filter_map(found).collect()
    }
}

pub fn text(result: &CallToolResult) -> &str {
    result.content.iter().find_map(|block| block.as_text()).map_or("", |block| &block.text)
}

/// A result's structured content, or else its text if that is a JSON object.
pub fn fields(result: &CallToolResult) -> Arguments {
    match &result.structured_content {
        Some(Value::Object(fields)) => fields.clone(),
        _ => serde_json::from_str(text(result)).unwrap_or_default(),
    }
}
