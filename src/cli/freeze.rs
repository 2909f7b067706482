//! `freeze` and `unfreeze`: pause agents' writes by hand.

use anyhow::bail;
use jiff::Timestamp;

use super::{
    Session,
    names::{self, short_agent},
    output::{Output, line, say},
    program,
};
use crate::{
    gate::{self, FreezeSpec, Period, agent_username},
    store::cluster::encode,
};

#[derive(clap::Args, Debug)]
pub struct Freeze {
    /// Only these agents. In a username or NAMESPACE/NAME, `*` stands for anything [default: all]
    #[arg(long, value_delimiter = ',')]
    agent: Vec<String>,
    /// Only writes that reach these namespaces; `*` stands for anything [default: everywhere]
    #[arg(short, long, value_delimiter = ',', value_parser = names::scope)]
    namespace: Vec<String>,
    /// End by itself after this long [default: until unfreeze]
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Period>,
    /// Why, for the agents and the ledger
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    output: Output,
}

impl Freeze {
    pub async fn run(self, session: &Session) -> anyhow::Result<()> {
        let mut agents = Vec::new();
        for typed in &self.agent {
            agents.push(match typed.trim() {
                typed if !typed.contains('*') => session.agent(typed).await?,
                pattern if pattern.starts_with('*') || pattern.contains(['/', ':', '@']) => agent_username(pattern),
                pattern if session.is_local() => bail!("{pattern:?} would miss every agent; write *:{pattern}"),
                pattern => {
                    bail!("{pattern:?} would miss every service account; write NAMESPACE/{pattern} or */{pattern}")
                }
            });
        }
        let until = self.length.map(|length| Timestamp::now() + length.0);
        let spec = FreezeSpec { agents, scopes: self.namespace, until, reason: self.reason, by: String::new() };
        let freeze = session.person.freeze(spec).await?;
        let lift = format!("To lift it: {} unfreeze {}\n", program(), freeze.name);
        self.output.print(&encode::<FreezeSpec>(&freeze), || line(&describe(&freeze)) + &lift)
    }
}

pub fn describe(freeze: &gate::Freeze) -> String {
    let FreezeSpec { agents, scopes, .. } = &freeze.spec;
    let agents: Vec<_> = agents.iter().map(|agent| short_agent(agent)).collect();
    let who = if agents.is_empty() { "every agent".into() } else { agents.join(", ") };
    let place = if scopes.is_empty() { "everywhere".into() } else { format!("in {}", scopes.join(", ")) };
    format!("{who}, {place}: {}", freeze.describe())
}

pub fn in_force(freeze: &gate::Freeze) -> bool {
    freeze.spec.in_force(Timestamp::now())
}

#[derive(clap::Args, Debug)]
pub struct Unfreeze {
    /// The freezes to lift. With none, they are listed
    #[arg(value_name = "NAME", value_parser = names::freeze, conflicts_with = "all")]
    names: Vec<String>,
    /// Lift every freeze
    #[arg(long)]
    all: bool,
}

impl Unfreeze {
    pub async fn run(mut self, session: &Session) -> anyhow::Result<()> {
        if self.names.is_empty() {
            let freezes: Vec<_> = session.records.freezes.list().await?.into_iter().filter(in_force).collect();
            if freezes.is_empty() {
                eprintln!("Nothing is frozen.");
            } else if !self.all {
                let listed: String = freezes.iter().map(|freeze| format!("\n  {}", describe(freeze))).collect();
                bail!("name the freeze to lift, or give --all:{listed}");
            }
            self.names = freezes.into_iter().map(|freeze| freeze.name).collect();
        }
        for name in self.names {
            session.person.unfreeze(&name).await?;
            say(&format!("freeze/{name} lifted"))?;
        }
        Ok(())
    }
}
