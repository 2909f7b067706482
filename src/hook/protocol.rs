//! What Claude Code sends to a command hook, and what it accepts back.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::domains::coding::{Call, Replacement};

/// The tools that [`Input::call`] understands, as a matcher.
pub const TOOLS: &str = "Bash|PowerShell|Monitor|Read|Grep|Write|Edit|MultiEdit|NotebookEdit|WebFetch";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Event {
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    UserPromptSubmit,
    SessionEnd,
}

#[derive(Deserialize)]
pub struct Input {
    pub hook_event_name: Event,
    #[serde(default)]
    pub session_id: String,
    /// Set within a subagent.
    pub agent_id: Option<String>,
    pub transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    permission_mode: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    #[serde(default)]
    pub tool_use_id: String,
    #[serde(default)]
    pub error: String,
    #[serde(default)]
    pub duration_ms: f64,
    #[serde(default)]
    pub tool_calls: Vec<Resolved>,
}

#[derive(Deserialize)]
pub struct Resolved {
    pub tool_use_id: String,
    /// Left unread, since output that was cut short can end in half a character.
    pub tool_response: Option<Box<RawValue>>,
}

/// Whether input that is otherwise unreadable says that it is some event other than a call.
pub fn is_no_call(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Named {
        hook_event_name: String,
    }
    serde_json::from_slice(bytes)
        .is_ok_and(|Named { hook_event_name }| !hook_event_name.eq_ignore_ascii_case("PreToolUse"))
}

impl Input {
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(bytes).context("the input is not an event that the hook knows")
    }

    /// Whether `ask` is sure to reach a person. In other modes, some releases of Claude Code answer it themselves.
    pub fn prompts(&self) -> bool {
        matches!(self.permission_mode.as_deref(), Some("default" | "acceptEdits" | "plan"))
    }

    /// Nothing, for a tool that the hook has no rules for.
    pub fn call(&self) -> anyhow::Result<Option<Call<'_>>> {
        let (tool, input) = (self.tool_name.as_deref().context("the event has no tool_name")?, &self.tool_input);
        let path = |key| text(input, key).map(Path::new);
        Ok(Some(match tool {
            "Monitor" if input["ws"].is_object() => Call::Fetch(text(&input["ws"], "url")?),
            "Bash" | "Monitor" => Call::Shell(text(input, "command")?),
            "PowerShell" => Call::Code { language: "powershell", text: text(input, "command")? },
            "Read" => Call::Read(path("file_path")?.into()),
            "Grep" => {
                let (within, glob) = (path("path").unwrap_or(Path::new(".")), text(input, "glob").unwrap_or_default());
                let named = Some(glob.trim_matches('*')).filter(|glob| !glob.is_empty() && !glob.starts_with('!'));
                Call::Read(
                    named
                        .filter(|_| !within.is_file())
                        .map_or(within.into(), |glob| within.join(glob.trim_start_matches('/'))),
                )
            }
            "Write" => Call::Write { path: path("file_path")?, text: text(input, "content")? },
            "NotebookEdit" => {
                Call::Write { path: path("notebook_path")?, text: text(input, "new_source").unwrap_or_default() }
            }
            "Edit" => Call::Edit { path: path("file_path")?, replacements: vec![replacement(input)?] },
            "MultiEdit" => {
                let edits = input["edits"].as_array().context("the tool's input has no list of edits")?;
                Call::Edit {
                    path: path("file_path")?,
                    replacements: edits.iter().map(replacement).collect::<Result<_, _>>()?,
                }
            }
            "WebFetch" => Call::Fetch(text(input, "url")?),
            _ => return Ok(None),
        }))
    }
}

fn text<'a>(input: &'a Value, key: &str) -> anyhow::Result<&'a str> {
    input[key].as_str().with_context(|| format!("the tool's input has no text in {key}"))
}

fn replacement(edit: &Value) -> anyhow::Result<Replacement<'_>> {
    Ok(Replacement {
        old: text(edit, "old_string")?,
        new: text(edit, "new_string")?,
        everywhere: edit["replace_all"] == true,
    })
}

/// There is no `allow`: that would skip Claude Code's own permissions.
pub enum Decision {
    /// The person reads this.
    Ask(String),
    /// The model reads this.
    Deny(String),
    /// The call goes on, and the model reads this.
    Warn(String),
}

impl Decision {
    pub fn to_json(&self) -> Value {
        let mut output = match self {
            Self::Ask(reason) => json!({"permissionDecision": "ask", "permissionDecisionReason": reason}),
            Self::Deny(reason) => json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
            Self::Warn(warning) => json!({"additionalContext": warning}),
        };
        output["hookEventName"] = "PreToolUse".into();
        json!({"hookSpecificOutput": output})
    }
}
