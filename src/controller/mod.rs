//! The controller: settles entries, keeps the ledger file, and reports on agents' rights.

mod announce;
mod archive;
mod audit;
mod metrics;
mod notifier;
mod site;
mod spike;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, sync::OnceLock};

use anyhow::Context;
use arc_swap::ArcSwap;
use futures::StreamExt;
use prometheus_client::registry::Registry;

use crate::{
    engine::{Domain, Records, Steward},
    k8s::{self, events::Events, names::CONTROLLER},
    keeper::{LEDGER_FILE, journal::Journal, prune::Pruner, scheduler, sources::Sources},
    ops,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    pub workload: ops::Workload,
    /// The directory that holds ledger.jsonl
    #[arg(long, default_value = "/var/lib/blastgate")]
    ledger_dir: PathBuf,
    /// Where to serve the ledger file, for port-forwarding
    #[arg(long, default_value = "127.0.0.1:9091")]
    archive_listen: SocketAddr,
}

pub async fn run(
    options: Options,
    client: kube::Client,
    records: Records,
    domains: Vec<Arc<dyn Domain>>,
) -> anyhow::Result<()> {
    let namespace = &options.workload.namespace;
    let mut registry = Registry::with_prefix("blastgate");
    let events = Events::start(client.clone(), CONTROLLER);
    let auditor = audit::Auditor::register(&mut registry, client.clone(), namespace, events.clone());
    let metrics = metrics::Metrics::register(&mut registry);
    let path = options.ledger_dir.join(LEDGER_FILE);
    let announcer = announce::Announcer::start(client.clone(), events.clone(), metrics.clone());
    let site = Arc::new(site::ClusterSite { client: client.clone(), namespace: namespace.clone(), announcer });
    let sources = Sources { records: records.clone(), site };
    let (writer, journal) = Journal::new(path.clone(), sources, metrics.upkeep.clone());
    let pruner = Pruner { records: records.clone(), journal: journal.clone(), tally: metrics.upkeep.clone() };
    let (spikes, reports) = spike::Watcher::register(&mut registry, client.clone(), records.clone(), events.clone());
    let secrets = kube::Api::namespaced(client.clone(), namespace);
    let notifier = notifier::Notifier::register(&mut registry, secrets, records.clone(), reports, &options.ledger_dir);
    let started = Arc::new(OnceLock::new());
    let ready = started.clone();
    let readiness = move || ready.get().copied().ok_or_else(|| "waiting for the settings".to_owned());

    let work = async {
        let mut changes = k8s::settings::follow(&client, namespace);
        let settings = Arc::new(ArcSwap::new(changes.next().await.context("the settings watch ended")?));
        let steward = Steward::start(records.clone(), domains.clone(), settings.clone());
        started.get_or_init(|| tracing::info!("ready"));
        let reload = changes.for_each(async |changed| settings.store(changed));
        tokio::join!(
            reload,
            steward.run(),
            scheduler::run(&records, domains, settings.clone()),
            auditor.run(&settings),
            pruner.run(&settings),
            spikes.run(&settings, &path),
            notifier.run(&settings),
            metrics.sample_journal(&journal),
            metrics.count_open_approvals(&records)
        );
        anyhow::Ok(())
    };
    tokio::select! {
        result = ops::serve(options.workload.ops_listen, registry, readiness) => result,
        result = archive::serve(options.archive_listen, path.clone(), journal.clone()) => result,
        result = tokio::spawn(writer.run()) => result.context("the journal stopped"),
        result = work => result,
        result = ops::stop_requested() => result,
    }
}
