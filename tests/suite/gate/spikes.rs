//! What counts as a usual hour, and whom a spike freezes.

use blastgate::gate::{
    spike::{History, Spike, Subject},
    *,
};

use super::at;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Each burst is so many changes by an agent, so many seconds before second 0.
fn record(history: &mut History, bursts: &[(&str, i64, u64)]) {
    for &(agent, ago, changes) in bursts {
        let actor = Actor { username: agent.into(), release: [("tag".into(), "v2".into())].into(), ..Actor::default() };
        (0..changes).for_each(|_| history.record(&actor, at(-ago), at(0)));
    }
}

fn spikes(settings: &str, bursts: &[(&str, i64, u64)]) -> Vec<Spike> {
    let mut history = History::default();
    record(&mut history, bursts);
    history.spikes(&Settings::parse(settings).unwrap(), at(0))
}

#[test]
fn the_usual_hour_is_the_median_day_or_a_batch_within_six_hours_of_this_one_last_week() {
    let usual = |batch_ago| {
        let days = [(1, 1), (2, 2), (3, 3), (4, 4), (5, 4)].map(|(day, changes)| ("a", day * DAY, changes));
        spikes("{}", &[&days[..], &[("a", batch_ago, 50), ("a", 60, 600)]].concat())[0].usual
    };
    let around = [6 * HOUR + 60, 6 * HOUR, 60 - 7 * HOUR, -7 * HOUR].map(|earlier| usual(7 * DAY + earlier));
    assert_eq!(around, [3, 50, 50, 4]);
}

#[test]
fn an_agent_is_known_after_a_week_and_its_habits_after_three_active_days() {
    let limit = |first_ago, days: i64| {
        let earlier = (1..=days).map(|day| ("a", day * DAY, 1));
        let bursts: Vec<_> = earlier.chain([("a", first_ago, 1), ("a", 0, 600)]).collect();
        spikes(r#"{"budget": {"writes": 300}}"#, &bursts)[0].limit
    };
    assert_eq!([limit(7 * DAY - 1, 3), limit(7 * DAY, 3), limit(9 * DAY, 2), limit(9 * DAY, 3)], [500, 100, 300, 100]);
}

#[test]
fn changes_that_are_read_late_count_and_old_ones_are_let_go() {
    let (mut history, settings) = (History::default(), Settings::default());
    record(&mut history, &[("a", 9 * DAY, 1), ("a", 0, 200)]);
    history.forget_old(at(0));
    assert_eq!(history.spikes(&settings, at(0)).len(), 1);
    record(&mut history, &[("a", DAY, 150)]);
    assert_eq!(history.spikes(&settings, at(0)), []);

    history.forget_old(at(9 * DAY));
    let kept = format!("{history:?}");
    assert!(kept.matches("minutes: {}").count() == 2 && kept.contains("recent: []"), "{kept}");
    assert_eq!(history.release(&Subject::Agent("a".into())), "tag v2");
}

#[test]
fn a_spike_names_the_busiest_and_its_freeze_can_be_told_from_a_persons() {
    let found = spikes("{}", &[("a", 9 * DAY, 1), ("a", 0, 600), ("b", 0, 301)]);
    let [agent, fleet] = &found[..] else { panic!("{found:?}") };
    assert_eq!(
        [&agent.busiest, &fleet.busiest, &fleet.source],
        ["a", "a", "busiest: a (600; tag v2), b (301; tag v2)"]
    );
    for (spike, agents) in [(agent, vec!["a"]), (fleet, vec![])] {
        let Freeze { name, spec, .. } = spike.freeze();
        assert!(spec.agents == agents && spec.by == "blastgate" && name.starts_with("spike-"));
        assert_eq!(Subject::of_freeze(&name, &spec).as_ref(), Some(&spike.subject));
        assert_eq!(Subject::of_freeze("night", &spec), None);
    }
}
