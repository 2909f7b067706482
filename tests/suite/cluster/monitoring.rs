//! The alert rules and the dashboard, against what the gate really exposes.

use super::support::*;

#[test]
fn alerts_and_dashboard_name_only_metrics_that_exist() {
    let world = World::shared();
    super::reviews::explained(&world.admin, "default");
    let exposed = metrics("webhook") + &metrics("controller");
    let queries = [
        include_str!("../../../charts/blastgate/files/alerts.yaml"),
        include_str!("../../../charts/blastgate/files/dashboard.json"),
    ];
    let words = queries.iter().flat_map(|text| text.split(|c: char| c != '_' && !c.is_ascii_alphanumeric()));
    let names: Vec<_> = words.filter(|word| word.starts_with("blastgate_")).collect();
    assert!(names.len() > 20, "{names:?}");
    // These have a series only while something is wrong.
    for name in names.iter().filter(|name| !["blastgate_spike", "blastgate_agent_bypass_rights"].contains(name)) {
        let is_sample = |line: &str| line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '{']));
        assert!(exposed.lines().any(is_sample), "nothing exposes {name}");
    }
}
