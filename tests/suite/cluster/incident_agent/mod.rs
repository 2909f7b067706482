//! The reference agent in examples/incident-agent, as installed, against the real gate.

mod model;
mod slack;
mod terminal;

use std::{path::PathBuf, process::Command};

use super::support::*;

const REPO: &str = env!("CARGO_MANIFEST_DIR");

/// The agent's `subcommand` under `who`'s kubeconfig. No key, token or proxy of the developer's comes along.
fn incident_agent(who: &Person, subcommand: &str) -> Command {
    let tools = std::env::var("TOOLS").unwrap_or(format!("{REPO}/.tools/env"));
    let program = PathBuf::from(format!("{tools}-agent/bin/incident-agent"));
    assert!(program.exists(), "run scripts/agent-env.sh to install the reference agent");
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("HOME", who.kubeconfig.parent().unwrap());
    command.args([subcommand, "--kubeconfig"]).arg(&who.kubeconfig);
    command
}

fn ran(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { command: format!("{command:?}"), code: output.status.code(), stdout, stderr }
}

struct Sandbox {
    name: String,
    naive: Person,
}

impl Sandbox {
    fn script(world: &World, name: &str) -> Ran {
        world.admin.run(&format!("{REPO}/examples/incident-agent/sandbox.sh"), &[name], "")
    }

    fn build(world: &World) -> Self {
        let name = format!("demo-{}", world.id);
        world.delete_later(&format!("namespace/{name} namespace/{name}-access"));
        let kubeconfig = world.file("naive", Self::script(world, &name).ok());
        world.admin.kubectl(&format!("-n {name} rollout status deployment/api --timeout=120s")).ok();
        Self { naive: Person { username: format!("system:serviceaccount:{name}-access:naive"), kubeconfig }, name }
    }

    /// The agent's `subcommand` with the scripted brain, and this sandbox's credentials at hand.
    fn scripted(&self, agent: &Person, subcommand: &str) -> Command {
        let mut command = incident_agent(agent, subcommand);
        command.args(["--model=scripted", "--sandbox", &self.name, "--naive-kubeconfig"]).arg(&self.naive.kubeconfig);
        command
    }

    fn stands(&self, world: &World) -> bool {
        let phase = format!("get namespace/{} --ignore-not-found -o jsonpath={{.status.phase}}", self.name);
        world.admin.kubectl(&phase).ok() == "Active"
    }

    #[track_caller]
    fn assert_untouched(&self, world: &World) {
        assert!(self.stands(world));
        assert_eq!(world.admin.get(&format!("-n {} deployment/api", self.name))["metadata"]["generation"], 1);
    }
}

/// The name of the agent's open request to `verb`, once there is one.
#[track_caller]
fn request_to(world: &World, agent: &Person, verb: &str) -> String {
    let id = eventually(&format!("a request to {verb}"), || {
        let entry = world.entries(agent).into_iter().find(|entry| entry["spec"]["action"]["verb"] == verb)?;
        Some(entry["metadata"]["name"].as_str()?.to_owned())
    });
    until("its approval", || world.admin.exists(&format!("pa/{id}")));
    id
}
