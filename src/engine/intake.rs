//! Answers an agent's request. Its record is stored before the answer is given.
//!
//! Every proposal of one agent passes through a compare-and-swap on that agent's run. That makes
//! caps exact and entry names unique across replicas, with no lock service and no leader.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::OwnedMutexGuard;

use super::{
    ATTEMPTS, Answer, Disposition, Mirror, Records, Request, Rules, StoreError,
    by_agent::ByAgent,
    jobs::JobTurn,
    rejoin::Rejoined,
    routing::{Case, Route, Situation},
    throttle::Throttle,
};
use crate::gate::{
    Admission, Approval, Entry, Evidence, FreezeSpec, GrantSpec, LANDING_WINDOW, Mode, Outcome, Progress, Proposal,
    Run, RunSpec, Ticket, TicketKind,
};

/// How soon a client or a server repeats a refused request of its own accord.
const ECHO: SignedDuration = SignedDuration::from_secs(2);

/// This process's turn at an agent's run, with the version that it last wrote.
pub(super) type Turn = OwnedMutexGuard<Option<Run>>;

pub struct Intake {
    pub(super) records: Records,
    pub(super) rules: Arc<ArcSwap<Rules>>,
    pub(super) throttle: Throttle,
    freezes: Mirror<FreezeSpec>,
    grants: Mirror<GrantSpec>,
    runs: Mirror<RunSpec>,
    turns: ByAgent<Arc<tokio::sync::Mutex<Option<Run>>>>,
}

impl Intake {
    pub fn start(records: Records, rules: Arc<ArcSwap<Rules>>) -> Self {
        Self {
            freezes: Mirror::start(records.freezes.clone()),
            grants: Mirror::start(records.grants.clone()),
            runs: Mirror::start(records.runs.clone()),
            turns: ByAgent::default(),
            throttle: Throttle::new(records.runs.clone()),
            records,
            rules,
        }
    }

    async fn situation(&self) -> Result<Situation, StoreError> {
        Ok(Situation {
            rules: self.rules.load_full(),
            freezes: self.freezes.all().await?,
            grants: self.grants.all().await?,
            runs: self.runs.all().await?,
            now: Timestamp::now(),
        })
    }

    /// What `submit` would answer. Stores and charges nothing.
    pub async fn preview(&self, request: &dyn Request) -> Result<Answer, StoreError> {
        let (situation, agent) = (self.situation().await?, &request.actor().username);
        let (known, unstarted) = (situation.runs.iter().find(|run| run.spec.agent == *agent), Run::default());
        let remembered = known.map_or(&unstarted, Arc::as_ref);
        let case = situation.case(request, remembered);
        let ticket = remembered.status.tickets.find(&case.assessment.action.digest, "", situation.now);
        if let Some(ticket) = ticket.filter(|ticket| ticket.kind == TicketKind::Declined && case.mode == Mode::Enforce)
            && let Some(entry) = self.records.entries.get(&ticket.id).await?
        {
            return Ok(case.answer(Disposition::Declined(entry.status.reason), Some(entry.name)));
        }
        let run = if remembered.is_open(situation.now) { remembered } else { &unstarted };
        let disposition = case.disposition(&case.route(run, false), run);
        Ok(case.answer(disposition, None))
    }

    pub async fn submit(&self, request: &dyn Request) -> Result<Answer, StoreError> {
        for attempt in 0..ATTEMPTS {
            let turn =
                self.turns.with(&request.actor().username, |turn| Arc::strong_count(turn) == 1, |turn| turn.clone());
            match self.try_submit(request, turn.lock_owned().await).await {
                Err(StoreError::Conflict) => tokio::time::sleep(Duration::from_millis(attempt.min(10) as u64)).await,
                done => return self.follow_job(&request.actor().username, done?).await,
            }
        }
        Err(StoreError::Conflict)
    }

    async fn try_submit(&self, request: &dyn Request, mut turn: Turn) -> Result<(Answer, Option<JobTurn>), StoreError> {
        let agent = &request.actor().username;
        // Taken out, so that any failure from here on makes the next turn read the store.
        // A stopped run is not written, so only a read shows whether it has been resumed.
        let mut run = match turn.take().filter(|run| run.status.stopped.is_none()) {
            Some(run) => run,
            None => self.records.runs.get(&Run::name_for(agent)).await?.unwrap_or_else(|| Run::first(agent)),
        };
        let situation = self.situation().await?;
        run.touch(&situation.rules.settings.budget_for(agent), situation.now);
        let case = situation.case(request, &run);
        if let Some((disposition, id)) = case.held(&run).filter(|_| request.replays().is_none()) {
            // Only a write shows that this copy of the run is current.
            self.commit(&mut run, &mut turn).await?;
            return Ok(case.conclude(disposition, Some(id)));
        }
        match self.rejoin(request, &case, &mut run, &mut turn).await? {
            Rejoined::Answered(disposition, id) => Ok(case.conclude(disposition, Some(id))),
            Rejoined::New { unwritten } => self.propose(request, case, run, turn, unwritten).await,
        }
    }

    /// Writes the run, and keeps the new version for the next turn.
    pub(super) async fn commit(&self, run: &mut Run, turn: &mut Turn) -> Result<(), StoreError> {
        let runs = &self.records.runs;
        if run.version.is_empty() {
            runs.create(run).await?
        } else {
            runs.swap(run).await?
        }
        **turn = Some(run.clone());
        Ok(())
    }

    /// Makes a new proposal: the charge, then the entry, then the approval.
    /// `unwritten` is this request's own ticket, left by an attempt that has not written its entry.
    async fn propose(
        &self,
        request: &dyn Request,
        case: Case<'_>,
        mut run: Run,
        mut turn: Turn,
        unwritten: Option<Ticket>,
    ) -> Result<(Answer, Option<JobTurn>), StoreError> {
        let route = case.route(&run, unwritten.as_ref().is_some_and(|ticket| ticket.kind == TicketKind::Admitted));
        let disposition = case.disposition(&route, &run);
        let Some(id) = book(&case, &route, &mut run, unwritten) else {
            drop(turn);
            self.throttle.count(case.agent).await;
            return Ok(case.conclude(disposition, None));
        };
        self.commit(&mut run, &mut turn).await?;
        drop(turn);

        let mut entry = new_entry(&id, request, &case, &route, &disposition, &run);
        if entry.status.outcome.is_none_or(|outcome| outcome == Outcome::Executed) {
            self.records.vault.attach(&id, &mut entry.spec, request.material(), case.situation.now).await?;
        }
        self.records.entries.create(&mut entry).await?;
        if let Some(mut approval) = Approval::of(&entry) {
            self.records.approvals.ensure(&mut approval).await?;
        }
        let metered = matches!(route, Route::Charged) && case.mode == Mode::Enforce;
        let warning = metered.then(|| run.nearly_spent(&case.budget)).flatten();
        let (answer, job) = case.conclude(disposition, Some(id));
        Ok((Answer { warning, ..answer }, job))
    }
}

impl Case<'_> {
    pub(super) fn ticket(&self, id: &str, kind: TicketKind) -> Ticket {
        let (assessment, now) = (&self.assessment, self.situation.now);
        let (key, until, disrupts) = match kind {
            TicketKind::Admitted => (&assessment.attempt, now + LANDING_WINDOW, assessment.disrupts.clone()),
            TicketKind::Refused => (&assessment.action.digest, now + ECHO, vec![]),
            TicketKind::Parked | TicketKind::Declined => {
                (&assessment.action.digest, self.expiry() + 2 * crate::gate::PASS_WINDOW, vec![])
            }
        };
        let base = assessment.base.clone().filter(|_| matches!(kind, TicketKind::Refused | TicketKind::Admitted));
        Ticket { key: key.clone(), id: id.to_owned(), kind, until, disrupts, base, charged_pods: None }
    }

    /// `progress`, once the write has been let through.
    pub(super) fn ended_if_unobservable(&self, progress: Progress) -> Progress {
        if !self.assessment.unobservable {
            return progress;
        }
        progress.settled(
            Outcome::Executed,
            "let through; it leaves nothing to observe",
            Evidence::default(),
            self.situation.now,
        )
    }

    pub(super) fn admission(&self, revision: &str) -> Admission {
        let (attempt, follows) = (self.assessment.attempt.clone(), self.assessment.follows.clone());
        Admission { at: self.situation.now, attempt, follows, revision: revision.to_owned(), superseded_at: None }
    }
}

/// Enters the route on the run. Returns the entry's name, unless the attempt is only counted.
fn book(case: &Case<'_>, route: &Route<'_>, run: &mut Run, unwritten: Option<Ticket>) -> Option<String> {
    let (assessment, now) = (&case.assessment, case.situation.now);
    let kind = match route {
        Route::Stopped(_) => return None,
        Route::Charged | Route::Granted(_) | Route::Free => TicketKind::Admitted,
        Route::Park => TicketKind::Parked,
        Route::Refuse(_) | Route::Exhaust(_) => TicketKind::Refused,
    };
    if let Some(ticket) = unwritten.filter(|ticket| ticket.kind == kind) {
        run.status.tickets.add(Ticket { charged_pods: ticket.charged_pods, ..case.ticket(&ticket.id, kind) }, now);
        return Some(ticket.id);
    }
    match route {
        Route::Charged => run.charge(&case.cost(), &case.budget),
        Route::Granted(grant) => {
            run.use_grant(grant);
            run.count_approved(case.cost().pods);
        }
        Route::Refuse(_) => run.count_denial(&case.budget, now),
        Route::Exhaust(stop) => run.status.stopped = Some(stop.clone()),
        Route::Free | Route::Park | Route::Stopped(_) => {}
    }
    if let (TicketKind::Admitted, Some(part)) = (kind, &case.part) {
        part.book(run, now);
    }
    let id = run.name_entry(&assessment.action);
    if kind == TicketKind::Admitted {
        run.status.tickets.landed(&assessment.landed);
    }
    let may_repeat = match kind {
        TicketKind::Admitted => !assessment.unobservable,
        TicketKind::Refused => assessment.echoes || assessment.base.is_some(),
        TicketKind::Parked | TicketKind::Declined => true,
    };
    if may_repeat {
        let charged_pods = matches!(route, Route::Charged).then(|| case.cost().pods);
        run.status.tickets.add(Ticket { charged_pods, ..case.ticket(&id, kind) }, now);
    }
    Some(id)
}

fn new_entry(
    id: &str,
    request: &dyn Request,
    case: &Case<'_>,
    route: &Route<'_>,
    disposition: &Disposition,
    run: &Run,
) -> Entry {
    let (assessment, rules, now) = (&case.assessment, &case.situation.rules, case.situation.now);
    let refused = |outcome, reason: &str| Progress::default().settled(outcome, reason, Evidence::confirmed([]), now);
    let status = match disposition {
        Disposition::Allowed => case.ended_if_unobservable(Progress::admitted(case.admission(&run.version))),
        Disposition::Parked { .. } => Progress::default(),
        Disposition::Denied(reason) | Disposition::Declined(reason) | Disposition::Frozen(reason) => {
            refused(Outcome::DeniedPolicy, reason)
        }
        Disposition::Exhausted { stop, .. } => refused(
            Outcome::BlastRadiusExhausted,
            &format!("the run reached its cap of {} {}", stop.cap, stop.meter.as_str()),
        ),
    };
    let asked_policy = assessment.refusal.is_none() && !assessment.winds_up;
    let spec = Proposal {
        cluster: rules.settings.cluster_name.clone(),
        actor: request.actor().clone(),
        action: assessment.action.clone(),
        blast_radius: assessment.radius.clone(),
        run: run.status.id.clone(),
        proposed_at: now,
        expires_at: matches!(route, Route::Park).then(|| case.expiry()),
        mode: case.mode,
        ruling: case.ruling.clone(),
        policy_hash: if asked_policy { rules.policy.hash().to_owned() } else { String::new() },
        execution: assessment.execution,
        job: assessment.starts.as_ref().filter(|_| matches!(route, Route::Park)).map(|plan| plan.job.clone()),
        grant: if let Route::Granted(grant) = route { Some(grant.as_use()) } else { None },
        payload: None,
        reverse: None,
    };
    Entry::new(id, spec, status)
}
