//! Backing the ledger up in parts, and removing what has been backed up.

use std::collections::HashSet;

use blastgate::{
    gate::{Choice, Entry, Outcome, Verdict},
    ledger::{Head, Reader, Rotation, RotationError, Scribe},
};
use jiff::Timestamp;

use crate::ledger::{ended, expect, proposal, run, text, written};

/// Line 1 proposes a, 2-3 are b, 4-5 are c, 6-7 approve and end a, and 8-9 are d. Each is a minute after the last.
fn entries() -> [Entry; 5] {
    let asked = proposal("a", 0, "prod", Verdict::RequireApproval);
    let allowed = |id, minute| ended(proposal(id, minute, "dev", Verdict::Allow), &[], Outcome::Executed);
    let approved = ended(asked.clone(), &[("ana", Choice::Approved)], Outcome::Executed);
    [asked, allowed("b", 1), allowed("c", 2), approved, allowed("d", 3)]
}

fn lines(file: &str, seqs: std::ops::RangeInclusive<usize>) -> String {
    file.split_inclusive('\n').take(*seqs.end()).skip(seqs.start() - 1).collect()
}

fn head(file: &str, seq: usize) -> Head {
    let line = lines(file, seq..=seq);
    Reader::new(line.as_bytes()).next_line().unwrap().unwrap().unwrap().head()
}

fn resumed(file: &str, live: &[&str], anchor: &Head) -> Scribe {
    let live: HashSet<_> = live.iter().map(|id| id.to_string()).collect();
    Scribe::resume(&mut Reader::new(file.as_bytes()), &live, anchor, Timestamp::now()).unwrap().0
}

/// The file after a rotation, while the store holds `live`.
fn rotated(file: &str, live: &[&str], archived: &Head, recent: Timestamp) -> Result<String, RotationError> {
    let mut scribe = resumed(file, live, &Head::default());
    let Some((rotation, offset)) = Rotation::plan(&mut Reader::new(file.as_bytes()), &scribe, archived, recent)? else {
        return Ok(file.to_owned());
    };
    scribe.write(rotation.event(Timestamp::now()));
    Ok(file[offset as usize..].to_owned() + &text(&scribe))
}

#[test]
fn only_lines_that_are_archived_old_and_no_longer_needed_go() {
    let file = text(&written(&entries()));
    let first_kept = |live: &[&str], archived, recent| {
        let rest = rotated(&file, live, &head(&file, archived), recent).unwrap();
        head(&rest, 1).seq
    };
    assert_eq!(first_kept(&[], 5, Timestamp::MAX), 6);
    assert_eq!(first_kept(&["d"], 9, Timestamp::MAX), 8);
    assert_eq!(first_kept(&["a"], 9, Timestamp::MAX), 1);
    assert_eq!(first_kept(&[], 9, entries()[2].spec.proposed_at), 4);
    for foreign in [Head { seq: 5, ..head(&file, 4) }, Head { seq: 50, ..head(&file, 9) }] {
        let refusal = rotated(&file, &[], &foreign, Timestamp::MAX).unwrap_err();
        assert!(refusal.to_string().contains("is not the head of a copy of it"), "{refusal}");
    }
}

#[test]
fn a_rotated_file_verifies_and_a_file_that_merely_lost_its_start_does_not() {
    let file = text(&written(&entries()));
    let rotate = |rest: &str, through| rotated(rest, &[], &head(&file, through), Timestamp::MAX).unwrap();
    let once = rotate(&file, 3);
    let twice = rotate(&once, 5);
    assert_eq!(rotate(&twice, 5), twice);
    expect(run("ledger verify", &once), 0, &["proposed=3 executed=3", &format!("after={}", head(&file, 3))]);
    expect(run(&format!("ledger verify --head {}", head(&file, 5)), &twice), 0, &["proposed=2 executed=2"]);
    expect(run("ledger verify", &rotate(&twice, 9)), 0, &["proposed=0", "head=12:"]);
    assert!(resumed(&twice, &[], &head(&file, 2)).unwritten().is_empty(), "an anchor that lags is no gap");

    expect(run("ledger verify", &lines(&once, 3..=7)), 1, &["seq 1 to 5 are missing", "orphan execution: line 2 (a)"]);
    let checkpoint = format!("ledger verify --head {}", head(&file, 2));
    expect(run(&checkpoint, &twice), 1, &["the head at seq 2 is not in this part"]);
    let mut scribe = resumed(&twice, &[], &Head::default());
    scribe.entry(&ended(proposal("e", 9, "dev", Verdict::Allow), &[], Outcome::Executed));
    let unproposed = twice + &lines(&text(&scribe), 2..=2);
    expect(run("ledger verify", &unproposed), 1, &["(e): executed, though nobody proposed it"]);
}

#[test]
fn parts_join_into_the_whole_and_each_verifies_after_the_last() {
    let file = text(&written(&entries()));
    let (first, checkpoint) = (lines(&file, 1..=3), head(&file, 3));
    let volume = rotated(&file, &[], &checkpoint, Timestamp::MAX).unwrap();
    assert_eq!(run(&format!("ledger export --after {checkpoint}"), &file), (0, lines(&file, 4..=9)));
    let (_, second) = run(&format!("ledger export --after {checkpoint}"), &volume);
    let verify = format!("ledger verify --head {checkpoint}");
    expect(run(&verify, &(first.clone() + &second)), 0, &["proposed=4 executed=4", "head=10:"]);
    expect(run(&verify, &(first + &lines(&second, 3..=7))), 1, &["seq 4 to 5 are missing"]);

    let last = lines(&file, 6..=9);
    expect(run(&format!("ledger verify --after {}", head(&file, 5)), &last), 0, &["proposed=2 executed=2"]);
    expect(run(&format!("ledger verify --after {checkpoint}"), &last), 1, &[&format!("should follow {checkpoint}")]);
    for stale in [head(&file, 2), Head { seq: 5, ..checkpoint }] {
        let (code, output) = run(&format!("ledger export --after {stale}"), &volume);
        assert!(code == 1 && output.contains("does not carry on from") && !output.contains("seq"), "{output}");
    }
}
