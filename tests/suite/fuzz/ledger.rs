//! Damaged ledger files.

use blastgate::{
    gate::{Choice, Outcome, Verdict},
    ledger::{Fault, Filter, ReadError, Reader, Scribe, rows, verify},
};
use fastrand::Rng;
use jiff::Timestamp;

use crate::{
    ledger::{ended, proposal, text, written},
    seeded,
};

fn sound() -> Scribe {
    written(&[
        ended(proposal("a", 0, "prod", Verdict::RequireApproval), &[("ana", Choice::Approved)], Outcome::Executed),
        ended(proposal("b", 1, "dev", Verdict::Allow), &[], Outcome::Executed),
        ended(proposal("c", 2, "prod", Verdict::Deny), &[], Outcome::DeniedPolicy),
        proposal("d", 3, "prod", Verdict::RequireApproval),
    ])
}

fn damaged(rng: &mut Rng, file: &str) -> Vec<u8> {
    let mut lines: Vec<_> = file.split_inclusive('\n').map(String::from).collect();
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..8) {
        0 => lines.swap(at, other),
        1 => lines.insert(at, lines[other].clone()),
        2 => drop(lines.remove(at)),
        3..6 => lines[at] = format!("{}\n", seeded::json(rng, &serde_json::from_str(&lines[at]).unwrap())),
        _ => return seeded::bytes(rng, &[file]),
    }
    lines.concat().into()
}

/// Its lines, without what a copy through Windows may add.
fn content(file: &[u8]) -> Vec<&[u8]> {
    let lines = file.split(|byte| *byte == b'\n');
    let bare = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end());
    bare.filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_verifier_passes_a_file_exactly_when_its_lines_are_those_that_were_written() {
    let (file, head) = (text(&sound()), sound().head().clone());
    seeded::check(
        1500,
        |rng| damaged(rng, &file),
        |bytes| {
            let report = verify(&mut Reader::new(&bytes[..]), vec![head.clone()], None);
            let passes = report.as_ref().is_ok_and(|report| report.problem_count == 0);
            assert_eq!(passes, content(bytes) == content(file.as_bytes()), "{report:?}");
            let shown =
                report.map_or_else(|error| error.to_string(), |r| r.problems.iter().map(|p| p.to_string()).collect());
            assert!(!shown.contains(char::is_control), "{shown:?}");
        },
    );
}

#[test]
fn a_filter_that_skips_lines_unread_finds_the_same_rows() {
    let file = text(&sound());
    let filter = Filter { scope: Some("prod".into()), ..Filter::default() };
    seeded::check(
        500,
        |rng| damaged(rng, &file),
        |bytes| {
            let of = |filter| rows(&mut Reader::new(&bytes[..]), filter);
            let all = Filter::default();
            if let (Ok(all), Ok(some)) = (of(&all), of(&filter)) {
                let mut wanted = all.iter().filter(|row| row.scope == "prod");
                assert!(wanted.all(|row| some.iter().any(|found| found.id == row.id)), "{some:?}");
            }
        },
    );
}

#[test]
fn a_file_that_is_cut_anywhere_is_carried_on_with_nothing_lost_or_doubled() {
    let entries = [
        ended(proposal("a", 0, "prod", Verdict::RequireApproval), &[("é", Choice::Approved)], Outcome::Executed),
        ended(proposal("b", 1, "dev", Verdict::Allow), &[], Outcome::ExecError),
    ];
    let (file, live) = (text(&written(&entries)), ["a".into(), "b".into()].into());
    let ends: Vec<_> = file.match_indices('\n').flat_map(|(at, _)| [at - 1, at, at + 1]).collect();
    let cut = |rng: &mut Rng| if rng.bool() { rng.usize(..file.len()) } else { ends[rng.usize(..ends.len())] };
    seeded::check(100, cut, |&length| {
        let mut kept = file.as_bytes()[..length].to_vec();
        let resumed: Result<_, ReadError> =
            Scribe::resume(&mut Reader::new(&kept[..]), &live, &Default::default(), Timestamp::now());
        let (mut scribe, torn) = resumed.unwrap();
        entries.iter().for_each(|entry| scribe.entry(entry));
        kept.truncate(torn.map_or(length, |offset| offset as usize));
        // The journal ends a line that lacks nothing else.
        kept.extend(kept.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        kept.extend(scribe.unwritten());
        let report = verify(&mut Reader::new(&kept[..]), vec![scribe.head().clone()], None).unwrap();
        let faults: Vec<Fault> = report.problems.iter().map(|problem| problem.fault).collect();
        assert_eq!((faults, report.totals.proposed, report.totals.open), (vec![], 2, 0));
    });
}

#[test]
fn a_scribe_carries_on_from_any_damage_or_names_the_format() {
    let (file, head) = (text(&sound()), sound().head().clone());
    seeded::check(
        300,
        |rng| damaged(rng, &file),
        |bytes| match Scribe::resume(&mut Reader::new(&bytes[..]), &Default::default(), &head, Timestamp::now()) {
            Ok((mut scribe, _)) => {
                scribe.entry(&proposal("next", 9, "dev", Verdict::Allow));
                assert!(text(&scribe).contains(r#""id":"next""#));
            }
            Err(error) => assert!(matches!(error, ReadError::Version { .. })),
        },
    );
}
