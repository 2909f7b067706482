//! Puts the hook into one of Claude Code's settings files, or takes it out.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde_json::Value;

use super::{
    PATIENCE,
    json::{Layout, Object, items},
    protocol::TOOLS,
};

/// Each event, and whether it is about one tool.
const EVENTS: [(&str, bool); 6] = [
    ("PreToolUse", true),
    ("PostToolUse", true),
    ("PostToolUseFailure", true),
    ("PostToolBatch", false),
    ("UserPromptSubmit", false),
    ("SessionEnd", false),
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Scope {
    /// ~/.claude/settings.json, for all of your projects
    User,
    /// .claude/settings.json here, to commit for the whole team
    Project,
    /// .claude/settings.local.json here, for you alone
    Local,
}

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Which of Claude Code's settings files to change
    #[arg(long, ignore_case = true, default_value = "user")]
    scope: Scope,
}

impl Options {
    pub fn install(&self) -> anyhow::Result<()> {
        // A file that the team shares cannot name one person's path.
        let program = if self.scope == Scope::Project { "blastgate".into() } else { std::env::current_exe()? };
        let program = shlex::try_quote(program.to_str().context("this program's path is not UTF-8")?)?;
        self.edit(Some(&format!("{program} hook")), "Installed the hook in", "The hook is already in")
    }

    pub fn uninstall(&self) -> anyhow::Result<()> {
        self.edit(None, "Removed the hook from", "The hook is not in")
    }

    fn file(&self) -> anyhow::Result<PathBuf> {
        let user = || {
            let chosen = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
            chosen.or(std::env::home_dir().map(|home| home.join(".claude"))).context("you have no home folder")
        };
        let path = match self.scope {
            Scope::User => user()?.join("settings.json"),
            Scope::Project => ".claude/settings.json".into(),
            Scope::Local => ".claude/settings.local.json".into(),
        };
        Ok(std::path::absolute(path)?)
    }

    fn edit(&self, command: Option<&str>, changed: &str, unchanged: &str) -> anyhow::Result<()> {
        let path = self.file()?;
        let failed = || format!("left {} as it is", path.display());
        let before = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.with_context(failed)?,
        };
        let after = merged(&before, command).with_context(failed)?;
        after.as_ref().map(|after| replace(&path, after)).transpose().with_context(failed)?;
        writeln!(std::io::stdout(), "{} {}.", if after.is_some() { changed } else { unchanged }, path.display())?;
        if command.is_some() && serde_json::from_str(&before).is_ok_and(|all: Value| all["disableAllHooks"] == true) {
            eprintln!("warning: that file sets disableAllHooks, so Claude Code will not run the hook");
        }
        Ok(())
    }
}

/// In one step, through any link, and with the file's permissions.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let path = if path.is_symlink() { path.canonicalize().context("it is a link to nothing")? } else { path.into() };
    let folder = path.parent().context("it is in no folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// The settings with the hook as `command`, or without it. Nothing, if they are so already.
fn merged(document: &str, command: Option<&str>) -> anyhow::Result<Option<String>> {
    let (body, layout) = (document.trim_start_matches('\u{feff}').trim(), Layout::of(document));
    let mut settings: Object =
        serde_json::from_str(if body.is_empty() { "{}" } else { body }).context("it is not a JSON object")?;
    let mut hooks: Object =
        serde_json::from_str(settings.get("hooks").unwrap_or("{}")).context("`hooks` is not an object")?;
    let mut is_changed = false;
    for (event, is_about_tool) in EVENTS {
        let groups =
            items(hooks.get(event).unwrap_or("[]")).with_context(|| format!("`hooks.{event}` is not a list"))?;
        let wanted = command.map(|command| group(&layout, command, is_about_tool, event == "PreToolUse"));
        let is_wanted = |group: &String| wanted.as_ref().is_some_and(|wanted| parsed(wanted) == parsed(group));
        let others = |group: &String| if is_wanted(group) { Some(group.clone()) } else { without_ours(group, &layout) };
        let mut edited: Vec<_> = groups.iter().filter_map(others).collect();
        if !groups.iter().any(is_wanted) {
            edited.extend(wanted);
        }
        if edited != groups {
            hooks.set(event, (!edited.is_empty()).then(|| layout.array(&edited, 2)));
            is_changed = true;
        }
    }
    settings.set("hooks", (!hooks.0.is_empty()).then(|| layout.object(&hooks, 1)));
    let (head, tail) = document.split_once(body).filter(|_| !body.is_empty()).unwrap_or(("", layout.newline));
    Ok(is_changed.then(|| format!("{head}{}{tail}", layout.object(&settings, 0))))
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn group(layout: &Layout, command: &str, is_about_tool: bool, guards: bool) -> String {
    let (mut group, mut hook) = (Object::default(), Object::default());
    let text = |text: &str| Some(Value::from(text).to_string());
    hook.set("type", text("command"));
    hook.set("command", text(command));
    hook.set("timeout", Some((2 * PATIENCE.as_secs()).to_string()));
    // Without this, a missing or killed program would let the call through.
    hook.set("onFailure", text("block").filter(|_| guards));
    group.set("matcher", text(TOOLS).filter(|_| is_about_tool));
    group.set("hooks", Some(layout.array(&[layout.object(&hook, 5)], 4)));
    layout.object(&group, 3)
}

/// A matcher's group with other people's hooks only. Nothing, if that leaves none.
fn without_ours(group: &str, layout: &Layout) -> Option<String> {
    let is_ours = |hook: &String| {
        let words = parsed(hook)["command"].as_str().and_then(shlex::split).unwrap_or_default();
        matches!(&words[..], [program, hook] if hook == "hook" && program.ends_with("blastgate"))
    };
    let mut object: Object = serde_json::from_str(group).unwrap_or_default();
    let mut hooks = items(object.get("hooks").unwrap_or_default()).unwrap_or_default();
    if !hooks.iter().any(is_ours) {
        return Some(group.to_owned());
    }
    hooks.retain(|hook| !is_ours(hook));
    object.set("hooks", Some(layout.array(&hooks, 4)));
    (!hooks.is_empty()).then(|| layout.object(&object, 3))
}
