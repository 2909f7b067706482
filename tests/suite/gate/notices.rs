//! What people are told of requests, stopped runs and freezes.

use blastgate::gate::*;
use jiff::SignedDuration;

use super::{at, parked};

#[test]
fn a_request_that_is_being_replayed_is_no_news_but_a_pass_is() {
    let notices = |execution| {
        let mut entry = parked();
        (entry.status.stage, entry.spec.execution) = (Stage::Executing, execution);
        let notices = Notice::of_request(&Approval::of(&entry).unwrap(), SignedDuration::ZERO, at(1));
        notices.into_iter().map(|notice| (notice.key, notice.event)).collect::<Vec<_>>()
    };
    assert_eq!(notices(Execution::Replay), []);
    assert_eq!(notices(Execution::Pass), [("pendingapproval/e".into(), Topic::Settled)]);
}

#[test]
fn a_stop_and_a_freeze_stand_until_a_notice_under_the_same_key_resolves_them() {
    let (mut run, freeze) = (Run::first("bot"), Freeze::new("f", FreezeSpec::default(), NoStatus {}));
    assert_eq!(Notice::of_run(&run), None);
    run.status.stopped = Some(Stop { meter: Meter::Pods, cap: 3, at: at(0) });
    for (notice, ending) in
        [(Notice::of_run(&run), Topic::Resumed), (Notice::of_freeze(&freeze, at(0)), Topic::Unfrozen)]
    {
        let notice = notice.unwrap();
        let ended = notice.ended(at(1));
        assert_eq!((&ended.key, ended.event), (&notice.key, ending));
        assert!(notice.event.stands() && !notice.event.resolves() && ending.resolves() && !ending.stands());
    }
}

#[test]
fn a_card_is_posted_once_slack_has_named_it() {
    assert!(!Delivery::default().is_posted() && Delivery { ts: "1".into(), ..Delivery::default() }.is_posted());
}
