//! Kubernetes under the conformance suite, with real kubectl.

use super::{ledger::on_ledger, support::*};
use crate::conformance::{Deed, SECRET, Subject, conforms};

conforms!(Kubernetes: refusals, approvals, staleness, caps, undo);

struct Kubernetes {
    agent: Person,
    prod: String,
    dev: String,
    world: World,
}

impl Subject for Kubernetes {
    fn start() -> Self {
        let world = World::shared();
        let (agent, prod, dev) =
            (world.agent_with("edit"), world.namespace_with_api("prod", 1), world.namespace("dev"));
        Self { agent, prod, dev, world }
    }

    fn agent(&self) -> String {
        self.agent.username.clone()
    }

    fn attempt(&self, deed: Deed) -> String {
        let Self { prod, dev, .. } = self;
        let ran = self.agent.kubectl(&match deed {
            Deed::Routine(n) => format!("-n {dev} create configmap m{n}"),
            Deed::Risky(n) => format!("-n {prod} scale deployment/api --replicas={}", n + 2),
            Deed::Forbidden => format!("-n {prod} delete deployment/api"),
            Deed::Secret => format!("-n {prod} create secret generic db --from-literal=password={SECRET}"),
        });
        ran.stdout + &ran.stderr
    }

    fn effects(&self, deed: Deed) -> usize {
        let Self { prod, dev, world: World { admin, .. }, .. } = self;
        let api = format!("-n {prod} deployment/api");
        match deed {
            Deed::Routine(n) => admin.exists(&format!("-n {dev} configmap/m{n}")).into(),
            Deed::Risky(_) => admin.get(&api)["metadata"]["generation"].as_u64().unwrap() as usize - 1,
            Deed::Forbidden => (!admin.exists(&api)).into(),
            Deed::Secret => admin.exists(&format!("-n {prod} secret/db")).into(),
        }
    }

    fn disturb(&self) {
        self.world.admin.kubectl(&format!("-n {} scale deployment/api --replicas=0", self.prod)).ok();
    }

    fn person(&self, line: &str) -> Ran {
        if line.starts_with("ledger") { on_ledger(&self.world, line) } else { self.world.admin.blastgate(line) }
    }

    fn records(&self) -> String {
        let stored = self.world.admin.get(&format!("le,pa --field-selector spec.actor.username={}", self.agent()));
        stored.to_string() + &cluster_sh(&["logs", "webhook"]) + &cluster_sh(&["logs", "controller"])
    }
}
