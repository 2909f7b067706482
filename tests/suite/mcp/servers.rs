//! Several servers behind one gateway: their environment, their failures, and what else they say.

use std::{borrow::Cow, sync::Arc};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::RequestContext,
    transport::{StreamableHttpService, streamable_http_server::session::local::LocalSessionManager},
};
use serde_json::{Value, json};

use super::{
    client::{Client, names, told},
    site::{DEPOT, KEY, Site},
};
use crate::cluster::support::{assert_has, eventually};

const TWO: &str = "
servers:
  east:
    command: [NODE, SCRIPTS/depot.js, east]
    env: {GIVEN: 'is ${NAMED}'}
    reads: [echo, environment, announce]
  west:
    command: [NODE, SCRIPTS/depot.js, west]
    tools: {crash: &harmless {protection: unprotected, reversibility: reversible}, notify: *harmless}
";

fn two() -> Site {
    let mut site = Site::unaccepted(TWO);
    site.env.extend([
        ("NAMED", "named".into()),
        ("UNNAMED", "x".into()),
        ("BLASTGATE_SLACK_BOT_TOKEN", "xoxb-1".into()),
    ]);
    site.run("mcp accept").unwrap();
    site
}

#[test]
fn each_server_has_its_own_names_resources_and_environment() {
    let site = two();
    let mut client = Client::of(&site);
    let environment: Value = serde_json::from_str(&client.call("east_environment", json!({})).unwrap()).unwrap();
    assert_eq!(environment, json!({"GIVEN": "is named", "USER": "ana"}));
    assert_has(client.ask("prompts/get", json!({"name": "west_plan"})).to_string(), "plan for west");
    assert_has(client.ask("resources/read", json!({"uri": "west://stock"})).to_string(), "Stock of west");
    assert_has(client.ask("resources/read", json!({"uri": "north://stock"})).to_string(), "no server offers");

    client.ask("resources/subscribe", json!({"uri": "east://stock"}));
    client.unread.clear();
    client.call("east_announce", json!({})).unwrap();
    assert_eq!(client.hear("notifications/resources/updated")["params"]["uri"], "east://stock");
    client.hear("notifications/tools/list_changed");
}

#[test]
fn a_dead_server_is_named_takes_no_other_down_and_comes_back() {
    let site = two();
    let mut client = Client::of(&site);
    client.ask("tools/list", json!({}));
    site.write("broken", "");
    client.refused("west_crash", json!({}), "the server west gave no answer");
    client.refused("west_notify", json!({}), "the server west is not available, and is being reconnected");
    assert_eq!((site.outcomes(), site.calls("notify").len()), (vec!["exec_error"; 2], 0));
    client.call("east_echo", json!({})).unwrap();
    assert!(names(&client.ask("tools/list", json!({}))).contains(&"east_echo"));

    std::fs::remove_file(site.path("broken")).unwrap();
    eventually("the server", || client.ask("prompts/get", json!({"name": "west_plan"})).get("result").cloned());
    client.call("west_notify", json!({})).unwrap();
}

#[test]
fn a_server_may_ask_the_client_during_a_read_and_never_during_a_write() {
    let site = Site::new(&DEPOT.replace("    reads:", "    mayAsk: true\n    reads:"));
    let mut client = Client::of(&site);
    client.refused("depot_ask_and_write", json!({}), "no questions on during a write");
    let call = client.begin("depot_ask", json!({}));
    let question = client.hear("elicitation/create");
    client.send(json!({"id": question["id"], "result": {"action": "decline"}}));
    assert_eq!(told(&client.answer(call)).unwrap(), "decline");

    client.begin("depot_linger", json!({}));
    eventually("the write", || site.calls("linger").pop());
    client.refused("depot_ask", json!({}), "cannot tell which call this question belongs to");
    site.write("go", "");
    site.configure(DEPOT);
    Client::of(&site).refused("depot_ask", json!({}), "does not support");
}

#[test]
fn a_server_at_a_url_gets_its_headers_and_errors_do_not_show_them() {
    let inner = Site::depot();
    let (process, url) = inner.listen();
    let config =
        "servers: {far: {url: '${URL}?t=${PART}', headers: {Authorization: 'Bearer ${TOKEN}'}, reads: [depot_echo]}}";
    let mut site = Site::unaccepted(config);
    site.env.retain(|(name, _)| *name != "BLASTGATE_MCP_KEY");
    site.env.extend([("URL", url), ("PART", "private-part".into()), ("TOKEN", "not-the-right-key".into())]);
    let refused = site.run("mcp accept").unwrap_err();
    assert_has(&refused, "the server far is not available");
    site.env.push(("TOKEN", KEY.into()));
    site.run("mcp accept").unwrap();
    let mut client = Client::of(&site);
    assert_eq!(client.call("far_depot_echo", json!({"a": 1})).unwrap(), r#"{"a":1}"#);
    drop(process);
    let failed = client.call("far_depot_echo", json!({})).unwrap_err();
    assert_has(&failed, "the server far");
    assert!(
        ![KEY, "private-part", "not-the-right-key"].iter().any(|secret| (refused.clone() + &failed).contains(secret))
    );
}

/// Speaks only the generation that has no handshake.
struct Stateless;

impl ServerHandler for Stateless {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![ProtocolVersion::V_2026_07_28].into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name| Tool::new(name, "", rmcp::model::object(json!({"type": "object"})));
        Ok(ListToolsResult::with_all_items(vec![tool("look"), tool("wonder")]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(match &*call.name {
            "look" => CallToolResult::success(vec![ContentBlock::text("Seen.")]).into(),
            _ => InputRequiredResult::from_request_state("again").into(),
        })
    }
}

#[test]
fn a_server_of_the_newer_generation_serves_a_client_of_the_older() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let service =
        StreamableHttpService::new(|| Ok(Stateless), Arc::new(LocalSessionManager::default()), Default::default());
    runtime.spawn(blastgate::mcp::serve(listener, axum::Router::new().route_service("/mcp", service)));
    let tools = "reads: [look], tools: {wonder: {protection: unprotected, reversibility: reversible}}";
    let site = Site::new(&format!("servers: {{new: {{url: 'http://{address}/mcp', {tools}}}}}"));
    let mut client = Client::of(&site);
    assert_eq!(client.call("new_look", json!({})).unwrap(), "Seen.");
    client.refused("new_wonder", json!({}), "it asked for more input");
    assert_eq!(site.outcomes(), ["exec_error"]);
}
