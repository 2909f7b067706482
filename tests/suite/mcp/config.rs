//! The configuration: the examples, and what is said about a bad one.

use blastgate::mcp::Config;

use super::site::{KEY, REPO, Site, output};
use crate::cluster::support::assert_has;

#[test]
fn the_examples_are_valid() {
    for (file, server) in [("github", "github"), ("mail", "mail"), ("deploy", "argocd")] {
        let config = Config::load(format!("{REPO}/examples/mcp/{file}.yaml").as_ref()).unwrap();
        assert!(!config.servers[server].reads.is_empty() && !config.servers[server].tools.is_empty());
    }
}

#[test]
fn a_file_from_another_editor_reads_like_a_clean_one() {
    let site = Site::unaccepted(
        "\u{feff}hold: ' 30S'\r\nservers:\r\n  a:\r\n    command: [x]\r\n    protection: ' PROTECTED'\r\n",
    );
    let config = Config::load(&site.path("mcp.yaml")).unwrap();
    assert_eq!(
        (config.hold().as_secs(), config.servers["a"].protection),
        (30, Some(blastgate::gate::Protection::Protected))
    );
}

#[test]
fn a_bad_configuration_is_refused_with_its_cause() {
    let server = |body: &str| format!("servers: {{a: {{{body}}}}}");
    let tool = |body: &str| server(&format!("command: [x], tools: {{t: {{{body}}}}}"));
    for (config, why) in [
        ("{}".into(), "it offers no tools"),
        ("server: {}".into(), "unknown field `server`"),
        ("hold: soon".into(), "is not a length of time"),
        ("servers: {My_Server: {command: [x]}}".into(), "lower-case letters"),
        ("servers: {a: {command: [x]}, b: {command: [x], prefix: a_b}}".into(), "prefixes of a and b overlap"),
        (server(""), "either a command or a url"),
        (server("url: 'ftp://localhost'"), "must start with https://"),
        (server("command: [x], timeout: 1h"), "7m at most"),
        (server("command: [x], reads: ['get_*']"), "is a pattern"),
        (server("command: [x], reads: [t], tools: {t: {}}"), "both reads and tools"),
        (server("command: [x], env: {A: '${UNSET}'}"), "server a: the variable UNSET is not set"),
        (server("command: [x], env: {A: '${BLASTGATE_MCP_KEY}'}"), "the gate's own credential"),
        (server("command: [x, '${ALIAS}']"), "ALIAS holds the gate's own credential (BLASTGATE_MCP_KEY)"),
        (tool("protection: prod"), "is not one of Unprotected, Unknown, Protected"),
        (tool("target: '{a'"), "tool t: in \"{a\""),
        (tool("protected: [x]"), "need a target"),
        (tool("largest: 3"), "needs a count or a target"),
        (tool("reversibility: irreversible, reverse: {tool: u}"), "and yet has a reverse call"),
        (tool("reverse: {tool: u, onlyIf: {tool: v, returns: {}}}"), "not under reads"),
    ] {
        assert_has(output(Site::unaccepted(&config).command("mcp").env("ALIAS", KEY)).unwrap_err(), why);
    }
}

#[test]
fn it_does_not_seem_to_use_a_cluster_that_it_is_given() {
    let site = Site::unaccepted("filesystem: {scopes: {site: {path: .}}}");
    for words in ["mcp --context prod", "--kubeconfig none mcp"] {
        assert_has(site.run(words).unwrap_err(), "mcp uses the gate on this machine");
    }
    assert!(!site.path("home").exists());
}
