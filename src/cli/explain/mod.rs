//! `explain`: what the gate would make of a kubectl command, found out without doing anything.

mod arguments;
mod kubectl;
mod plan;
mod proxy;

use std::process::ExitCode;

use anyhow::bail;
use serde::Serialize;

use super::{
    Connection,
    marker::{self, Explanation, Probe},
    output::{Output, line},
    tree::Tree,
};

#[derive(clap::Args, Debug)]
pub struct Explain {
    /// Ask as this agent, with its rights, run, grants and freezes. You need the right to impersonate it
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    output: Output,
    /// kubectl's arguments, such as: -n prod scale deployment/api --replicas=0
    #[arg(value_name = "KUBECTL ARGUMENTS", last = true, required = true)]
    arguments: Vec<String>,
}

/// One write that kubectl tried.
#[derive(Debug, Serialize)]
struct Step {
    request: String,
    #[serde(flatten)]
    effect: Effect,
}

#[derive(Debug, Serialize)]
#[serde(tag = "status", content = "detail", rename_all = "camelCase")]
enum Effect {
    Explained(Box<Explanation>),
    Unchanged,
    /// The API server took it without asking the gate.
    Unreviewed,
    /// The API server refused it before the gate could answer.
    Refused(String),
    /// It could not be made a dry run, or the dry run got no answer.
    Unexplained(String),
}

impl Explain {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let arguments = self.arguments.strip_prefix(&["kubectl".to_owned()]).unwrap_or(&self.arguments);
        arguments::check(arguments)?;
        let (session, mut config) = (connection.cluster().await?, connection.config().await?);
        if let Some(agent) = &self.agent {
            let login = &mut config.auth_info;
            login.impersonate =
                Some(super::Session::in_cluster(session.clone(), crate::gate::Via::Cli).agent(agent).await?);
            (login.impersonate_uid, login.impersonate_groups, login.impersonate_user_extra) = (None, None, None);
        }
        let rehearsal = kubectl::rehearse(session.client.clone(), config.try_into()?, arguments).await?;
        let steps = &rehearsal.steps;
        let any = |is: fn(&Effect) -> bool| steps.iter().any(|step| is(&step.effect));

        // A write that changes nothing looks just like one that a missing gate never saw.
        if any(|effect| matches!(effect, Effect::Unchanged | Effect::Unreviewed))
            && !any(|effect| matches!(effect, Effect::Explained(_)))
            && matches!(marker::probe(&session.client).await, Probe::Unreviewed)
        {
            bail!("no gate answers on this cluster, so nothing can be explained; run `{} doctor`", super::program());
        }
        let text = || match steps.as_slice() {
            [] if rehearsal.failed => String::new(),
            [] => "kubectl sent no write, so nothing would change.\n".into(),
            _ => steps.iter().map(|step| step.tree().draw()).collect::<Vec<_>>().join("\n"),
        };
        self.output.print(steps, text)?;
        rehearsal.remarks.lines().for_each(|remark| eprint!("kubectl: {}", line(remark)));
        let incomplete =
            rehearsal.failed || any(|effect| matches!(effect, Effect::Refused(_) | Effect::Unexplained(_)));
        Ok(u8::from(incomplete).into())
    }
}

impl Step {
    fn tree(&self) -> Tree {
        let remark = match &self.effect {
            Effect::Explained(told) => {
                let verdict = Tree::leaf(format!("verdict: {}", verdict(&told.result)))
                    .with(told.why.iter().filter(|why| **why != told.ruling.why()).map(Tree::leaf));
                return Tree::of(&told.action, &told.blast_radius, &told.ruling).with([verdict]);
            }
            Effect::Unchanged => "nothing would change, so the gate would let it through unrecorded".into(),
            Effect::Unreviewed => "the gate does not review this kind of request".into(),
            Effect::Refused(why) => format!("the API server would refuse it: {why}"),
            Effect::Unexplained(why) => format!("cannot be explained: {why}"),
        };
        Tree::leaf(&self.request).with([Tree::leaf(remark)])
    }
}

fn verdict(result: &str) -> &str {
    match result {
        "allowed" => "it would go through",
        "parked" => "it would wait for approval",
        "denied" => "it would be denied",
        "declined" => "it would be refused, since a person has said no to it",
        "frozen" => "it would be refused by a freeze",
        "exhausted" => "it would be refused at the run's cap",
        other => other,
    }
}
