//! Turns a verdict into what happens, given the run, the freezes and the grants.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Answer, Assessment, Disposition, InFlight, Request, Rules,
    jobs::{Part, strictest},
};
use crate::gate::{
    Budget, Code, Cost, Finding, Freeze, Grant, Meter, Mode, PolicyInput, Ruling, Run, Stop, Verdict, text::counted,
};

/// Everything in force at one moment, apart from the agent's own run.
pub struct Situation {
    pub rules: Arc<Rules>,
    pub freezes: Arc<Vec<Arc<Freeze>>>,
    pub grants: Arc<Vec<Arc<Grant>>>,
    pub runs: Arc<Vec<Arc<Run>>>,
    pub now: Timestamp,
}

/// One request, assessed and ruled on.
pub struct Case<'a> {
    pub situation: &'a Situation,
    pub agent: &'a str,
    request: &'a dyn Request,
    /// What the write is to a job that the agent has begun.
    pub part: Option<Part>,
    pub assessment: Assessment,
    pub ruling: Ruling,
    pub mode: Mode,
    pub budget: Budget,
}

pub enum Route<'a> {
    /// Let through, against the run's caps.
    Charged,
    Granted(&'a Grant),
    /// Let through at no cost, since it winds up a job.
    Free,
    Park,
    Refuse(Disposition),
    /// This write would pass a cap, and so ends the run.
    Exhaust(Stop),
    /// The run had already stopped.
    Stopped(Stop),
}

impl Situation {
    pub fn case<'a>(&'a self, request: &'a dyn Request, run: &Run) -> Case<'a> {
        let others = self.runs.iter().map(Arc::as_ref).filter(|other| other.name != run.name);
        let tickets = others.chain([run]).flat_map(|run| run.status.tickets.live(self.now));
        let in_flight: InFlight<'_> = tickets.flat_map(|ticket| &ticket.disrupts).map(String::as_str).collect();
        let mut assessment = request.assess(&in_flight);

        let earlier = run.used(Meter::Pods).saturating_add(run.status.approved_pods);
        if earlier > 0 && run.is_open(self.now) {
            let message = format!("this run has already disrupted {}", counted(earlier, "pods"));
            assessment.radius.findings.push(Finding { code: Code::ALREADY_DISRUPTED.into(), message });
        }

        let (settings, actor) = (&self.rules.settings, request.actor());
        let input = PolicyInput {
            cluster: &settings.cluster_name,
            actor,
            action: &assessment.action,
            blast_radius: &assessment.radius,
        };
        let (part, mode) = (Part::of(&assessment, run, self.now), settings.mode_for(&actor.username));
        assessment.winds_up = part.as_ref().is_some_and(|part| part.free);
        let plan = assessment.starts.as_ref();
        if mode == Mode::Enforce && plan.is_some_and(|plan| !run.status.jobs.has_room_for(plan.steps.len())) {
            assessment.refusal.get_or_insert("this agent has too many unfinished jobs to start another".into());
        }
        let forecast = plan.into_iter().flat_map(|plan| &plan.forecast);
        let steps = forecast
            .map(|(action, blast_radius)| self.rules.rule(&PolicyInput { action, blast_radius, ..input }, self.now));
        let ruling = match &assessment.refusal {
            Some(reason) => Ruling::because(Verdict::Deny, reason),
            None if assessment.winds_up => Ruling::because(Verdict::Allow, "it records how a job that had begun ended"),
            None => steps.fold(self.rules.rule(&input, self.now), strictest),
        };
        let agent = &actor.username;
        Case { situation: self, agent, assessment, ruling, mode, request, part, budget: settings.budget_for(agent) }
    }
}

impl<'a> Case<'a> {
    pub fn cost(&self) -> Cost {
        let cost = Cost::of(&self.assessment.action, &self.assessment.radius);
        // A job's pods are counted by the steps that disrupt them.
        if self.assessment.starts.is_some() { Cost { pods: 0, ..cost } } else { cost }
    }

    /// The refusal that no approval or grant overrides, if there is one.
    pub fn bar(&self) -> Option<Disposition> {
        let Assessment { action, radius, refusal, winds_up, .. } = &self.assessment;
        if refusal.is_none() && (self.mode == Mode::Audit || *winds_up) {
            return None;
        }
        if self.ruling.verdict == Verdict::Deny {
            let reasons = self.ruling.why();
            return Some(Disposition::Denied(if reasons.is_empty() { "policy denies this".into() } else { reasons }));
        }
        if !self.budget.allowed_systems.is_empty()
            && let Some(stray) = self.cost().stray_system(&self.budget)
        {
            let allowed = self.budget.allowed_systems.join(", ");
            return Some(Disposition::Denied(format!(
                "this agent may write only to {allowed}, and this reaches {stray}"
            )));
        }
        let freeze = self
            .situation
            .freezes
            .iter()
            .find(|freeze| freeze.holds(self.agent, action, radius, self.situation.now))?;
        Some(Disposition::Frozen(freeze.describe()))
    }

    /// Where a new proposal goes. `prepaid` says that the run was charged for it already.
    pub fn route(&self, run: &Run, prepaid: bool) -> Route<'a> {
        let now = self.situation.now;
        let bar = self.bar();
        match (&run.status.stopped, bar) {
            (_, None) if self.assessment.winds_up => Route::Free,
            (_, None) if self.mode == Mode::Audit => Route::Charged,
            (_, None) if prepaid && self.ruling.verdict == Verdict::Allow => Route::Charged,
            // What a person approved as a whole runs to its end.
            (Some(_), None) if let Some(grant) = self.job_grant(run) => Route::Granted(grant),
            (Some(stop), _) => Route::Stopped(stop.clone()),
            (None, Some(refusal)) => Route::Refuse(refusal),
            (None, None) => match (self.grant(run), self.ruling.verdict) {
                (Some(grant), _) => Route::Granted(grant),
                (None, Verdict::Allow) => {
                    run.overrun(&self.cost(), &self.budget, now).map_or(Route::Charged, Route::Exhaust)
                }
                (None, _) => self.park(run),
            },
        }
    }

    /// The grant of the approved job that this write is a step of.
    pub fn job_grant(&self, run: &Run) -> Option<&'a Grant> {
        self.grant(run).filter(|grant| grant.spec.job.is_some())
    }

    /// The grant to use. An approved job's steps use theirs even when allowed, so that no cap cuts the job short.
    fn grant(&self, run: &Run) -> Option<&'a Grant> {
        let Assessment { action, radius, .. } = &self.assessment;
        self.situation.grants.iter().map(Arc::as_ref).find(|grant| {
            let is_its_step = self.part.as_ref().is_some_and(|part| part.is_within(grant, self.request, radius));
            (self.ruling.verdict == Verdict::RequireApproval || grant.spec.job.is_some())
                && run.uses_of(grant) < grant.spec.writes
                && grant.covers(self.agent, action, radius, &self.ruling, is_its_step, self.situation.now)
        })
    }

    fn park(&self, run: &Run) -> Route<'a> {
        let most = self.situation.rules.settings.approval.max_open;
        if run.status.tickets.open_questions(self.situation.now) < most {
            return Route::Park;
        }
        let reason =
            format!("this needs approval, and this agent already has {most} requests waiting, the most allowed");
        Route::Refuse(Disposition::Denied(reason))
    }

    pub fn expiry(&self) -> Timestamp {
        self.situation.now + self.situation.rules.settings.approval.timeout.0
    }

    pub fn disposition(&self, route: &Route<'_>, run: &Run) -> Disposition {
        match route {
            Route::Charged | Route::Granted(_) | Route::Free => Disposition::Allowed,
            Route::Park => {
                Disposition::Parked { expires_at: self.expiry(), execution: self.assessment.execution, approved: false }
            }
            Route::Refuse(refusal) => refusal.clone(),
            Route::Exhaust(stop) | Route::Stopped(stop) => Disposition::Exhausted {
                stop: stop.clone(),
                run: run.status.id.clone(),
                touched: run.status.touched.clone(),
            },
        }
    }

    pub fn answer(self, disposition: Disposition, id: Option<String>) -> Answer {
        let Assessment { action, radius, .. } = self.assessment;
        Answer { disposition, id, action, radius, ruling: self.ruling, warning: None }
    }
}
