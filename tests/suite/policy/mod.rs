//! The policy host, held to what `opa eval` answers. Needs `opa` on the PATH.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

mod fuzz;

use std::io::Write;
use std::path::Path;
use std::process::Command;

use blastgate::policy::{BUILTINS, ENTRYPOINT, EvalError, LoadError, Module, Policy};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// A Friday, at noon in Berlin.
const NOW: Timestamp = Timestamp::constant(1_783_677_600, 123_456_789);

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let said = [output.stdout.as_slice(), &output.stderr].concat();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&said));
    output.stdout
}

/// A folder of sources for `opa`.
struct Sources(TempDir);

impl Sources {
    fn new(rules: &str) -> Self {
        Self(TempDir::new().unwrap()).with("own.rego", format!("package blastgate\n{rules}"))
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn opa(&self, args: &[&str]) -> Vec<u8> {
        run(Command::new("opa").args(args).current_dir(self.0.path()))
    }

    fn bundle(&self, entrypoint: &str) -> Vec<u8> {
        self.opa(&["build", "-t", "wasm", "-e", entrypoint, "."]);
        std::fs::read(self.0.path().join("bundle.tar.gz")).unwrap()
    }

    fn policy(&self) -> Policy {
        Policy::new(Module::compile(&self.bundle(ENTRYPOINT)).unwrap(), &json!({})).unwrap()
    }

    fn eval(&self, args: &[&str]) -> Value {
        serde_json::from_slice(&self.opa(&[&["eval", "-f", "raw", "-d", "."], args].concat())).unwrap()
    }
}

fn evaluate(policy: &Policy, input: Value) -> Result<Option<Value>, EvalError> {
    policy.evaluate(&input, NOW)
}

fn refusal(bytes: &[u8]) -> String {
    Module::compile(bytes).unwrap_err().to_string()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn archive(name: &str, content: &[u8], data: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in [(name, content), ("data.json", data.as_bytes())] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, content).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

/// A module of the given sections, each shorter than 128 bytes.
fn wasm(sections: &[(u8, &[u8])]) -> Vec<u8> {
    let mut bytes = b"\0asm\x01\0\0\0".to_vec();
    for (id, content) in sections {
        bytes.extend([*id, content.len() as u8]);
        bytes.extend(*content);
    }
    bytes
}

/// Bodies of comprehensions, in which a call that is undefined leaves its row out.
const CASES: &[&str] = &[
    r#"[f, sprintf(f, [x])] |
        some f in ["%v", "%s", "%d", "%q", "%f", "%t", "%5v|", "%-6v|", "%06d", "%+d", "% d", "%.2f", "%08.3f",
            "%.2s", "%.3d", "%e", "%.1E", "%g", "%.3g", "%.15g", "%+3.d", "%+v", "%05s", "%c", "%o", "%!", "%é"]
        some x in [0, 65, -42, 2.5, -0.000012345, 1234567.5, 1.0, 1e21, 100000.0, 999.96, "", "héllo", true, null,
            "a\"b\\\n\u0001\u007f\u00a0\u200b\u0301😀", [1, "a", [2.50]], {"b": {3, 1}, "a": {}, 7: set()}]"#,
    r#"sprintf(f, [x]) | some f in ["%x", "%X", "% x", "%04x", "%.1x", "%b"]; some x in [255, -10, "hé", [1]]"#,
    r#"sprintf(f, [1, "a"]) | some f in ["", "100%%", "%d", "%d %s %v", "%d %", "%5.", "%[2]s %[1]d %s", "%[3]d", "%5[2]s"]"#,
    r#"sprintf("%v", [x]) | some x in [123456789012345678901234567890, 6 / 4, 10 * 10, 0.1 + 0.2,
        {"z", 10, 9, 1.5, null, false, [2], [1, 3], {"k": 1}, {1}}]"#,
    r#"$"{x} is {[x]}" | some x in [1, "a", null]"#,
    r#"[t, z, time.clock([t, z]), time.date([t, z]), time.weekday([t, z])] |
        some t in [0, -1, 1783677600123456789, 1774746000000000000, 1.5e18, 0.5, 1e19]
        some z in ["", "UTC", "Europe/Berlin", "Asia/Kathmandu", "America/Los_Angeles", "Mars/Olympus"]"#,
    r#"[time.clock(t), time.date(t), time.weekday(t)] |
        some t in [1783677600123456789, 1783677600 * 1000000000, json.unmarshal("[0]")]"#,
    r#"time.add_date(t, d[0], d[1], d[2]) | some t in [1706702400000000001, 1709208000000000000, -1]
        some d in [[0, 1, 0], [1, 0, 0], [0, -14, 45], [0, 0, -366], [400, 0, 0], [0, 0.5, 0]]"#,
    r#"time.add_date(json.unmarshal(json.marshal([time.parse_rfc3339_ns(t[0]), t[1]])), 0, 0, 1) |
        some t in [["2026-03-28T01:30:00Z", "Europe/Berlin"], ["2026-10-24T00:30:00Z", "Europe/Berlin"],
            ["2026-03-07T07:30:00Z", "America/New_York"], ["2026-10-31T05:30:00Z", "America/New_York"]]"#,
    r#"[s, time.parse_rfc3339_ns(s)] | some s in ["2026-07-10T10:00:00Z", "2026-07-10T10:00:00.5+05:30",
        "1969-12-31T23:59:59.1234567891-08:00", "2026-07-10", "2026-07-10 10:00:00Z", "2026-02-30T10:00:00Z",
        "2026-07-10T10:00:00", "2016-12-31T23:59:60Z", "2026-07-10t10:00:00z", "9999-01-01T00:00:00Z",
        "2026-07-10T10:00:00+02", "2026-07-10T10:00:00.Z", "2026-07-10T9:00:00Z", ""]"#,
    r#"[s, time.parse_duration_ns(s)] | some s in ["0", "1h30m", "-1.5s", "+.5ms", "3µs7ns", "2us", "1", "", "h",
        "1d", "2w1.5d", "1y", "1x", "1 h", "1.2.3s", "9999999h", "1.5555555555555555555555555555555555555555s"]"#,
    r#"[strings.any_prefix_match(a, b), strings.any_suffix_match(a, b)] |
        some a in ["éclair", ["x", "prod-eu"], {"eu"}, [], [1]]; some b in ["", "é", "a", ["prod", "air"], {"eu"}, []]"#,
    r#"strings.count(a, b) | some a in ["", "aaaé"]; some b in ["", "aa", "é", 1]"#,
    r#"indexof_n(a, b) | some a in ["", "éaaa"]; some b in ["", "aa", "é", 1]"#,
    r#"[p, regex.split(p, s), regex.find_n(p, s, -1), regex.find_n(p, s, 1), regex.replace(s, p, "<$1|${0}x|$$>")] |
        some p in ["", ",", "a*", `\s+`, `(\w)(\d)?`, `\b`, `[^\d\s]+`, `(?i)B`, "^|$", "(", "{{.}}", "a{2}", "a{2", "a{,2}", `\<`,
            "[[:upper:][]", "[],]", "[a&&b]", `\x{e9}`]
        some s in ["", "baaac", ",a1, é٣\u00a0B,", "{{x}} <[&]>"]"#,
    r#"[s, units.parse(s)] | some s in ["1", "500m", "2000m", "0m", "1.5Gi", "1M", "1mi", "2K", "-0.25", "1e3k", "1E", "3Ei",
        "0.00000000005", "\"1k\"", "1 k", "k", "1x", "1kb", "1.2.3", ""]"#,
    r#"[s, units.parse_bytes(s)] | some s in ["1", "1.5kb", "2KiB", "1m", "1Mi", "0.5", "1e3MB", "4Ti", "1b", "x", ""]"#,
    r#"[a, b, semver.compare(a, b)] | versions := ["1.2.3", "v1.10.0", "1.2.3-rc.1", "1.2.3-rc.10", "1.2.3-rc.2.x",
        "1.2.3-7", "1.2.3+build", "1.2"]; some a in versions; some b in versions"#,
    r#"[v, semver.is_valid(v)] | some v in ["1.0.0", "v1.0.0", "1.0", "1.0.0.0", "01.0.0", "1.0.0-a..b", "1.0.0-",
        "1.0.0-a_b", "1.0.0+x-y", "", 1]"#,
    r#"[i, j, object.subset(a, b)] | values := [{"a": {"b": 1, "c": [1, 2]}}, {"a": {"c": [2]}}, {"a": 1}, {}, {1, 3},
        {1}, [1, 2, 3], [2, 3], [1, 3], [1.0]]; some i, a in values; some j, b in values"#,
    r#"numbers.range_step(r[0], r[1], r[2]) | some r in [[1, 10, 3], [5, -5, 4], [2, 2, 1], [1, 5, 0], [1, 2.5, 1]]"#,
    r#"crypto.sha256(s) | some s in ["", "é"]"#,
];

#[test]
fn builtins_answer_as_opa_does() {
    for name in BUILTINS.iter().filter(|&&name| name != "time.now_ns") {
        assert!(CASES.iter().any(|case| case.contains(&format!("{name}("))), "no case for {name}");
    }
    let rule = |(n, case)| format!("decision := rows if {{ input == {n}; rows := [{case}] }}\n");
    let sources = Sources::new(&CASES.iter().enumerate().map(rule).collect::<String>());
    let last = CASES.len() - 1;
    let query = format!("[d | some n in numbers.range(0, {last}); d := data.blastgate.decision with input as n]");
    let (policy, theirs) = (sources.policy(), sources.eval(&[&query]));
    let mut differences = Vec::new();
    for (n, case) in CASES.iter().enumerate() {
        let ours = evaluate(&policy, json!(n)).expect(case).unwrap();
        let (ours, theirs) = (ours.as_array().unwrap(), theirs[n].as_array().unwrap());
        assert!(!theirs.is_empty(), "nothing to compare in {case}");
        let only = |these: &[Value], those: &[Value]| -> Value {
            these.iter().filter(|row| !those.contains(row)).cloned().collect()
        };
        if ours != theirs {
            differences.push(format!("{case}\n  ours: {}\n  opa:  {}", only(ours, theirs), only(theirs, ours)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_manual_lists_exactly_our_builtins() {
    let manual = include_str!("../../../docs/policy.md");
    let (_, rest) = manual.split_once("The gate supplies these:\n\n```text").unwrap();
    let (list, _) = rest.split_once("```").unwrap();
    assert_eq!(list.split_whitespace().collect::<Vec<_>>(), BUILTINS);
}

fn some<'a>(rng: &mut fastrand::Rng, of: &[&'a str], one_in: u8) -> Vec<&'a str> {
    of.iter().copied().filter(|_| rng.u8(..one_in) == 0).collect()
}

const ROWS: &[&str] =
    &["irreversible", "deletes-running-workload", "breaks-disruption-budget", "borrows-rights", "unknown-radius"];
const VERBS: &[&str] = &["create", "delete", "restart"];
const SCOPES: &[&str] = &["", "prod", "pay-prod-eu", "dev"];

fn random_settings(rng: &mut fastrand::Rng) -> Value {
    let globs = ["prod", "*-prod-*", "d?v", "p*", "*"];
    let rules: Vec<_> = (0..rng.usize(..4))
        .map(|_| {
            json!({
                "verdict": rng.choice(["allow", "allow", "require_approval", "deny"]),
                "verbs": some(rng, VERBS, 3),
                "kinds": some(rng, &["deployment", "file"], 4),
                "namespaces": some(rng, &globs, 4),
                "names": some(rng, &["api*", "db"], 4),
                "agents": some(rng, &["system:*:sre", "*coder"], 4),
                "reason": rng.choice(["", "Agreed with the team."]),
                "maxPods": rng.choice([None, Some(5), Some(100)]),
                "despite": some(rng, ROWS, 2),
            })
        })
        .collect();
    let approvers: Vec<_> = (0..2)
        .map(|_| {
            json!({
                "namespaces": some(rng, &globs, 4),
                "users": some(rng, &["zoe", "al", "bo"], 2),
                "groups": some(rng, &["sre", "dba"], 2),
            })
        })
        .collect();
    json!({"maxPods": rng.choice([10, 25]), "criticalApprovals": rng.u8(1..3), "rules": rules, "approvers": approvers})
}

fn random_input(rng: &mut fastrand::Rng) -> Value {
    let attacks = some(rng, &["tampers-with-gate", "lowers-protection", "widens-own-rights"], 30);
    let findings: Vec<_> = [attacks, some(rng, ROWS, 8)]
        .concat()
        .iter()
        .map(|code| json!({"code": code, "message": format!("\"{code}\"\t\\ é😀\u{1}")}))
        .collect();
    json!({
        "actor": {"username": rng.choice(["system:serviceaccount:agents:sre", "coder"])},
        "action": {
            "verb": rng.choice(VERBS),
            "scope": rng.choice(SCOPES),
            "target": rng.choice([json!({"kind": "Deployment", "name": "api-1"}), json!({"kind": "File"})]),
        },
        "blastRadius": {
            "affected": rng.choice([
                json!({"unit": "pods", "count": 3}),
                json!({"unit": "pods", "count": 25}),
                json!({"unit": "pods", "count": 101}),
                json!({"unit": "pods", "unknown": true}),
                json!({"unit": "files", "count": 400}),
            ]),
            "scopes": some(rng, SCOPES, 6),
            "protection": rng.choice(["Protected", "Unknown", "Unprotected"]),
            "reversibility": rng.choice(["Reversible", "Reversible", "Restorable", "Irreversible"]),
            "severity": rng.choice(["Low", "Critical"]),
            "findings": findings,
        },
    })
}

#[test]
fn the_embedded_policy_answers_as_opa_does_from_its_source() {
    let rng = &mut fastrand::Rng::with_seed(7);
    let settings: Vec<_> = (0..40).map(|_| random_settings(rng)).collect();
    let inputs: Vec<_> = (0..50).map(|_| random_input(rng)).collect();
    let sources = Sources::new("").with("data.json", json!({"all": settings, "inputs": inputs}).to_string());
    let query = "[[d | some i in data.inputs; d := data.blastgate.decision with input as i with data.settings as s]
        | some s in data.all]";
    let theirs = sources.eval(&["-d", &format!("{ROOT}/policy"), query]);
    let mut verdicts = std::collections::BTreeSet::new();
    for (s, settings) in settings.iter().enumerate() {
        let policy = Policy::new(Module::embedded().unwrap(), settings).unwrap();
        for (i, input) in inputs.iter().enumerate() {
            let ours = evaluate(&policy, input.clone()).unwrap().unwrap();
            assert_eq!(ours, theirs[s][i], "{input}\n{settings}");
            verdicts.insert(ours["verdict"].to_string());
        }
    }
    assert_eq!(verdicts.len(), 3);
}

#[test]
fn the_default_policy_passes_its_rego_tests() {
    run(Command::new("opa").args(["test", "--fail-on-empty", "policy"]).current_dir(ROOT));
}

#[test]
fn the_change_window_example_extends_the_default() {
    let sources = Sources::new("");
    let (default, example) = (format!("{ROOT}/policy"), format!("{ROOT}/examples/policy"));
    sources.opa(&["test", "--fail-on-empty", "--run", "change_window", &default, &example]);
    sources.opa(&["build", "-t", "wasm", "-e", ENTRYPOINT, "--ignore", "*_test.rego", &default, &example]);
    let bundle = std::fs::read(sources.0.path().join("bundle.tar.gz")).unwrap();
    let policy = Policy::new(Module::compile(&bundle).unwrap(), &json!({})).unwrap();
    let input = json!({"action": {"verb": "scale", "scope": "prod"}, "blastRadius": {"protection": "Protected"}});
    let at = |now| policy.evaluate::<Value>(&input, now).unwrap().unwrap();
    assert_eq!(at(NOW)["verdict"], "deny");
    assert!(at(NOW)["reasons"][0].as_str().unwrap().contains("Monday to Thursday"));
    assert_eq!(at(NOW - jiff::SignedDuration::from_hours(24))["verdict"], "require_approval");
}

#[test]
fn the_build_is_the_same_from_any_path_and_notices_drift() {
    let copy = TempDir::new().unwrap();
    run(Command::new("cp").arg("-R").arg(Path::new(ROOT).join("policy")).arg(copy.path()));
    let mut check = Command::new(copy.path().join("policy/build.sh"));
    run(check.arg("--check"));
    std::fs::write(copy.path().join("policy/more.rego"), "package blastgate\ndeny contains \"No.\"").unwrap();
    let output = check.output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("run policy/build.sh"));
}

#[test]
fn a_policy_sees_its_bundles_data_our_settings_and_the_given_time() {
    let bundle = Sources::new("decision := [data.limits.pods, data.settings, time.now_ns()]")
        .with("data.json", r#"{"limits": {"pods": 3}, "settings": {"theirs": true}}"#)
        .bundle(ENTRYPOINT);
    let policy = Policy::new(Module::compile(&bundle).unwrap(), &json!({"ours": true})).unwrap();
    let expected = json!([3, {"ours": true}, 1_783_677_600_123_456_789_i64]);
    assert_eq!(evaluate(&policy, json!({})), Ok(Some(expected)));
}

#[test]
fn the_hash_covers_the_module_and_the_settings() {
    let default = Module::embedded().unwrap();
    let digest = ring::digest::digest(&ring::digest::SHA256, include_bytes!("../../../policy/default.wasm"));
    assert_eq!(format!("{digest:?}"), format!("SHA256:{}", default.hash()));
    let other = Module::compile(&Sources::new("decision := 1").bundle(ENTRYPOINT)).unwrap();
    let hash =
        |module: &Module, pods: u8| Policy::new(module.clone(), &json!({"maxPods": pods})).unwrap().hash().to_owned();
    assert_eq!(hash(&default, 1), hash(&default, 1));
    assert_ne!(hash(&default, 1), hash(&default, 2));
    assert_ne!(hash(&default, 1), hash(&other, 1));
}

#[test]
fn reused_instances_keep_evaluations_apart() {
    // The guest caches compiled patterns on the heap that each evaluation resets.
    let policy = Sources::new(r#"decision := input.n if regex.match(`^\d+x*$`, input.text)"#).policy();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let policy = &policy;
            scope.spawn(move || {
                for n in thread * 100..(thread + 1) * 100 {
                    let text = format!("{n}{}", "x".repeat(n % 7 * 1000));
                    assert_eq!(evaluate(policy, json!({"n": n, "text": text})), Ok(Some(json!(n))));
                    assert_eq!(evaluate(policy, json!({"n": n, "text": "no"})), Ok(None));
                }
            });
        }
    });
}

#[test]
fn a_failed_evaluation_names_its_cause_and_spoils_no_other() {
    let policy = Sources::new(
        r#"decision := "fine" if input.fine
        decision := "twice" if input.twice
        decision := "never" if { some a in input.spin; some b in input.spin; some c in input.spin; a == b; c == "" }
        decision := sprintf(input.format, [input.value])
        decision := regex.replace(input.text, input.pattern, "$0$0$0")
        decision := indexof_n(input.haystack, input.needle)
        decision := numbers.range_step(0, input.last, 1)"#,
    )
    .policy();
    let deep = (0..101).fold(json!(1), |inner, _| json!([inner]));
    for (input, cause) in [
        (json!({"spin": vec![true; 5000]}), "the policy ran for more than 100 ms"),
        (json!({"padding": "x".repeat(64 << 20)}), "the policy needed more than 64 MiB of memory"),
        (json!({"fine": true, "twice": true}), "var assignment conflict"),
        (json!({"format": "%T", "value": 1}), "sprintf: %#, %*, %T, %U or %O is not supported"),
        (json!({"format": "%.70000f", "value": 0.5}), "precision above 10000 is not supported"),
        (json!({"format": "%9999[1]d".repeat(200), "value": 1}), "sprintf: a value is larger than 1 MiB"),
        (json!({"format": "", "value": "x".repeat(1 << 20)}), "sprintf: a value is larger than 1 MiB"),
        (json!({"format": "%v", "value": deep}), "nested too deeply"),
        (json!({"text": "a", "pattern": r"\pL"}), "a Unicode class is not supported"),
        (json!({"text": "x".repeat(400_000), "pattern": "x+"}), "regex.replace: a value is larger"),
        (json!({"text": "a", "pattern": "(?ii)a"}), "this pattern's syntax is not supported"),
        (json!({"format": "%+q", "value": "é"}), "%+q is not supported"),
        (json!({"format": "%.16g", "value": 0.1}), "more than 15 digits is not supported"),
        (json!({"format": "%[]", "value": 1}), "a malformed argument index is not supported"),
        (json!({"format": "%[1]5d", "value": 1}), "a malformed argument index is not supported"),
        (json!({"haystack": "a".repeat(40_000), "needle": "a".repeat(30_000)}), "so long a search is not supported"),
        (json!({"last": 1_000_000}), "numbers.range_step: a value is larger"),
    ] {
        let error = evaluate(&policy, input).expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}, not {cause}");
        assert_eq!(evaluate(&policy, json!({"fine": true})), Ok(Some(json!("fine"))));
    }
    let error = policy.evaluate::<u8>(&json!({"fine": true}), NOW).unwrap_err().to_string();
    assert!(error.contains("wrong shape: invalid type: string \"fine\""), "{error}");
}

#[test]
fn traps_do_not_use_up_an_instances_stack() {
    let policy = Sources::new("decision := input.a\ndecision := input.b").policy();
    for _ in 0..3000 {
        let error = evaluate(&policy, json!({"a": 1, "b": 2})).unwrap_err().to_string();
        assert!(error.contains("var assignment conflict"), "{error}");
    }
    assert_eq!(evaluate(&policy, json!({"a": 1})), Ok(Some(json!(1))));
}

#[test]
fn an_input_larger_than_the_initial_memory_is_evaluated() {
    let policy = Policy::new(Module::embedded().unwrap(), &json!({})).unwrap();
    let input = json!({"padding": "x".repeat(500_000), "blastRadius": {"protection": "Unprotected"}});
    assert_eq!(evaluate(&policy, input).unwrap().unwrap()["verdict"], "allow");
}

#[test]
fn a_module_is_refused_for_what_it_needs_or_lacks() {
    let needy = Sources::new(r#"decision := [rand.intn("a", 2), sprintf("", []), uuid.rfc4122("a")]"#);
    assert_eq!(
        Module::compile(&needy.bundle(ENTRYPOINT)).unwrap_err(),
        LoadError::MissingBuiltins(vec!["rand.intn".into(), "uuid.rfc4122".into()])
    );
    let error = refusal(&Sources::new("allow := true").bundle("blastgate/allow"));
    assert!(error.contains("no entrypoint blastgate/decision, only [blastgate/allow]"), "{error}");
}

#[test]
fn what_is_not_a_policy_is_refused_with_the_reason() {
    let default = include_bytes!("../../../policy/default.wasm");
    let bundle = archive("policy.wasm", default, "{}");
    let versioned = |major, minor| {
        let globals = [2, 0x7f, 0, 0x41, major, 0x0b, 0x7f, 0, 0x41, minor, 0x0b];
        let exports = b"\x02\x14opa_wasm_abi_version\x03\x00\x1aopa_wasm_abi_minor_version\x03\x01";
        wasm(&[(6, &globals), (7, exports)])
    };
    for (bytes, reason) in [
        (Vec::new(), "not a .wasm module or a .tar.gz bundle"),
        (b"package blastgate".to_vec(), "not a .wasm module or a .tar.gz bundle"),
        (default[..1000].to_vec(), "invalid WebAssembly"),
        (wasm(&[]), "it declares no ABI version"),
        (versioned(1, 1), "it declares ABI 1.1"),
        (versioned(2, 3), "it declares ABI 2.3"),
        (versioned(1, 3), "it imports no memory"),
        (wasm(&[(1, b"\x01\x60\0\0"), (2, b"\x01\x04wasi\x04open\0\0")]), "it imports wasi.open"),
        (wasm(&[(2, b"\x01\x03env\x06memory\x02\0\x81\x08")]), "more than 64 MiB of memory"),
        (bundle[..bundle.len() / 2].to_vec(), "bad bundle"),
        (archive("policy.rego", b"package blastgate", "{}"), "it holds no policy.wasm"),
        (archive("policy.wasm", default, "[]"), "data.json is not a JSON object"),
        (wasm(&[(2, b"\x02\x03env\x06memory\x02\0\x01\x03env\x06memory\x02\0\x01")]), "it imports env.memory"),
        (wasm(&[(4, b"\x01\x70\0\x81\x80\x04")]), "exceeds table limits"),
        (vec![0; 8 << 20], "not a .wasm module or a .tar.gz bundle"),
        (gzip(&vec![0; 16 << 20]), "it holds no policy.wasm"),
        (vec![0; (8 << 20) + 1], "the policy file is larger than 8 MiB"),
        (gzip(&vec![0; (16 << 20) + 1]), "the unpacked bundle is larger than 16 MiB"),
    ] {
        let error = refusal(&bytes);
        assert!(error.contains(reason), "{error}, not {reason}");
    }
}
