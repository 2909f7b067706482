//! The settler's side of a hosted domain: it runs approved acts, and ends those whose process was lost.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;

use super::{Act, Host, LONGEST_ACT, domain};
use crate::{
    engine::{Assessment, Disposition, Domain, InFlight, Material, Observation, Readiness, Request, Sent},
    gate::{Actor, Entry},
};

const LAST_REPORT: Duration = Duration::from_mins(1);

/// Not a fault: another task or process has the entry in hand.
#[derive(Debug, thiserror::Error)]
#[error("the process that made the call never reported its result")]
pub struct Elsewhere;

/// A domain whose approved acts the gate runs itself, from what it stored.
#[async_trait]
pub trait Replayable: Send + Sync {
    fn domain(&self) -> &'static str;
    /// The stored act, assessed as things stand now. The inner error says how it has gone stale.
    /// The outer one means "try again later", and [`Elsewhere`] leaves the act to another process.
    async fn reopen(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Result<Box<dyn Act>, String>>;
}

pub struct Hosted {
    name: &'static str,
    replayer: Option<(Arc<Host>, Arc<dyn Replayable>)>,
}

impl Hosted {
    /// Every hosted domain. Entries of each are decided and timed out here, but only `replayable` ones are run.
    pub fn all(host: Option<&Arc<Host>>, replayable: &[Arc<dyn Replayable>]) -> Vec<Arc<dyn Domain>> {
        let hosted = |name| {
            let found = replayable.iter().find(|candidate| candidate.domain() == name);
            Arc::new(Self { name, replayer: host.cloned().zip(found.cloned()) }) as _
        };
        domain::ALL.map(hosted).into()
    }
}

struct Replay<'a> {
    act: &'a dyn Act,
    id: &'a str,
}

impl Request for Replay<'_> {
    fn actor(&self) -> &Actor {
        self.act.actor()
    }

    fn replays(&self) -> Option<&str> {
        Some(self.id)
    }

    fn assess(&self, in_flight: &InFlight<'_>) -> Assessment {
        self.act.assess(in_flight)
    }

    fn material(&self) -> Material {
        self.act.material()
    }
}

#[async_trait]
impl Domain for Hosted {
    fn name(&self) -> &'static str {
        self.name
    }

    async fn prepare(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Readiness> {
        let (_, domain) = self.replayer.as_ref().ok_or(Elsewhere)?;
        Ok(match domain.reopen(entry, payload).await? {
            Ok(_) => Readiness::Ready(entry.spec.action.digest.clone()),
            Err(why) => Readiness::Stale(why),
        })
    }

    async fn execute(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Sent> {
        let (host, domain) = self.replayer.as_ref().ok_or(Elsewhere)?;
        // Another process may be the one that changed things, by running this. The next `prepare` tells.
        let Ok(act) = domain.reopen(entry, payload).await? else { return Err(Elsewhere.into()) };
        let _running = host.replays.token();
        if host.replays.is_closed() {
            return Err(Elsewhere.into());
        }
        // The gate admits one attempt only. It has itself ended an entry that it objects to.
        let answer = host.intake.submit(&Replay { act: &*act, id: &entry.name }).await?;
        if answer.disposition != Disposition::Allowed {
            return Err(Elsewhere.into());
        }
        let ended = host.carry_out(&*act, &entry.name).await?.status;
        Ok(match (ended.outcome, ended.evidence) {
            (Some(crate::gate::Outcome::Executed), Some(evidence)) => Sent::Done(evidence),
            _ => Sent::Refused(ended.reason),
        })
    }

    /// Never `Absent`, which would have an approved act run a second time.
    async fn observe(&self, entry: &Entry, _: &Value, _: bool) -> anyhow::Result<Observation> {
        let admitted = entry.status.admission.as_ref().map_or(entry.spec.proposed_at, |admission| admission.at);
        if Timestamp::now() < admitted + LONGEST_ACT + LAST_REPORT {
            return Err(Elsewhere.into());
        }
        Ok(Observation::Unknowable(Elsewhere.to_string()))
    }
}
