//! The MCP gateway from the chart, in front of a server and a Slack that these tests run.

use std::{net::Ipv4Addr, process::Command};

use serde_json::{Value, json};

use super::{slack::host, support::*};
use crate::{
    mcp::{
        client::{greeting, names},
        http::{Session, post},
        site::{BINARY, KEY, Process, Site},
    },
    slack::server::{CHANNEL, LocalSlack},
};

const OWN: &str = "-n blastgate-system";
const TOOLS: &str = r#"
    headers: {Authorization: "Bearer ${DEPOT_KEY}"}
    protected: ["prod*"]
    unprotected: ["dev*"]
    reads: [echo]
    tools:
      release:
        target: service
        secret: [pin]
        reverse: {tool: recall, arguments: {id: "{result.id}"}}
      wipe: {target: service}
"#;

struct Installed {
    url: String,
    /// Serves the depot over HTTP, and stops nothing.
    upstream: Site,
    /// The operator's folder, with the configuration and its lock file.
    operator: Site,
    slack: LocalSlack,
    _processes: Vec<Process>,
}

impl Installed {
    fn start(world: &World, host: Ipv4Addr, mut values: Value) -> Self {
        let upstream = format!(
            "http: {{hosts: ['{host}']}}\nservers: {{depot: {{command: [NODE, SCRIPTS/depot.js], prefix: ''}}}}"
        );
        let upstream = Site::new(&upstream);
        upstream.write("home/settings.yaml", "mode: audit");
        let ((serving, upstream_url), slack) = (upstream.listen_on(host), LocalSlack::start(host));
        let mut operator = Site::unaccepted(&format!("servers:\n  depot:\n    url: {upstream_url}{TOOLS}"));
        operator.env.retain(|(_, value)| value != KEY);
        operator.env.push(("DEPOT_KEY", KEY.into()));
        operator.run("mcp accept").unwrap();

        let secret = |name: &str, data: Value| {
            let name = format!("{name}-{}", world.id);
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
            world.admin.send(&format!("{OWN} create"), &secret).ok();
            name
        };
        let mut config: Value = serde_saphyr::from_str(&operator.read("mcp.yaml")).unwrap();
        config["hold"] = "1s".into();
        config["slack"] = json!({"credentials": "../secret"});
        values["mcp"] = json!({
            "enabled": true,
            "config": config,
            "lock": operator.read("mcp.yaml.lock"),
            "envSecret": secret("env", json!({"DEPOT_KEY": KEY})),
            "filesSecret": secret("files", slack.secret()),
        });
        world.install(&values);

        let (stand_in, url) = on_loopback().then(|| run_here(world, &slack)).unzip();
        let url = url.unwrap_or_else(|| service_url(world, values));
        Self { url, upstream, operator, slack, _processes: stand_in.into_iter().chain([serving]).collect() }
    }

    fn status(&self, token: &str) -> (u16, String) {
        let bearer = format!("Bearer {token}");
        let mut answer = post(&self.url, &[("authorization", &bearer)], "initialize", greeting());
        let status = answer.status().as_u16();
        (status, if status == 200 { String::new() } else { answer.body_mut().read_to_string().unwrap() })
    }
}

/// The tests stand outside the cluster's DNS, so the Service's address becomes one of the gateway's names.
fn service_url(world: &World, mut values: Value) -> String {
    let address = world.admin.get(&format!("{OWN} service/blastgate-mcp"))["spec"]["clusterIP"].take();
    values["mcp"]["config"]["http"] = json!({"hosts": [address]});
    world.install(&values);
    let pods = || world.admin.get(&format!("{OWN} pods -l app.kubernetes.io/component=mcp"))["items"].take();
    world.admin.kubectl(&format!("{OWN} rollout status deployment/blastgate-mcp --timeout=120s")).ok();
    until("the first pod to go", || pods().as_array().unwrap().len() == 1);
    format!("http://{}/mcp", address.as_str().unwrap())
}

/// Where no pod runs, a process stands in for it, with its account's token and the files that it would mount.
fn run_here(world: &World, slack: &LocalSlack) -> (Process, String) {
    let mounted = [
        ("mcp", world.admin.get(&format!("{OWN} configmap/blastgate-mcp"))["data"].take()),
        ("secret", slack.secret()),
    ];
    let root = world.file("pod", "").with_extension("d");
    for (folder, files) in mounted {
        std::fs::create_dir_all(root.join(folder)).unwrap();
        for (name, text) in files.as_object().unwrap() {
            std::fs::write(root.join(folder).join(name), text.as_str().unwrap()).unwrap();
        }
    }
    let token = world.admin.kubectl(&format!("{OWN} create token blastgate-mcp")).ok();
    let mut command = Command::new(BINARY);
    command.args(["gateway", "--namespace=blastgate-system", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0"]);
    command.arg("--config").arg(root.join("mcp/mcp.yaml")).env("DEPOT_KEY", KEY);
    command.env("KUBECONFIG", world.kubeconfig("gateway", json!({"token": token.trim()})));
    Process::serving(&mut command)
}

fn token(world: &World, agent: &Person, audiences: &str) -> String {
    let name = agent.username.rsplit(':').next().unwrap();
    world.admin.kubectl(&format!("-n agents create token {name} {audiences}")).ok().trim().to_owned()
}

fn parked(told: Result<String, String>) -> String {
    let told = told.unwrap_err();
    assert_has(&told, "Not executed, awaiting approval");
    told.split("pendingapproval/").nth(1).unwrap().split(' ').next().unwrap().to_owned()
}

fn only_an_agents_own_token_opens_its_own_tools(world: &World, gate: &Installed) {
    let agent = world.agent();
    let bystander = world.admin.kubectl("-n default create token default --audience blastgate-mcp").ok();
    let both = token(world, &agent, "--audience blastgate-mcp --audience blastgate-slack");
    for (token, status, why) in [
        ("made-up", 401, "audience blastgate-mcp"),
        (&token(world, &agent, ""), 401, "audience blastgate-mcp"),
        (bystander.trim(), 403, "system:serviceaccount:default:default is not listed"),
        (&both, 403, "a token of their own"),
    ] {
        let (got, told) = gate.status(token);
        assert_eq!(got, status, "{told}");
        assert_has(&told, why);
    }
    let key = token(world, &agent, "--audience blastgate-mcp");
    let full = Session::open(&gate.url, &key);
    let posts = Session::open(&gate.url, &token(world, &agent, "--audience blastgate-slack"));
    assert!(names(&full.ask("tools/list", json!({}))).iter().all(|name| name.starts_with("depot_")));
    assert!(names(&posts.ask("tools/list", json!({}))).iter().all(|name| name.starts_with("slack_")));
    assert_eq!((gate.upstream.read("calls.jsonl"), world.entries(&agent)), (String::new(), vec![]));

    world
        .admin
        .kubectl(&format!("-n agents delete serviceaccount {}", agent.username.rsplit(':').next().unwrap()))
        .ok();
    until("a removed account to be refused", || gate.status(&key).0 == 401);
}

fn calls_and_kubectl_share_approvals_meters_and_undo(world: &World, gate: &Installed) {
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    let session = Session::open(&gate.url, &token(world, &agent, "--audience blastgate-mcp"));
    let (release, releases) = (json!({"service": "prod", "pin": "4711-0815"}), || gate.upstream.calls("release").len());
    assert_has(session.call("depot_echo", json!({"a": 1})).unwrap(), r#"{"a":1}"#);
    assert_has(session.call("depot_wipe", json!({"service": "prod"})).unwrap_err(), "denied by policy");

    let id = parked(session.call("depot_release", release.clone()));
    world.decide(&agent, &id, "Approved").refused("denied");
    assert_eq!((releases(), gate.upstream.calls("wipe").len()), (0, 0));
    assert_eq!(world.approve(&id)["phase"], "Executing");
    assert_has(session.call("depot_release", release).unwrap(), "prod-1");
    assert!(!world.admin.kubectl("get le,pa -o json").ok().contains("4711-0815"));

    agent.kubectl(&format!("-n {dev} create configmap first")).ok();
    session.call("depot_release", json!({"service": "dev-a"})).unwrap();
    assert_has(session.call("depot_release", json!({"service": "dev-b"})).unwrap_err(), "its cap of 2 writes");
    agent.kubectl(&format!("-n {dev} create configmap second")).refused("its cap of 2 writes");
    let outcomes = world.outcomes(&agent);
    let outcomes: Vec<_> = outcomes.iter().filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(
        outcomes,
        ["denied_policy", "executed", "denied_policy", "executed", "executed", "blast_radius_exhausted"]
    );
    assert_eq!(releases(), 2);

    let run = world.entries(&agent)[0]["spec"]["run"].take();
    let mut undo = gate.operator.command(&format!("undo --run {} --yes", run.as_str().unwrap()));
    crate::mcp::site::output(undo.env("KUBECONFIG", &world.admin.kubeconfig)).unwrap();
    assert_eq!(gate.upstream.calls("recall").len(), 2);
    assert!(!world.admin.exists(&format!("-n {dev} configmap/first")));
}

fn an_approved_post_is_sent_by_the_gateway(world: &World, gate: &Installed) {
    let agent = world.agent();
    let session = Session::open(&gate.url, &token(world, &agent, "--audience blastgate-slack"));
    let id = parked(session.call("slack_propose_post", json!({"channel": CHANNEL, "text": "All clear."})));
    let posted = || gate.slack.workspace().messages.iter().map(|message| message.text.clone()).collect::<Vec<_>>();
    assert!(posted().is_empty());
    assert_eq!(world.approve(&id)["phase"], "Executed");
    assert_eq!(posted(), ["All clear."]);
}

/// One install serves all of these, since each would hold up the whole suite.
#[test]
fn the_charts_gateway_proves_its_callers_and_shares_the_webhooks_records() {
    let Some(host) = host() else {
        return eprintln!("skipped: kind has no portable route from a pod to the tests' servers");
    };
    let world = World::alone();
    assert!(!world.admin.exists(&format!("{OWN} deployment/blastgate-mcp")));
    let gate = Installed::start(&world, host, json!({"budget": {"writes": 2}}));
    only_an_agents_own_token_opens_its_own_tools(&world, &gate);
    calls_and_kubectl_share_approvals_meters_and_undo(&world, &gate);
    an_approved_post_is_sent_by_the_gateway(&world, &gate);
}
