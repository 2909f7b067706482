//! Damaged arguments to the host's built-ins, held to what `opa eval` answers, and damaged bundles.

use std::io::Read;

use fastrand::Rng;

use super::*;
use crate::seeded;

/// Each of `calls` is Rego with the variables `a`, `b` and `c`. Where the host answers, OPA must answer the same.
fn agree_with_opa(
    calls: &[&str],
    alike: fn(&Value, &Value) -> bool,
    count: u64,
    arguments: impl Fn(&mut Rng) -> Value,
) {
    let rules = calls.iter().map(|call| format!("[x | [a, b, c] := input; x := {call}]"));
    let sources = Sources::new(&format!("decision := [{}]", rules.collect::<Vec<_>>().join(", ")));
    let policy = sources.policy();
    let (mut inputs, mut ours) = (Vec::new(), Vec::new());
    seeded::check(count, arguments, |input| match evaluate(&policy, input.clone()) {
        Ok(answer) => {
            inputs.push(input.clone());
            ours.push(answer.unwrap());
        }
        Err(error) => {
            assert!(["not supported", "larger than"].iter().any(|why| error.to_string().contains(why)), "{error}")
        }
    });
    assert!(inputs.len() as u64 > count / 2);
    let sources = sources.with("data.json", json!({"inputs": inputs}).to_string());
    let theirs = sources.eval(&["[d | some i in data.inputs; d := data.blastgate.decision with input as i]"]);
    let differing =
        (0..inputs.len()).filter(|n| (0..calls.len()).any(|call| !alike(&ours[*n][call], &theirs[n][call])));
    let differences: Vec<_> = differing
        .map(|n| {
            format!(
                "{:.200}\n  ours: {:.200}\n  opa:  {:.200}",
                inputs[n].to_string(),
                ours[n].to_string(),
                theirs[n].to_string()
            )
        })
        .collect();
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(25)].join("\n")
    );
}

/// OPA multiplies in binary, and can fall one short.
fn but_for_rounding(ours: &Value, theirs: &Value) -> bool {
    let numbers = ours[0].as_f64().zip(theirs[0].as_f64());
    ours == theirs || numbers.is_some_and(|(a, b)| a.fract() == 0.0 && (a - b).abs() <= (a.abs() / 1e15).max(1.0))
}

/// The host reads a few malformed arguments that OPA leaves undefined.
fn where_opa_answers(ours: &Value, theirs: &Value) -> bool {
    *theirs == json!([]) || but_for_rounding(ours, theirs)
}

#[test]
fn sprintf_agrees_with_opa() {
    let formats = ["%v and %s", "%-6d|%+.2f", "%08.3e %q", "% x %5.1g", "%[2]s %[1]c", "100%% %.0d", "%+05o %b %X"];
    let values = json!([0, 65, -42, 2.5, -0.000012345, 1234567.5, 1e21, "", "hé\"\n\u{7f}\u{ad}\u{e0001}", true, null, [1, "a"], {"k": {}}]);
    agree_with_opa(&["sprintf(a, [b, c])"], Value::eq, 500, |rng| {
        let mut value = || rng.choice(values.as_array().unwrap());
        let (b, c) = (value(), value());
        json!([seeded::text(rng, &formats), b, c])
    });
}

#[test]
fn quantities_agree_with_opa() {
    let samples = ["500m", "1.5Gi", "2K", "-0.25", "1e3k", "3Ei", "10MB", "2KiB", "0.00000000015", "1e-3"];
    agree_with_opa(&["units.parse(a)", "units.parse_bytes(a)"], where_opa_answers, 500, |rng| {
        json!([seeded::text(rng, &samples), 0, 0])
    });
}

#[test]
fn versions_agree_with_opa() {
    let samples = ["1.2.3", "v1.10.0", "1.2.3-rc.1", "1.2.3-rc.10.x", "1.2.3-7+build.5", "1.2.3-a-b"];
    agree_with_opa(&["semver.is_valid(a)", "semver.compare(a, b)"], Value::eq, 500, |rng| {
        // OPA never returns from comparing two spellings of one number, such as rc.1 and rc.01.
        let version = seeded::text(rng, &samples).replace(".0", ".9").replace("-0", "-9");
        json!([version, rng.choice(samples), 0])
    });
}

#[test]
fn times_agree_with_opa() {
    let samples =
        ["2026-07-10T10:00:00Z", "1969-12-31T23:59:59.123-08:00", "1h30m", "-1.5s", "3µs7ns", "2w1.5d", "1y2ms"];
    let calls = [
        "time.parse_rfc3339_ns(a)",
        "time.parse_duration_ns(a)",
        "time.clock(b)",
        "time.add_date(b, c[0], c[1], c[2])",
    ];
    agree_with_opa(&calls, where_opa_answers, 500, |rng| {
        let zone = rng.choice(["UTC", "Europe/Berlin", "America/New_York"]);
        json!([seeded::text(rng, &samples), [rng.i64(0..1 << 61), zone], [rng.i8(..), rng.i8(..), rng.i16(..)]])
    });
}

#[test]
fn patterns_agree_with_opa() {
    let patterns =
        [r"\s+", r"(\w)(\d)?", r"^[^\d,]+$", r"(?i)b|a{1,2}", r"[[:upper:]a-c]\b", r"\x{e9}.*?", r"[]&]\S\W\D\B"];
    let texts = ["baaac", ",a1, é٣B,", "{{x}} <[&]> ab-c"];
    agree_with_opa(
        &["regex.find_n(a, b, -1)", "regex.split(a, b)", "regex.replace(b, a, c)"],
        where_opa_answers,
        500,
        |rng| json!([seeded::text(rng, &patterns), rng.choice(texts), "<$1|${0}x>"]),
    );
}

#[test]
fn collections_agree_with_opa() {
    let sample = json!({"a": {"b": 1, "c": [1, 2, "x"]}, "d": ["pro", "prod-eu", "é"], "e": [true, null, 0.5]});
    let calls = [
        "object.subset(a, b)",
        "strings.any_prefix_match(a.d, c)",
        "strings.any_suffix_match(c, b.d)",
        "indexof_n(c, b.d[2])",
    ];
    agree_with_opa(&calls, Value::eq, 200, |rng| {
        json!([sample, seeded::json(rng, &sample), seeded::text(rng, &["prod-éé"])])
    });
}

#[test]
fn a_damaged_bundle_is_refused_with_a_short_reason() {
    let module =
        wasm(&[(1, b"\x01\x60\0\0"), (2, b"\x01\x03env\x06memory\x02\0\x02"), (3, b"\x01\0"), (10, b"\x01\x02\0\x0b")]);
    let (bundle, mut tar) = (archive("policy.wasm", &module, r#"{"a": [1]}"#), Vec::new());
    flate2::read::GzDecoder::new(&bundle[..]).read_to_end(&mut tar).unwrap();
    let damaged = |rng: &mut Rng| match rng.u8(..3) {
        0 => seeded::bytes(rng, &[&module]),
        1 => seeded::bytes(rng, &[&bundle]),
        _ => gzip(&seeded::bytes(rng, &[&tar[..1600]])),
    };
    seeded::check(300, damaged, |bytes| {
        let reason = refusal(bytes);
        assert!(reason.len() < 500 && !reason.contains(char::is_control), "{reason:?}");
    });
}

#[test]
fn a_damaged_default_policy_is_refused_or_runs_within_its_limits() {
    let default = include_bytes!("../../../policy/default.wasm");
    let flip = |rng: &mut Rng| (rng.usize(..default.len()), 1u8 << rng.u8(..8));
    seeded::check(1, flip, |&(at, bit)| {
        let mut bytes = default.to_vec();
        bytes[at] ^= bit;
        if let Ok(policy) = Module::compile(&bytes).and_then(|module| Policy::new(module, &json!({}))) {
            let answers = [(); 2].map(|()| evaluate(&policy, json!({"blastRadius": {"protection": "Protected"}})));
            assert_eq!(answers[0], answers[1]);
        }
    });
}
