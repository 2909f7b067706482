//! `runs` and `resume`: each agent's meters, and the commands that reset them.

use anyhow::{bail, ensure};
use jiff::Timestamp;

use super::{
    Session,
    names::{self, short_agent},
    output::{Output, relative, say},
    program,
    tree::Tree,
};
use crate::gate::{Meter, Run, RunCommand, RunSpec, text::counted};

#[derive(clap::Args, Debug)]
pub struct Runs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this agent's run
    agent: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand, Debug)]
enum Command {
    /// End an agent's run, so that its next write opens a new one. This does not lift a stop
    Close { agent: String },
}

impl Runs {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        let runs = match (self.command, self.agent) {
            (Some(Command::Close { agent }), _) => {
                let run = session.person.command(&find(session, &agent).await?.spec.agent, RunCommand::Close).await?;
                return Ok(say(&format!("run {} of {} closed", run.status.id, short_agent(&run.spec.agent)))?);
            }
            (None, Some(agent)) => vec![find(session, &agent).await?],
            (None, None) => session.records.runs.list().await?,
        };
        if runs.is_empty() {
            eprintln!("No agent has written yet.");
        }
        self.output.print_list::<RunSpec>(&runs, || runs.iter().map(|run| tree(run).draw()).collect())
    }
}

pub async fn resume(session: &Session, agent: &str) -> anyhow::Result<()> {
    let run = find(session, agent).await?;
    let agent = short_agent(&run.spec.agent);
    ensure!(
        run.status.stopped.is_some(),
        "{agent} is not stopped; `{} runs close {agent}` resets its meters",
        program()
    );
    session.person.command(&run.spec.agent, RunCommand::Resume).await?;
    Ok(say(&format!("{agent} resumed: its next write opens a new run"))?)
}

async fn find(session: &Session, agent: &str) -> anyhow::Result<Run> {
    let mut runs = session.records.runs.list().await?;
    runs.retain(|run| names::means(agent, &run.spec.agent));
    if runs.iter().any(|run| run.spec.agent == agent.trim()) {
        runs.retain(|run| run.spec.agent == agent.trim());
    }
    match runs.as_slice() {
        [] => bail!("no agent {agent:?} has a run"),
        [only] => Ok(only.clone()),
        _ => bail!(
            "{agent:?} could be any of {}",
            runs.iter().map(|run| &*run.spec.agent).collect::<Vec<_>>().join(", ")
        ),
    }
}

fn tree(run: &Run) -> Tree {
    let (agent, status, open) = (short_agent(&run.spec.agent), &run.status, run.is_open(Timestamp::now()));
    let state = match (&status.stopped, &status.closed_by) {
        (Some(stop), _) => {
            format!("STOPPED {} at its cap of {}", relative(stop.at), counted(stop.cap, stop.meter.as_str()))
        }
        (None, _) if open => format!("open, last active {}", relative(status.last_active_at)),
        (None, Some(person)) => format!("closed by {person}; the next write opens a new one"),
        (None, None) => "ended; the next write opens a new one".into(),
    };
    let meter = |meter: Meter| {
        let (name, used) = (meter.as_str(), run.used(meter));
        let cap = status.caps.get(name)?;
        let left = if open && status.stopped.is_none() {
            format!(", {} left", cap.saturating_sub(used))
        } else {
            String::new()
        };
        Some(Tree::leaf(format!("{name}: {used} of {cap}{left}")))
    };
    let unnamed = run.used(Meter::Entities).saturating_sub(status.touched.len() as u64);
    let touched = status.touched.iter().cloned().chain((unnamed > 0).then(|| format!("and {unnamed} more")));
    let apart = [
        (status.approved_writes, "approved or granted writes, outside the caps"),
        (status.refused_attempts, "attempts refused with no ledger entry"),
    ];
    let next = [format!("undo --run {}", status.id), format!("resume {agent}")]
        .map(|command| format!("{} {command}", program()));
    Tree::leaf(format!("{agent}: run {}, {state}", status.id))
        .with(Meter::ALL.into_iter().filter_map(meter))
        .with(apart.iter().filter(|(count, _)| *count > 0).map(|(count, what)| Tree::leaf(format!("{what}: {count}"))))
        .with(Tree::section("touched", touched))
        .with(status.stopped.as_ref().and_then(|_| Tree::section("a person can", next)))
}
