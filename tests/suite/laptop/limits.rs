//! What keeps the store and the file from growing: the rate limit, and rotation.

use std::os::unix::fs::PermissionsExt;

use blastgate::{
    engine::REFUSAL_BURST,
    gate::{Entry, Run},
};
use jiff::SignedDuration;

use super::support::*;

#[test]
fn only_calls_that_are_not_let_through_count_towards_the_rate_limit() {
    let laptop = Laptop::with("budget: {writes: 5000}");
    assert!((0..REFUSAL_BURST + 500).all(|_| laptop.call("dev", "api").executed()));
    let mut answers = (0..100_000).map(|_| laptop.call("prod", "api").text);
    let parked = answers.position(|text| text.contains("too many of this agent's requests")).unwrap();
    assert!(parked >= REFUSAL_BURST as usize, "turned away after {parked}");
    let runs = laptop.runtime.block_on(laptop.home.records().runs.list()).unwrap();
    assert_eq!((runs[0].status.refused_attempts, runs[0].status.proposals), (1, u64::from(REFUSAL_BURST) + 501));
}

#[test]
fn the_run_of_an_agent_that_has_long_been_idle_is_removed_unless_it_is_stopped() {
    for (writes, left) in [(2, 0), (1, 1)] {
        let laptop = Laptop::with(&format!("{{ledger: {{retention: 1s}}, budget: {{writes: {writes}}}}}"));
        assert_eq!(["a", "b"].map(|target| laptop.call("dev", target).executed()), [true, left == 0]);
        let runs = laptop.home.records().runs;
        let listed = || laptop.runtime.block_on(runs.list()).unwrap();
        laptop.run("serve --once").ok();
        let age = |run: &mut Run| {
            run.status.last_active_at -= SignedDuration::from_hours(5);
            run.status.tickets = Default::default();
            true
        };
        laptop.runtime.block_on(runs.update(&listed()[0].name, age)).unwrap();
        laptop.run("serve --once").ok();
        assert_eq!(listed().len(), left);
    }
}

#[test]
fn the_file_sheds_what_is_archived_and_pruned_and_the_parts_verify_together() {
    let laptop = Laptop::with("ledger: {retention: 1s}");
    let old = laptop.call("dev", "old").ended.unwrap().name;
    let age = |entry: &mut Entry| {
        entry.status.settled_at.replace(entry.spec.proposed_at - SignedDuration::from_mins(2)).is_some()
    };
    laptop.runtime.block_on(laptop.home.records().entries.update(&old, age)).unwrap();
    laptop.run("serve --once").ok();
    let waiting = laptop.park("api");
    let (first, backup) = (laptop.run("ledger export").ok(), laptop.path("backup.jsonl"));
    let verified = |text: &str, more: &str| {
        std::fs::write(&backup, text).unwrap();
        laptop.run(&format!("ledger verify --file {} {more}", backup.display())).ok()
    };
    let head = verified(&first, "").lines().find_map(|line| line.strip_prefix("head=")).unwrap().to_owned();

    let rotate = |head: &str, spike: bool, outcome: &str| {
        let settings = format!("{{ledger: {{archivedThrough: '{head}'}}, spike: {{enabled: {spike}}}}}");
        std::fs::write(laptop.path("settings.yaml"), settings).unwrap();
        let log = laptop.path("serve.log");
        let _serving = Running(laptop.command("serve").stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap());
        until(outcome, || std::fs::read_to_string(&log).unwrap().contains(outcome));
        std::fs::read_to_string(laptop.home.ledger()).unwrap()
    };
    assert!(rotate(&format!("1:{}", "f".repeat(64)), false, "is not the head of a copy").starts_with(&first));
    assert!(rotate(&head, true, "no longer needed").starts_with(&first), "the spike rule needs these days");
    let rest = rotate(&head, false, "no longer needed");
    assert!(!rest.contains(&old) && rest.contains(&waiting), "{rest}");
    assert_eq!(rest.matches(r#""event":"policy""#).count(), 1, "the policy in force is stated again:\n{rest}");
    assert_eq!(laptop.home.ledger().metadata().unwrap().permissions().mode() & 0o077, 0);

    assert!(laptop.call("dev", "new").executed());
    laptop.verifies_with(&["proposed=2 executed=1", "after="]);
    let second = laptop.run(&format!("ledger export --after {head}")).ok();
    assert_has(verified(&(first + &second), &format!("--head {head}")), "proposed=3 executed=2");
}
