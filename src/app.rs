//! Wires the doors to a store and to the domains.

mod gateway;
pub mod hosted;
mod mcp;
mod slack;

use std::{io::Write, process::ExitCode, sync::Arc};

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::{
    cli, controller, domains::kubernetes::Executor, gate::Via, host::Hosted, k8s, ops, outbound::Outbound,
    store::cluster::records, web, webhook,
};

#[derive(Parser, Debug)]
#[command(name = "blastgate", version, about = "A gate between AI agents and your cluster")]
pub struct App {
    #[command(flatten)]
    connection: cli::Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand, Debug)]
enum Command {
    #[command(flatten)]
    Cli(cli::Command),
    /// Serve a page on this machine for deciding, and for the ledger, runs, freezes and grants
    Ui(web::Options),
    /// Check a coding agent's tool calls, as Claude Code's hook
    Hook(crate::hook::Options),
    /// Look for credentials and doubtful dependencies in files, staged changes or commits
    Scan(crate::scan::Options),
    /// Stand between an agent and its MCP servers
    Mcp(crate::mcp::Options),
    /// Print a script that completes blastgate's commands in a shell
    Completion {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Serve admission reviews (run by the chart)
    Webhook(webhook::Options),
    /// Settle requests and keep the ledger (run by the chart)
    Controller(controller::Options),
    /// Serve MCP to a cluster's agents (run by the chart)
    Gateway(gateway::Options),
}

impl App {
    /// Reads the command line, or exits with help under the name that the program was run by.
    pub fn from_arguments() -> Self {
        let matches = Self::command().bin_name(cli::program()).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub fn start(self) -> anyhow::Result<ExitCode> {
        match self.command {
            // It runs before every tool call, and most calls need no runtime.
            Command::Hook(options) => options.run(),
            _ => tokio::runtime::Runtime::new()?.block_on(self.run()),
        }
    }

    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        self.connection.hosting = cli::Hosting {
            replayable: hosted::replayable,
            reversers: hosted::reversers,
            cluster_reversers: hosted::cluster_reversers,
        };
        match self.command {
            Command::Cli(command) => return command.run(&self.connection).await,
            Command::Ui(options) => serve_page(options, &self.connection).await?,
            Command::Hook(options) => return options.run(),
            Command::Scan(options) => return Ok(options.run().await),
            Command::Mcp(options) => {
                anyhow::ensure!(
                    self.connection.kubeconfig.is_none() && self.connection.context.is_none(),
                    "mcp uses the gate on this machine, so it cannot go with --kubeconfig or --context; \
                     for a cluster's gate, set mcp.enabled in the chart"
                );
                return mcp::run(options).await;
            }
            Command::Completion { shell } => {
                // The generator panics if it cannot write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "blastgate", &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Command::Webhook(options) => {
                let (client, records) = start_workload(&options.workload).await?;
                webhook::run(options, client, records).await?;
            }
            Command::Gateway(options) => {
                let (client, records) = start_workload(&options.workload).await?;
                gateway::run(options, client, records).await?;
            }
            Command::Controller(options) => {
                let (client, records) = start_workload(&options.workload).await?;
                let setups = slack::setups(&client, &options.workload.namespace);
                tokio::spawn(crate::slack::run(records.clone(), Outbound::new()?, setups));
                let mut domains = Hosted::all(None, &[]);
                domains.push(Arc::new(Executor { client: client.clone() }));
                controller::run(options, client, records, domains).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn serve_page(options: web::Options, connection: &cli::Connection) -> anyhow::Result<()> {
    let session = connection.open_via(Via::Web).await?;
    // Not everyone who may decide may read the settings.
    let named = session.settings().await.ok().map(|settings| settings.cluster_name).filter(|name| !name.is_empty());
    let cli::Session { records, person, reversers, place } = session;
    let backend = |place, username| web::Backend { place, username, records, person, reversers };
    match place {
        cli::Place::Cluster(cluster) => {
            let (username, _) = cli::whoami(&cluster.client).await.map_err(cli::api_error)?;
            let server = connection.config().await?.cluster_url.authority().map(ToString::to_string);
            web::run(options, backend(named.or(server).unwrap_or_default(), username)).await
        }
        cli::Place::Laptop { upkeep, username } => {
            ops::start_logging();
            tokio::select! {
                served = web::run(options, backend(named.unwrap_or_else(crate::local::machine), username)) => served,
                () = upkeep.keep() => Ok(()),
            }
        }
    }
}

async fn start_workload(workload: &ops::Workload) -> anyhow::Result<(kube::Client, crate::engine::Records)> {
    ops::start_logging();
    let client = k8s::workload_client().await?;
    let records = records(&client, &workload.namespace);
    Ok((client, records))
}
