//! Requests that belong to an entry that exists: repeats, passes and replays.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    Disposition, Intake, Request, StoreError,
    intake::Turn,
    routing::{Case, Route},
};
use crate::gate::{
    Admission, Approval, Entry, Event, Execution, Grant, LANDING_WINDOW, Mode, Outcome, Proposal, Run, Stage, Ticket,
    TicketKind, Verdict, step,
};

/// A review this long after the admission is the client's own retry, which can land later still.
const RETRY: SignedDuration = SignedDuration::from_secs(1);
/// An update whose target has changed is the server's next try at a lost race only this soon after its last try,
const LONGEST_LAP: SignedDuration = SignedDuration::from_secs(2);
/// and this soon after its first.
const LONGEST_RACE: SignedDuration = SignedDuration::from_secs(5);
/// Retries keep one entry open for this long, and then make another.
const LONGEST_RETRYING: SignedDuration = SignedDuration::from_mins(10);

pub enum Rejoined {
    Answered(Disposition, String),
    New { unwritten: Option<Ticket> },
}

impl Rejoined {
    /// The attempt that left `ticket` stopped short of its entry, which this one has to write.
    fn unwritten(ticket: Ticket, run: &mut Run) -> Self {
        run.status.tickets.forget(&ticket.id);
        Self::New { unwritten: Some(ticket) }
    }
}

impl Case<'_> {
    /// Whether this update, though it sets the same values, does more than the one that was admitted and charged.
    fn outgrows(&self, admitted: &Proposal) -> bool {
        let (now, was) = (&self.assessment, &admitted.blast_radius);
        let asks_more = self.ruling.verdict != Verdict::Allow
            && (admitted.ruling.verdict == Verdict::Allow || now.radius.severity > was.severity);
        // Pods come and go between two reviews, so more of them count only when the change itself differs.
        let costs_more =
            now.action.changes != admitted.action.changes && now.radius.pods_disrupted() > was.pods_disrupted();
        now.follows.is_some() && (asks_more || costs_more)
    }
}

impl Intake {
    pub(super) async fn rejoin(
        &self,
        request: &dyn Request,
        case: &Case<'_>,
        run: &mut Run,
        turn: &mut Turn,
    ) -> Result<Rejoined, StoreError> {
        if let Some(id) = request.replays() {
            return self.check_replay(id, request, case, run, turn).await;
        }
        let (assessment, tickets, now) = (&case.assessment, &run.status.tickets, case.situation.now);
        if let Some(ticket) = tickets.echoed(&assessment.action.digest, assessment.base.as_deref(), now).cloned()
            && let Route::Refuse(refusal) = case.route(run, false)
        {
            return Ok(match self.records.entries.get(&ticket.id).await? {
                Some(_) => Rejoined::Answered(refusal, ticket.id),
                None => Rejoined::unwritten(ticket, run),
            });
        }
        let found = tickets.find(&assessment.action.digest, &assessment.attempt, now).cloned();
        let ticket = match (found, case.bar()) {
            // An earlier try may have left a question about this step, which the job's approval has answered.
            (Some(ticket), None) if ticket.kind == TicketKind::Parked && case.job_grant(run).is_some() => {
                return Ok(Rejoined::New { unwritten: None });
            }
            (Some(ticket), None) if ticket.kind == TicketKind::Admitted || case.mode == Mode::Enforce => ticket,
            _ => return Ok(Rejoined::New { unwritten: None }),
        };
        let is_for_its_job = |grant: &Arc<Grant>| grant.spec.job.is_some() && grant.spec.agent == case.agent;
        if ticket.kind == TicketKind::Parked && case.situation.grants.iter().any(is_for_its_job) {
            // This copy of the run may be from before the job began, which only a write would show.
            self.commit(run, turn).await?;
        }
        let Some(mut entry) = self.records.entries.get(&ticket.id).await? else {
            return Ok(Rejoined::unwritten(ticket, run));
        };
        if let Some(disposition) = self.join(&mut entry, request, case, run, turn).await? {
            return Ok(Rejoined::Answered(disposition, ticket.id));
        }
        // If a superseded write proves not to have landed, its ticket is what gets its charge back.
        if entry.status.admission.is_none_or(|admission| admission.superseded_at.is_none()) {
            run.status.tickets.forget(&ticket.id);
        }
        Ok(Rejoined::New { unwritten: None })
    }

    /// The answer that `entry` gives to a repeat of its request, unless the repeat is a new proposal.
    async fn join(
        &self,
        entry: &mut Entry,
        request: &dyn Request,
        case: &Case<'_>,
        run: &mut Run,
        turn: &mut Turn,
    ) -> Result<Option<Disposition>, StoreError> {
        let now = case.situation.now;
        let gate_replays = entry.spec.was_parked() && entry.spec.execution == Execution::Replay;
        let waiting = entry.deadline().filter(|deadline| now < *deadline);
        let parked = |entry: &Entry, expires_at| {
            Some(Disposition::Parked {
                expires_at,
                execution: entry.spec.execution,
                approved: entry.status.stage != Stage::Pending,
            })
        };
        Ok(match (entry.status.stage, entry.status.outcome, waiting) {
            (Stage::Pending, _, Some(deadline)) => {
                // The attempt that parked it may have stopped short of this.
                if let Some(mut approval) = Approval::of(entry) {
                    self.records.approvals.ensure(&mut approval).await?;
                }
                parked(entry, deadline)
            }
            (Stage::Executing | Stage::Admitted, ..) if gate_replays => parked(entry, waiting.unwrap_or(now)),
            (Stage::Executing, _, Some(_)) => {
                self.readmit(entry, request, case, run, turn).await?.is_none().then_some(Disposition::Allowed)
            }
            (Stage::Admitted, ..) => {
                self.review_again(entry, request, case, run, turn).await?.then_some(Disposition::Allowed)
            }
            (_, Some(Outcome::Executed), _) if case.assessment.continues => Some(Disposition::Allowed),
            (_, Some(Outcome::DeniedHuman), _) => Some(Disposition::Declined(entry.status.reason.clone())),
            _ => None,
        })
    }

    /// Whether this is the admitted request once more. If so, the entry waits for it afresh.
    async fn review_again(
        &self,
        entry: &mut Entry,
        request: &dyn Request,
        case: &Case<'_>,
        run: &mut Run,
        turn: &mut Turn,
    ) -> Result<bool, StoreError> {
        let now = case.situation.now;
        let is_same = |was: &&mut Admission| {
            was.attempt == case.assessment.attempt && was.superseded_at.is_none() && !case.outgrows(&entry.spec)
        };
        let Some(admission) = entry.status.admission.as_mut().filter(is_same) else {
            return Ok(false);
        };
        let mut moved = false;
        if let Some(ticket) = run.status.tickets.get_mut(&entry.name).filter(|_| case.assessment.follows.is_some()) {
            moved = ticket.base != case.assessment.base;
            // It may have landed and been taken back while nothing observed it, and this would then be a free write.
            if moved && now > (admission.at + LONGEST_LAP).min(ticket.until - LANDING_WINDOW + LONGEST_RACE) {
                // Another replica may have let this very version through, which only a write would show.
                self.commit(run, turn).await?;
                admission.superseded_at.clone_from(&case.assessment.base);
                self.records.entries.swap(entry).await?;
                return Ok(false);
            }
            ticket.base.clone_from(&case.assessment.base);
        }
        let admitted_again = case.admission(&admission.revision);
        let (is_retry, overtaken) = (now > admission.at + RETRY, admission.follows != case.assessment.follows);
        // The ticket lasts as long as the entry waits, or a later retry would land and count for two entries.
        let renews = is_retry
            && !moved
            && now < entry.spec.proposed_at + LONGEST_RETRYING
            && matches!(case.route(run, true), Route::Charged | Route::Granted(_));
        if let Some(ticket) = run.status.tickets.get_mut(&entry.name).filter(|_| renews) {
            ticket.until = now + LANDING_WINDOW;
        }
        // Another replica may have seen an update land and be taken back, which only a write would show.
        if renews || case.assessment.follows.is_some() {
            self.commit(run, turn).await?;
        }
        if (is_retry || overtaken || moved)
            && let Some(next) = step(entry, Event::Admitted(admitted_again), now)
        {
            if overtaken {
                // Another writer got in first, and undo must lead back to that writer's values.
                self.records.vault.attach(&entry.name, &mut entry.spec, request.material(), now).await?;
            }
            entry.status = next;
            self.records.entries.swap(entry).await?;
        }
        Ok(true)
    }

    async fn check_replay(
        &self,
        id: &str,
        request: &dyn Request,
        case: &Case<'_>,
        run: &mut Run,
        turn: &mut Turn,
    ) -> Result<Rejoined, StoreError> {
        let entry = self.records.entries.get(id).await?;
        let theirs = entry.filter(|e| {
            e.spec.actor.username == case.agent && e.spec.was_parked() && e.spec.execution == Execution::Replay
        });
        let disposition = match theirs {
            Some(mut entry) if entry.status.stage == Stage::Executing => {
                self.readmit(&mut entry, request, case, run, turn).await?.unwrap_or(Disposition::Allowed)
            }
            Some(entry)
                if entry.status.admission.as_ref().is_some_and(|was| was.attempt == case.assessment.attempt)
                    && entry.status.stage == Stage::Admitted =>
            {
                Disposition::Allowed
            }
            _ => Disposition::Denied("this request claims an approval that is not being executed".into()),
        };
        Ok(Rejoined::Answered(disposition, id.to_owned()))
    }

    /// Checks an approved action again at the moment that it runs. Admits it, or ends its entry and says why.
    async fn readmit(
        &self,
        entry: &mut Entry,
        request: &dyn Request,
        case: &Case<'_>,
        run: &mut Run,
        turn: &mut Turn,
    ) -> Result<Option<Disposition>, StoreError> {
        let (assessment, now) = (&case.assessment, case.situation.now);
        let stale = |why: String| (Outcome::ExecError, Disposition::Denied(format!("stale: {why}")));
        let objection = if assessment.action.digest != entry.spec.action.digest {
            Some(stale("it would no longer make the change that was approved".into()))
        } else {
            let barred = case.bar().map(|bar| (Outcome::DeniedPolicy, bar));
            barred.or_else(|| entry.spec.blast_radius.exceeded_by(&assessment.radius).map(stale))
        };
        let event = match &objection {
            Some((outcome, Disposition::Denied(reason) | Disposition::Frozen(reason))) => {
                Event::refused(*outcome, reason)
            }
            _ => Event::Admitted(case.admission(&entry.version)),
        };
        let Some(next) = step(entry, event, now) else {
            return Ok(Some(Disposition::Denied("the approval has lapsed".into())));
        };
        entry.status = next;
        if objection.is_none() {
            if run.status.tickets.get_mut(&entry.name).is_none_or(|ticket| ticket.kind == TicketKind::Parked) {
                run.count_approved(case.cost().pods);
            }
            case.part.iter().for_each(|part| part.book(run, now));
            run.status.tickets.forget(&entry.name);
            run.status.tickets.add(case.ticket(&entry.name, TicketKind::Admitted), now);
            self.commit(run, turn).await?;
            // Generated names and old values are those of this request, not of the parked one.
            self.records.vault.attach(&entry.name, &mut entry.spec, request.material(), now).await?;
            entry.status = case.ended_if_unobservable(std::mem::take(&mut entry.status));
        }
        self.records.entries.swap(entry).await?;
        Ok(objection.map(|(_, refusal)| refusal))
    }
}
