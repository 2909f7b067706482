//! The MCP gateway: the real binary, on a home folder of its own, in front of real servers.

mod calls;
pub mod client;
mod config;
pub mod http;
mod official;
mod pins;
mod servers;
pub mod site;
mod undo;
