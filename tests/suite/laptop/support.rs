//! A home folder, the real binary as its person, and an agent that calls through a host in this process.

use std::{
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use async_trait::async_trait;
use blastgate::{
    engine::{Assessment, InFlight, Material, Request},
    gate::*,
    host::{Act, Failure, Host, Reply, new_attempt},
    local::Home,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use crate::cluster::support::{Ran, assert_has, eventually, until};

pub const AGENT: &str = "mcp:bot";

/// A call to a tool, which needs a person if its server is `prod`.
struct Call<'a> {
    actor: Actor,
    server: &'a str,
    target: &'a str,
    attempt: String,
    performed: &'a AtomicUsize,
}

impl Request for Call<'_> {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn replays(&self) -> Option<&str> {
        None
    }

    fn assess(&self, _: &InFlight<'_>) -> Assessment {
        let summary = format!("restart {}/{}", self.server, self.target);
        let action = Action {
            domain: "mcp".into(),
            verb: "restart".into(),
            scope: self.server.into(),
            target: Target { kind: "service".into(), name: self.target.into(), ..Target::default() },
            digest: text::sha256_hex(summary.as_bytes()),
            summary,
            ..Action::default()
        };
        let one = Effect { effect: EffectKind::Stopped, count: Some(1), unit: "services".into(), ..Effect::default() };
        let radius = BlastRadius {
            effects: vec![one.clone()],
            affected: one,
            protection: if self.server == "prod" { Protection::Protected } else { Protection::Unprotected },
            reversibility: Reversibility::Reversible,
            ..BlastRadius::default()
        };
        let (radius, attempt) = (radius.graded(), self.attempt.clone());
        Assessment { action, radius, execution: Execution::Pass, attempt, ..Assessment::default() }
    }

    fn material(&self) -> Material {
        Material { payload: json!({}), reverse: json!({}), secret: false }
    }
}

#[async_trait]
impl Act for Call<'_> {
    async fn perform(&self, _: &Entry) -> Result<Evidence, Failure> {
        self.performed.fetch_add(1, Ordering::SeqCst);
        Ok(Evidence::confirmed([]))
    }
}

/// A long-lived process, which is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Laptop {
    pub host: Host,
    pub home: Home,
    pub runtime: Runtime,
    performed: AtomicUsize,
    _dir: TempDir,
}

impl Laptop {
    pub fn with(settings: &str) -> Self {
        let dir = TempDir::new().unwrap();
        std::fs::write(dir.path().join("settings.yaml"), settings).unwrap();
        // Otherwise every test would compile the default policy again.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("policy-cache");
        std::fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(cache, dir.path().join("cache")).unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let home = Home::open(Some(dir.path())).unwrap();
        let host = runtime.block_on(async { Host::start(home.records(), home.follow_rules().unwrap()) });
        Self { host, home, runtime, performed: AtomicUsize::new(0), _dir: dir }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.dir().join(name)
    }

    /// The binary with these arguments, and with no way to reach a cluster or anyone's own settings.
    pub fn bare(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blastgate"));
        command.args(line.split_whitespace()).env_clear().env("BLASTGATE_HOME", self.home.dir());
        command.env("HOME", self.home.dir()).env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.bare(&format!("--local {line}"))
    }

    pub fn run(&self, line: &str) -> Ran {
        ran(&mut self.command(line))
    }

    pub fn start(&self, line: &str) -> Running {
        Running(self.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Makes a call, and does not wait for a person.
    pub fn call(&self, server: &str, target: &str) -> Reply {
        let actor = Actor { username: AGENT.into(), ..Actor::default() };
        let call = Call { actor, server, target, attempt: new_attempt(), performed: &self.performed };
        self.runtime.block_on(self.host.call(&call, async {}))
    }

    #[track_caller]
    pub fn park(&self, target: &str) -> String {
        parked_name(&self.call("prod", target))
    }

    pub fn performed(&self) -> usize {
        self.performed.load(Ordering::SeqCst)
    }

    /// The whole lines of the ledger file with this event, as the file stands.
    pub fn events(&self, event: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.home.ledger()).unwrap_or_default();
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["event"] == event).collect()
    }

    #[track_caller]
    pub fn verifies_with(&self, totals: &[&str]) {
        let report = self.run("ledger verify").ok();
        totals.iter().for_each(|total| assert_has(&report, total));
        assert_has(&report, "No problems. The tail was checked");
    }
}

#[track_caller]
pub fn parked_name(reply: &Reply) -> String {
    assert_has(&reply.text, "parked as pendingapproval/");
    reply.text.split_once("pendingapproval/").unwrap().1.split(' ').next().unwrap().to_owned()
}

pub fn ran(command: &mut Command) -> Ran {
    let (output, text) = (command.output().unwrap(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    Ran { command: format!("{command:?}"), code: output.status.code(), stdout, stderr }
}

pub fn me() -> String {
    ran(Command::new("id").arg("-un")).ok().trim().to_owned()
}
