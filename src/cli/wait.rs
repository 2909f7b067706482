//! `wait`, and how a request's end is told to people and to scripts.

use std::process::ExitCode;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};

use super::{
    Session, names,
    output::{Output, line},
};
use crate::{
    gate::{Approval, ApprovalPhase, ApprovalSpec, PASS_WINDOW, Period},
    store::cluster::encode,
};

const EXIT_CODES: &str = "Exit codes:
  0  executed, or approved with a pass: run the same command again
  1  the request could not be read
  2  bad arguments
  3  denied
  4  approved, but it failed or had gone stale
  5  expired, withdrawn or never queued
  6  still open when --timeout ran out";

#[derive(clap::Args, Debug)]
#[command(after_help = EXIT_CODES)]
pub struct Wait {
    #[arg(value_parser = names::request)]
    name: String,
    /// How long to wait [default: for as long as the request can stay open]
    #[arg(long)]
    timeout: Option<Period>,
    #[command(flatten)]
    output: Output,
}

impl Wait {
    pub async fn run(self, session: &Session) -> anyhow::Result<ExitCode> {
        let found = session.records.approvals.get(&self.name).await?;
        let request = found.with_context(|| format!("there is no request {}", self.name))?;
        // An approval given at the last moment has one window to start in, and another to be used in.
        let left = request.spec.expires_at.duration_since(Timestamp::now()).max(SignedDuration::ZERO) + 2 * PASS_WINDOW;
        let patience = self.timeout.map_or(left, |timeout| timeout.0);
        let request = session.person.settled(request, patience.unsigned_abs()).await?;
        self.output.print(&encode::<ApprovalSpec>(&request), || line(&outcome(&request)))?;
        Ok(exit_code(&request).unwrap_or(6).into())
    }
}

/// `None` while the request is open.
pub fn exit_code(request: &Approval) -> Option<u8> {
    match request.status.phase {
        _ if !request.status.is_settled() => None,
        ApprovalPhase::Pending => None,
        ApprovalPhase::Executed | ApprovalPhase::Executing => Some(0),
        ApprovalPhase::Denied => Some(3),
        ApprovalPhase::Failed => Some(4),
        ApprovalPhase::TimedOut | ApprovalPhase::NotQueued => Some(5),
    }
}

pub fn outcome(Approval { name, status, .. }: &Approval) -> String {
    match (status.is_settled(), status.phase) {
        (false, phase) => format!("pendingapproval/{name} is still {phase:?}"),
        (true, ApprovalPhase::Executing) => {
            format!("pendingapproval/{name} has a pass: the agent can now run the same command again")
        }
        (true, phase) => format!("pendingapproval/{name} {phase:?}: {}", status.reason),
    }
}
