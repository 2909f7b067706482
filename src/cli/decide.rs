//! `approve` and `deny` for people; `withdraw` and `note` for agents.

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::{Context, ensure};
use futures::StreamExt;
use jiff::Timestamp;

use super::{
    Session,
    grant::{self, Bounds},
    names,
    output::{Output, complain, line, say},
    program,
    session::waiting,
    wait,
};
use crate::gate::{Approval, ApprovalSpec, Choice, Freeze, GrantSpec};

/// How long `approve` waits to tell the outcome.
const BRIEFLY: Duration = Duration::from_secs(10);
const WAITS_AT_ONCE: usize = 20;

#[derive(clap::Args, Debug)]
pub struct Decide {
    /// Requests, each as NAME or pa/NAME
    #[arg(value_name = "NAME", value_parser = names::request, required_unless_present = "run", conflicts_with = "run")]
    names: Vec<String>,
    /// Every open request of this run
    #[arg(long, value_name = "ID", value_parser = names::object)]
    run: Option<String>,
    /// Why, for the agent and the ledger
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Decide {
    async fn targets(&self, session: &Session) -> anyhow::Result<Vec<String>> {
        let Some(run) = &self.run else {
            let mut named = BTreeSet::new();
            return Ok(self.names.iter().filter(|name| named.insert(*name)).cloned().collect());
        };
        let open = waiting(&session.records).await?.into_iter().filter(|request| request.spec.run == *run);
        let names: Vec<_> = open.map(|request| request.name).collect();
        ensure!(!names.is_empty(), "run {run} has no open requests");
        Ok(names)
    }

    /// The requests that took the decision. One that refuses it does not stop the rest.
    async fn stamp(&self, session: &Session, names: &[String], choice: Choice) -> Vec<Approval> {
        let mut decided = Vec::new();
        for name in names {
            match session.person.decide(name, choice, self.reason.as_deref()).await {
                Ok(request) => decided.push(request),
                Err(error) => complain(&error.context(format!("pendingapproval/{name}"))),
            }
        }
        decided
    }

    /// Denies or withdraws, either of which is final at once.
    pub async fn end(self, session: &Session, choice: Choice) -> anyhow::Result<ExitCode> {
        let names = self.targets(session).await?;
        let ended = self.stamp(session, &names, choice).await;
        let told = |Approval { name, spec, .. }: &Approval| {
            line(&format!("pendingapproval/{name} {}: {}", format!("{choice:?}").to_lowercase(), spec.action.summary))
        };
        self.output.print_list::<ApprovalSpec>(&ended, || ended.iter().map(told).collect())?;
        Ok(u8::from(ended.len() < names.len()).into())
    }
}

#[derive(clap::Args, Debug)]
pub struct Approve {
    #[command(flatten)]
    decide: Decide,
    #[command(flatten, next_help_heading = "Also grant the agent more writes in the request's namespaces")]
    bounds: Option<Bounds>,
}

impl Approve {
    pub async fn run(self, session: &Session) -> anyhow::Result<ExitCode> {
        let (requests, names) = (&session.person, self.decide.targets(session).await?);
        if self.bounds.is_some() {
            // A grant that would be refused must not leave half of the command done.
            let first = session.records.approvals.get(&names[0]).await?;
            let first = first.with_context(|| format!("there is no request {}", names[0]))?;
            for spec in self.grants(&[first]) {
                requests
                    .rehearse_grant(spec)
                    .await
                    .context("nothing was approved, because the grant would be refused")?;
            }
        }
        let approved = self.decide.stamp(session, &names, Choice::Approved).await;
        let mut granted = String::new();
        for spec in self.grants(&approved) {
            granted += &grant::describe(&requests.grant(spec).await.context("approved, but not granted")?);
        }

        // Someone who approves for a few namespaces cannot list freezes, and then only waits longer.
        let freezes = session.records.freezes.list().await.unwrap_or_default();
        let follow = async |request: Approval| match obstacle(&request, &freezes) {
            Some(_) => Ok(request),
            None => requests.settled(request, BRIEFLY).await,
        };
        let followed: Vec<_> = futures::stream::iter(approved).map(follow).buffered(WAITS_AT_ONCE).collect().await;
        let approved = followed.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
        let told = || approved.iter().map(|request| progress(request, &freezes)).collect::<String>() + &granted;
        self.decide.output.print_list::<ApprovalSpec>(&approved, told)?;
        let worst = approved.iter().filter_map(wait::exit_code).max().unwrap_or(0);
        Ok(if approved.len() < names.len() { 1 } else { worst }.into())
    }

    /// One grant for each agent and set of namespaces, however many requests share them.
    fn grants(&self, approved: &[Approval]) -> Vec<GrantSpec> {
        let Some(bounds) = &self.bounds else { return Vec::new() };
        let reach = |Approval { spec, .. }: &Approval| {
            let scopes = std::iter::once(&spec.action.scope).chain(&spec.blast_radius.scopes).cloned();
            (spec.actor.username.clone(), scopes.collect::<BTreeSet<_>>())
        };
        let reaches: BTreeSet<_> = approved.iter().map(reach).collect();
        let reason = self.decide.reason.as_deref().unwrap_or_default();
        reaches.into_iter().map(|(agent, scopes)| bounds.grant(agent, scopes.into_iter().collect(), reason)).collect()
    }
}

/// Why an approved request will not start now.
fn obstacle(Approval { spec, .. }: &Approval, freezes: &[Freeze]) -> Option<String> {
    match spec.ruling.approvals_needed().saturating_sub(spec.decisions.len()) {
        0 => freezes
            .iter()
            .find(|freeze| freeze.holds(&spec.actor.username, &spec.action, &spec.blast_radius, Timestamp::now()))
            .map(|freeze| format!("is held: {}", freeze.describe())),
        1 => Some("needs another person's approval".into()),
        more => Some(format!("needs the approval of {more} more people")),
    }
}

fn progress(request: &Approval, freezes: &[Freeze]) -> String {
    let name = &request.name;
    let state = match obstacle(request, freezes) {
        _ if request.status.is_settled() => wait::outcome(request),
        Some(obstacle) => format!("pendingapproval/{name} {obstacle}"),
        None => format!("{}; follow it with `{} wait {name}`", wait::outcome(request), program()),
    };
    line(&format!("approved: {}", request.spec.action.summary)) + &line(&state)
}

#[derive(clap::Args, Debug)]
pub struct Note {
    #[arg(value_parser = names::request)]
    name: String,
    /// Why the request should be approved. It replaces any earlier note
    text: String,
}

impl Note {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        session.person.note(&self.name, &self.text).await?;
        Ok(say(&format!("pendingapproval/{} noted", self.name))?)
    }
}
