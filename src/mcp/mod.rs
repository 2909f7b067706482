//! The MCP gateway: it passes reads through to other servers, and takes every other call through the gate.
//!
//! [`Gateway::start`] takes the records and the rules. [`stdio`] serves one caller, and [`router`] those whom a
//! [`Callers`] knows.

mod accept;
mod accounts;
mod callers;
mod config;
mod exchange;
mod gateway;
mod http;
mod lists;
mod news;
mod session;
mod stdio;
mod tools;

use std::{net::SocketAddr, path::PathBuf};

pub use accept::Review;
pub use accounts::Accounts;
pub use callers::{Caller, Callers, Keys, Refusal, ToolSet};
pub use config::{BuiltIn, Config};
pub use gateway::Gateway;
pub use http::{router, serve};
pub use stdio::stdio;

/// The largest message that a client may send.
const LARGEST_MESSAGE: usize = 4 << 20;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The servers, and what their tools do [default: $BLASTGATE_MCP_CONFIG, else ~/.blastgate/mcp.yaml]
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Serve streamable HTTP at /mcp on this address, instead of standard input and output
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Record calls under the username mcp:NAME
    #[arg(long, value_name = "NAME", default_value = "agent", value_parser = callers::agent_name)]
    pub agent: String,
    #[command(subcommand)]
    pub review: Option<Review>,
}
