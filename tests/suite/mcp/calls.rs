//! What becomes of a call: passed through, allowed, denied, held or failed.

use blastgate::{
    gate::{ApprovalSpec, Authority, Decider, Protection, Stage},
    local::Home,
};
use serde_json::json;

use super::{
    client::{Client, told},
    site::{DEPOT, Site},
};
use crate::cluster::support::{assert_has, eventually};

#[test]
fn reads_pass_unrecorded_and_writes_are_judged_by_their_description() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    assert_eq!(client.call("depot_echo", json!({"a": [1]})).unwrap(), r#"{"a":[1]}"#);
    assert_eq!(site.entries().len(), 0);

    assert_eq!(client.call("depot_release", json!({"service": "dev"})).unwrap(), r#"{"id":"dev-1","state":"live"}"#);
    let spec = site.newest().spec;
    assert_eq!(
        [&spec.actor.username, &spec.action.scope, &spec.action.summary],
        ["mcp:coder", "depot", "release dev on depot"]
    );

    for service in ["prod", "PROD", " prod", "./prod", "dev/../prod", "dev,prod"] {
        client.refused("depot_release", json!({"service": service}), "Changes to anything protected need approval");
    }
    for unclear in
        [json!({"service": "other"}), json!({"service": "dev/../x"}), json!({"service": {"a": "dev"}}), json!({})]
    {
        client.refused("depot_release", unclear, "nothing marks it as unprotected");
    }
    client.refused("depot_wipe", json!({"service": "dev"}), "It cannot be undone");
    client.refused("depot_wipe", json!({"service": "prod"}), "denied by policy");
    client.refused("depot_recall", json!({"id": "dev-1"}), "configuration does not describe it");
    assert_eq!(site.newest().spec.blast_radius.protection, Protection::Unknown);
    client.refused("depot_nothing", json!({}), "there is no tool");
    assert_eq!([site.calls("release").len(), site.calls("wipe").len(), site.calls("recall").len()], [1, 0, 0]);
}

#[test]
fn every_target_counts_towards_protection_and_the_largest_call() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    let allowed = json!({"to": ["a@staff.example", "b@staff.example"], "cc": "c@staff.example"});
    client.call("depot_notify", allowed.clone()).unwrap();
    client.refused("depot_notify", json!({"to": "a@staff.example", "cc": ["x@board.example"]}), "production");
    client.refused("depot_notify", json!({"to": "x@else.example,a@staff.example"}), "protection unknown");
    client.refused("depot_notify", json!({"to": "a,b", "cc": ["c", "d"]}), "3 recipients at most, and this one has 4");
    client.refused("depot_notify", json!({"to": [["a", "b", "c", "d"]]}), "does not say how many");
    assert_eq!(site.calls("notify"), [allowed]);
    assert_eq!(site.outcomes(), ["executed", "open", "open", "denied_policy", "denied_policy"]);
}

#[test]
fn a_held_call_runs_once_when_approved_and_not_when_denied() {
    let site = Site::new(&format!("hold: 10m{DEPOT}"));
    let mut client = Client::of(&site);
    let call = client.begin("depot_release", json!({"service": "prod"}));
    assert_has(client.hear("notifications/progress").to_string(), "Waiting for a person");
    assert_eq!(site.calls("release").len(), 0);
    site.decide("approve");
    assert_has(told(&client.answer(call)).unwrap(), "prod-1");

    let again = client.begin("depot_release", json!({"service": "prod"}));
    site.decide("deny");
    assert_has(told(&client.answer(again)).unwrap_err(), "Not executed");
    client.refused("depot_release", json!({"service": "prod"}), "a person has already refused this");
    assert_eq!((site.calls("release").len(), site.outcomes()), (1, vec!["executed", "denied_human"]));
}

#[test]
fn an_approval_is_a_pass_for_the_same_arguments_only() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    for _ in 0..2 {
        client.refused("depot_release", json!({"service": "prod", "n": 1}), "Not executed, awaiting approval");
    }
    assert_eq!(site.outcomes(), ["open"]);
    site.decide("approve");
    client.refused("depot_release", json!({"service": "prod", "n": 2}), "awaiting approval");
    assert_eq!(site.calls("release").len(), 0);
    client.call("depot_release", json!({"service": "prod", "n": 1})).unwrap();
    client.refused("depot_release", json!({"service": "prod", "n": 1}), "awaiting approval");
    assert_eq!(site.calls("release"), [json!({"service": "prod", "n": 1})]);
}

#[test]
fn a_call_that_was_cancelled_or_left_does_not_run_when_approved() {
    let site = Site::new(&format!("hold: 10m{DEPOT}"));
    let (mut cancels, mut leaves) = (Client::of(&site), Client::of(&site));
    let call = cancels.begin("depot_release", json!({"service": "prod-a"}));
    cancels.hear("notifications/progress");
    cancels.send(json!({"method": "notifications/cancelled", "params": {"requestId": call}}));
    cancels.ask("ping", json!({}));
    site.decide("approve");

    leaves.begin("depot_release", json!({"service": "prod-b"}));
    leaves.hear("notifications/progress");
    drop(leaves.process.0.stdin.take());
    site.decide("approve");
    for client in [&mut cancels, &mut leaves] {
        drop(client.process.0.stdin.take());
        assert!(client.process.0.wait().unwrap().success());
    }
    let stages: Vec<_> = site.entries().iter().map(|entry| entry.status.stage).collect();
    assert_eq!((site.calls("release").len(), stages), (0, vec![Stage::Executing; 2]));
}

#[test]
fn an_allowed_call_that_is_cancelled_before_its_server_is_up_is_not_sent() {
    let late = r#"[/bin/sh, -c, 'until [ -e up ]; do sleep 0.05; done; exec "$0" "$1"', NODE,"#;
    let site = Site::unaccepted(&DEPOT.replace("[NODE,", late));
    site.write("up", "");
    site.run("mcp accept").unwrap();
    std::fs::remove_file(site.path("up")).unwrap();
    let mut client = Client::of(&site);
    let call = client.begin("depot_release", json!({"service": "dev"}));
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": call}}));
    client.ask("ping", json!({}));
    site.write("up", "");
    let ended = eventually("its end", || site.entries().pop().filter(|entry| entry.status.outcome.is_some()));
    assert_has(ended.status.reason, "cancelled before it was sent");
    assert_eq!(site.calls("release").len(), 0);
}

#[test]
fn a_write_in_progress_is_recorded_even_if_its_client_leaves() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    client.begin("depot_linger", json!({}));
    eventually("the call", || site.calls("linger").pop());
    drop(client.process.0.stdin.take());
    site.write("go", "");
    assert!(client.process.0.wait().unwrap().success());
    assert_eq!(site.outcomes(), ["executed"]);
}

#[test]
fn an_approved_file_change_in_progress_is_finished_and_recorded_before_the_gateway_exits() {
    let site = Site::new("hold: 1ms\nfilesystem: {scopes: {site: {path: files}}}");
    site.write("files/prod/a", "old");
    let mut client = Client::of(&site);
    client.refused("fs_write", json!({"path": "prod/a", "content": "new"}), "awaiting approval");
    let turn = std::fs::File::open(site.path("files")).unwrap();
    turn.lock().unwrap();
    // Not by the command, which might run the change itself.
    let (runtime, name) = (tokio::runtime::Runtime::new().unwrap(), site.newest().name);
    runtime.block_on(async {
        let approvals = Home::open(Some(&site.path("home"))).unwrap().records().approvals;
        let decide = approvals.update(&name, |request| {
            let edited = ApprovalSpec { decision: Some("Approved".into()), ..request.spec.clone() };
            let who = Decider { username: "ana", groups: &[], authority: Authority::General };
            request.spec = request.stamp(edited, &who, jiff::Timestamp::now()).unwrap();
            true
        });
        decide.await.unwrap();
    });
    eventually("the change to start", || (site.newest().status.stage == Stage::Admitted).then_some(()));
    drop(client.process.0.stdin.take());
    // Long enough for a gateway that does not wait to have stopped.
    std::thread::sleep(std::time::Duration::from_secs(1));
    drop(turn);
    assert!(client.process.0.wait().unwrap().success());
    assert_eq!((site.read("files/prod/a"), site.outcomes()), ("new".into(), vec!["executed"]));
}

#[test]
fn every_kind_of_upstream_error_is_an_exec_error() {
    let site = Site::new(&DEPOT.replace("    reads:", "    timeout: 3s\n    reads:"));
    let mut client = Client::of(&site);
    for (tool, why, confirmed) in [
        ("depot_fail", "reported an error: No room", true),
        ("depot_reject", "reported an error: Malformed", true),
        ("depot_linger", "the time limit is 3s", false),
        ("depot_crash", "the connection ended", false),
    ] {
        client.refused(tool, json!({}), why);
        let status = site.newest().status;
        assert_has(status.reason, why);
        assert_eq!(status.evidence.unwrap().confirmed, confirmed, "{tool}");
    }
    assert_eq!((site.outcomes(), site.calls("crash").len()), (vec!["exec_error"; 4], 1));
}

#[test]
fn credentials_reach_the_server_and_no_record_and_the_approver_is_told_what_is_hidden() {
    let site = Site::depot();
    let mut client = Client::of(&site);
    let arguments = json!({
        "service": "dev",
        "pin": "hunter2",
        "auth": {"apiKey": ["hunter2"]},
        "env": [{"name": "DB_PASSWORD", "value": "hunter2"}],
        "url": "postgres://app:hunter2@db/x",
        "notes": "\u{1b}[2J ".to_owned() + &"word ".repeat(2000) + "password=hunter2",
        "zones": vec!["a"; 50],
    });
    client.call("depot_release", arguments.clone()).unwrap();
    assert_eq!(site.calls("release"), [arguments]);
    let entry = site.newest();
    assert!(entry.spec.payload.as_ref().is_some_and(|payload| !payload.secrets.is_empty()));
    assert_eq!(
        entry.spec.blast_radius.findings[0].message,
        "not all that will be sent is shown: redacted in auth.apiKey.0, env.0.value, pin and 1 more; \
         cut short in notes (10021 bytes in all); 17 values left out"
    );
    client.refused("depot_fail", json!({"password": "hunter2"}), "No room");
    let shown = site.run(&format!("--local show {}", entry.name)).unwrap();
    assert_has(&shown, "postgres://app:[redacted]@db/x");
    let everything = format!("{:?}{shown}{}", site.entries(), site.read("home/ledger.jsonl"));
    assert!(!everything.contains("hunter2") && !everything.contains('\u{1b}'), "{everything}");
}

#[test]
fn a_target_inside_a_secret_argument_is_not_shown() {
    let described = DEPOT.replace("wipe: {target: service}", "wipe: {target: door.code, secret: [door]}");
    let site = Site::new(&format!("hold: 1ms{described}"));
    Client::of(&site).refused("depot_wipe", json!({"door": {"code": "hunter2"}}), "wipe [redacted] on depot");
    assert!(!format!("{:?}", site.entries()).contains("hunter2"));
}

#[test]
fn calls_past_the_limits_are_refused_and_the_session_goes_on() {
    let site = Site::new(&format!("hold: 10m{DEPOT}"));
    let mut client = Client::of(&site);
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
    client.call("depot_echo", nested(32)).unwrap();
    client.refused("depot_release", nested(33), "nested more than 32 levels");
    client.send(json!({"id": 900, "method": "tools/call", "params": {"name": "depot_echo", "arguments": {"a": "x".repeat(4 << 20)}}}));
    assert!(client.answer(900)["error"].is_object());
    let answered = json!({"name": "depot_release", "arguments": {"service": "dev"}, "requestState": "x"});
    assert_has(told(&client.ask("tools/call", answered)).unwrap_err(), "a write takes its arguments only");

    for _ in 0..64 {
        client.begin("depot_release", json!({"service": "prod"}));
        let token = client.sent - 1;
        client.wait(|message| message["params"]["progressToken"] == token);
    }
    client.refused("depot_echo", json!({}), "64 requests in progress");
    assert_eq!((site.calls("echo").len(), site.calls("release").len(), site.outcomes()), (1, 0, vec!["open"]));
}
