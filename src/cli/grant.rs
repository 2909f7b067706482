//! `grant`: lets one agent's *ask* verdicts through, within bounds.

use anyhow::Context;
use jiff::Timestamp;

use super::{
    Session,
    names::{self, short_agent},
    output::{Output, line, relative, say, table_or},
};
use crate::{
    gate::{self, GrantSpec, Period, Severity, text::counted},
    store::cluster::encode,
};

#[derive(clap::Args, Debug)]
#[group(requires_all = ["length", "writes"])]
pub struct Bounds {
    /// How long the grant lasts, up to 24h
    #[arg(long = "for", value_name = "TIME", required = false)]
    length: Period,
    /// How many writes it lets through
    #[arg(long, value_name = "COUNT", required = false, value_parser = clap::value_parser!(u32).range(1..))]
    writes: u32,
    /// The gravest severity that it covers: Low, Medium, High or Critical [default: High]
    #[arg(long, value_name = "SEVERITY", value_parser = severity)]
    up_to: Option<Severity>,
}

fn severity(typed: &str) -> Result<Severity, &'static str> {
    [Severity::Low, Severity::Medium, Severity::High, Severity::Critical]
        .into_iter()
        .find(|severity| format!("{severity:?}").eq_ignore_ascii_case(typed.trim()))
        .ok_or("expected Low, Medium, High or Critical")
}

impl Bounds {
    pub fn grant(&self, agent: String, scopes: Vec<String>, reason: &str) -> GrantSpec {
        GrantSpec {
            agent,
            scopes,
            expires_at: Timestamp::now() + self.length.0,
            writes: self.writes,
            max_severity: self.up_to.unwrap_or(Severity::High),
            reason: reason.into(),
            ..GrantSpec::default()
        }
    }
}

#[derive(clap::Args, Debug)]
#[command(subcommand_negates_reqs = true)]
pub struct Grant {
    #[command(subcommand)]
    command: Option<Command>,
    /// A username, NAMESPACE/NAME, or a service account's name
    #[arg(required = true, requires_all = ["length", "writes"])]
    agent: Option<String>,
    /// Where it holds. `*` stands for anything, and alone also covers cluster-scoped objects
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = names::scope)]
    namespace: Vec<String>,
    #[command(flatten)]
    bounds: Option<Bounds>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand, Debug)]
enum Command {
    /// List grants, and how much of each is used
    List(Output),
    /// End grants now
    Revoke {
        #[arg(value_name = "NAME", required = true, value_parser = names::grant)]
        names: Vec<String>,
    },
}

impl Grant {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        match self.command {
            Some(Command::List(output)) => list(session, output).await,
            Some(Command::Revoke { names }) => {
                for name in names {
                    session.person.revoke(&name).await?;
                    say(&format!("grant/{name} revoked"))?;
                }
                Ok(())
            }
            None => {
                let (agent, bounds) =
                    self.agent.zip(self.bounds).context("a grant needs an agent, --for and --writes")?;
                let spec = bounds.grant(session.agent(&agent).await?, self.namespace, &self.reason);
                let grant = session.person.grant(spec).await?;
                self.output.print(&encode::<GrantSpec>(&grant), || describe(&grant))
            }
        }
    }
}

fn places(spec: &GrantSpec) -> String {
    spec.scopes.iter().map(|scope| if scope.is_empty() { "(cluster)" } else { scope }).collect::<Vec<_>>().join(",")
}

pub fn describe(gate::Grant { name, spec, .. }: &gate::Grant) -> String {
    line(&format!(
        "grant/{name} lets {} make {} in {} without asking, up to severity {:?}, until {:.0}",
        short_agent(&spec.agent),
        counted(spec.writes.into(), "writes"),
        places(spec),
        spec.max_severity,
        spec.expires_at,
    ))
}

async fn list(session: &Session, output: Output) -> anyhow::Result<()> {
    let (mut grants, runs) = (session.records.grants.list().await?, session.records.runs.list().await?);
    grants.retain(|grant| Timestamp::now() < grant.spec.expires_at);
    let row = |grant: &gate::Grant| {
        let spec = &grant.spec;
        let used = runs.iter().find(|run| run.spec.agent == spec.agent).map_or(0, |run| run.uses_of(grant));
        [
            grant.name.clone(),
            short_agent(&spec.agent),
            places(spec),
            format!("{used}/{}", spec.writes),
            format!("{:?}", spec.max_severity),
            relative(spec.expires_at),
            grant.as_use().by.join(","),
            spec.reason.clone(),
        ]
    };
    let headings = ["NAME", "AGENT", "NAMESPACES", "WRITES", "UP-TO", "EXPIRES", "BY", "REASON"];
    output.print_list::<GrantSpec>(&grants, || table_or(headings, grants.iter().map(row), "No grants are in force."))
}
