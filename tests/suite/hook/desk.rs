//! A person's machine in a temporary folder, and Claude Code's side of the protocol.

use std::{
    cell::Cell,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use blastgate::{gate::Entry, local::Home};
use serde_json::{Value, json};

use super::registry::Registry;
use crate::cluster::support::Ran;

pub struct Desk {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub registry: Registry,
    pub mode: Cell<&'static str>,
    calls: Cell<u32>,
}

#[derive(Debug)]
pub struct Answer {
    pub call: String,
    /// `pass` stands for no output.
    pub decision: String,
    pub reason: String,
}

impl Answer {
    #[track_caller]
    pub fn is(self, decision: &str, reason: &str) -> Self {
        assert!(
            self.decision == decision && self.reason.contains(reason),
            "wanted {decision} for {reason:?}: {self:?}"
        );
        self
    }
}

/// Random letters and digits, so that no file of this repository holds what looks like a credential.
pub fn random(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

pub fn token() -> String {
    format!("ghp_{}", random(36))
}

impl Desk {
    pub fn new() -> Self {
        let (folder, registry) = (tempfile::Builder::new().prefix("desk").tempdir().unwrap(), Registry::start());
        let home = folder.path().canonicalize().unwrap();
        let project = home.join("shop");
        let desk = Self { _folder: folder, home, project, registry, mode: Cell::new("default"), calls: Cell::new(0) };
        std::fs::create_dir(&desk.project).unwrap();
        let url = &desk.registry.url;
        let cargo = format!(
            "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+{url}/cargo/'\n\
             [registries.other]\nindex = 'sparse+{url}/other/'\n"
        );
        desk.put("../.cargo/config.toml", &cargo);
        desk.put("../.npmrc", &format!("registry={url}/npm/\n"));
        desk.put("../.config/pip/pip.conf", &format!("[global]\nindex-url = {url}/pypi\n"));
        desk
    }

    /// Writes a file, by its path from the project.
    pub fn put(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn get(&self, path: &str) -> String {
        std::fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn settings(&self, yaml: &str) {
        self.put("../.blastgate/settings.yaml", yaml);
    }

    /// With nothing of this process's environment, so that no real registry, proxy or kubeconfig is in reach.
    pub fn run(&self, program: &str, arguments: &[&str], input: &[u8]) -> Ran {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.project).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.home).env("CLAUDE_PROJECT_DIR", &self.project);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            command: arguments.join(" "),
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn blastgate(&self, line: &str) -> Ran {
        self.run(env!("CARGO_BIN_EXE_blastgate"), &line.split(' ').collect::<Vec<_>>(), b"")
    }

    pub fn send(&self, bytes: &[u8]) -> Ran {
        self.run(env!("CARGO_BIN_EXE_blastgate"), &["hook"], bytes)
    }

    pub fn event(&self, name: &str, mut fields: Value) -> Ran {
        fields["hook_event_name"] = name.into();
        fields["session_id"] = "4f1c6d0e-session".into();
        fields["transcript_path"] = json!(self.home.join("transcript.jsonl"));
        fields["cwd"] = json!(self.project);
        fields["permission_mode"] = self.mode.get().into();
        self.send(fields.to_string().as_bytes())
    }

    /// An event after a call, to which the hook must say nothing.
    #[track_caller]
    pub fn report(&self, name: &str, fields: Value) {
        let ran = self.event(name, fields);
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(0), "", ""));
    }

    #[track_caller]
    pub fn tool(&self, tool: &str, input: Value) -> Answer {
        let call = format!("toolu_{}", self.calls.replace(self.calls.get() + 1));
        let ran = self.event("PreToolUse", json!({"tool_name": tool, "tool_input": input, "tool_use_id": call}));
        assert_eq!((ran.code, &*ran.stderr), (Some(0), ""));
        if ran.stdout.is_empty() {
            return Answer { call, decision: "pass".into(), reason: String::new() };
        }
        let output = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["hookSpecificOutput"];
        assert_eq!(output["hookEventName"], "PreToolUse");
        if let Some(warning) = output["additionalContext"].as_str() {
            return Answer { call, decision: "warn".into(), reason: warning.into() };
        }
        let text = |key: &str| output[key].as_str().unwrap().to_owned();
        Answer { call, decision: text("permissionDecision"), reason: text("permissionDecisionReason") }
    }

    #[track_caller]
    pub fn bash(&self, command: &str) -> Answer {
        self.tool("Bash", json!({"command": command, "description": "A step"}))
    }

    #[track_caller]
    pub fn write(&self, path: &str, content: &str) -> Answer {
        self.tool("Write", json!({"file_path": self.project.join(path), "content": content}))
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> Answer {
        self.tool("Edit", json!({"file_path": self.project.join(path), "old_string": old, "new_string": new}))
    }

    #[track_caller]
    pub fn ran(&self, answer: &Answer) {
        self.report("PostToolUse", json!({"tool_use_id": answer.call, "tool_response": {}, "duration_ms": 3}));
    }

    /// Checks one command a line, and reports every one that gets another answer.
    #[track_caller]
    pub fn expect(&self, decision: &str, reason: &str, commands: &str) {
        self.settings("approval: {maxOpen: 1000}\nbudget: {denials: 1000}");
        let commands = commands.lines().map(str::trim).filter(|line| !line.is_empty());
        let wrong = |command: &str| {
            let answer = self.bash(&command.replace('⏎', "\n"));
            (answer.decision != decision || !answer.reason.contains(reason))
                .then(|| format!("{command}\n  {answer:?}\n"))
        };
        let wrong: String = commands.filter_map(wrong).collect();
        assert!(wrong.is_empty(), "wanted {decision} for {reason:?}:\n{wrong}");
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let records = Home::open(Some(&self.home.join(".blastgate"))).unwrap().records();
        let mut entries = tokio::runtime::Runtime::new().unwrap().block_on(records.entries.list()).unwrap();
        entries.sort_by_key(|entry| (entry.spec.proposed_at, entry.name.len()));
        entries
    }

    pub fn outcomes(&self) -> Vec<&'static str> {
        self.entries().iter().map(|entry| entry.status.outcome.map_or("open", |outcome| outcome.as_str())).collect()
    }
}
