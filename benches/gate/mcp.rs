//! What the MCP gateway adds to a call, over calling the same server directly on its standard input.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::Instant,
};

use serde_json::{Value, json};

use crate::measure::{Timings, table};

/// The argument that makes this program the server.
pub const AS_SERVER: &str = "mcp-server";
const KEY: &str = "the-key-of-the-benchmark";
const SETTINGS: &str = "budget: {writes: 1000000}\n";
const WARM_UP: usize = 50;

/// Answers every call at once, so that the gateway's share stands out.
pub fn serve() {
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "bench", "version": "1"},
            }),
            "tools/list" => json!({"tools": [tool("read"), tool("write")]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "served"}]}),
            _ => continue,
        };
        let answer = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        std::io::stdout().write_all(format!("{answer}\n").as_bytes()).unwrap();
    }
}

enum Route {
    Stdio(BufReader<ChildStdout>),
    Http(ureq::Agent, String),
}

struct Client(Child, Route);

impl Client {
    fn stdio(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, Route::Stdio(answers))
    }

    fn http(command: &mut Command) -> Self {
        let mut child = command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = log.find_map(|line| Some(serde_json::from_str::<Value>(&line).ok()?["url"].as_str()?.to_owned()));
        std::thread::spawn(move || log.count());
        Self(child, Route::Http(ureq::Agent::config_builder().proxy(None).build().into(), url.unwrap()))
    }

    fn send(&mut self, tool: &str, request: &str) -> String {
        match &mut self.1 {
            Route::Stdio(answers) => {
                self.0.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
                answers.lines().next().unwrap().unwrap()
            }
            Route::Http(agent, url) => {
                let post = agent.post(&*url).header("authorization", format!("Bearer {KEY}"));
                let post =
                    post.header("accept", "application/json, text/event-stream").content_type("application/json");
                let post = post.header("mcp-protocol-version", "2026-07-28").header("mcp-method", "tools/call");
                post.header("mcp-name", tool).send(request).unwrap().into_body().read_to_string().unwrap()
            }
        }
    }

    fn time(&mut self, tool: &str, bytes: usize, rounds: usize) -> Timings {
        let mut text = (0..bytes).map(|n| format!("line {n}\n")).collect::<String>();
        text.truncate(bytes);
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let mut timings = Timings::default();
        for n in 0..WARM_UP + rounds {
            let params = json!({"name": tool, "arguments": {"name": "dev", "n": n, "text": text}, "_meta": meta});
            let request = format!("{}\n", json!({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params}));
            let started = Instant::now();
            let answer = self.send(tool, &request);
            timings.0.extend((n >= WARM_UP).then(|| started.elapsed()));
            assert!(answer.contains("served"), "{answer}");
        }
        timings
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn gateway(home: &Path) -> Command {
    let mut command = Command::new(crate::cluster::blastgate());
    command.arg("mcp").env_clear().env("BLASTGATE_HOME", home).env("BLASTGATE_MCP_KEY", KEY);
    command
}

pub fn run() {
    let (home, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let write = json!({"target": "name", "unprotected": ["dev"], "reversibility": "reversible"});
    let server = json!({"command": [program, AS_SERVER], "prefix": "", "reads": ["read"], "tools": {"write": write}});
    std::fs::write(home.path().join("mcp.yaml"), json!({"servers": {"bench": server}}).to_string()).unwrap();
    std::fs::write(home.path().join("settings.yaml"), SETTINGS).unwrap();
    assert!(gateway(home.path()).arg("accept").output().unwrap().status.success());

    table("The MCP gateway", &["Client", "Call", "Arguments", "Median", "p95", "Direct median", "Added", "Target"]);
    let mut direct = Client::stdio(Command::new(&program).arg(AS_SERVER));
    for (transport, connect) in [("stdio", Client::stdio as fn(&mut Command) -> Client), ("HTTP", Client::http)] {
        let mut client = connect(&mut gateway(home.path()));
        for (tool, call, target) in [("read", "read", "0.3ms"), ("write", "recorded write", "3ms")] {
            for (bytes, size, rounds) in [(100, "100 B", 1000), (64 << 10, "64 KiB", 200), (1 << 20, "1 MiB", 20)] {
                let (alone, gated) =
                    (direct.time(tool, bytes, rounds).percentile(50), client.time(tool, bytes, rounds));
                let added = gated.percentile(50).saturating_sub(alone);
                println!(
                    "| {transport} | {call} | {size} | {} | {alone:.2?} | {added:.2?} | {target} |",
                    gated.cells()
                );
            }
        }
    }
}
