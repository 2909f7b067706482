//! Who wants to do what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The authenticated identity behind a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Actor {
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Which release of the agent this was, so that a change in behaviour can be traced.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub release: BTreeMap<String, String>,
}

/// The thing that an action is aimed at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ", self.kind.to_lowercase())?;
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}

/// One changed field, redacted and shortened for people to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

impl FieldChange {
    /// The path of words that an action publishes. Whoever decides is shown all of them, line by line.
    pub const WHOLE_TEXT: &str = "whole text";
    /// What fits every card and terminal, once escaped.
    pub const WHOLE_TEXT_CHARACTERS: usize = 1900;
    pub const WHOLE_TEXT_BYTES: usize = 3000;
}

/// A write, in terms that hold for every domain. All of its text is safe for agents to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Action {
    pub domain: String,
    pub verb: String,
    /// The system acted on: a namespace, a server. Empty for the cluster as a whole.
    pub scope: String,
    pub target: Target,
    pub summary: String,
    /// The same for every retry of this action, and for no other action.
    pub digest: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, String>,
}
