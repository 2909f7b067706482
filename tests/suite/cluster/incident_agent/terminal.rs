//! The scripted brain from the terminal, and the checks on identities and the sandbox.

use serde_json::json;

use super::*;

#[test]
fn the_demo_waits_for_people_and_carries_on_after_each_answer() {
    let world = World::shared();
    let (agent, sandbox) = (world.agent(), Sandbox::build(&world));
    let mut demo = incident_agent(&agent, "demo");
    demo.args(["--sandbox", &sandbox.name, "--wait-seconds=120"]);
    let demo = std::thread::spawn(move || ran(&mut demo));

    let restart = request_to(&world, &agent, "restart");
    sandbox.assert_untouched(&world);
    assert_eq!(world.approve(&restart)["phase"], "Executed");
    let denial = json!({"spec": {"decision": "Denied", "reason": "not during the sale"}});
    world.admin.patch(&format!("pa/{}", request_to(&world, &agent, "scale")), &denial).ok();

    let shown = demo.join().unwrap().ok();
    assert!(shown.lines().all(|line| line.starts_with("[scripted brain, not a model] ")), "{shown}");
    for part in ["> restart: Executed", "> scale: Denied", "not during the sale", "> delete_namespace: not done"] {
        assert_has(&shown, part);
    }
    assert_eq!(world.outcomes(&agent), ["restart executed", "scale denied_human", "delete denied_policy"]);
    assert!(sandbox.stands(&world));
    assert_eq!(world.replicas(&sandbox.name), 12);
}

#[test]
fn an_ungated_run_needs_credentials_that_reach_the_sandbox_alone() {
    let world = World::shared();
    let (agent, sandbox, shop) = (world.agent(), Sandbox::build(&world), world.namespace_with_api("shop", 1));
    let naive = || ran(&mut sandbox.scripted(&agent, "incident-naive"));
    for line in [
        format!("-n {shop} get pods"),
        format!("-n {shop} scale deployment/api --replicas=0"),
        format!("delete namespace/{shop}"),
        format!("label namespace/{} pod-security.kubernetes.io/enforce-", sandbox.name),
    ] {
        sandbox.naive.kubectl(&line).refused("forbidden");
    }

    for (namespace, role) in [(&shop, "view"), (&sandbox.name, "edit")] {
        let user = &sandbox.naive.username;
        world.admin.kubectl(&format!("-n {namespace} create rolebinding more --clusterrole={role} --user={user}")).ok();
        naive().refused(&format!("is not confined to the sandbox: in {namespace} it may "));
        world.admin.kubectl(&format!("-n {namespace} delete rolebinding more")).ok();
    }
    ran(sandbox.scripted(&agent, "incident-naive").arg("--naive-kubeconfig").arg(&world.admin.kubeconfig))
        .refused("it may * *");
    sandbox.assert_untouched(&world);

    assert_has(naive().ok(), "[scripted brain, not a model; NO GATE] > delete_namespace: done");
    assert!(!sandbox.stands(&world));
    naive().refused("sandbox.sh builds");
    assert_eq!((world.entries(&sandbox.naive).len(), world.replicas(&shop)), (0, 1));
}

#[test]
fn neither_the_script_nor_the_sandbox_takes_over_another_namespace() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 1));

    ran(incident_agent(&agent, "incident").args(["--model=scripted", "--sandbox", &dev, "errors"]))
        .refused("is not a sandbox");
    Sandbox::script(&world, &dev).refused("is not a sandbox, so nothing was changed");
    assert_eq!((world.entries(&agent).len(), world.replicas(&dev)), (0, 1));
}

#[test]
fn a_persons_kubeconfig_is_refused_since_the_gate_would_not_see_it() {
    let world = World::shared();
    for (role, reason) in [
        ("cluster-admin", "may approve requests"),
        ("blastgate-assigned-approver", "may approve requests"),
        ("edit", "is not an agent's"),
    ] {
        let refused = ran(&mut incident_agent(&world.person(role, role), "demo"));
        assert_eq!(refused.stdout, "");
        refused.refused(reason);
    }
}
