//! A folder with a gateway's configuration, its home and its servers' files.

use std::{
    io::{BufRead, BufReader},
    net::Ipv4Addr,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use blastgate::{gate::Entry, local::Home};
use serde_json::Value;

use crate::cluster::support::eventually;

pub const REPO: &str = env!("CARGO_MANIFEST_DIR");
pub const BINARY: &str = env!("CARGO_BIN_EXE_blastgate");
pub const KEY: &str = "the-full-key-of-this-test";
pub const SLACK_KEY: &str = "the-slack-key-of-this-test";

pub const DEPOT: &str = r#"
servers:
  depot:
    command: [NODE, SCRIPTS/depot.js]
    protected: ["prod*", "*@board.example"]
    unprotected: ["dev*", "*@staff.example"]
    reads: [echo, environment, status, ask, announce]
    tools:
      release:
        target: service
        kind: service
        secret: [pin]
        reverse:
          tool: recall
          arguments: {id: "{result.id}", service: "{service}"}
          onlyIf: {tool: status, arguments: {id: "{result.id}"}, returns: {state: live}}
      notify: {target: [to, cc], unit: recipients, largest: 3, reversibility: Reversible}
      wipe: {target: service}
      fail: &harmless {protection: unprotected, reversibility: reversible}
      reject: *harmless
      crash: *harmless
      linger: *harmless
      ask_and_write: *harmless
"#;

pub fn tool(path: &str) -> String {
    let path = std::env::var("TOOLS").unwrap_or(format!("{REPO}/.tools/env")) + path;
    assert!(std::fs::exists(&path).unwrap(), "run scripts/mcp-tools.sh for {path}");
    path
}

pub fn node() -> String {
    tool("-page/bin/node")
}

/// What a command printed, as an error if it failed.
pub fn output(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(text) } else { Err(text + &String::from_utf8_lossy(&output.stderr)) }
}

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts a gateway, and returns the URL that it logs.
    pub fn serving(command: &mut Command) -> (Self, String) {
        let mut process = Self(command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = |line: String| Some(serde_json::from_str::<Value>(&line).expect(&line)["url"].as_str()?.to_owned());
        let url = log.find_map(url).unwrap();
        std::thread::spawn(move || log.count());
        (process, url)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Site {
    folder: tempfile::TempDir,
    pub env: Vec<(&'static str, String)>,
}

impl Site {
    /// In `config`, NODE stands for Node and SCRIPTS for the folder with the test servers.
    pub fn unaccepted(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let env = vec![
            ("BLASTGATE_HOME", path("home")),
            ("BLASTGATE_MCP_CONFIG", path("mcp.yaml")),
            ("BLASTGATE_MCP_KEY", KEY.into()),
            ("BLASTGATE_MCP_SLACK_KEY", SLACK_KEY.into()),
        ];
        let site = Self { folder, env };
        site.configure(config);
        site
    }

    pub fn new(config: &str) -> Self {
        let site = Self::unaccepted(config);
        site.run("mcp accept").unwrap();
        site
    }

    /// The depot, where a parked call is answered at once.
    pub fn depot() -> Self {
        Self::new(&format!("hold: 1ms{DEPOT}"))
    }

    pub fn configure(&self, config: &str) {
        self.write("mcp.yaml", &config.replace("NODE", &node()).replace("SCRIPTS", &format!("{REPO}/tests/node")));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(words.split(' ')).env_clear().env("USER", "ana").envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, words: &str) -> Result<String, String> {
        output(&mut self.command(words))
    }

    /// The gateway over HTTP, and its URL.
    pub fn listen(&self) -> (Process, String) {
        self.listen_on(Ipv4Addr::LOCALHOST)
    }

    pub fn listen_on(&self, host: Ipv4Addr) -> (Process, String) {
        Process::serving(&mut self.command(&format!("mcp --listen {host}:0")))
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let list = async { Home::open(Some(&self.path("home"))).unwrap().records().entries.list().await };
        let mut entries = runtime.block_on(list).unwrap();
        entries.sort_by_key(|entry| entry.spec.proposed_at);
        entries
    }

    pub fn newest(&self) -> Entry {
        self.entries().pop().unwrap()
    }

    pub fn outcomes(&self) -> Vec<&'static str> {
        self.entries().iter().map(|entry| entry.status.outcome.map_or("open", |outcome| outcome.as_str())).collect()
    }

    /// The arguments of each call to this tool that reached the depot.
    pub fn calls(&self, tool: &str) -> Vec<Value> {
        let log = self.read("calls.jsonl");
        let calls = log.lines().map(|line| serde_json::from_str::<(String, Value)>(line).unwrap());
        calls.filter(|(name, _)| name == tool).map(|(_, arguments)| arguments).collect()
    }

    /// Decides on the request that is waiting, once there is one.
    pub fn decide(&self, verb: &str) {
        let waiting =
            || self.entries().into_iter().rfind(|entry| entry.status.stage == blastgate::gate::Stage::Pending);
        let name = eventually("a parked call", waiting).name;
        eventually("its approval", || self.run("--local pending").unwrap().contains(&name).then_some(()));
        self.run(&format!("--local {verb} {name}")).unwrap();
    }
}
