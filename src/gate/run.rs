//! An agent's run: its meters, and the one record through which all its proposals pass in turn.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Action, Budget, Grant, Jobs, Kind, Record, Ticket, Tickets,
    text::{record_name, selects, short_code},
};

pub type Run = Record<RunSpec, RunStatus>;

const IDLE: SignedDuration = SignedDuration::from_mins(30);
const LONGEST: SignedDuration = SignedDuration::from_hours(4);
/// How many touched things are kept by name. The rest are kept as short codes.
const NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Meter {
    Writes,
    Entities,
    Systems,
    Pods,
    Kinds,
    Denials,
}

impl Meter {
    pub const ALL: [Self; 6] = [Self::Writes, Self::Entities, Self::Systems, Self::Pods, Self::Kinds, Self::Denials];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Writes => "writes",
            Self::Entities => "entities",
            Self::Systems => "systems",
            Self::Pods => "pods",
            Self::Kinds => "kinds",
            Self::Denials => "denials",
        }
    }
}

/// What one write adds to a run.
#[derive(Clone, Debug, Default)]
pub struct Cost {
    pub entity: String,
    pub systems: Vec<String>,
    pub kind: String,
    pub pods: u64,
}

impl Cost {
    pub fn of(action: &Action, radius: &super::BlastRadius) -> Self {
        let scope = if action.scope.is_empty() { "(cluster)" } else { &action.scope };
        let others = radius.scopes.iter().filter(|other| *other != scope).cloned();
        Self {
            entity: action.target.to_string(),
            systems: std::iter::once(scope.to_owned()).chain(others).collect(),
            kind: format!("{} {}", action.verb, action.target.kind),
            pods: radius.pods_disrupted(),
        }
    }

    /// The first system that the agent is not held to, if it is held to a list.
    pub fn stray_system(&self, budget: &Budget) -> Option<&String> {
        self.systems.iter().find(|system| !selects(&budget.allowed_systems, system))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub meter: Meter,
    pub cap: u64,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunCommand {
    Resume,
    Close,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSpec {
    /// The agent's username.
    pub agent: String,
    /// Set to Close to end the run, or Resume to also lift a stop. The gate clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<RunCommand>,
}

impl Kind for RunSpec {
    type Status = RunStatus;
    const KIND: &'static str = "AgentRun";
    const PLURAL: &'static str = "agentruns";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrantCount {
    pub uses: u32,
    pub until: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunStatus {
    /// The current run, as ledger entries name it.
    pub id: String,
    pub opened_at: Timestamp,
    pub last_active_at: Timestamp,
    /// The person who closed or resumed it. The next write opens a new run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// How much of each meter is used, by name.
    pub meters: BTreeMap<String, u64>,
    /// Each meter's cap, as of the last write.
    pub caps: BTreeMap<String, u64>,
    /// The first things touched, by name.
    pub touched: Vec<String>,
    /// Short codes of every entity touched, separated by spaces.
    pub entities: String,
    pub systems: BTreeSet<String>,
    pub kinds: BTreeSet<String>,
    /// Writes that a person approved or granted. They count against no cap.
    pub approved_writes: u64,
    pub approved_pods: u64,
    /// Attempts that were refused without a ledger entry, because the run had stopped or they came too fast.
    pub refused_attempts: u64,
    /// Writes that were charged, never happened, and were given back.
    pub refunded_writes: u64,
    /// How many entries have been named after this run.
    pub proposals: u64,
    pub grants: BTreeMap<String, GrantCount>,
    pub tickets: Tickets,
    #[serde(skip_serializing_if = "Jobs::is_empty")]
    pub jobs: Jobs,
}

impl Run {
    pub fn name_for(agent: &str) -> String {
        record_name(agent.strip_prefix("system:serviceaccount:").unwrap_or(agent), &short_code(agent, 10))
    }

    pub fn first(agent: &str) -> Self {
        Self::new(Self::name_for(agent), RunSpec { agent: agent.to_owned(), command: None }, RunStatus::default())
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        let run = &self.status;
        let current = now < run.last_active_at + IDLE && now < run.opened_at + LONGEST;
        run.closed_by.is_none() && (current || run.stopped.is_some())
    }

    /// After this, the record holds nothing that bears on a verdict. A stop never lapses.
    pub fn matters_until(&self) -> Option<Timestamp> {
        let run = &self.status;
        let tickets = run.tickets.live(run.last_active_at).map(|ticket| ticket.until);
        let ends = tickets.chain(run.grants.values().map(|count| count.until)).chain([run.last_active_at + LONGEST]);
        ends.max().filter(|_| run.stopped.is_none())
    }

    /// Readies the run for a proposal at `now`, opening a new one if the last has closed.
    pub fn touch(&mut self, budget: &Budget, now: Timestamp) {
        if !self.is_open(now) {
            let last = std::mem::take(&mut self.status);
            let short_name = self.spec.agent.rsplit(':').next().unwrap_or_default();
            self.status = RunStatus {
                id: record_name(short_name, &short_code(&format!("{} {now}", self.spec.agent), 8)),
                opened_at: now,
                tickets: last.tickets.uncharged(),
                grants: last.grants,
                jobs: last.jobs,
                ..RunStatus::default()
            };
        }
        self.status.last_active_at = now;
        self.status.grants.retain(|_, count| now < count.until);
        self.status.caps =
            Meter::ALL.into_iter().filter_map(|m| Some((m.as_str().to_owned(), budget.cap(m)?))).collect();
    }

    /// A name for the next entry that no other entry has had.
    pub fn name_entry(&mut self, action: &Action) -> String {
        self.status.proposals += 1;
        let code = short_code(&format!("{} {}", self.status.id, self.status.proposals), 9);
        record_name(&format!("{} {}", action.verb, action.target.name), &code)
    }

    pub fn used(&self, meter: Meter) -> u64 {
        self.status.meters.get(meter.as_str()).copied().unwrap_or(0)
    }

    fn increments(&self, cost: &Cost) -> [(Meter, u64); 5] {
        let run = &self.status;
        [
            (Meter::Writes, 1),
            (Meter::Entities, (!run.entities.contains(&short_code(&cost.entity, 10))).into()),
            (Meter::Systems, cost.systems.iter().filter(|system| !run.systems.contains(*system)).count() as u64),
            (Meter::Pods, cost.pods),
            (Meter::Kinds, (!run.kinds.contains(&cost.kind)).into()),
        ]
    }

    /// The meter that this cost would take past its cap.
    pub fn overrun(&self, cost: &Cost, budget: &Budget, now: Timestamp) -> Option<Stop> {
        self.increments(cost).into_iter().find_map(|(meter, more)| {
            let cap = budget.cap(meter)?;
            (more > 0 && self.used(meter).saturating_add(more) > cap).then_some(Stop { meter, cap, at: now })
        })
    }

    pub fn charge(&mut self, cost: &Cost, budget: &Budget) {
        let increments = self.increments(cost);
        let is_new = increments.contains(&(Meter::Entities, 1));
        // In audit mode a run goes on past its cap, and its record must not grow with it.
        let remember = is_new && self.used(Meter::Entities) < budget.entities;
        let run = &mut self.status;
        for (meter, more) in increments {
            let used = run.meters.entry(meter.as_str().to_owned()).or_default();
            *used = used.saturating_add(more);
        }
        if remember {
            run.entities += &format!("{} ", short_code(&cost.entity, 10));
            run.touched.extend((run.touched.len() < NAMED).then(|| cost.entity.clone()));
        }
        run.systems.extend(cost.systems.iter().cloned());
        run.kinds.insert(cost.kind.clone());
    }

    /// Gives back the write and the pods of `void`, if the run still holds that ticket as it is.
    /// No more are given back than the cap, or writes that always fail could fill the ledger.
    pub fn refund(&mut self, void: &Ticket, budget: &Budget) -> bool {
        let run = &mut self.status;
        let is_owed = run.tickets.get_mut(&void.id).is_some_and(|held| held == void);
        let Some(pods) = void.charged_pods.filter(|_| is_owed && run.refunded_writes < budget.writes) else {
            return false;
        };
        for (meter, charge) in [(Meter::Writes, 1), (Meter::Pods, pods)] {
            run.meters.entry(meter.as_str().to_owned()).and_modify(|used| *used = used.saturating_sub(charge));
        }
        run.refunded_writes += 1;
        run.tickets.forget(&void.id);
        true
    }

    /// Counts a refusal, and stops the run once it has had its fill of them.
    pub fn count_denial(&mut self, budget: &Budget, now: Timestamp) {
        *self.status.meters.entry(Meter::Denials.as_str().to_owned()).or_default() += 1;
        if self.used(Meter::Denials) >= budget.denials {
            self.status.stopped.get_or_insert(Stop { meter: Meter::Denials, cap: budget.denials, at: now });
        }
    }

    pub fn count_approved(&mut self, pods: u64) {
        self.status.approved_writes += 1;
        self.status.approved_pods = self.status.approved_pods.saturating_add(pods);
    }

    pub fn uses_of(&self, grant: &Grant) -> u32 {
        let count = self.status.grants.get(&grant.name);
        count.filter(|count| count.until == grant.spec.expires_at).map_or(0, |count| count.uses)
    }

    pub fn use_grant(&mut self, grant: &Grant) {
        let count = GrantCount { uses: self.uses_of(grant) + 1, until: grant.spec.expires_at };
        self.status.grants.insert(grant.name.clone(), count);
    }

    /// The room left on each meter that is four fifths used, for the agent to read.
    pub fn nearly_spent(&self, budget: &Budget) -> Option<String> {
        let low = |meter: Meter| {
            let (cap, used) = (budget.cap(meter)?, self.used(meter));
            (used >= cap - cap / 5).then(|| format!("{} of {cap} {}", cap.saturating_sub(used), meter.as_str()))
        };
        let room: Vec<_> = Meter::ALL.into_iter().filter_map(low).collect();
        (!room.is_empty()).then(|| format!("this run has {} left; past a cap it stops", room.join(" and ")))
    }

    /// Applies a person's command. Closing does not lift a stop, so an orchestrator cannot reset one.
    pub fn obey(&mut self, command: RunCommand, by: &str) -> Result<(), &'static str> {
        if command == RunCommand::Close && self.status.stopped.is_some() {
            return Err("this run is stopped, and only Resume lifts a stop");
        }
        self.status.stopped = None;
        self.status.closed_by = Some(by.to_owned());
        Ok(())
    }
}

#[cfg(test)]
mod tests;
