//! A client on standard input and output that sends exactly what it is told to.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::mpsc,
};

use serde_json::{Value, json};

use super::site::{Process, Site};
use crate::cluster::support::{PATIENCE, assert_has};

pub fn greeting() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}})
}

/// The text of an answer to a call, as an error if the call failed.
pub fn told(answer: &Value) -> Result<String, String> {
    let Some(content) = answer["result"]["content"].as_array() else { return Err(answer["error"].to_string()) };
    let text = content.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
    if answer["result"]["isError"] == true { Err(text) } else { Ok(text) }
}

pub fn names(answer: &Value) -> Vec<&str> {
    answer["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

pub struct Client {
    pub process: Process,
    incoming: mpsc::Receiver<Value>,
    /// What has arrived and has not been waited for.
    pub unread: Vec<Value>,
    pub sent: u64,
}

impl Client {
    pub fn of(site: &Site) -> Self {
        let mut command = site.command("mcp --agent Coder");
        let mut process = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let (lines, (arrived, incoming)) = (BufReader::new(process.0.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| arrived.send(serde_json::from_str(&line).unwrap()))
        });
        let mut client = Self { process, incoming, unread: Vec::new(), sent: 0 };
        client.ask("initialize", greeting());
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn wait(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&fits) {
                return self.unread.remove(at);
            }
            self.unread.push(self.incoming.recv_timeout(PATIENCE).unwrap());
        }
    }

    pub fn hear(&mut self, method: &str) -> Value {
        self.wait(|message| message["method"] == method)
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        self.send(json!({"id": self.sent, "method": method, "params": params}));
        self.sent
    }

    pub fn answer(&mut self, id: u64) -> Value {
        self.wait(|message| message["id"] == id && message.get("method").is_none())
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.answer(id)
    }

    /// Starts a call, and asks for progress.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": self.sent}}))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let id = self.begin(tool, arguments);
        told(&self.answer(id))
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, why: &str) {
        assert_has(self.call(tool, arguments).unwrap_err(), why);
    }
}
