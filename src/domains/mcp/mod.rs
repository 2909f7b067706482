//! The tools of other MCP servers: what the operator says they do, and the calls that are made to them.

mod arguments;
mod assess;
mod call;
mod description;
mod launch;
mod link;
mod pins;
mod protection;
mod relay;
mod reverse;
mod server;
mod template;
mod undo;
mod upstream;

pub use arguments::check_nesting;
pub use call::{Call, Standing};
pub use link::{Definition, Trouble};
pub use pins::{Lock, Pins};
pub use relay::{Aside, Line, Tap};
pub use server::Server;
pub use undo::Recaller;
pub use upstream::{Subscription, Upstream, every_list_changed};

type Arguments = serde_json::Map<String, serde_json::Value>;

/// The version of a stored payload and reverse.
const FORMAT: u64 = 1;

/// How the gate names itself to clients and to servers.
pub fn implementation() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("blastgate", env!("CARGO_PKG_VERSION"))
}
