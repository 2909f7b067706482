//! What people put in place ahead of a request: freezes and grants.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Action, BlastRadius, Job, Kind, Record, Ruling, Severity, approval::LONGEST_REASON, redact::shown,
    settings::service_account_username, text::selects,
};

/// The longest that a grant may last.
const LONGEST_GRANT: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

pub type Freeze = Record<FreezeSpec, NoStatus>;
pub type Grant = Record<GrantSpec, NoStatus>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoStatus {}

/// The action's own scope and every other that it reaches.
fn reached<'a>(action: &'a Action, radius: &'a BlastRadius) -> impl Iterator<Item = &'a String> {
    std::iter::once(&action.scope).chain(&radius.scopes)
}

/// Pauses agents' writes until it is deleted or ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FreezeSpec {
    /// Usernames, in which `*` stands for anything. Empty means every agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
    /// Namespaces, in which `*` stands for anything. Empty means everywhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    pub reason: String,
    /// Stamped by the gate.
    pub by: String,
}

impl Kind for FreezeSpec {
    type Status = NoStatus;
    const KIND: &'static str = "Freeze";
    const PLURAL: &'static str = "freezes";
}

/// An agent as people name it: by username, or as `namespace/name`.
pub fn agent_username(typed: &str) -> String {
    let typed = typed.trim();
    let account = typed.split_once('/').filter(|_| !typed.contains([':', '@']));
    account
        .map_or_else(|| typed.to_owned(), |(namespace, name)| service_account_username(namespace, name).to_lowercase())
}

/// Whether `typed` is this username, its `namespace/name`, or the bare name that ends it, as in `mcp:name`.
pub fn means(typed: &str, username: &str) -> bool {
    agent_username(typed) == username
        || username.rsplit_once(':').is_some_and(|(_, name)| name.eq_ignore_ascii_case(typed.trim()))
}

fn namespaces(typed: &[String]) -> Vec<String> {
    typed.iter().map(|scope| scope.trim().to_lowercase()).collect()
}

impl FreezeSpec {
    pub fn in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    /// As it is stored: under its author's real name, and tidied, so that a stray space cannot make it miss.
    pub fn stamped(self, by: &str) -> Self {
        let agents = self.agents.iter().map(|agent| agent_username(agent)).collect();
        Self {
            agents,
            scopes: namespaces(&self.scopes),
            reason: shown(&self.reason, LONGEST_REASON),
            by: by.to_owned(),
            ..self
        }
    }
}

impl GrantSpec {
    /// As it is stored when a person asks for it, or why it cannot be.
    pub fn stamped(self, by: Grantor, now: Timestamp) -> Result<Self, &'static str> {
        let agent = agent_username(&self.agent);
        match self {
            _ if agent == by.username => Err("nobody may grant anything to themselves"),
            _ if self.job.is_some() => Err("only the gate sets spec.job"),
            _ if self.scopes.is_empty() || self.writes == 0 => Err("a grant needs spec.scopes, and at least one write"),
            _ if self.expires_at <= now || self.expires_at > now + LONGEST_GRANT => {
                Err("spec.expiresAt must be within the next 24 hours")
            }
            _ => Ok(Self {
                agent,
                scopes: namespaces(&self.scopes),
                reason: shown(&self.reason, LONGEST_REASON),
                grantors: vec![by],
                ..self
            }),
        }
    }
}

impl Freeze {
    pub fn holds(&self, agent: &str, action: &Action, radius: &BlastRadius, now: Timestamp) -> bool {
        self.spec.in_force(now)
            && selects(&self.spec.agents, agent)
            && reached(action, radius).any(|scope| selects(&self.spec.scopes, scope))
    }

    pub fn describe(&self) -> String {
        let FreezeSpec { by, until, reason, .. } = &self.spec;
        let until = until.map(|end| format!(" until {end:.0}")).unwrap_or_default();
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        format!("frozen by {by}{until} (freeze/{}){reason}", self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grantor {
    pub username: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

/// Lets one agent's *ask* verdicts through, within bounds. Delete it to revoke it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrantSpec {
    /// The agent's username.
    pub agent: String,
    /// Namespaces, in which `*` stands for anything. Only `*` covers cluster-scoped objects.
    pub scopes: Vec<String>,
    pub expires_at: Timestamp,
    pub writes: u32,
    pub max_severity: Severity,
    #[serde(default)]
    pub reason: String,
    /// Set by the gate when the grant covers the steps of one approved job and nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// Stamped by the gate.
    #[serde(default)]
    pub grantors: Vec<Grantor>,
}

impl Kind for GrantSpec {
    type Status = NoStatus;
    const KIND: &'static str = "Grant";
    const PLURAL: &'static str = "grants";
}

/// On an entry: the grant that let it through, and whose word that was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrantUse {
    pub name: String,
    pub by: Vec<String>,
}

impl Grant {
    /// Whether this grant answers the question that policy asks. The run counts its uses.
    pub fn covers(
        &self,
        agent: &str,
        action: &Action,
        radius: &BlastRadius,
        ruling: &Ruling,
        is_its_step: bool,
        now: Timestamp,
    ) -> bool {
        let grant = &self.spec;
        let within = grant.agent == agent
            && now < grant.expires_at
            && radius.severity <= grant.max_severity
            && !grant.scopes.is_empty()
            && reached(action, radius).all(|scope| selects(&grant.scopes, scope));
        within
            && match &grant.job {
                // Policy's quorum already approved the job as a whole.
                Some(_) => is_its_step,
                None => {
                    let named = |who: &&Grantor| {
                        ruling.approvers.as_ref().is_none_or(|people| people.include(&who.username, &who.groups))
                    };
                    grant.grantors.iter().filter(named).count() >= ruling.approvals_needed()
                }
            }
    }

    pub fn as_use(&self) -> GrantUse {
        GrantUse { name: self.name.clone(), by: self.spec.grantors.iter().map(|who| who.username.clone()).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::{
        People, Proposal,
        fixtures::{AGENT, at, parked},
    };

    #[test]
    fn a_freeze_holds_whatever_reaches_its_scopes_until_it_ends() {
        let mut proposal = parked().spec;
        proposal.action.scope = String::new();
        let holds = |spec: FreezeSpec| {
            Freeze::new("f", spec, NoStatus {}).holds(AGENT, &proposal.action, &proposal.blast_radius, at(10))
        };
        assert!(holds(FreezeSpec::default()));
        assert!(holds(FreezeSpec { scopes: vec!["pro*".into()], ..FreezeSpec::default() }));
        assert!(!holds(FreezeSpec { scopes: vec!["dev".into()], ..FreezeSpec::default() }));
        assert!(!holds(FreezeSpec { agents: vec!["other".into()], ..FreezeSpec::default() }));
        assert!(!holds(FreezeSpec { until: Some(at(10)), ..FreezeSpec::default() }));
    }

    #[test]
    fn a_grant_covers_nothing_outside_its_bounds() {
        let covers = |change: fn(&mut GrantSpec, &mut Proposal)| {
            let mut grant = GrantSpec {
                agent: AGENT.into(),
                scopes: vec!["prod".into()],
                expires_at: at(60),
                max_severity: Severity::High,
                grantors: vec![Grantor { username: "ana".into(), groups: vec![] }],
                ..GrantSpec::default()
            };
            let mut p = parked().spec;
            change(&mut grant, &mut p);
            Grant::new("g", grant, NoStatus {}).covers(AGENT, &p.action, &p.blast_radius, &p.ruling, false, at(10))
        };
        assert!(covers(|_, _| ()));
        assert!(!covers(|g, _| g.agent = "other".into()));
        assert!(!covers(|g, _| g.expires_at = at(10)));
        assert!(!covers(|g, _| g.scopes.clear()));
        assert!(!covers(|g, _| g.job = Some(Job::default())));
        assert!(!covers(|_, p| p.blast_radius.scopes.push("payments".into())));
        assert!(!covers(|_, p| p.blast_radius.severity = Severity::Critical));
        assert!(!covers(|_, p| p.ruling.approvals = Some(2)));
        assert!(!covers(|_, p| p.ruling.approvers = Some(People::default())));
    }
}
