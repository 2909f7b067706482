//! What radii, runs, jobs and inboxes hold and compare.

use blastgate::gate::*;

use super::{at, parked, pods};

#[test]
fn severity_is_the_harm_moved_a_step_by_where_it_is_done() {
    use Severity::*;
    let grades = |change: fn(&mut BlastRadius)| {
        [Protection::Protected, Protection::Unknown, Protection::Unprotected].map(|protection| {
            let mut radius = BlastRadius { protection, ..pods(25) };
            change(&mut radius);
            radius.graded().severity
        })
    };
    assert_eq!(grades(|_| ()), [Medium, Low, Low]);
    assert_eq!(
        grades(|r| r.findings.push(Finding { code: Code::DISGUISED.into(), message: String::new() })),
        [Medium, Low, Low]
    );
    let serious: [fn(&mut BlastRadius); 4] = [
        |r| r.affected.count = Some(26),
        |r| r.affected.count = None,
        |r| r.downtime = Downtime::Seconds,
        |r| r.findings.push(Finding { code: Code::BORROWS_RIGHTS.into(), message: String::new() }),
    ];
    assert_eq!(serious.map(grades), [[High, Medium, Low]; 4]);
    assert_eq!(grades(|r| r.reversibility = Reversibility::Irreversible), [Critical, High, Medium]);
    assert_eq!(grades(|r| r.downtime = Downtime::Indefinite), [Critical, High, Medium]);
}

#[test]
fn a_radius_covers_no_new_kind_of_effect_and_counts_only_disrupted_pods() {
    let with = |effect, unit: &str, count, unknown| {
        let mut radius = pods(9);
        radius.effects.push(Effect { effect, unit: unit.into(), count: Some(count), unknown, sample: vec![] });
        radius
    };
    for (today, grown) in [
        (with(EffectKind::Stopped, "jobs", 1, false), true),
        (with(EffectKind::Deleted, "pods", 1, false), true),
        (with(EffectKind::Deleted, "pods", 0, true), true),
        (with(EffectKind::Deleted, "pods", 0, false), false),
    ] {
        assert_eq!((pods(9).exceeded_by(&today).is_some(), today.pods_disrupted()), (grown, 9), "{today:?}");
    }
    assert_eq!(with(EffectKind::Restarted, "pods", u64::MAX, false).pods_disrupted(), u64::MAX);

    let found =
        |code: &str| BlastRadius { findings: vec![Finding { code: code.into(), message: String::new() }], ..pods(9) };
    assert_eq!(pods(9).exceeded_by(&found(Code::DISGUISED)), None);
    assert_eq!(found(Code::BORROWS_RIGHTS).exceeded_by(&found(Code::BORROWS_RIGHTS)), None);
}

#[test]
fn an_inbox_tells_the_agent_when_its_wait_is_over() {
    let shown = |stage, outcome, execution| {
        let mut entry = parked();
        (entry.status.stage, entry.status.outcome, entry.spec.execution) = (stage, outcome, execution);
        let status = ApprovalStatus::mirroring(&entry);
        (status.phase, status.is_settled())
    };
    assert_eq!(shown(Stage::Pending, None, Execution::Pass), (ApprovalPhase::Pending, false));
    assert_eq!(shown(Stage::Executing, None, Execution::Replay), (ApprovalPhase::Executing, false));
    assert_eq!(shown(Stage::Executing, None, Execution::Pass), (ApprovalPhase::Executing, true));
    assert_eq!(shown(Stage::Settled, Some(Outcome::DeniedHuman), Execution::Pass), (ApprovalPhase::Denied, true));
}

#[test]
fn a_write_is_charged_to_its_own_system_once_and_to_each_other_that_it_reaches() {
    let systems = |scope: &str| {
        let action = Action { scope: scope.into(), ..Action::default() };
        Cost::of(&action, &BlastRadius { scopes: vec!["a".into(), "b".into()], ..pods(1) }).systems
    };
    assert_eq!(systems("a"), ["a", "b"]);
    assert_eq!(systems(""), ["(cluster)", "a", "b"]);
}

#[test]
fn past_a_cap_a_run_grows_no_larger_and_objects_only_to_using_more() {
    let (budget, mut run) = (Budget { entities: 2, ..Budget::default() }, Run::first("bot"));
    let cost = |entity: &str| Cost { entity: entity.into(), ..Cost::default() };
    for entity in ["a", "a", "b", "c"] {
        run.charge(&cost(entity), &budget);
    }
    assert_eq!(run.status.touched, ["a", "b"]);
    assert_eq!(run.overrun(&cost("a"), &budget, at(0)), None);
}

#[test]
fn a_new_run_keeps_the_uses_of_grants_until_they_expire() {
    let (budget, mut run) = (Budget::default(), Run::first("bot"));
    let grant = |until| Grant::new("g", GrantSpec { expires_at: at(until), ..GrantSpec::default() }, NoStatus {});
    run.touch(&budget, at(0));
    run.use_grant(&grant(5000));
    run.touch(&budget, at(4999));
    assert_eq!((run.uses_of(&grant(5000)), run.uses_of(&grant(6000)), run.status.caps["writes"]), (1, 0, 100));
    run.touch(&budget, at(5000));
    assert!(run.status.grants.is_empty());
    assert_eq!(run.obey(RunCommand::Close, "ci"), Ok(()));
    assert!(!run.is_open(at(5000)));
}

#[test]
fn a_run_holds_so_many_jobs_and_steps_and_forgets_only_the_job_that_was_due() {
    let job = |key: &str, steps| OpenJob::new(key, key, JobStage::Running, &vec!["s".into(); steps], false, at(0));
    let mut jobs = Jobs::default();
    jobs.add(job("big", 30));
    assert!(jobs.has_room_for(19_970) && !jobs.has_room_for(19_971));
    for n in 1..256 {
        assert!(jobs.has_room_for(0) && jobs.add(job(&n.to_string(), 0)));
    }
    assert!(!jobs.has_room_for(0));
    assert!(!jobs.forget("big", at(1)) && jobs.forget("big", at(7200)));
    assert_eq!(jobs.iter().count(), 255);
}

#[test]
fn a_job_outlasts_its_run_and_a_cut_leaves_its_client_a_last_word() {
    let (mut run, mut job) = (Run::first("bot"), OpenJob::new("key", "e", JobStage::Running, &[], true, at(0)));
    assert!(run.status.jobs.is_empty());
    job.cut_short(at(10));
    run.status.jobs.add(job);
    run.touch(&Budget::default(), at(11));
    assert_eq!(run.status.jobs.get_mut("e").unwrap().until, at(13));
}

#[test]
fn only_an_approved_entry_bounces_and_an_ending_has_its_time() {
    let admission =
        Admission { at: at(1), attempt: "a".into(), follows: None, revision: "1".into(), superseded_at: None };
    let mut entry = Entry { status: Progress::admitted(admission), ..parked() };
    assert_eq!(step(&entry, Event::Bounced, at(2)), None);
    assert_eq!(step(&entry, Event::never_landed(), at(2)).unwrap().settled_at, Some(at(2)));
    let by = "ana".into();
    entry.status.decisions.push(Decision {
        decision: Choice::Approved,
        by,
        via: Via::Cli,
        reason: String::new(),
        at: at(0),
    });
    let bounced = step(&entry, Event::Bounced, at(2)).unwrap();
    assert_eq!((bounced.stage, bounced.admission), (Stage::Executing, None));
}

#[test]
fn a_write_is_unattended_unless_a_person_approved_or_granted_it() {
    let granted = Proposal { grant: Some(GrantUse { name: "g".into(), by: vec![] }), ..Proposal::default() };
    assert_eq!([Proposal::default(), granted, parked().spec].map(|spec| spec.is_unattended()), [true, false, false]);
}

fn ticket(id: &str, kind: TicketKind, charged_pods: Option<u64>) -> Ticket {
    Ticket { key: id.into(), id: id.into(), kind, until: at(60), disrupts: vec![], base: None, charged_pods }
}

#[test]
fn a_write_that_has_landed_takes_only_its_own_ticket_with_it() {
    let mut tickets = Tickets::default();
    for (id, kind) in [("a1", TicketKind::Admitted), ("a2", TicketKind::Parked), ("b1", TicketKind::Admitted)] {
        tickets.add(ticket(id, kind, None), at(0));
    }
    tickets.landed(&["a".into()]);
    assert_eq!(tickets.live(at(0)).map(|ticket| &ticket.id).collect::<Vec<_>>(), ["a2", "b1"]);
}

#[test]
fn a_ticket_goes_when_it_runs_out_or_if_it_was_charged_once_no_refund_can_come() {
    let held_at = |second| {
        let mut tickets = Tickets::default();
        tickets.add(ticket("free", TicketKind::Admitted, None), at(0));
        tickets.add(ticket("charged", TicketKind::Admitted, Some(1)), at(0));
        tickets.add(ticket("new", TicketKind::Admitted, None), at(second));
        ["free", "charged"].map(|id| tickets.get_mut(id).is_some())
    };
    assert_eq!([59, 60, 74, 75].map(held_at), [[true, true], [false, true], [false, true], [false, false]]);
}
