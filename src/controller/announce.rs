//! Turns newly written lines into Kubernetes Events and counts, so that a restart repeats neither.

use std::time::Duration;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Client, Resource,
    core::{ApiResource, DynamicObject},
    runtime::events::EventType,
};
use tokio::sync::mpsc;

use super::metrics::Metrics;
use crate::{
    gate::{ApprovalSpec, Choice, Decision, Outcome, Proposal, Run, RunSpec},
    k8s::events::Events,
    ledger::{Line, ReadError, Reader, names},
    store::cluster::resource,
};

/// Notices beyond this backlog are dropped.
const BACKLOG: usize = 256;
/// An Event of that time would have expired by now. A rotation also repeats old lines.
const OLD_NEWS: SignedDuration = SignedDuration::from_hours(1);
/// An approval is created just after its entry, so the first look can be too early.
const LOOKS: [u64; 4] = [0, 50, 250, 1500];

struct Notice {
    kind: ApiResource,
    name: String,
    /// Events that differ only in their note are merged, unless this differs too.
    part: Option<String>,
    type_: EventType,
    reason: String,
    note: String,
}

pub struct Announcer {
    notices: mpsc::Sender<Notice>,
    metrics: Metrics,
}

impl Announcer {
    pub fn start(client: Client, events: Events, metrics: Metrics) -> Self {
        let (notices, mut backlog) = mpsc::channel::<Notice>(BACKLOG);
        let located = futures::stream::poll_fn(move |context| backlog.poll_recv(context))
            .map(move |notice| locate(client.clone(), notice))
            .buffered(8);
        tokio::spawn(located.for_each(move |found| {
            if let Some((about, notice)) = found {
                events.publish(about, notice.type_, &notice.reason, &notice.note);
            }
            std::future::ready(())
        }));
        Self { notices, metrics }
    }

    pub fn announce(&self, lines: &[u8]) {
        let recent = Timestamp::now() - OLD_NEWS;
        let _ = Reader::new(lines).for_each(|line| {
            if let Some(outcome) = line.outcome.filter(|_| line.event == names::SETTLED) {
                self.metrics.outcome(outcome).inc();
            } else if line.event == names::GAP {
                tracing::error!(reason = %line.reason, "lines are missing from the ledger");
                self.metrics.gaps.inc();
            } else if line.event == names::RUN_STOPPED && line.at > recent {
                self.metrics.stopped_runs.inc();
            }
            if let Some(notice) = notice(line).filter(|_| line.at > recent) {
                let _ = self.notices.try_send(notice);
            }
            Ok::<_, ReadError>(())
        });
    }
}

/// `kubectl describe` finds an object's Events by its uid.
async fn locate(client: Client, notice: Notice) -> Option<(ObjectReference, Notice)> {
    let api = Api::<DynamicObject>::all_with(client, &notice.kind);
    for pause in LOOKS {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        if let Ok(object) = api.get_metadata(&notice.name).await {
            return Some((
                ObjectReference { field_path: notice.part.clone(), ..object.object_ref(&notice.kind) },
                notice,
            ));
        }
    }
    None
}

fn notice(line: &Line<'_>) -> Option<Notice> {
    let (agent, summary, why) = (&line.actor.username, &line.action.summary, &line.reason);
    let on_approval = |type_, reason: &str, note| Notice {
        kind: resource::<ApprovalSpec>(),
        name: line.id.to_string(),
        part: None,
        type_,
        reason: reason.to_owned(),
        note,
    };
    Some(match (line.event.as_ref(), line.expires_at, line.outcome) {
        (names::PROPOSED, Some(expiry), _) => {
            let radius = line.body::<Proposal>().ok()?.blast_radius;
            on_approval(
                EventType::Normal,
                "Parked",
                format!("{agent} asks to {summary}: {radius}; expires at {expiry:.0}"),
            )
        }
        (names::DECIDED, ..) => {
            let decision = line.body::<Decision>().ok()?;
            let part = (decision.decision == Choice::Approved).then(|| format!("spec.decisions{{{}}}", decision.by));
            Notice { part, ..on_approval(EventType::Normal, "Decided", decision.to_string()) }
        }
        (names::SETTLED, Some(_), Some(outcome)) => {
            let (type_, reason) = match outcome {
                Outcome::Executed => (EventType::Normal, "Executed"),
                Outcome::DeniedHuman => (EventType::Normal, "Denied"),
                Outcome::ExecError => (EventType::Warning, "Failed"),
                Outcome::TimedOut => (EventType::Warning, "TimedOut"),
                Outcome::DeniedPolicy | Outcome::BlastRadiusExhausted => (EventType::Warning, "DeniedByPolicy"),
            };
            on_approval(type_, reason, format!("{summary}: {why}"))
        }
        (names::SETTLED, None, Some(Outcome::DeniedPolicy)) => Notice {
            kind: resource::<Proposal>(),
            ..on_approval(EventType::Warning, "DeniedByPolicy", format!("{agent} may not {summary}: {why}"))
        },
        (names::RUN_STOPPED, ..) => Notice {
            kind: resource::<RunSpec>(),
            name: Run::name_for(agent),
            part: Some(format!("run {}", line.run)),
            ..on_approval(
                EventType::Warning,
                "RunStopped",
                format!("{agent} is stopped until a person resumes it: {why}"),
            )
        },
        _ => return None,
    })
}
