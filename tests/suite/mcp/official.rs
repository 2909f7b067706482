//! The official clients, the official filesystem server and the conformance suite.

use std::{collections::BTreeMap, net::TcpListener, process::Command};

use serde_json::{Value, json};

use super::site::{BINARY, KEY, REPO, Site, node, output, tool};
use crate::cluster::support::assert_has;

const FILES: &str = r#"
hold: 1s
servers:
  files:
    command: [NODE, SCRIPTS/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, data]
    protected: ["prod/*"]
    unprotected: ["dev/*"]
    reads: [read_text_file]
    tools:
      write_file: {target: path, reversibility: restorable}
      edit_file: {target: path}
"#;

/// Runs a client in both generations, over both transports.
fn works_with(program: &str, script: &str) {
    let site = Site::unaccepted(FILES);
    site.write("data/prod/a.txt", "kept");
    site.write("data/dev/a.txt", "");
    site.run("mcp accept").unwrap();
    let (_process, url) = site.listen();
    let env: BTreeMap<_, _> = site.env.iter().cloned().collect();
    for route in [json!({"command": [BINARY, "mcp"], "env": env}), json!({"url": url, "key": KEY})] {
        for version in ["2025-11-25", "2026-07-28"] {
            let (mut plan, content) = (route.clone(), fastrand::u64(..).to_string());
            plan["stateless"] = (version == "2026-07-28").into();
            plan["calls"] = json!([
                ["files_write_file", {"path": "dev/a.txt", "content": content}],
                ["files_read_text_file", {"path": "dev/a.txt"}],
                ["files_write_file", {"path": "dev/../prod/a.txt", "content": "lost"}],
                ["files_edit_file", {"path": "prod/a.txt", "edits": [{"oldText": "kept", "newText": "lost"}]}],
            ]);
            let seen =
                output(Command::new(program).args([format!("{REPO}/tests/{script}"), plan.to_string()]).env_clear());
            let seen: Value = serde_json::from_str(&seen.unwrap()).unwrap();
            let results = seen["results"].as_array().unwrap();
            assert_eq!(seen["version"], version);
            assert_has(seen["tools"].to_string(), "files_move_file");
            assert_eq!(results.iter().map(|result| &result["failed"]).collect::<Vec<_>>(), [false, false, true, true]);
            assert_eq!(results[1]["text"], content);
            assert_has(results[2]["text"].to_string(), "Not executed, awaiting approval");
            assert_has(results[3]["text"].to_string(), "denied by policy");
        }
    }
    let count = |outcome| site.outcomes().into_iter().filter(|found| *found == outcome).count();
    assert_eq!(
        (site.read("data/prod/a.txt"), ["executed", "open", "denied_policy"].map(count)),
        ("kept".into(), [4, 1, 4])
    );
}

#[test]
fn the_python_client_works_on_the_filesystem_server() {
    works_with(&tool("-mcp/bin/python"), "python/check_mcp.py");
}

#[test]
fn the_typescript_client_works_on_the_filesystem_server() {
    works_with(&node(), "node/client.js");
}

#[test]
fn the_conformance_suite_passes_through_the_gateway() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let site = Site::new(&format!(
        "
http: {{origins: ['http://127.0.0.1:{port}']}}
servers:
  suite:
    command: [NODE, SCRIPTS/conformance-server.js]
    prefix: ''
    mayAsk: true
    reads: [test_simple_text, test_image_content, test_tool_with_logging, test_sampling, test_elicitation,
            test_elicitation_sep1034_defaults, test_elicitation_sep1330_enums]
    tools:
      test_audio_content: &write {{protection: unprotected, reversibility: reversible}}
      test_embedded_resource: *write
      test_multiple_content_types: *write
      test_error_handling: *write
      test_tool_with_progress: *write
"
    ));
    let (_process, url) = site.listen();
    let mut suite = Command::new(node());
    suite.args([&format!("{REPO}/tests/node/conformance.js"), &url, KEY, &port]).env_clear().current_dir(site.path(""));
    assert_has(output(&mut suite).unwrap_or_else(|log| panic!("{log}")), "Total: 46 passed, 0 failed");
}
