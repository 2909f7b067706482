//! Credentials, hosts, origins and sessions over HTTP, and the key of the Slack tools.

use std::{
    io::{BufRead, BufReader},
    net::Ipv4Addr,
};

use serde_json::{Value, json};
use ureq::{Body, http::Response};

use super::{
    client::{Client, greeting, names, told},
    site::{DEPOT, KEY, SLACK_KEY, Site, output},
};
use crate::cluster::support::assert_has;
use crate::slack::server::{CHANNEL, LocalSlack};

pub fn post(url: &str, headers: &[(&str, &str)], method: &str, params: Value) -> Response<Body> {
    let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let request = agent.post(url).header("accept", "application/json, text/event-stream");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let message = json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params});
    request.content_type("application/json").send(message.to_string()).unwrap()
}

pub struct Session {
    url: String,
    key: String,
    id: String,
}

impl Session {
    pub fn open(url: &str, key: &str) -> Self {
        let key = format!("Bearer {key}");
        let opened = post(url, &[("authorization", &key)], "initialize", greeting());
        Self { url: url.into(), key, id: opened.headers()["mcp-session-id"].to_str().unwrap().into() }
    }

    fn post(&self, method: &str, params: Value) -> Response<Body> {
        post(&self.url, &[("authorization", &self.key), ("mcp-session-id", &self.id)], method, params)
    }

    /// The first message of the answer. The connection is then dropped.
    pub fn ask(&self, method: &str, params: Value) -> Value {
        let mut lines = BufReader::new(self.post(method, params).into_body().into_reader()).lines();
        lines.find_map(|line| serde_json::from_str(line.unwrap().strip_prefix("data:")?).ok()).unwrap()
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        told(&self.ask("tools/call", json!({"name": tool, "arguments": arguments})))
    }
}

#[test]
fn it_does_not_start_without_sound_keys() {
    let site = Site::unaccepted(DEPOT);
    // A gateway that took a bad key then fails for another reason, instead of serving for ever.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let words = format!("mcp --listen {}", taken.local_addr().unwrap());
    let start = |name, key| output(site.command(&words).env(name, key)).unwrap_err();
    assert_has(start("BLASTGATE_MCP_KEY", String::new()), "HTTP needs a credential: set BLASTGATE_MCP_KEY");
    assert_has(start("BLASTGATE_MCP_KEY", "short".into()), "16 or more");
    assert_has(start("BLASTGATE_MCP_SLACK_KEY", format!("{KEY}\r\n")), "are equal");
}

#[test]
fn a_request_needs_a_key_a_known_host_and_a_known_origin() {
    let site = Site::new(&format!("http: {{hosts: [gate.example], origins: ['https://app.example:443']}}{DEPOT}"));
    let ((_process, url), bearer) = (site.listen(), format!("bearer {KEY}"));
    let key = ("authorization", bearer.as_str());
    for (headers, status) in [
        (vec![], 401),
        (vec![("authorization", "Bearer some-other-key-altogether")], 401),
        (vec![("authorization", KEY)], 401),
        (vec![key, ("host", "other.example")], 403),
        (vec![key, ("origin", "https://other.example")], 403),
        (vec![key, ("mcp-session-id", "made-up")], 404),
        (vec![key, ("host", "gate.example"), ("origin", "https://app.example")], 200),
        (vec![key], 200),
    ] {
        assert_eq!(post(&url, &headers, "initialize", greeting()).status(), status, "{headers:?}");
    }
    let keyless = Session { key: "Bearer ".into(), ..Session::open(&url, KEY) };
    assert_eq!(
        keyless.post("tools/call", json!({"name": "depot_release", "arguments": {"service": "dev"}})).status(),
        401
    );
    assert_eq!(site.read("calls.jsonl"), "");
}

#[test]
fn a_call_whose_connection_was_dropped_does_not_run_when_approved() {
    let site = Site::new(&format!("hold: 10m{DEPOT}"));
    let (_process, url) = site.listen();
    let session = Session::open(&url, KEY);
    let call = json!({"name": "depot_release", "arguments": {"service": "prod"}, "_meta": {"progressToken": 1}});
    assert_eq!(session.ask("tools/call", call)["method"], "notifications/progress");
    site.decide("approve");
    // Had the first call spent the pass, this one would be parked and report progress.
    let again = json!({"name": "depot_release", "arguments": {"service": "prod"}, "_meta": {"progressToken": 2}});
    assert_has(told(&session.ask("tools/call", again)).unwrap(), "prod-1");
    assert_eq!((site.calls("release").len(), site.outcomes()), (1, vec!["executed"]));
}

#[test]
fn the_slack_key_and_the_full_key_open_nothing_of_each_other() {
    let slack = LocalSlack::start(Ipv4Addr::LOCALHOST);
    let site = Site::unaccepted(&format!(
        "hold: 1m\nslack: {{credentials: slack}}\nfilesystem: {{scopes: {{site: {{path: .}}}}}}{DEPOT}"
    ));
    for key in ["bot-token", "api-url"] {
        site.write(&format!("slack/{key}"), slack.secret()[key].as_str().unwrap());
    }
    site.run("mcp accept").unwrap();
    let (_process, url) = site.listen();
    let (full, posts) = (Session::open(&url, KEY), Session::open(&url, SLACK_KEY));
    let (theirs, ours) = (full.ask("tools/list", json!({})), posts.ask("tools/list", json!({})));
    assert_eq!(names(&ours), ["slack_list_channels", "slack_read_channel", "slack_propose_post"]);
    assert!(names(&theirs).contains(&"depot_echo") && names(&theirs).contains(&"fs_write"));
    assert_eq!(names(&Client::of(&site).ask("tools/list", json!({}))), names(&theirs));
    for (session, others) in [(&full, &ours), (&posts, &theirs)] {
        for tool in names(others) {
            assert_has(session.call(tool, json!({})).unwrap_err(), "there is no tool");
        }
    }
    assert_eq!(posts.ask("resources/list", json!({}))["result"]["resources"], json!([]));
    assert_has(posts.ask("resources/read", json!({"uri": "depot://stock"})).to_string(), "no server offers");
    assert_has(posts.ask("prompts/get", json!({"name": "depot_plan"})).to_string(), "there is no prompt");
    for (own, other) in [(&full, &posts), (&posts, &full)] {
        let mixed = Session { url: url.clone(), key: own.key.clone(), id: other.id.clone() };
        assert_eq!(mixed.post("tools/list", json!({})).status(), 404);
    }
    assert_eq!((site.read("calls.jsonl"), site.entries().len()), (String::new(), 0));

    std::thread::scope(|scope| {
        let posted =
            scope.spawn(|| posts.call("slack_propose_post", json!({"channel": CHANNEL, "text": "All clear."})));
        site.decide("approve");
        assert_has(posted.join().unwrap().unwrap(), "Executed");
    });
    assert_eq!(slack.workspace().messages.iter().map(|message| &message.text).collect::<Vec<_>>(), ["All clear."]);
}

#[test]
fn the_filesystem_tools_work_and_cannot_reach_the_gates_own_files() {
    let site = Site::new("hold: 10m\nfilesystem: {scopes: {site: {path: .}}}");
    site.write("prod/a.txt", "old");
    let mut client = Client::of(&site);
    client.call("fs_write", json!({"path": "notes.txt", "content": "new"})).unwrap();
    for own in ["mcp.yaml", "mcp.yaml.lock", "home/settings.yaml"] {
        let before = site.read(own);
        client.refused("fs_write", json!({"path": own, "content": "{}"}), "denied by policy");
        assert_eq!(site.read(own), before);
    }
    let call = client.begin("fs_write", json!({"path": "prod/a.txt", "content": "new"}));
    site.decide("approve");
    assert_has(told(&client.answer(call)).unwrap(), "Executed");
    assert_eq!([site.read("notes.txt"), site.read("prod/a.txt")], ["new", "new"]);
}
