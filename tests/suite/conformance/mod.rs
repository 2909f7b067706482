//! The promises that every domain keeps, written once.
//!
//! A [`Subject`] says what each kind of deed is in its domain. The checks then act as an agent does, through the
//! domain's own door, and as a person does, through the CLI. Kubernetes and the hook are beside their own tests.

pub mod checks;
mod gateway;

use blastgate::local::Home;
use serde_json::Value;

use crate::cluster::support::{Ran, eventually};

/// A credential that `Deed::Secret` carries.
pub const SECRET: &str = "hunter2conformance";

/// Something that an agent does, by what the default policy makes of it.
#[derive(Clone, Copy, Debug)]
pub enum Deed {
    /// Allowed. Each number has a target of its own.
    Routine(usize),
    /// Needs a person. Each number is another request.
    Risky(usize),
    Forbidden,
    /// Carries [`SECRET`], whatever its verdict.
    Secret,
}

pub trait Subject {
    /// Whether the gate runs an approved deed itself. Otherwise the agent gets a pass.
    const REPLAYS: bool = true;

    fn start() -> Self;
    fn agent(&self) -> String;
    /// Returns all that the agent is told.
    fn attempt(&self, deed: Deed) -> String;
    /// How many times the deed has taken effect, as the target itself shows.
    fn effects(&self, deed: Deed) -> usize;
    /// Someone else changes what `Deed::Risky` is aimed at.
    fn disturb(&self) {
        panic!("this domain cannot see its targets");
    }
    /// Runs `blastgate` as a person with every right.
    fn person(&self, line: &str) -> Ran;
    /// The agent's entries and approvals as they are stored, and any log that agents can read.
    fn records(&self) -> String;
}

/// The agent's rows in the ledger file, once there are `count`, of which `open` have no outcome.
#[track_caller]
fn rows(subject: &impl Subject, count: usize, open: usize) -> Vec<Value> {
    eventually(&format!("{count} proposals in the ledger, {open} of them open"), || {
        let listed = subject.person(&format!("ledger list --agent {} -o json", subject.agent())).json();
        let rows: Vec<Value> = serde_json::from_value(listed).unwrap();
        assert!(rows.len() <= count, "more than {count} proposals: {rows:#?}");
        (rows.len() == count && rows.iter().filter(|row| row["outcome"].is_null()).count() == open).then_some(rows)
    })
}

/// Every entry, approval and run in a home folder.
fn stored_in(home: &std::path::Path) -> String {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let records = Home::open(Some(home)).unwrap().records();
        format!(
            "{:?}",
            tokio::try_join!(records.entries.list(), records.approvals.list(), records.runs.list()).unwrap()
        )
    })
}

/// One test for each check of the groups that apply to a subject.
macro_rules! conforms {
    ($subject:ty: $($group:ident),+) => {
        $($crate::conformance::conforms!(@$group $subject);)+
    };
    (@refusals $subject:ty) => {
        $crate::conformance::conforms!(@tests $subject:
            a_denial_changes_nothing_and_is_recorded a_freeze_holds no_secret_reaches_a_record);
    };
    (@approvals $subject:ty) => {
        $crate::conformance::conforms!(@tests $subject:
            a_parked_deed_waits_joins_its_repeats_and_happens_once a_persons_no_stands open_questions_are_capped);
    };
    (@staleness $subject:ty) => {
        $crate::conformance::conforms!(@tests $subject: a_changed_target_goes_stale);
    };
    (@caps $subject:ty) => {
        $crate::conformance::conforms!(@tests $subject: a_run_stops_at_its_cap);
    };
    (@undo $subject:ty) => {
        $crate::conformance::conforms!(@tests $subject: undo_takes_a_deed_back);
    };
    (@tests $subject:ty: $($check:ident)+) => {
        $(#[test]
        fn $check() {
            $crate::conformance::checks::run::<$subject>($crate::conformance::checks::$check);
        })+
    };
}

pub(crate) use conforms;
