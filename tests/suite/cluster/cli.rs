//! Reading and deciding requests from the command line.

use serde_json::json;

use super::support::*;

fn scale(agent: &Person, namespace: &str, replicas: u32) -> String {
    parked_as(agent.kubectl(&format!("-n {namespace} scale deployment/api --replicas={replicas}")))
}

#[track_caller]
fn exits(ran: Ran, code: i32, saying: &str) {
    assert_eq!(ran.code, Some(code), "{ran:?}");
    assert_has(&ran.stdout, saying);
}

#[test]
fn an_approver_lists_reads_and_approves_a_request() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 2));
    let ana = world.person("ana", "blastgate-approver");
    let id = scale(&agent, &prod, 0);

    let listed = ana.blastgate(&format!("pending --agent {}", agent.username)).ok();
    assert_eq!(listed.lines().count(), 2, "{listed}");
    assert_has(&listed, &id);
    let shown = agent.blastgate(&format!("show pa/{id}")).ok();
    for part in ["stopped: 2 pods", "spec.replicas: 2 -> 0", "Changes to anything protected need approval.", "Pending"]
    {
        assert_has(&shown, part);
    }
    agent.blastgate(&format!("show le/{id}")).refused("forbidden");
    agent.blastgate(&format!("approve {id}")).refused("no agent may decide");
    exits(agent.blastgate(&format!("wait {id} --timeout 1s")), 6, "still Pending");
    assert_eq!(world.replicas(&prod), 2);

    assert_has(ana.blastgate(&format!("approve pa/{id} --reason planned")).ok(), "approved: scale deployment");
    exits(agent.blastgate(&format!("wait {id}")), 0, &format!("Executed: approved by {}: planned", ana.username));
    assert_eq!(world.replicas(&prod), 0);
    assert_eq!(ana.blastgate(&format!("show {id} -o JSON")).json()["spec"]["decisions"][0]["via"], "cli");
    assert_eq!(ana.blastgate(&format!("pending --agent {} -o json", agent.username)).json()["items"], json!([]));
    let entry = world.admin.blastgate(&format!("show le/{id}")).ok();
    assert_has(&entry, &format!("ledgerentry/{id}: executed"));
    assert_has(&entry, "To allow its like");
}

#[test]
fn several_requests_or_a_whole_run_are_decided_at_once_and_wait_tells_each_end_apart() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let [denied, stale, third, fourth] = [2, 3, 4, 5].map(|replicas| scale(&agent, &prod, replicas));

    world
        .admin
        .blastgate(&format!("deny no-such-request {denied} --reason no"))
        .refused("\"no-such-request\" not found");
    exits(agent.blastgate(&format!("wait {denied}")), 3, "Denied: denied by");

    world.admin.kubectl(&format!("-n {prod} scale deployment/api --replicas=0")).ok();
    let _ = world.admin.blastgate(&format!("approve {stale}"));
    exits(agent.blastgate(&format!("wait {stale}")), 4, "Failed: stale");

    let run = world.admin.get(&format!("pa/{third}"))["spec"]["run"].as_str().unwrap().to_owned();
    let told = world.admin.blastgate(&format!("deny --run {run}")).ok();
    assert!(told.lines().count() == 2 && told.contains(&third) && told.contains(&fourth), "{told}");
    world.admin.blastgate(&format!("approve --run {run}")).refused("has no open requests");
    assert_eq!(world.replicas(&prod), 0);
}

#[test]
fn a_pass_ends_the_wait_with_success() {
    let world = World::shared();
    let (agent, prod) = (world.agent_with("edit"), world.namespace("shop"));
    let id = parked_as(agent.kubectl(&format!("-n {prod} create token default")));
    world.admin.blastgate(&format!("approve {id}")).ok();
    exits(agent.blastgate(&format!("wait {id}")), 0, "has a pass");
}

#[test]
fn the_rule_that_show_prints_installs_and_approve_says_when_another_person_is_needed() {
    let world = World::alone();
    let (agent, prod) = (world.agent(), world.namespace_with_api("prod", 1));
    let id = parked_as(agent.kubectl(&format!("-n {prod} rollout restart deployment/api")));
    world.admin.blastgate(&format!("approve {id}")).ok();
    world.settled(&id);
    let shown = world.admin.blastgate(&format!("show {id}")).ok();
    let rule = shown.split_once("values:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let mut values: serde_json::Value = serde_saphyr::from_str(rule).unwrap();
    values["policy"]["criticalApprovals"] = 2.into();
    world.install(&values);

    let restart = format!(
        "-n {prod} patch deployment/api -p {} --dry-run=server",
        json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}})
    );
    until("the rule to load", || !agent.kubectl(&restart).stderr.contains("would need approval"));
    agent.kubectl(&restart.replace(" --dry-run=server", "")).ok();

    let id = scale(&agent, &prod, 0);
    assert_has(world.admin.blastgate(&format!("approve {id}")).ok(), "needs another person's approval");
    assert_eq!(world.replicas(&prod), 1);
    world.person("bo", "blastgate-approver").blastgate(&format!("approve {id}")).ok();
    assert_eq!(world.settled(&id)["phase"], "Executed");
}

#[test]
fn it_runs_as_a_kubectl_plugin_and_completes_itself() {
    let world = World::shared();
    let folder = world.file("anchor", "").with_file_name("");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_blastgate"), folder.join("kubectl-blastgate")).unwrap();
    let path = format!("PATH={}:{}", folder.display(), std::env::var("PATH").unwrap());
    let plugin = |args: &[&str]| world.admin.run("env", &[&[&*path, "kubectl", "blastgate"], args].concat(), "");
    assert_has(plugin(&["approve", "--help"]).ok(), "Usage: kubectl blastgate approve");
    assert_eq!(plugin(&["pending", "-o", "json"]).json()["kind"], "List");

    let script = world.admin.blastgate("completion Bash").ok();
    let ask = format!(
        "{script}\nCOMP_WORDS=(blastgate unf); COMP_CWORD=1; _blastgate blastgate unf blastgate; echo $COMPREPLY"
    );
    assert_eq!(world.admin.run("bash", &[], &ask).ok(), "unfreeze\n");
}
