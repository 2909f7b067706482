//! The operator's settings, as the chart writes them.

mod notifier;
mod slack;
mod spike;
pub(crate) mod typed;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub use notifier::{NotifierFormat, NotifierSettings};
pub use slack::SlackSettings;
pub use spike::SpikeSettings;
use typed::{floor, level, names, one_of, verdict, words};

use super::{Meter, Period, Protection, Verdict};

const SERVICE_ACCOUNT: &str = "system:serviceaccount:";

/// The namespace and name in a service account's username.
pub fn service_account(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix(SERVICE_ACCOUNT)?.split_once(':')
}

pub fn service_account_username(namespace: &str, name: &str) -> String {
    format!("{SERVICE_ACCOUNT}{namespace}:{name}")
}

/// A service account as `namespace/name`, and anyone else by username.
pub fn short_agent(username: &str) -> String {
    service_account(username).map_or_else(|| username.to_owned(), |(namespace, name)| format!("{namespace}/{name}"))
}

/// Whether a setting's `typed` agent, a username or `namespace/name`, means `username`.
fn names_agent(typed: &str, username: &str) -> bool {
    typed == username || service_account(username).is_some_and(|account| typed.split_once('/') == Some(account))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        one_of(from, &[("enforce", Self::Enforce), ("audit", Self::Audit)])
    }
}

fn strings<const N: usize>(items: [&str; N]) -> Vec<String> {
    items.map(String::from).into()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    pub cluster_name: String,
    pub mode: Mode,
    pub agents: Agents,
    pub approvers: Approvers,
    pub protection: ProtectionSettings,
    pub policy: PolicySettings,
    pub approval: ApprovalSettings,
    pub budget: Budget,
    pub ledger: LedgerSettings,
    pub spike: SpikeSettings,
    pub notifier: NotifierSettings,
    pub slack: SlackSettings,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, String> {
        let mut reader = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'));
        let settings = serde_path_to_error::deserialize(&mut reader).map_err(|error| format!("bad setting {error}"))?;
        // After a stray brace, the rest would silently fall back to its defaults.
        reader.end().map(|()| settings).map_err(|error| format!("bad setting after the closing brace: {error}"))
    }

    /// An agent can have two: one by username, and one by `namespace/name`.
    fn overrides_for(&self, agent: &str) -> impl Iterator<Item = &Override> {
        self.agents.overrides.iter().filter(move |(typed, _)| names_agent(typed.trim(), agent)).map(|(_, found)| found)
    }

    pub fn mode_for(&self, agent: &str) -> Mode {
        self.overrides_for(agent).find_map(|own| own.mode).unwrap_or(self.mode)
    }

    pub fn budget_for(&self, agent: &str) -> Budget {
        let base = self.budget.clone();
        let Some(own) = self.overrides_for(agent).map(|own| &own.budget).find(|own| **own != BudgetOverride::default())
        else {
            return base;
        };
        Budget {
            writes: own.writes.unwrap_or(base.writes),
            entities: own.entities.unwrap_or(base.entities),
            systems: own.systems.unwrap_or(base.systems),
            pods: own.pods.unwrap_or(base.pods),
            kinds: own.kinds.or(base.kinds),
            denials: own.denials.unwrap_or(base.denials),
            allowed_systems: if own.allowed_systems.is_empty() {
                base.allowed_systems
            } else {
                own.allowed_systems.clone()
            },
        }
    }

    /// What policy reads as `data.settings`.
    pub fn policy_data(&self) -> serde_json::Value {
        serde_json::json!({
            "maxPods": self.policy.max_pods,
            "criticalApprovals": self.policy.critical_approvals,
            "rules": self.policy.rules,
            "approvers": self.approvers.namespaces,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Agents {
    #[serde(deserialize_with = "words")]
    pub namespaces: Vec<String>,
    /// Each as `namespace/name`.
    #[serde(deserialize_with = "words")]
    pub service_accounts: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub users: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub groups: Vec<String>,
    pub overrides: BTreeMap<String, Override>,
}

impl Default for Agents {
    fn default() -> Self {
        Self {
            namespaces: strings(["agents"]),
            service_accounts: vec![],
            users: vec![],
            groups: vec![],
            overrides: BTreeMap::new(),
        }
    }
}

impl Agents {
    /// Whether the username alone makes this an agent, so that the gate may act in its name.
    pub fn by_name(&self, username: &str) -> bool {
        service_account(username).is_some_and(|(namespace, _)| self.namespaces.iter().any(|listed| listed == namespace))
            || self.service_accounts.iter().any(|typed| names_agent(typed, username))
            || self.users.iter().any(|user| user == username)
    }

    pub fn include(&self, username: &str, groups: &[String]) -> bool {
        self.by_name(username) || groups.iter().any(|group| self.groups.contains(group))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Override {
    pub mode: Option<Mode>,
    pub budget: BudgetOverride,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct BudgetOverride {
    pub writes: Option<u64>,
    pub entities: Option<u64>,
    pub systems: Option<u64>,
    pub pods: Option<u64>,
    pub kinds: Option<u64>,
    pub denials: Option<u64>,
    #[serde(deserialize_with = "words")]
    pub allowed_systems: Vec<String>,
}

/// A run's caps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Budget {
    pub writes: u64,
    pub entities: u64,
    pub systems: u64,
    pub pods: u64,
    pub kinds: Option<u64>,
    pub denials: u64,
    /// If any are listed, the only systems that the agent may write to.
    #[serde(deserialize_with = "words")]
    pub allowed_systems: Vec<String>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { writes: 100, entities: 50, systems: 5, pods: 200, kinds: None, denials: 50, allowed_systems: vec![] }
    }
}

impl Budget {
    pub fn cap(&self, meter: Meter) -> Option<u64> {
        match meter {
            Meter::Writes => Some(self.writes),
            Meter::Entities => Some(self.entities),
            Meter::Systems => Some(self.systems),
            Meter::Pods => Some(self.pods),
            Meter::Kinds => self.kinds,
            Meter::Denials => Some(self.denials),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvers {
    #[serde(deserialize_with = "names")]
    pub users: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub groups: Vec<String>,
    pub namespaces: Vec<NamespaceApprovers>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NamespaceApprovers {
    #[serde(deserialize_with = "words")]
    pub namespaces: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub users: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ProtectionSettings {
    #[serde(deserialize_with = "floor")]
    pub floor: Protection,
    #[serde(deserialize_with = "level")]
    pub default: Protection,
    #[serde(deserialize_with = "words")]
    pub labels: Vec<String>,
    #[serde(deserialize_with = "words")]
    pub protected_words: Vec<String>,
    #[serde(deserialize_with = "words")]
    pub unprotected_words: Vec<String>,
    #[serde(deserialize_with = "words")]
    pub protected_namespaces: Vec<String>,
}

impl Default for ProtectionSettings {
    fn default() -> Self {
        Self {
            floor: Protection::Unprotected,
            default: Protection::Unknown,
            labels: strings(["blastgate.io/environment", "environment", "env"]),
            protected_words: strings(["prod", "production", "prd", "live"]),
            unprotected_words: strings(["dev", "development", "test", "staging", "qa", "sandbox", "preview"]),
            protected_namespaces: strings(["kube-*"]),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PolicySettings {
    /// The ConfigMap that holds the operator's own module. Empty for the default policy.
    pub config_map: String,
    pub max_pods: u64,
    pub critical_approvals: u32,
    pub rules: Vec<StandingRule>,
}

impl Default for PolicySettings {
    fn default() -> Self {
        Self { config_map: String::new(), max_pods: 25, critical_approvals: 1, rules: vec![] }
    }
}

/// A rule for the default policy. An empty list matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct StandingRule {
    #[serde(deserialize_with = "verdict")]
    pub verdict: Verdict,
    #[serde(deserialize_with = "words")]
    pub verbs: Vec<String>,
    #[serde(deserialize_with = "words")]
    pub kinds: Vec<String>,
    #[serde(deserialize_with = "words")]
    pub namespaces: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub names: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub agents: Vec<String>,
    pub reason: String,
    pub max_pods: Option<u64>,
    #[serde(deserialize_with = "words")]
    pub despite: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ApprovalSettings {
    pub timeout: Period,
    /// How many questions one agent may have open at once.
    pub max_open: usize,
}

impl Default for ApprovalSettings {
    fn default() -> Self {
        Self { timeout: Period(SignedDuration::from_mins(30)), max_open: 20 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LedgerSettings {
    /// How long a settled entry, and so its reverse, stays in the cluster.
    pub retention: Period,
    pub max_entries: usize,
    /// The head, as `SEQ:HASH`, of a copy that is kept elsewhere. The lines up to it may leave the file.
    pub archived_through: String,
}

impl Default for LedgerSettings {
    fn default() -> Self {
        Self {
            retention: Period(SignedDuration::from_hours(168)),
            max_entries: 10_000,
            archived_through: String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_as_typed_work_like_clean_ones() {
        let typed = "\u{feff}{\"mode\": \" Audit\",\r\n\"agents\": {\"namespaces\": [\" Bots \"]}, \"protection\": {\"floor\": \"protected\"}}";
        let clean = r#"{"mode": "audit", "agents": {"namespaces": ["bots"]}, "protection": {"floor": "Protected"}}"#;
        assert_eq!(Settings::parse(typed).unwrap(), Settings::parse(clean).unwrap());
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (json, cause) in [
            (r#"{"mode": "relaxed"}"#, r#"mode: "relaxed" is not one of enforce, audit"#),
            (r#"{"budget": {}}, "mode": "audit"}"#, "after the closing brace: trailing characters"),
            (r#"{"budget": {"write": 3}}"#, "budget.write: unknown field"),
            (r#"{"approval": {"timeout": "30"}}"#, r#"approval.timeout: "30" is not a length of time"#),
        ] {
            let error = Settings::parse(json).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_override_changes_only_what_it_names_for_whom_it_names() {
        let settings =
            Settings::parse(r#"{"agents": {"overrides": {"agents/bot": {"mode": "audit", "budget": {"writes": 7}}}}}"#)
                .unwrap();
        let (bot, other) = ("system:serviceaccount:agents:bot", "system:serviceaccount:agents:other");
        assert_eq!(settings.budget_for(bot), Budget { writes: 7, ..Budget::default() });
        assert_eq!((settings.mode_for(bot), settings.mode_for(other)), (Mode::Audit, Mode::Enforce));
    }

    #[test]
    fn suggested_caps_do_not_hide_a_mode_set_under_the_agents_other_name() {
        let bot = "system:serviceaccount:agents:bot";
        let overrides = serde_json::json!({"agents/bot": {"budget": {"writes": 7}}, bot: {"mode": "audit"}});
        let settings = Settings::parse(&format!(r#"{{"agents": {{"overrides": {overrides}}}}}"#)).unwrap();
        assert_eq!((settings.mode_for(bot), settings.budget_for(bot).writes), (Mode::Audit, 7));
    }
}
