//! The tools that agents see.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Filesystem, Halt, act::FileAct, blocking, config::Scope, disk::Disk, plan::Call, read, select::Selector};
use crate::{
    domains::arguments::{parse, tool},
    gate::{Actor, redact::shown},
    host::{Tool, ToolCall, Toolbox},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Files {
    scope: Option<String>,
    /// One file or folder. Give this or pattern.
    path: Option<String>,
    /// A glob, such as logs/**/*.log. Only ** crosses folders.
    pattern: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    scope: Option<String>,
    path: String,
    /// The byte to start at.
    offset: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Write {
    scope: Option<String>,
    path: String,
    /// The whole new text of the file.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    scope: Option<String>,
    /// One file. Give this or pattern.
    path: Option<String>,
    /// A glob. Every text file that matches it and holds old is edited.
    pattern: Option<String>,
    /// The exact text to replace.
    old: String,
    new: String,
    /// Replace every occurrence. Otherwise old must occur once in a file.
    all: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Move {
    scope: Option<String>,
    /// One file or folder. Give this or pattern.
    path: Option<String>,
    /// A glob. What matches it moves into the folder that to names.
    pattern: Option<String>,
    /// The new path, or with a closing / the folder to move into.
    to: String,
}

enum Asked {
    List(Selector),
    Read(String, usize),
    Change(Call),
}

fn selector(path: Option<String>, pattern: Option<String>) -> Result<Selector, String> {
    // An empty path is more often a variable that was never set than a wish for the whole scope.
    match [path, pattern].map(|given| given.filter(|text| !text.is_empty())) {
        [Some(path), None] => Ok(Selector::Path(path)),
        [None, Some(pattern)] => Ok(Selector::Pattern(pattern)),
        _ => Err("give either path or pattern".into()),
    }
}

/// The scope that a call names, and what it asks for.
fn asked(tool: &str, arguments: Map<String, Value>) -> Result<(Option<String>, Asked), String> {
    Ok(match tool {
        "fs_list" => {
            let Files { scope, path, pattern } = parse(arguments)?;
            let has_none = [&path, &pattern].into_iter().flatten().all(String::is_empty);
            (scope, Asked::List(if has_none { Selector::Path(".".into()) } else { selector(path, pattern)? }))
        }
        "fs_read" => {
            let Read { scope, path, offset } = parse(arguments)?;
            (scope, Asked::Read(path, offset.unwrap_or(0) as usize))
        }
        "fs_write" => {
            let Write { scope, path, content } = parse(arguments)?;
            (scope, Asked::Change(Call::Write { path, content }))
        }
        "fs_edit" => {
            let Edit { scope, path, pattern, old, new, all } = parse(arguments)?;
            (scope, Asked::Change(Call::Edit { files: selector(path, pattern)?, old, new, all: all == Some(true) }))
        }
        "fs_move" => {
            let Move { scope, path, pattern, to } = parse(arguments)?;
            (scope, Asked::Change(Call::Move { files: selector(path, pattern)?, to }))
        }
        "fs_delete" => {
            let Files { scope, path, pattern } = parse(arguments)?;
            (scope, Asked::Change(Call::Delete { files: selector(path, pattern)? }))
        }
        other => return Err(format!("there is no tool {}", shown(other, 80))),
    })
}

impl Asked {
    fn answer(self, actor: &Actor, scope: &Scope) -> Result<ToolCall, String> {
        let looked =
            |look: &dyn Fn(&Disk<'_>) -> Result<String, Halt>| look(&Disk::open(scope)?).map(ToolCall::Answered);
        let (verb, typed, answer) = match self {
            Self::List(files) => ("list", files.typed().to_owned(), looked(&|disk| read::list(disk, &files))),
            Self::Read(path, offset) => ("read", path.clone(), looked(&|disk| read::read(disk, &path, offset))),
            Self::Change(call) => {
                let (verb, typed) = (call.verb(), call.typed().to_owned());
                (verb, typed, FileAct::plan(actor, scope, call).map(|act| ToolCall::Proposed(Box::new(act))))
            }
        };
        answer.or_else(|halt| match halt {
            Halt::Mistake(why) => Err(why),
            halt => Ok(ToolCall::Proposed(Box::new(FileAct::refused(actor, scope, verb, &typed, halt)))),
        })
    }
}

impl Filesystem {
    fn scope_names(&self) -> String {
        self.scopes.iter().map(|scope| scope.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn scope(&self, typed: Option<&str>) -> Result<&Scope, String> {
        let found = match (typed.map(str::trim).filter(|name| !name.is_empty()), &*self.scopes) {
            (Some(name), scopes) => scopes.iter().find(|scope| scope.name.eq_ignore_ascii_case(name)),
            (None, [only]) => Some(only),
            (None, _) => None,
        };
        found.ok_or_else(|| format!("scope must be one of: {}", self.scope_names()))
    }
}

#[async_trait]
impl Toolbox for Filesystem {
    fn tools(&self) -> Vec<Tool> {
        let place = match &*self.scopes {
            [] => return Vec::new(),
            [only] => format!("Paths are relative to the scope {}.", only.name),
            _ => format!("Paths are relative to scope, which is one of: {}.", self.scope_names()),
        };
        let about = |job: &str| format!("{job} {place}");
        vec![
            tool::<Files>("fs_list", true, about("Lists a folder, by default the top one, or a pattern's matches.")),
            tool::<Read>("fs_read", true, about("Reads a text file.")),
            tool::<Write>("fs_write", false, about("Creates or replaces a text file, making its folders as needed.")),
            tool::<Edit>("fs_edit", false, about("Replaces exact text in one file or many.")),
            tool::<Move>("fs_move", false, about("Moves or renames files and folders. It overwrites nothing.")),
            tool::<Files>("fs_delete", false, about("Deletes files, and folders with all that is in them.")),
        ]
    }

    async fn call(&self, actor: &Actor, tool: &str, arguments: Map<String, Value>) -> Result<ToolCall, String> {
        let (scope, asked) = asked(tool, arguments)?;
        let (actor, scope) = (actor.clone(), self.scope(scope.as_deref())?.clone());
        blocking(move || asked.answer(&actor, &scope)).await?
    }
}
