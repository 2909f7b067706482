//! The words that records are stored under and shown in.

use blastgate::gate::{redact::shown, *};
use serde_json::json;

#[test]
fn names_are_those_that_are_stored() {
    assert!(Outcome::ALL.iter().all(|outcome| json!(outcome) == outcome.as_str()));
    assert!(Meter::ALL.iter().all(|meter| json!(meter) == meter.as_str()));
    // A run is found by its name, so another would hand every agent a fresh budget.
    assert_eq!(Run::name_for("system:serviceaccount:agents:bot"), "agents-bot-2ktrt5kg8s");
}

#[test]
fn a_credential_that_runs_past_what_is_searched_is_not_shown_in_part() {
    let long = format!("secret={} ", "x".repeat(2020));
    assert_eq!(shown(&format!("{long}db://ana:hunter2hunter2@host"), 100), "secret=[redacted] …");
    assert_eq!(shown(&long.repeat(2), 100), "secret=[redacted] secret=[redacted]…");
    assert_eq!(shown(&"語".repeat(1000), 1000).chars().count(), 683);
    assert_eq!(shown(&"a".repeat(9000), 3000).chars().count(), 3001);
}

#[test]
fn a_target_a_hash_and_a_name_are_spelt_as_other_tools_spell_them() {
    let target =
        |namespace: &str| Target { kind: "Pod".into(), namespace: namespace.into(), name: "a".into(), uid: "1".into() };
    assert_eq!([target("shop").to_string(), target("").to_string()], ["pod shop/a", "pod a"]);
    assert_eq!(text::sha256_hex(b"abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn a_period_can_be_ten_years() {
    assert!("3660d".parse::<Period>().is_ok() && "3660d1s".parse::<Period>().is_err());
}
