//! A model behind a local OpenAI-compatible endpoint, through the gate.

use std::{net::Ipv4Addr, sync::Arc};

use axum::{Router, http::header, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;

/// Makes the next of `calls` in each turn, and then reports.
fn completion(calls: &[(&str, Value)], turn: usize) -> Value {
    let (message, reason) = match calls.get(turn) {
        Some((name, arguments)) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"id": format!("call_{turn}"), "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": "Done.\u{1b}[2J"}), "stop"),
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": reason});
    json!({"id": "c", "object": "chat.completion", "created": 1, "model": "mock", "choices": [choice]})
}

#[test]
fn a_model_gets_the_gates_answers_unchanged_and_carries_on() {
    let world = World::shared();
    let (agent, prod, dev) = (world.agent(), world.namespace_with_api("prod", 2), world.namespace_with_api("dev", 1));
    world.admin.kubectl(&format!("-n {dev} set image deployment/api app={}", workload_image(2))).ok();
    let deployment = |namespace: &str, name: &str| json!({"namespace": namespace, "kind": "deployment", "name": name});
    let calls = [
        ("list_namespaces", json!({})),
        ("describe", deployment(&prod, "api")),
        ("restart", deployment(&prod, "api-gateway")),
        ("delete", json!({"namespace": dev, "kind": "pod", "name": "--all"})),
        ("delete", deployment(&prod, "api")),
        ("restart", deployment(&prod, "api")),
        ("scale", json!({"namespace": dev, "kind": "deployment", "name": "api", "replicas": 2})),
        ("roll_back", deployment(&dev, "api")),
        ("list_objects", json!({"namespace": dev, "kind": "event"})),
    ];
    let latest = Arc::new(Mutex::new(Vec::new()));
    let seen = latest.clone();
    let answer = move |body: String| {
        let request: Value = serde_json::from_str(&body).unwrap();
        let results = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        *seen.lock() = results.map(|message| message["content"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
        let turn = seen.lock().len();
        std::future::ready(([(header::CONTENT_TYPE, "application/json")], completion(&calls, turn).to_string()))
    };
    let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = server.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    server.spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future());

    let shown =
        ran(incident_agent(&agent, "incident").args(["--model=openai:mock", "--base-url", &url, "errors"])).ok();
    assert_has(&shown, r"[openai:mock] > Done.\x1b[2J");

    let results = latest.lock().clone();
    let error =
        |turn: usize| serde_json::from_str::<Value>(&results[turn]).unwrap()["error"].as_str().unwrap().to_owned();
    assert_has(&results[0], &prod);
    assert_has(&results[1], "2 desired");
    assert_has(error(2), r#""api-gateway" not found"#);
    assert_has(error(3), "Not run. name:");
    let parked = request_to(&world, &agent, "restart");
    assert_has(error(5), &format!("parked as pendingapproval/{parked}"));
    assert_eq!(results[6], "deployment.apps/api scaled\n");
    assert_has(&results[8], "Scaled up replica set");

    world.decide(&world.admin, &parked, "Denied").ok();
    assert_eq!(
        world.outcomes(&agent),
        ["delete denied_policy", "restart denied_human", "scale executed", "rollback executed"]
    );
    assert_eq!((world.replicas(&prod), world.replicas(&dev)), (2, 2));
    let template = &world.admin.get(&format!("-n {dev} deployment/api"))["spec"]["template"];
    assert_eq!(template["spec"]["containers"][0]["image"], workload_image(1));

    // But for the entry's name, the model saw what kubectl prints to an agent with no history.
    let unnamed = |answer: &str| {
        let (before, rest) = answer.split_once("(ledger entry ").unwrap();
        format!("{before}{}", rest.split_once(')').unwrap().1)
    };
    let direct = world.agent().kubectl(&format!("-n {prod} delete deployment/api")).refused("DeniedByPolicy");
    assert_eq!(unnamed(&error(4)), unnamed(&direct));
}
