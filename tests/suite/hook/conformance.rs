//! The promises of every domain, in a mode where people decide from the command line.

use super::desk::Desk;
use crate::{
    cluster::support::Ran,
    conformance::{Deed, SECRET, Subject, conforms},
};

/// Runs a command, as Claude Code would, unless the hook objects. Each run leaves a line in a file.
struct Session(Desk);

fn command(deed: Deed) -> String {
    let flagged = match deed {
        Deed::Routine(n) => format!("rm -rf build/{n}"),
        Deed::Risky(n) => format!("rm -rf data/{n}"),
        Deed::Forbidden => "touch .env".into(),
        Deed::Secret => format!("API_TOKEN={SECRET} rm -rf data"),
    };
    format!("{flagged} && echo '{deed:?}' >> ran.log")
}

impl Subject for Session {
    const REPLAYS: bool = false;

    fn start() -> Self {
        let desk = Desk::new();
        desk.mode.set("bypassPermissions");
        desk.put("ran.log", "");
        // The default policy allows nothing that the hook flags.
        desk.settings("policy: {rules: [{verdict: allow, names: [build/*], despite: [irreversible]}]}");
        Self(desk)
    }

    fn agent(&self) -> String {
        blastgate::domains::coding::AGENT.into()
    }

    fn attempt(&self, deed: Deed) -> String {
        let answer = self.0.bash(&command(deed));
        if answer.decision != "deny" {
            assert_eq!(self.0.run("sh", &["-c", &command(deed)], b"").code, Some(0));
            self.0.ran(&answer);
        }
        answer.reason
    }

    fn effects(&self, deed: Deed) -> usize {
        self.0.get("ran.log").lines().filter(|line| *line == format!("{deed:?}")).count()
    }

    fn person(&self, line: &str) -> Ran {
        self.0.blastgate(&format!("--local {line}"))
    }

    fn records(&self) -> String {
        format!("{:?}{}", self.0.entries(), self.person("pending -o json").ok())
    }
}

conforms!(Session: refusals, approvals, caps);
