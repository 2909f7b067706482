//! Carries an entry to its outcome: collects decisions, replays, observes, and mirrors the result.
//!
//! Every step is a compare-and-swap, so stopping at any point and starting over repeats nothing.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{ATTEMPTS, Domain, Mirror, Observation, Readiness, Records, Sent, StoreError};
use crate::gate::{
    Approval, ApprovalStatus, Choice, Entry, Event, Evidence, Execution, FreezeSpec, Grant, GrantSpec, Grantor,
    JOB_WINDOW, LANDING_WINDOW, NoStatus, Outcome, PASS_WINDOW, Run, Settings, Stage, TicketKind, step,
};

const SOONEST_LOOK: SignedDuration = SignedDuration::from_millis(15);
const LATEST_LOOK: SignedDuration = SignedDuration::from_secs(4);
/// How long looking for a write may keep failing before its entry ends unconfirmed.
const LONGEST_SEARCH: SignedDuration = SignedDuration::from_mins(10);
const FREEZE_POLL: SignedDuration = SignedDuration::from_secs(1);

pub struct Settler {
    records: Records,
    domains: Vec<Arc<dyn Domain>>,
    settings: Arc<ArcSwap<Settings>>,
    freezes: Mirror<FreezeSpec>,
    started: Timestamp,
}

enum Next {
    /// The entry has moved, and may move again at once.
    Again,
    WaitUntil(Timestamp),
    Finished,
}

impl Settler {
    pub fn start(records: Records, domains: Vec<Arc<dyn Domain>>, settings: Arc<ArcSwap<Settings>>) -> Self {
        Self { freezes: Mirror::start(records.freezes.clone()), records, domains, settings, started: Timestamp::now() }
    }

    /// Moves the entry as far as it can go. Returns when to call again, unless it is finished.
    /// `seen` is a recent copy, which saves a read.
    pub async fn advance(&self, id: &str, seen: Option<Entry>) -> anyhow::Result<Option<Timestamp>> {
        // An old copy of a parked entry could set its approval back.
        let mut known = seen.filter(|entry| !entry.spec.was_parked());
        for _ in 0..ATTEMPTS {
            let current = match known.take() {
                Some(entry) => Some(entry),
                None => self.records.entries.get(id).await?,
            };
            let Some(mut entry) = current else {
                self.records.approvals.delete(id).await?;
                return Ok(None);
            };
            let wake = match self.move_on(&mut entry).await {
                Ok(Next::Again) => {
                    known = Some(entry);
                    continue;
                }
                Ok(Next::WaitUntil(time)) => Some(time),
                Ok(Next::Finished) => None,
                Err(error) if matches!(error.downcast_ref(), Some(StoreError::Conflict)) => continue,
                Err(error) => return Err(error),
            };
            self.mirror(&entry).await?;
            return Ok(wake);
        }
        anyhow::bail!("the entry kept changing")
    }

    async fn move_on(&self, entry: &mut Entry) -> anyhow::Result<Next> {
        match entry.status.stage {
            Stage::Pending | Stage::Executing => self.carry_out(entry).await,
            Stage::Admitted => self.observe(entry).await,
            Stage::Settled => Ok(Next::Finished),
        }
    }

    /// Stores the event's effect. An event that no longer applies means that someone else moved first.
    async fn apply(&self, entry: &mut Entry, event: Event) -> anyhow::Result<Next> {
        entry.status = step(entry, event, Timestamp::now()).ok_or(StoreError::Conflict)?;
        self.records.entries.swap(entry).await?;
        Ok(Next::Again)
    }

    async fn carry_out(&self, entry: &mut Entry) -> anyhow::Result<Next> {
        let now = Timestamp::now();
        if let Some(approval) = self.records.approvals.get(&entry.name).await? {
            if step(entry, Event::Decided(approval.spec.decisions.clone()), now).is_some() {
                return self.apply(entry, Event::Decided(approval.spec.decisions)).await;
            }
            if let Some(why) = approval.status.undeliverable() {
                return self.apply(entry, Event::never_queued(why)).await;
            }
        }
        let deadline = entry.deadline().context("a waiting entry has no expiry")?;
        let (spec, approved) = (&entry.spec, entry.approved_at().is_some());
        let freezes = self.freezes.all().await?;
        let freeze = freezes
            .iter()
            .find(|freeze| approved && freeze.holds(&spec.actor.username, &spec.action, &spec.blast_radius, now));
        match (freeze, now >= deadline, spec.execution, entry.status.stage) {
            (Some(freeze), true, ..) => {
                self.apply(entry, Event::refused(Outcome::DeniedPolicy, freeze.describe())).await
            }
            (Some(_), false, ..) => Ok(Next::WaitUntil(deadline.min(now + FREEZE_POLL))),
            (None, true, ..) => self.apply(entry, Event::Tick).await,
            (None, false, Execution::Replay, _) if approved => self.replay(entry).await,
            (None, false, Execution::Pass, Stage::Pending) if approved => {
                self.grant_job(entry, now).await?;
                self.apply(entry, Event::Started(None)).await
            }
            _ => Ok(Next::WaitUntil(deadline)),
        }
    }

    async fn grant_job(&self, entry: &Entry, now: Timestamp) -> Result<(), StoreError> {
        let (proposal, approvers) = (&entry.spec, entry.status.decisions.iter());
        let Some(job) = &proposal.job else { return Ok(()) };
        let spec = GrantSpec {
            agent: proposal.actor.username.clone(),
            scopes: std::iter::once(&proposal.action.scope).chain(&proposal.blast_radius.scopes).cloned().collect(),
            expires_at: now + PASS_WINDOW + JOB_WINDOW,
            writes: job.writes,
            max_severity: proposal.blast_radius.severity,
            reason: proposal.action.summary.clone(),
            job: Some(job.clone()),
            grantors: approvers.map(|decision| Grantor { username: decision.by.clone(), groups: vec![] }).collect(),
        };
        self.records.grants.ensure(&mut Grant::new(&entry.name, spec, NoStatus {})).await
    }

    async fn open(&self, entry: &Entry) -> anyhow::Result<(&dyn Domain, Value)> {
        let name = &entry.spec.action.domain;
        let domain = self
            .domains
            .iter()
            .find(|domain| domain.name() == name)
            .with_context(|| format!("no domain {name} here"))?;
        let sealed = entry.spec.payload.as_ref().context("the entry has no payload")?;
        Ok((domain.as_ref(), self.records.vault.unseal(sealed).await?))
    }

    async fn replay(&self, entry: &mut Entry) -> anyhow::Result<Next> {
        let (domain, payload) = self.open(entry).await?;
        match domain.prepare(entry, &payload).await? {
            Readiness::Stale(why) => {
                return self.apply(entry, Event::refused(Outcome::ExecError, format!("stale: {why}"))).await;
            }
            Readiness::Ready(checkpoint) => self.apply(entry, Event::Started(Some(checkpoint))).await?,
        };
        let sent = domain.execute(entry, &payload).await;
        // The replay passed through the gate, which has moved the entry.
        *entry = self.records.entries.get(&entry.name).await?.context("the entry vanished")?;
        if entry.status.stage == Stage::Settled {
            return Ok(Next::Again);
        }
        let event = match (sent?, entry.status.stage) {
            (Sent::Raced, Stage::Executing) => return Ok(Next::Again),
            (Sent::Raced, _) => Event::Bounced,
            (Sent::Refused(why), _) => Event::refused(Outcome::ExecError, why),
            (Sent::Done(evidence), _) => Event::Ended(Outcome::Executed, credit(entry), evidence),
        };
        self.apply(entry, event).await
    }

    async fn observe(&self, entry: &mut Entry) -> anyhow::Result<Next> {
        let now = Timestamp::now();
        let admitted = entry.status.admission.as_ref().context("an admitted entry has no admission")?.at;
        let last_look = now >= admitted + LANDING_WINDOW;
        let look = async {
            let (domain, payload) = self.open(entry).await?;
            domain.observe(entry, &payload, last_look).await
        };
        let observation = match look.await {
            Err(error) if now >= admitted.max(self.started) + LONGEST_SEARCH => {
                Observation::Unknowable(format!("the gate could not look for it: {error}"))
            }
            other => other?,
        };
        let event = match observation {
            Observation::Landed(evidence) => Event::Ended(Outcome::Executed, credit(entry), evidence),
            Observation::Unknowable(why) => {
                Event::Ended(Outcome::Executed, format!("let through; {why}"), Evidence::default())
            }
            Observation::Absent if !last_look => {
                let pause = now.duration_since(admitted).clamp(SOONEST_LOOK, LATEST_LOOK);
                return Ok(Next::WaitUntil((now + pause).min(admitted + LANDING_WINDOW)));
            }
            // A replay that was cut off and certainly never landed is still owed.
            Observation::Absent if entry.spec.was_parked() && entry.spec.execution == Execution::Replay => {
                Event::Bounced
            }
            Observation::Absent => Event::never_landed(),
        };
        self.apply(entry, event).await
    }

    /// Brings a parked entry's run and approval up to date. The approval goes last, and so shows that all is done.
    async fn mirror(&self, entry: &Entry) -> Result<(), StoreError> {
        let Some(mut wanted) = Approval::of(entry) else { return Ok(()) };
        if entry.status.outcome.is_some_and(|outcome| outcome != Outcome::Executed) {
            self.close_question(entry).await?;
        }
        let (status, mut exists) = (ApprovalStatus::mirroring(entry), false);
        let edit = |approval: &mut Approval| {
            exists = true;
            let status = ApprovalStatus { slack: approval.status.slack.clone(), ..status.clone() };
            std::mem::replace(&mut approval.status, status.clone()) != status
        };
        self.records.approvals.update(&entry.name, edit).await?;
        if exists { Ok(()) } else { self.records.approvals.ensure(&mut wanted).await }
    }

    /// Frees the entry's place in its agent's queue. A person's no stands for another timeout.
    async fn close_question(&self, entry: &Entry) -> Result<(), StoreError> {
        let (agent, settings, now) = (&entry.spec.actor.username, self.settings.load_full(), Timestamp::now());
        let withdrawn = entry.status.decisions.iter().any(|decision| decision.decision == Choice::Withdrawn);
        if entry.spec.job.is_some() {
            self.records.grants.delete(&entry.name).await?;
        }
        let edit = |run: &mut Run| {
            let Some(ticket) =
                run.status.tickets.get_mut(&entry.name).filter(|ticket| ticket.kind == TicketKind::Parked)
            else {
                return false;
            };
            if entry.status.outcome == Some(Outcome::DeniedHuman) {
                (ticket.kind, ticket.until) = (TicketKind::Declined, now + settings.approval.timeout.0);
            } else {
                run.status.tickets.forget(&entry.name);
            }
            // Otherwise asking in a loop, with nobody ever asked, would have no bound.
            if withdrawn || entry.status.was_never_queued() {
                run.count_denial(&settings.budget_for(agent), now);
            }
            true
        };
        self.records.runs.update(&Run::name_for(agent), edit).await
    }
}

/// On whose word an executed entry ran.
pub fn credit(entry: &Entry) -> String {
    let decisions: Vec<_> = entry.status.decisions.iter().map(ToString::to_string).collect();
    match (&entry.spec.grant, entry.spec.ruling.verdict) {
        _ if !decisions.is_empty() => decisions.join("; "),
        (Some(grant), _) => format!("granted by {}", grant.by.join(" and ")),
        (None, crate::gate::Verdict::Allow) => "allowed by policy".into(),
        (None, verdict) => format!("audit mode; policy said {}", verdict.as_str()),
    }
}
