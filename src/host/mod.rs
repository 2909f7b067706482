//! For writes that the gate's own process carries out, where no API server stands behind it.
//!
//! [`Host`] takes an [`Act`] through the engine and performs it. [`Hosted`] is the settler's side of such a domain.

mod call;
mod hosted;
mod toolbox;

use std::time::Duration;

use async_trait::async_trait;

pub use call::{Host, Reply};
pub use hosted::{Elsewhere, Hosted, Replayable};
pub use toolbox::{Tool, ToolCall, Toolbox};

use crate::{
    engine::Request,
    gate::{Entry, Evidence, text::short_code},
};

/// The values of `action.domain` that a host serves.
pub mod domain {
    pub const MCP: &str = "mcp";
    pub const FILESYSTEM: &str = "filesystem";
    pub const SLACK: &str = "slack";
    pub const HOOK: &str = "hook";
    pub const ALL: [&str; 4] = [MCP, FILESYSTEM, SLACK, HOOK];
}

/// No act may take longer. One that has not reported a minute after this is taken to have lost its process.
pub const LONGEST_ACT: Duration = Duration::from_mins(8);

/// A write that this process can carry out.
///
/// Its assessment's `attempt` must come from [`new_attempt`], once for each act, so that no two calls share an entry.
#[async_trait]
pub trait Act: Request + Send {
    /// Called at most once, and only when `entry` has been admitted.
    async fn perform(&self, entry: &Entry) -> Result<Evidence, Failure>;
}

/// An act that did not do what was asked.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Safe for agents and chat to read.
    pub reason: String,
    /// Unconfirmed if it may have taken effect all the same.
    pub evidence: Evidence,
}

impl Failure {
    pub fn before_any_change(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), evidence: Evidence::confirmed([]) }
    }

    pub fn with_unknown_effect(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), evidence: Evidence::default() }
    }
}

/// A name that no other attempt has, in this process or another.
pub fn new_attempt() -> String {
    // Every `RandomState` is seeded apart from every other.
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    short_code(&format!("{random} {}", jiff::Timestamp::now()), 16)
}
