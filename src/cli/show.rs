//! `pending` and `show`: what an approver reads before deciding.

use anyhow::bail;

use super::{
    Session,
    names::{self, short_agent},
    output::{Output, relative, table_or},
    program,
    session::waiting,
    standing,
    tree::Tree,
};
use crate::{
    gate::{Actor, Approval, ApprovalPhase, ApprovalSpec, Decision, Entry, Execution, PolicyInput, Proposal},
    store::cluster::encode,
};

#[derive(clap::Args, Debug)]
pub struct Pending {
    /// Only this agent's requests
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Pending {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        let mut open = waiting(&session.records).await?;
        open.retain(|request| {
            self.agent.as_ref().is_none_or(|typed| names::means(typed, &request.spec.actor.username))
        });
        let row = |Approval { name, spec, .. }: &Approval| {
            [
                name.clone(),
                short_agent(&spec.actor.username),
                spec.action.summary.clone(),
                spec.blast_radius.affected.to_string(),
                format!("{:?}", spec.blast_radius.severity),
                format!("{}/{}", spec.decisions.len(), spec.ruling.approvals_needed()),
                relative(spec.expires_at),
                spec.run.clone(),
            ]
        };
        let headings = ["NAME", "AGENT", "ACTION", "AFFECTS", "SEVERITY", "APPROVALS", "EXPIRES", "RUN"];
        self.output
            .print_list::<ApprovalSpec>(&open, || table_or(headings, open.iter().map(row), "No requests are waiting."))
    }
}

#[derive(clap::Args, Debug)]
pub struct Show {
    /// A request or a ledger entry: NAME, pa/NAME or le/NAME
    #[arg(value_parser = |typed: &str| names::request_or_entry(typed).map(|name| (name, names::request(typed).is_err())))]
    name: (String, bool),
    #[command(flatten)]
    output: Output,
}

impl Show {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        let (name, wants_entry) = &self.name;
        if !wants_entry && let Some(request) = session.records.approvals.get(name).await? {
            let ApprovalSpec { cluster, actor, action, blast_radius, .. } = &request.spec;
            let ending = match request.status.phase {
                ApprovalPhase::Pending => {
                    format!("\nTo decide: {0} approve {name}, or {0} deny {name} --reason TEXT\n", program())
                }
                ApprovalPhase::Executing => String::new(),
                _ => self.advice(session, &PolicyInput { cluster, actor, action, blast_radius }).await?,
            };
            return self.output.print(&encode::<ApprovalSpec>(&request), || request_tree(&request).draw() + &ending);
        }
        let entry = match session.records.entries.get(name).await {
            Ok(Some(entry)) => entry,
            Ok(None) => bail!("there is no request or ledger entry {name}"),
            Err(error) if *wants_entry => bail!(error),
            Err(error) => bail!("there is no request {name}, and the ledger cannot be read: {error}"),
        };
        let ending = match entry.status.outcome {
            Some(_) => self.advice(session, &entry.spec.policy_input()).await?,
            None => String::new(),
        };
        self.output.print(&encode::<Proposal>(&entry), || entry_tree(&entry).draw() + &ending)
    }

    /// The rules depend on the settings, so those who cannot read them, as agents cannot, get none.
    async fn advice(&self, session: &Session, input: &PolicyInput<'_>) -> anyhow::Result<String> {
        if self.output.output.is_some() {
            return Ok(String::new());
        }
        Ok(match session.settings().await {
            Ok(settings) => format!("\n{}", standing::advice(input, &settings)?),
            Err(_) => "\nNo standing rule is shown, because the gate's settings cannot be read.\n".into(),
        })
    }
}

fn asker(actor: &Actor, run: &str, cluster: &str) -> Tree {
    let place = if cluster.is_empty() { String::new() } else { format!(" on {cluster}") };
    Tree::leaf(format!("asked by {}{place}, in run {run}", actor.username))
        .with(actor.release.iter().map(|(key, value)| Tree::leaf(format!("{key}: {value}"))))
}

fn decisions(decisions: &[Decision]) -> Option<Tree> {
    let told = |made: &Decision| format!("{:.0} via {}, {made}", made.at, format!("{:?}", made.via).to_lowercase());
    Tree::section("decisions", decisions.iter().map(told))
}

fn request_tree(Approval { name, spec, status, .. }: &Approval) -> Tree {
    let state = match status.phase {
        ApprovalPhase::Pending => format!("Pending, expiry {}", relative(spec.expires_at)),
        phase => format!("{phase:?}"),
    };
    let effect = match (&spec.job, spec.execution) {
        (Some(job), _) => format!("an approval lets the agent run the whole job again, up to {} writes", job.writes),
        (None, Execution::Pass) => "an approval gives the agent a pass for one identical retry".into(),
        (None, Execution::Replay) => "on approval the gate runs it, with the agent's rights".into(),
    };
    let detail = if status.phase == ApprovalPhase::Pending { effect } else { status.reason.clone() };
    Tree::of(&spec.action, &spec.blast_radius, &spec.ruling)
        .with([asker(&spec.actor, &spec.run, &spec.cluster)])
        .with(Tree::section(
            "the agent's own words, which nothing has checked",
            spec.note.iter().map(|note| format!("\"{note}\"")),
        ))
        .with(decisions(&spec.decisions))
        .with([ending(format!("pendingapproval/{name}: {state}"), [detail])])
}

fn entry_tree(Entry { name, spec, status, .. }: &Entry) -> Tree {
    let state = status.outcome.map_or_else(|| format!("{:?}", status.stage), |outcome| outcome.as_str().into());
    let unseen = status
        .evidence
        .as_ref()
        .filter(|evidence| !evidence.confirmed)
        .map(|_| "not confirmed by observation".to_owned());
    let grant = spec.grant.as_ref().map(|grant| format!("under grant/{}", grant.name));
    let lines =
        [format!("proposed at {:.0}", spec.proposed_at), status.reason.clone()].into_iter().chain(grant).chain(unseen);
    Tree::of(&spec.action, &spec.blast_radius, &spec.ruling)
        .with([asker(&spec.actor, &spec.run, &spec.cluster)])
        .with(decisions(&status.decisions))
        .with([ending(format!("ledgerentry/{name}: {state}"), lines)])
}

fn ending(state: String, lines: impl IntoIterator<Item = String>) -> Tree {
    Tree::leaf(state).with(lines.into_iter().filter(|line| !line.is_empty()).map(Tree::leaf))
}
