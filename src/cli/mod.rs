//! The commands that people run.

mod connection;
mod crds;
mod decide;
mod doctor;
mod explain;
mod freeze;
mod grant;
mod kubeconfig;
mod ledger;
mod marker;
mod names;
mod output;
mod policy_test;
mod runs;
mod serve;
mod session;
mod show;
mod standing;
mod suggest;
mod tree;
mod undo;
mod wait;

use std::{path::PathBuf, process::ExitCode};

pub use connection::{Connection, api_error, whoami};
pub use output::complain;
pub use session::{Hosting, Place, Session};

use crate::gate::Choice;

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Give an agent its own identity, and print a short-lived kubeconfig for it
    Kubeconfig(kubeconfig::Kubeconfig),
    /// Check the install, and that no agent can get round it
    Doctor(doctor::Doctor),
    /// Show what the gate would make of a kubectl command, without running it
    Explain(explain::Explain),
    /// List the requests that are waiting
    Pending(show::Pending),
    /// Show a request or a ledger entry in full
    Show(show::Show),
    /// Approve requests, and print what became of them
    Approve(decide::Approve),
    /// Deny requests
    Deny(decide::Decide),
    /// Wait until a request has settled, and exit with its result
    Wait(wait::Wait),
    /// As an agent, say why you ask
    Note(decide::Note),
    /// As an agent, take back your own requests
    Withdraw(decide::Decide),
    /// Show each agent's meters and what it has touched
    Runs(runs::Runs),
    /// Let an agent go on after its run was stopped
    Resume { agent: String },
    /// Take back what an agent did
    Undo(undo::Undo),
    /// Print chart values with caps at two to three times each agent's normal run
    Suggest(suggest::Suggest),
    /// Pause agents' writes
    Freeze(freeze::Freeze),
    /// Lift freezes
    Unfreeze(freeze::Unfreeze),
    /// Let an agent make some writes without asking
    Grant(grant::Grant),
    /// Verify, list and export the record of every proposal
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Try a policy before putting it in force
    #[command(subcommand)]
    Policy(policy_test::Command),
    /// With --local: settle requests, keep the ledger and serve Slack, until stopped
    Serve(serve::Serve),
    /// Write the CustomResourceDefinitions into a directory
    #[command(hide = true)]
    Crds { directory: PathBuf },
}

impl Command {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        match self {
            Self::Kubeconfig(command) => command.run(connection).await?,
            Self::Doctor(command) => return command.run(&connection.cluster().await?).await,
            Self::Explain(command) => return command.run(connection).await,
            Self::Pending(command) => command.run(&connection.open().await?).await?,
            Self::Show(command) => command.run(&connection.open().await?).await?,
            Self::Approve(command) => return command.run(&connection.open().await?).await,
            Self::Deny(command) => return command.end(&connection.open().await?, Choice::Denied).await,
            Self::Wait(command) => return command.run(&connection.open().await?).await,
            Self::Note(command) => command.run(&connection.open().await?).await?,
            Self::Withdraw(command) => return command.end(&connection.open().await?, Choice::Withdrawn).await,
            Self::Runs(command) => command.run(&connection.open().await?).await?,
            Self::Resume { agent } => runs::resume(&connection.open().await?, &agent).await?,
            Self::Undo(command) => return command.run(&connection.open().await?).await,
            Self::Suggest(command) => command.run(connection).await?,
            Self::Freeze(command) => command.run(&connection.open().await?).await?,
            Self::Unfreeze(command) => command.run(&connection.open().await?).await?,
            Self::Grant(command) => command.run(&connection.open().await?).await?,
            Self::Ledger(command) => return command.run(connection).await,
            Self::Policy(command) => return Ok(command.run(connection).await),
            Self::Serve(command) => command.run(connection).await?,
            Self::Crds { directory } => crds::write(&directory)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What to type to run this program again. kubectl runs a link named `kubectl-blastgate` as a plugin.
pub fn program() -> &'static str {
    if crate::advice::is_on_laptop() {
        return crate::advice::program();
    }
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if path.file_stem().is_some_and(|name| name == "kubectl-blastgate") { "kubectl blastgate" } else { "blastgate" }
}
