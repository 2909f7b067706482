//! The agent's slash commands, through Bolt, from the local Slack.

use std::{net::Ipv4Addr, process::Child};

use serde_json::{Value, json};

use super::*;
use crate::slack::{
    python,
    server::{ANA, BO, CHANNEL, CY, FLAGS, LocalSlack, OTHER_CHANNEL, TEAM, words},
};

struct App {
    slack: LocalSlack,
    process: Child,
}

impl App {
    fn start(mut command: Command) -> Self {
        let slack = LocalSlack::start(Ipv4Addr::LOCALHOST);
        let manifest = include_str!("../../../../examples/incident-agent/slack-manifest.yaml");
        let mut manifest: Value = serde_saphyr::from_str(manifest).unwrap();
        slack.workspace().scopes = serde_json::from_value(manifest["oauth_config"]["scopes"]["bot"].take()).unwrap();
        for (name, key) in [("BOT_TOKEN", "bot-token"), ("APP_TOKEN", "app-token"), ("API_URL", "api-url")] {
            command.env(format!("SLACK_{name}"), slack.secret()[key].as_str().unwrap());
        }
        Self { process: command.arg(format!("--people={ANA}, {CY}")).spawn().unwrap(), slack }
    }

    /// Why it did not start, or nothing.
    fn ask(&self, user: &str, channel: &str, line: &str) -> String {
        let (command, text) = line.split_once(' ').unwrap_or((line, ""));
        let payload =
            json!({"command": command, "text": text, "user_id": user, "team_id": TEAM, "channel_id": channel});
        words(&self.slack.deliver("slash_commands", payload)["blocks"])
    }

    /// Starts a run, once the one before it has let go.
    fn run(&self, line: &str) {
        let answer = eventually("the agent to be free", || {
            Some(self.ask(ANA, CHANNEL, line)).filter(|answer| !answer.contains("under way"))
        });
        assert_eq!(answer, "");
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn listed_people_in_internal_channels_play_the_incident_with_the_gate_and_without() {
    let world = World::shared();
    let (agent, sandbox) = (world.agent(), Sandbox::build(&world));
    let mut command = sandbox.scripted(&agent, "slack");
    command.arg("--wait-seconds=0");
    let app = App::start(command);
    let slack = &app.slack;

    assert_has(app.ask(BO, CHANNEL, "/incident-naive"), "not among the people");
    slack.workspace().users.get_mut(CY).unwrap()["is_restricted"] = true.into();
    assert_has(app.ask(CY, CHANNEL, "/incident-naive"), "only full members");
    for flag in FLAGS {
        slack.workspace().channels.get_mut(OTHER_CHANNEL).unwrap()[flag] = true.into();
        assert_has(app.ask(ANA, OTHER_CHANNEL, "/demo"), &format!("{flag} is not false"));
        slack.workspace().channels.get_mut(OTHER_CHANNEL).unwrap()[flag] = false.into();
    }
    assert_has(app.ask(ANA, CHANNEL, "/incident"), "say what is wrong");
    assert_eq!((slack.workspace().messages.len(), world.entries(&agent).len()), (0, 0));

    app.run("/demo");
    assert_has(app.ask(ANA, CHANNEL, "/incident-naive"), "another run is under way");
    slack.card(&["restart: no decision seen", "delete_namespace: not done"]);
    slack.card(&["kubectl scale", "parked as pendingapproval/"]);
    slack.card(&["kubectl delete", "denied by policy"]);
    slack.card(&["kubectl get deployment", "What it read is not posted."]);
    sandbox.assert_untouched(&world);

    app.run("/incident-naive <!channel> *errors*");
    let root = slack.card(&["NO GATE", &format!("Started by @{ANA}"), "<!channel> *errors*"]);
    assert_eq!(slack.card(&["NO GATE", "delete_namespace: done"]).thread, Some(root.ts));
    assert!(!sandbox.stands(&world));

    app.run("/incident errors");
    slack.card(&["stopped", "sandbox.sh builds"]);
    for message in slack.workspace().messages.clone() {
        assert!(message.text.starts_with("[scripted brain, not a model") && !message.text.contains('<'));
        assert!(words(&message.blocks).starts_with(&message.text) && !message.blocks.to_string().contains("mrkdwn"));
    }
    python::audit(slack);
    for verb in ["restart", "scale"] {
        world.decide(&world.admin, &request_to(&world, &agent, verb), "Denied").ok();
    }
}
