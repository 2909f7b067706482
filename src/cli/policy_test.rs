//! `blastgate policy test`: which of the ledger's verdicts a candidate policy would change.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Connection, Place, Session, api_error, complain,
    ledger::{Selection, Source},
    names::short_agent,
    output::{Output, line, table},
};
use crate::{
    engine::Rules,
    gate::{Proposal, Ruling, Settings, Verdict, text::counted},
    k8s::names::{ACTIVE_POLICY_MAP, MODULE_KEY, POLICY_MAP},
    ledger::names::PROPOSED,
    policy::Module,
};

/// The only settings that policy reads.
const READ_BY_POLICY: [&str; 2] = ["policy", "approvers"];

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Replay the ledger through a candidate policy. Exits 0 if no verdict changes, 1 if some do, 2 on trouble
    Test(Test),
}

#[derive(clap::Args, Debug)]
#[command(group(clap::ArgGroup::new("candidate").args(["module", "values"]).required(true).multiple(true)))]
pub struct Test {
    /// A policy.wasm, or a bundle from `opa build -t wasm`
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// Chart values, laid over the gate's settings, or with --file over the defaults
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
struct Comparison {
    replayed: u64,
    changes: Vec<Change>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    id: String,
    proposed_at: Timestamp,
    agent: String,
    summary: String,
    was: Ruling,
    would_be: Ruling,
}

impl Command {
    pub async fn run(self, connection: &Connection) -> ExitCode {
        let Self::Test(test) = self;
        test.run(connection).await.unwrap_or_else(|error| {
            complain(&error);
            ExitCode::from(2)
        })
    }
}

impl Test {
    async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        let filter = self.selection.filter()?;
        let session = if self.source.file.is_none() { Some(connection.open().await?) } else { None };
        let rules = self.candidate(session.as_ref()).await?;
        self.source.open(connection).await?.read(|lines| {
            let mut comparison = Comparison::default();
            filter.narrow(lines);
            lines.for_each(|line| {
                if line.event == PROPOSED && filter.passes(line) {
                    let proposal = line.body().with_context(|| format!("cannot replay line {}", line.number))?;
                    comparison.replay(&line.id, proposal, &rules);
                }
                anyhow::Ok(())
            })?;
            match self.output.print(&comparison, || comparison.describe()) {
                Err(error)
                    if error.downcast_ref().map(std::io::Error::kind) != Some(std::io::ErrorKind::BrokenPipe) =>
                {
                    Err(error)
                }
                _ => Ok(ExitCode::from(u8::from(!comparison.changes.is_empty()))),
            }
        })
    }

    async fn candidate(&self, session: Option<&Session>) -> anyhow::Result<Rules> {
        let mut settings = match session {
            Some(session) => session.settings().await?,
            None => Settings::default(),
        };
        let mut choice = ModuleChoice::Active;
        if let Some(path) = &self.values {
            (settings, choice) = overlay(&settings, path).with_context(|| format!("cannot use {}", path.display()))?;
        }
        let bytes = match (&self.module, choice, session) {
            (Some(path), ..) => Some(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?),
            (_, ModuleChoice::Given(bytes), _) => Some(bytes),
            (_, ModuleChoice::InConfigMap(name), Some(session)) => Some(
                module_in(session, &name).await?.with_context(|| format!("ConfigMap {name} has no {MODULE_KEY}"))?,
            ),
            (_, ModuleChoice::InConfigMap(name), None) => {
                bail!("the values name ConfigMap {name}, and --file uses no cluster: give the module with --module")
            }
            (_, ModuleChoice::Active, Some(session)) => module_in(session, ACTIVE_POLICY_MAP).await?,
            (_, ModuleChoice::Active | ModuleChoice::Default, _) => None,
        };
        let module = bytes.map_or_else(Module::embedded, |bytes| Module::compile(&bytes));
        module.and_then(|module| Rules::new(Arc::new(settings), module)).context("cannot load the candidate policy")
    }
}

async fn module_in(session: &Session, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let session = match &session.place {
        Place::Cluster(cluster) => cluster,
        Place::Laptop { upkeep, .. } if name == ACTIVE_POLICY_MAP => return upkeep.home.policy(),
        Place::Laptop { .. } => {
            bail!("the values name ConfigMap {name}, and --local uses no cluster: give the module with --module")
        }
    };
    let maps = kube::Api::<ConfigMap>::namespaced(session.client.clone(), &session.gate_namespace);
    let map = maps.get(name).await.map_err(api_error)?;
    Ok(map.binary_data.and_then(|mut data| data.remove(MODULE_KEY)).map(|bytes| bytes.0))
}

/// What chart values say about the module.
enum ModuleChoice {
    Active,
    Default,
    Given(Vec<u8>),
    InConfigMap(String),
}

/// Merges as Helm does: maps by key, lists whole, and null back to the default.
fn overlay(base: &Settings, path: &Path) -> anyhow::Result<(Settings, ModuleChoice)> {
    let values: Map<String, Value> = serde_saphyr::from_reader(std::fs::File::open(path)?)?;
    let (mut used, unused): (Map<_, _>, Map<_, _>) =
        values.into_iter().partition(|(key, _)| READ_BY_POLICY.contains(&key.as_str()));
    let unused = unused.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    ensure!(!used.is_empty(), "a replay depends only on `policy` and `approvers`, and it has [{unused}]");
    if !unused.is_empty() {
        eprint!("{}", line(&format!("warning: a replay depends only on `policy` and `approvers`; ignored: {unused}")));
    }
    let mut take = |key: &str| match used.get_mut("policy").and_then(|policy| policy.as_object_mut()?.remove(key)) {
        None => Ok(None),
        Some(Value::Null) => Ok(Some(String::new())),
        Some(Value::String(text)) => Ok(Some(text.split_whitespace().collect())),
        Some(_) => Err(anyhow::anyhow!("policy.{key} must be text")),
    };
    let choice = match (take("module")?, take("existingConfigMap")?) {
        (Some(text), _) if !text.is_empty() => {
            ModuleChoice::Given(BASE64_STANDARD.decode(text).context("policy.module is not base64")?)
        }
        (_, Some(name)) if !name.is_empty() => ModuleChoice::InConfigMap(name),
        (Some(_), Some(_)) => ModuleChoice::Default,
        // Emptying one of the two drops the module only if that is where it came from.
        (Some(_), None) if base.policy.config_map == POLICY_MAP => ModuleChoice::Default,
        (None, Some(_)) if base.policy.config_map != POLICY_MAP => ModuleChoice::Default,
        _ => ModuleChoice::Active,
    };
    let mut merged = json!(base);
    json_patch::merge(&mut merged, &used.into());
    Ok((Settings::parse(&merged.to_string()).map_err(anyhow::Error::msg)?, choice))
}

/// All of a ruling that decides what happens. Its reasons do not.
fn effect(ruling: &Ruling) -> String {
    let mut effect = ruling.verdict.as_str().to_owned();
    if ruling.verdict == Verdict::RequireApproval {
        if ruling.approvals_needed() > 1 {
            effect += &format!(" x{}", ruling.approvals_needed());
        }
        if let Some(people) = &ruling.approvers {
            let groups = people.groups.iter().map(|group| format!("group {group}"));
            let mut names: Vec<_> = people.users.iter().cloned().chain(groups).collect();
            names.sort();
            effect += &format!(" by {}", names.join(", "));
        }
    }
    effect
}

impl Comparison {
    fn replay(&mut self, id: &str, proposal: Proposal, rules: &Rules) {
        // The gate answered this one itself, and would under any policy.
        if proposal.policy_hash.is_empty() {
            return;
        }
        self.replayed += 1;
        let would_be = rules.rule(&proposal.policy_input(), proposal.proposed_at);
        if effect(&would_be) != effect(&proposal.ruling) {
            let Proposal { proposed_at, actor, action, ruling: was, .. } = proposal;
            let (agent, summary) = (actor.username, action.summary);
            self.changes.push(Change { id: id.to_owned(), proposed_at, agent, summary, was, would_be });
        }
    }

    fn describe(&self) -> String {
        let count = format!("{} of {} would change.\n", self.changes.len(), counted(self.replayed, "verdicts"));
        if self.changes.is_empty() {
            return count;
        }
        let cells = |Change { id, agent, summary, was, would_be, .. }: &Change| {
            [
                id.clone(),
                short_agent(agent),
                summary.clone(),
                effect(was),
                effect(would_be),
                would_be.reasons.join("; "),
            ]
        };
        table(["ID", "AGENT", "ACTION", "WAS", "WOULD BE", "BECAUSE"], self.changes.iter().map(cells)) + &count
    }
}
