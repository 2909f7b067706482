//! Names as people type them: of records, namespaces and agents.

use anyhow::bail;

use super::Session;
use crate::gate::{
    GROUP, agent_username,
    settings::{Agents, service_account_username},
};
pub use crate::gate::{means, settings::short_agent};
use crate::host::domain::{HOOK, MCP};

const APPROVAL: [&str; 3] = ["pa", "pendingapproval", "pendingapprovals"];
const ENTRY: [&str; 3] = ["le", "ledgerentry", "ledgerentries"];

/// The name in `NAME` or `KIND/NAME`, where the kind is one of `kinds`.
fn record(typed: &str, kinds: &[&str]) -> Result<String, String> {
    let typed = typed.trim().to_lowercase();
    let name = match typed.split_once('/') {
        Some((kind, name)) if kinds.contains(&kind.trim_end_matches(GROUP).trim_end_matches('.')) => name,
        Some(_) => return Err(format!("expected NAME or {}/NAME", kinds[0])),
        None => &typed,
    };
    dns_name(name, &['-', '.'])
}

fn dns_name(name: &str, marks: &[char]) -> Result<String, String> {
    let fits = name.starts_with(|c: char| !matches!(c, '-' | '.'))
        && name.len() <= 253
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(&c));
    if fits { Ok(name.to_owned()) } else { Err(format!("{name:?} is not a Kubernetes name")) }
}

pub fn request(typed: &str) -> Result<String, String> {
    record(typed, &APPROVAL)
}

/// A parked request and its ledger entry share one name.
pub fn request_or_entry(typed: &str) -> Result<String, String> {
    record(typed, &[APPROVAL, ENTRY].concat())
}

pub fn freeze(typed: &str) -> Result<String, String> {
    record(typed, &["freeze", "freezes"])
}

pub fn grant(typed: &str) -> Result<String, String> {
    record(typed, &["grant", "grants"])
}

pub fn object(typed: &str) -> Result<String, String> {
    dns_name(&typed.trim().to_lowercase(), &['-', '.'])
}

/// A namespace, in which `*` stands for anything.
pub fn scope(typed: &str) -> Result<String, String> {
    dns_name(&typed.trim().to_lowercase(), &['-', '*'])
}

/// The one agent that `typed` means. `seen` are those that have written.
fn resolve(typed: &str, agents: &Agents, seen: &[String]) -> anyhow::Result<String> {
    let username = agent_username(typed);
    let mut found: Vec<_> = seen.iter().filter(|agent| means(typed, agent)).cloned().collect();
    if found.is_empty() {
        let bare = object(typed).ok();
        let homes = agents.namespaces.iter().filter_map(|home| Some(service_account_username(home, bare.as_ref()?)));
        let listed = agents.service_accounts.iter().map(|account| agent_username(account));
        found = homes.chain(listed).chain([username.clone()]).collect();
        found.retain(|agent| means(typed, agent) && agents.by_name(agent));
        found.sort();
        found.dedup();
    }
    match found.as_slice() {
        _ if found.contains(&username) => Ok(username),
        [only] => Ok(only.clone()),
        // Nobody can list a group's members.
        [] if !agents.groups.is_empty() && !username.is_empty() => Ok(username),
        [] => bail!("{typed:?} is not an agent; `{} doctor` says who is", super::program()),
        _ => bail!("{typed:?} could be any of {}", found.join(", ")),
    }
}

/// On a laptop an agent is whatever calls a door, and is named after that door.
fn resolve_locally(typed: &str, seen: &[String]) -> anyhow::Result<String> {
    let typed = typed.trim();
    let is_named = typed.split_once(':').is_some_and(|(door, name)| [MCP, HOOK].contains(&door) && !name.is_empty());
    if !is_named && !seen.iter().any(|agent| means(typed, agent)) {
        bail!("{typed:?} is not an agent that has written; name a new one in full, as {MCP}:NAME or {HOOK}:NAME");
    }
    resolve(typed, &Agents { namespaces: vec![], users: vec![typed.into()], ..Agents::default() }, seen)
}

impl Session {
    /// The username of the agent that a person means, so that nothing is aimed at a name that matches nobody.
    pub async fn agent(&self, typed: &str) -> anyhow::Result<String> {
        let seen: Vec<_> = self.records.runs.list().await?.into_iter().map(|run| run.spec.agent).collect();
        let username = if self.is_local() {
            resolve_locally(typed, &seen)?
        } else {
            resolve(typed, &self.settings().await?.agents, &seen)?
        };
        if !seen.contains(&username) {
            eprint!("{}", super::output::line(&format!("note: the gate has seen no write by {username} yet")));
        }
        Ok(username)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_named_as_kubectl_or_the_gate_prints_it() {
        for typed in ["a-1", " A-1\r\n", "pa/a-1", "pendingapproval/a-1", "PendingApproval.blastgate.io/a-1"] {
            assert_eq!(request(typed).unwrap(), "a-1");
        }
        assert_eq!(request("pod/a").unwrap_err(), "expected NAME or pa/NAME");
        for typed in ["", "pa/", "pa/a/b", "..", "a?dryRun=All"] {
            assert!(request(typed).unwrap_err().contains("is not a Kubernetes name"), "{typed}");
        }
    }

    #[test]
    fn an_agent_is_found_by_any_of_its_names_or_refused() {
        let two = Agents { namespaces: vec!["a".into(), "b".into()], users: vec!["Ann".into()], ..Agents::default() };
        let seen = ["system:serviceaccount:b:bot".to_owned()];
        for typed in ["bot", " BOT ", "b/bot", "system:serviceaccount:b:bot"] {
            assert_eq!(resolve(typed, &two, &seen).unwrap(), seen[0]);
        }
        assert_eq!(resolve("Ann", &two, &seen).unwrap(), "Ann");
        assert_eq!(resolve("new", &Agents::default(), &[]).unwrap(), "system:serviceaccount:agents:new");
        assert!(resolve("new", &two, &seen).unwrap_err().to_string().contains("could be any of"));
        for typed in ["c/bot", "ann@example.com", ""] {
            assert!(resolve(typed, &two, &seen).unwrap_err().to_string().contains("is not an agent"), "{typed}");
        }
    }
}
