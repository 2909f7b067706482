//! Closes the jobs that their clients leave open, removes the grants of jobs that are over, and makes refunds.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use jiff::{SignedDuration, Timestamp};

use super::{Domain, Mirror, Records, refund::Refunds};
use crate::gate::{GrantSpec, JobStage, Mode, OpenJob, Run, RunSpec, Settings};

const ROUND: Duration = Duration::from_secs(1);
/// How long to go on trying to close one job.
const PERSISTENCE: SignedDuration = SignedDuration::from_hours(24);

pub struct Steward {
    records: Records,
    domains: Vec<Arc<dyn Domain>>,
    settings: Arc<ArcSwap<Settings>>,
    runs: Mirror<RunSpec>,
    grants: Mirror<GrantSpec>,
}

impl Steward {
    pub fn start(records: Records, domains: Vec<Arc<dyn Domain>>, settings: Arc<ArcSwap<Settings>>) -> Self {
        let (runs, grants) = (Mirror::start(records.runs.clone()), Mirror::start(records.grants.clone()));
        Self { records, domains, settings, runs, grants }
    }

    pub async fn run(self) {
        let mut refunds = Refunds::default();
        loop {
            let refund =
                async { refunds.round(&self.records, &self.runs.all().await?, &self.settings.load_full()).await };
            if let Err(error) = refund.await {
                tracing::warn!(%error, "cannot give back charges yet");
            }
            if let Err(error) = self.round(Timestamp::now()).await {
                tracing::warn!(%error, "cannot tend jobs");
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    async fn round(&self, now: Timestamp) -> anyhow::Result<()> {
        let runs = self.runs.all().await?;
        let jobs = || runs.iter().flat_map(|run| run.status.jobs.iter().map(move |job| (run, job)));
        for grant in self.grants.all().await?.iter().filter(|grant| grant.spec.job.is_some()) {
            if now >= grant.spec.expires_at
                || jobs().any(|(_, job)| job.entry == grant.name && job.stage == JobStage::Ended)
            {
                self.records.grants.delete(&grant.name).await?;
            }
        }
        for (run, job) in jobs().filter(|(_, job)| now >= job.until) {
            if let Err(error) = self.close(run, job).await {
                tracing::warn!(entry = job.entry, %error, "cannot close a job");
                if now < job.until + PERSISTENCE {
                    continue;
                }
            }
            self.records.runs.update(&run.name, |run| run.status.jobs.forget(&job.entry, job.until)).await?;
        }
        Ok(())
    }

    async fn close(&self, run: &Run, job: &OpenJob) -> anyhow::Result<()> {
        // In audit mode the gate refused nothing, and changes nothing.
        if job.stage == JobStage::Held || self.settings.load().mode_for(&run.spec.agent) == Mode::Audit {
            return Ok(());
        }
        if let Some(entry) = self.records.entries.get(&job.entry).await?
            && let Some(sealed) = &entry.spec.payload
            && let Some(domain) = self.domains.iter().find(|domain| domain.name() == entry.spec.action.domain)
        {
            domain.close_job(&entry, &self.records.vault.unseal(sealed).await?).await?;
        }
        Ok(self.records.grants.delete(&job.entry).await?)
    }
}
