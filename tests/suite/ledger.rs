//! The ledger's commands, on files and with no cluster.

use std::process::Command;

use blastgate::{
    gate::*,
    ledger::{self, LONGEST_LINE, Scribe},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

const BOT: &str = "system:serviceaccount:agents:bot";

/// Minute 0 is 2020-01-01T00:00Z.
fn at(minute: i64) -> Timestamp {
    Timestamp::from_second(1_577_836_800 + 60 * minute).unwrap()
}

/// An open scale in `scope`, which is production if it is called prod.
pub fn proposal(id: &str, minute: i64, scope: &str, verdict: Verdict) -> Entry {
    let protection = if scope == "prod" { Protection::Protected } else { Protection::Unprotected };
    let affected = Effect { effect: EffectKind::Stopped, count: Some(3), unit: "pods".into(), ..Effect::default() };
    let spec = Proposal {
        actor: Actor { username: BOT.into(), ..Actor::default() },
        action: Action {
            verb: "scale".into(),
            scope: scope.into(),
            summary: format!("scale {id}"),
            ..Action::default()
        },
        blast_radius: BlastRadius {
            effects: vec![affected.clone()],
            affected,
            scopes: vec![scope.into()],
            protection,
            ..BlastRadius::default()
        },
        run: "run-1".into(),
        proposed_at: at(minute),
        expires_at: (verdict == Verdict::RequireApproval).then(|| at(minute + 30)),
        ruling: Ruling::because(verdict, "because"),
        policy_hash: "abc".into(),
        ..Proposal::default()
    };
    Entry::new(id, spec, Progress::default())
}

pub fn ended(mut entry: Entry, decisions: &[(&str, Choice)], outcome: Outcome) -> Entry {
    let at = entry.spec.proposed_at;
    let decision = |(by, decision): &(&str, Choice)| Decision {
        decision: *decision,
        by: (*by).into(),
        via: Via::Cli,
        reason: String::new(),
        at,
    };
    entry.status.decisions = decisions.iter().map(decision).collect();
    entry.status = entry.status.settled(outcome, "so it went", Evidence::confirmed([]), at);
    entry
}

pub fn written(entries: &[Entry]) -> Scribe {
    let mut scribe = Scribe::default();
    entries.iter().for_each(|entry| scribe.entry(entry));
    scribe
}

pub fn text(scribe: &Scribe) -> String {
    String::from_utf8(scribe.unwritten().to_vec()).unwrap()
}

/// Lines 1-3 are a, 4-6 are b, and 7-8 are c, which another agent proposed and which reaches dev too.
fn incident() -> Scribe {
    let mut other = proposal("c", 120, "prod", Verdict::Deny);
    (other.spec.actor.username, other.spec.run) = ("Robot@example.com".into(), "run-2".into());
    other.spec.blast_radius.scopes.push("dev".into());
    other.spec.blast_radius.reversibility = Reversibility::Irreversible;
    written(&[
        ended(proposal("a", 0, "prod", Verdict::RequireApproval), &[("ana", Choice::Approved)], Outcome::Executed),
        ended(proposal("b", 60, "prod", Verdict::RequireApproval), &[("ana", Choice::Denied)], Outcome::DeniedHuman),
        ended(other, &[], Outcome::DeniedPolicy),
    ])
}

/// The exit code and all the output of `blastgate LINE --file`, run in a directory that holds `files`.
fn run_with(files: &[(&str, &[u8])], line: &str, ledger: &str) -> (i32, String) {
    let directory = TempDir::new().unwrap();
    for (name, content) in [&[("ledger.jsonl", ledger.as_bytes())], files].concat() {
        std::fs::write(directory.path().join(name), content).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_blastgate"));
    command.args(line.split_whitespace()).args(["--file", "ledger.jsonl"]).env("KUBECONFIG", "/dev/null");
    let output = command.current_dir(&directory).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn run(line: &str, ledger: &str) -> (i32, String) {
    run_with(&[], line, ledger)
}

#[track_caller]
pub fn expect((code, output): (i32, String), wanted: i32, parts: &[&str]) {
    assert!(
        code == wanted && parts.iter().all(|part| output.contains(part)),
        "wanted {wanted} and {parts:?}, got {code}:\n{output}"
    );
}

#[test]
fn verify_prints_the_invariant_and_says_how_far_it_could_check() {
    let (scribe, totals) = (
        incident(),
        "proposed=3 executed=1 exec_error=0 denied_policy=1 denied_human=1 timed_out=0 blast_radius_exhausted=0 open=0\nunconfirmed=0",
    );
    let (file, head) = (text(&scribe), scribe.head());
    expect(run("ledger verify", &file), 0, &[totals, &format!("head={head}"), "Could not check the tail"]);
    let from_windows = format!("\u{feff}{}\r\n", file.replace('\n', "\r\n"));
    expect(run(&format!("ledger verify --head {head}"), &from_windows), 0, &[totals, "checked up to seq 8"]);
    expect(run("ledger verify --head 8", &file), 2, &["a head is SEQ:HASH"]);
}

#[test]
fn verify_names_each_kind_of_damage() {
    let scribe = incident();
    let (file, verify) = (text(&scribe), format!("ledger verify --head {}", scribe.head()));
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    let only = |numbers: &[usize]| numbers.iter().map(|n| lines[n - 1]).collect::<String>();
    for (damaged, named) in [
        (file.replacen("scale b", "scale x", 1), &["edited: line 4 (b)", "1 problem."][..]),
        (only(&[1, 2, 3, 4, 5, 6, 7]) + &lines[7].replace("so it", "as it"), &["edited: line 8 (c)", "1 problem."]),
        (only(&[1, 2, 3, 7, 8]), &["removed: line 4 (c): seq 4 to 6 are missing", "1 problem."]),
        (only(&[4, 5, 6, 7, 8]), &["removed: line 1 (b): seq 1 to 3 are missing", "1 problem."]),
        (only(&[1, 2, 3, 4, 5, 6]), &["removed: line 6 (b): the tail is missing", "1 problem."]),
        (String::new(), &["the tail is missing"]),
        (only(&[1, 2, 4, 3, 5, 6, 7, 8]), &["reordered: line 4 (a): seq 3 comes after seq 4", "1 problem."]),
        (only(&[1, 2, 3, 3, 4, 5, 6, 7, 8]), &["reordered: line 4 (a)", "ended twice: line 4 (a)"]),
        (file[..file.len() - 20].to_owned(), &["cut off: line 8"]),
        (only(&[1, 2, 3, 4]) + "\x1b[2J\n" + &only(&[6, 7, 8]), &["unreadable: line 5", "1 problem."]),
        ("x".repeat(LONGEST_LINE + 9) + "\n" + &file, &["unreadable: line 1: it is longer than 4 MiB", "1 problem."]),
        ("[".repeat(100_000) + "\n" + &file, &["unreadable: line 1", "1 problem."]),
    ] {
        expect(run(&verify, &damaged), 1, named);
    }
}

#[test]
fn an_execution_needs_an_allow_enough_people_a_grant_or_audit_mode() {
    use Choice::*;
    let verify = |verdict, decisions: &[(&str, Choice)], change: fn(&mut Proposal)| {
        let mut entry = ended(proposal("a", 0, "prod", verdict), decisions, Outcome::Executed);
        entry.status.evidence = Some(Evidence::default());
        change(&mut entry.spec);
        run("ledger verify", &text(&written(&[entry])))
    };
    let two: fn(&mut Proposal) = |spec| spec.ruling.approvals = Some(2);
    let grant: fn(&mut Proposal) = |spec| spec.grant = Some(GrantUse { name: "g".into(), by: vec!["ana".into()] });
    let (ask, fine) = (Verdict::RequireApproval, &["executed=1", "unconfirmed=1"]);
    expect(verify(Verdict::Allow, &[], |_| ()), 0, fine);
    expect(verify(ask, &[("ana", Approved), ("bo", Approved)], two), 0, fine);
    expect(verify(ask, &[], grant), 0, fine);
    expect(verify(Verdict::Deny, &[], |spec| spec.mode = Mode::Audit), 0, fine);

    expect(verify(ask, &[], |_| ()), 1, &["orphan execution: line 2 (a)", "0 of the 1 approvals"]);
    expect(verify(ask, &[("ana", Approved), ("ana", Approved), (BOT, Approved)], two), 1, &["1 of the 2 approvals"]);
    expect(verify(ask, &[("ana", Approved), ("bo", Denied)], |_| ()), 1, &["it was denied or withdrawn"]);
    expect(verify(Verdict::Deny, &[("ana", Approved)], grant), 1, &["policy denied it"]);
}

#[test]
fn verify_names_requests_that_do_not_end_exactly_once() {
    let mut scribe = written(&[proposal("late", 0, "prod", Verdict::RequireApproval)]);
    scribe.entry(&proposal("waiting", 59, "prod", Verdict::RequireApproval));
    expect(run("ledger verify", &text(&scribe)), 0, &["open=2"]);

    for (id, event) in [("ghost", "settled"), ("waiting", "settled"), ("waiting", "settled"), ("waiting", "proposed")] {
        let outcome = if id == "ghost" { "executed" } else { "timed_out" };
        scribe.write(ledger::Event::new(id, event, at(61), json!({"outcome": outcome})));
    }
    let named = [
        "unterminated: line 1 (late)",
        "orphan execution: line 3 (ghost): executed, though nobody proposed it",
        "ended twice: line 5 (waiting)",
        "proposed twice: line 6 (waiting)",
        "4 problems",
    ];
    expect(run("ledger verify", &text(&scribe)), 1, &named);
}

#[test]
fn unknown_events_and_fields_are_tolerated_and_an_unknown_format_is_not() {
    let mut scribe = incident();
    scribe.write(ledger::Event::new("x", "undone", at(200), json!({"actor": "ana", "outcome": 3})));
    scribe.write(ledger::Event::new("y", "proposed", at(200), json!({"colour": ["red"]})));
    let file = text(&scribe);
    expect(run("ledger verify", &file), 0, &["proposed=4", "head=10:"]);
    assert_eq!(run("ledger export", &file), (0, file.clone()));
    for command in ["verify", "list", "export --run run-9"] {
        expect(
            run(&format!("ledger {command}"), &format!("{file}{{\"v\":2}}\n")),
            1,
            &["line 11 is in ledger format v=2"],
        );
    }
}

#[test]
fn list_and_export_filter_alike() {
    let mut scribe = incident();
    scribe.entry(&proposal("d", 30, "dev", Verdict::Allow));
    let file = text(&scribe);
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    for (flags, rows, exported) in [
        ("", "adbc", &[1, 2, 3, 4, 5, 6, 7, 8, 9][..]),
        ("--agent Agents/Bot", "adb", &[1, 2, 3, 4, 5, 6, 9]),
        ("--agent BOT -n Prod", "ab", &[1, 2, 3, 4, 5, 6]),
        ("--agent Robot@example.com", "c", &[7, 8]),
        ("--agent bo", "", &[]),
        ("--namespace dev", "dc", &[7, 8, 9]),
        ("--run run-2", "c", &[7, 8]),
        ("--outcome Denied-Human", "b", &[6]),
        ("--since 2020-01-01T02:00:00+01:00 --until 2020-01-01T02:00:00Z", "b", &[4, 5, 6]),
        ("--since 2020-01-02", "", &[]),
        ("--since 1h", "", &[]),
        ("--until 7D --outcome executed", "a", &[3]),
    ] {
        let listed: Vec<Value> = serde_json::from_str(&run(&format!("ledger list -o json {flags}"), &file).1).unwrap();
        assert_eq!(listed.iter().map(|row| row["id"].as_str().unwrap()).collect::<String>(), rows, "{flags}");
        let wanted = exported.iter().map(|n| lines[n - 1]).collect();
        assert_eq!(run(&format!("ledger export {flags}"), &file), (0, wanted), "{flags}");
    }
    let open = run("ledger list --outcome open", &file).1;
    assert_eq!(
        open.lines().skip(1).collect::<Vec<_>>(),
        ["2020-01-01T00:30:00Z   d    agents/bot   open      scale d"]
    );
    expect(run("ledger list --outcome denied", &file), 2, &["the outcomes are executed, exec_error"]);
    expect(run("ledger list --since 2020-01-01T09:00", &file), 2, &["a time with its zone"]);
    expect(run("ledger list --since 1h --until 2h", &file), 1, &["must be earlier than --until"]);
    expect(run("ledger export", &format!("oops\n{file}")), 1, &[lines[8], "incomplete, because line 1 is unreadable"]);
}

#[test]
fn policy_test_lists_what_values_would_change() {
    let mut scribe = incident();
    let mut gates_own = proposal("own", 0, "dev", Verdict::Deny);
    gates_own.spec.policy_hash.clear();
    scribe.entry(&gates_own);
    let test = |values: &str| run_with(&[("v.yaml", values.as_bytes())], "policy test --values v.yaml", &text(&scribe));

    expect(test("policy: {maxPods: 25}\nimage: {tag: v2}"), 0, &["0 of 3 verdicts would change", "ignored: image"]);
    let rule = "\u{feff}policy:\r\n  rules:\r\n  - {verdict: Allow, verbs: [Scale], reason: it is routine}\r\n";
    expect(test(rule), 1, &["a    agents/bot   scale a   require_approval   allow", "it is routine", "2 of 3"]);
    let named = "approvers: {namespaces: [{namespaces: [prod], groups: [sre]}]}";
    expect(test(named), 1, &["require_approval by group sre", "2 of 3"]);
    for (values, cause) in [
        ("policy: {maxPod: 3}", "policy.maxPod: unknown field"),
        ("polcy: {maxPods: 3}", "it has [polcy]"),
        ("policy: [", "cannot use v.yaml"),
        ("policy: {module: aGk=}", "cannot load the candidate policy"),
        ("policy: {existingConfigMap: mine}", "give the module with --module"),
    ] {
        expect(test(values), 2, &[cause]);
    }
}

#[test]
fn policy_test_replays_each_proposal_at_its_own_time() {
    let directory = TempDir::new().unwrap();
    let rego = r#"package blastgate
        default decision := {"verdict": "require_approval"}
        decision := {"verdict": "deny"} if time.clock(time.now_ns())[0] >= 1"#;
    std::fs::write(directory.path().join("hours.rego"), rego).unwrap();
    let build = ["build", "-t", "wasm", "-e", "blastgate/decision", "hours.rego"];
    assert!(Command::new("opa").args(build).current_dir(&directory).status().unwrap().success());
    let bundle = std::fs::read(directory.path().join("bundle.tar.gz")).unwrap();

    let (code, output) = run_with(&[("bundle", &bundle)], "policy test --module bundle -o json", &text(&incident()));
    let result: Value = serde_json::from_str(&output).unwrap();
    let [change] = &result["changes"].as_array().unwrap()[..] else { panic!("{output}") };
    assert_eq!(
        json!([code, result["replayed"], change["id"], change["wouldBe"]["verdict"]]),
        json!([1, 3, "b", "deny"])
    );
}
