//! Whether a proposal may run, judged from its lines alone and not by the code that ran it.

use super::Line;
use crate::gate::{Choice, Mode, Verdict};

#[derive(Debug, Default)]
pub struct Warrant {
    agent: String,
    verdict: Verdict,
    pub audit: bool,
    granted: bool,
    needed: usize,
    approvers: Vec<String>,
    refused: bool,
}

impl Warrant {
    pub fn of(proposed: &Line<'_>) -> Self {
        Self {
            agent: proposed.actor.username.to_string(),
            verdict: proposed.ruling.map(|ruling| ruling.verdict).unwrap_or_default(),
            audit: proposed.mode == Some(Mode::Audit),
            granted: proposed.grant.is_some(),
            needed: proposed.ruling.and_then(|ruling| ruling.approvals).unwrap_or(1).max(1) as usize,
            ..Self::default()
        }
    }

    pub fn add(&mut self, decided: &Line<'_>) {
        let by = decided.by.to_string();
        if decided.decision != Some(Choice::Approved) {
            self.refused = true;
        } else if by != self.agent && !self.approvers.contains(&by) {
            self.approvers.push(by);
        }
    }

    /// Why it may not run, unless it may.
    pub fn objection(&self) -> Option<String> {
        match self.verdict {
            _ if self.refused => Some("it was denied or withdrawn".into()),
            _ if self.audit => None,
            Verdict::Allow => None,
            Verdict::Deny => Some("policy denied it".into()),
            Verdict::RequireApproval if self.granted || self.approvers.len() >= self.needed => None,
            Verdict::RequireApproval => {
                Some(format!("it had {} of the {} approvals that it needed", self.approvers.len(), self.needed))
            }
        }
    }
}
