use super::*;
use crate::gate::fixtures::{AGENT, at, charged};

fn cost(entity: &str, system: &str, pods: u64) -> Cost {
    Cost { entity: entity.into(), systems: vec![system.into()], kind: "update".into(), pods }
}

fn opened(budget: &Budget) -> Run {
    let mut run = Run::first(AGENT);
    run.touch(budget, at(0));
    run
}

#[test]
fn each_meter_stops_exactly_at_its_cap() {
    let budget = Budget { writes: 3, entities: 2, systems: 1, pods: 10, ..Budget::default() };
    let mut run = opened(&budget);
    run.charge(&cost("a", "dev", 4), &budget);
    run.charge(&cost("b", "dev", 0), &budget);
    let overrun = |run: &Run, cost| run.overrun(&cost, &budget, at(1)).map(|stop| stop.meter);
    assert_eq!(overrun(&run, cost("a", "dev", 6)), None);
    assert_eq!(overrun(&run, cost("a", "dev", 7)), Some(Meter::Pods));
    assert_eq!(overrun(&run, cost("c", "dev", 0)), Some(Meter::Entities));
    assert_eq!(overrun(&run, cost("a", "qa", 0)), Some(Meter::Systems));
    run.charge(&cost("a", "dev", 0), &budget);
    assert_eq!(overrun(&run, cost("a", "dev", 0)), Some(Meter::Writes));
}

#[test]
fn a_charge_is_given_back_once_to_the_run_that_paid_and_no_more_often_than_the_cap() {
    let budget = Budget { writes: 2, ..Budget::default() };
    let mut run = opened(&budget);
    for id in ["a", "b", "c"] {
        run.charge(&cost(id, "dev", 4), &budget);
        run.status.tickets.add(charged(id, 4), at(0));
    }
    let mut next = run.clone();
    next.touch(&budget, at(9000));
    assert!(!next.refund(&charged("a", 4), &budget));
    assert!(!run.refund(&Ticket { until: at(1), ..charged("a", 4) }, &budget), "a retry has renewed it");
    assert_eq!(["a", "a", "b", "c"].map(|id| run.refund(&charged(id, 4), &budget)), [true, false, true, false]);
    assert_eq!([Meter::Writes, Meter::Pods, Meter::Entities].map(|meter| run.used(meter)), [1, 4, 3]);
}

#[test]
fn a_run_closes_when_idle_or_old() {
    let budget = Budget::default();
    let mut run = opened(&budget);
    assert!(run.is_open(at(1799)) && !run.is_open(at(1800)));
    let id = run.status.id.clone();
    (1..=14).for_each(|n| run.touch(&budget, at(n * 1000)));
    assert_eq!(run.status.id, id);
    run.touch(&budget, at(14_400));
    assert_ne!(run.status.id, id);
}

#[test]
fn a_run_matters_while_it_could_be_open_or_holds_a_question_a_grants_count_or_a_stop() {
    let budget = Budget { denials: 1, ..Budget::default() };
    let mut run = opened(&budget);
    assert_eq!(run.matters_until(), Some(at(14_400)));
    run.status.tickets.add(Ticket { until: at(20_000), ..charged("a", 0) }, at(0));
    assert_eq!(run.matters_until(), Some(at(20_000)));
    run.status.grants.insert("g".into(), GrantCount { uses: 1, until: at(30_000) });
    assert_eq!(run.matters_until(), Some(at(30_000)));
    run.count_denial(&budget, at(1));
    assert_eq!(run.matters_until(), None);
}

#[test]
fn a_stop_outlasts_time_and_closing_until_a_person_resumes() {
    let budget = Budget { denials: 2, ..Budget::default() };
    let mut run = opened(&budget);
    run.count_denial(&budget, at(1));
    assert_eq!(run.status.stopped, None);
    run.count_denial(&budget, at(1));
    run.touch(&budget, at(1_000_000));
    assert_eq!(run.obey(RunCommand::Close, "ci"), Err("this run is stopped, and only Resume lifts a stop"));
    assert_eq!(run.status.stopped.as_ref().unwrap().meter, Meter::Denials);
    run.obey(RunCommand::Resume, "ana").unwrap();
    run.touch(&budget, at(1_000_001));
    assert_eq!((run.used(Meter::Denials), run.status.stopped), (0, None));
}
