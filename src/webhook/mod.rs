//! The admission webhook: the gate for agents' writes, and the stamp on the gate's own records.

mod gate;
mod keys;
mod message;
mod metrics;
mod proof;
mod registration;
mod reply;
mod routes;
mod rules;
mod stamp;

use std::{collections::BTreeSet, net::SocketAddr, path::PathBuf, sync::Arc, sync::OnceLock, time::Duration};

use arc_swap::ArcSwap;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use self::{keys::Keys, metrics::Metrics, proof::Proof, registration::Registration};
use crate::{
    domains::kubernetes::index::Cluster,
    engine::{Intake, Records, Rules},
    ops, tls,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    pub workload: ops::Workload,
    /// Where to serve admission reviews
    #[arg(long, default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// Serve the certificate in this Secret (tls.crt, tls.key, ca.crt), and make none
    #[arg(long)]
    tls_secret: Option<String>,
    /// Require of the API server a client certificate from the authority in this PEM file
    #[arg(long)]
    client_ca: Option<PathBuf>,
    /// Register this URL in place of the Service, to run outside the cluster
    #[arg(long)]
    url: Option<http::Uri>,
}

/// Everything that answering a review takes.
struct Webhook {
    client: kube::Client,
    namespace: String,
    cluster: Arc<Cluster>,
    rules: Arc<ArcSwap<Rules>>,
    intake: Intake,
    keys: watch::Receiver<Arc<Keys>>,
    gate_proof: Proof,
    stamp_proof: Proof,
    /// Namespaces whose service accounts an agent may impersonate. The empty name stands for all.
    borrowed: watch::Receiver<BTreeSet<String>>,
    metrics: Metrics,
}

pub async fn run(options: Options, client: kube::Client, records: Records) -> anyhow::Result<()> {
    let mut registry = Registry::with_prefix("blastgate");
    let metrics = Metrics::register(&mut registry);
    let serving = Arc::new(OnceLock::new());
    let started = serving.clone();
    // Once ready, always ready: a stale index is worked round, and no endpoints at all would refuse every agent.
    let readiness = move || {
        started.get().copied().ok_or_else(|| "waiting for the settings, the certificate or the first sync".to_owned())
    };
    let stopped = async {
        ops::stop_requested().await?;
        tokio::time::sleep(if serving.get().is_some() { ops::DRAIN } else { Duration::ZERO }).await;
        anyhow::Ok(())
    };
    tokio::select! {
        result = ops::serve(options.workload.ops_listen, registry, readiness) => result,
        result = serve(&options, client, records, metrics, &serving) => result,
        result = stopped => result,
    }
}

async fn serve(
    options: &Options,
    client: kube::Client,
    records: Records,
    metrics: Metrics,
    serving: &OnceLock<()>,
) -> anyhow::Result<()> {
    let namespace = options.workload.namespace.clone();
    let cluster = Cluster::watch(client.clone());
    let host = options.url.as_ref().and_then(|url| url.host()).map(String::from);
    let host = host.unwrap_or_else(|| format!("{}.{namespace}.svc", crate::k8s::names::WEBHOOK));
    let (rules, keys) = tokio::try_join!(
        rules::follow(&client, &namespace, metrics.clone()),
        keys::follow(&client, &namespace, host, options.tls_secret.clone(), metrics.clone()),
    )?;
    while !cluster.is_synced() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let webhook = Arc::new(Webhook {
        intake: Intake::start(records, rules.clone()),
        borrowed: registration::follow_borrowed(cluster.clone(), rules.clone(), metrics.clone()),
        gate_proof: Proof::new("gate"),
        stamp_proof: Proof::new("stamp"),
        client,
        namespace,
        cluster,
        rules,
        keys,
        metrics,
    });
    let keys = webhook.keys.clone();
    let config = tls::server_config(move || keys.borrow().certificate.clone(), options.client_ca.as_deref())?;
    let listener = ops::listen(options.listen).await?;
    for registration in [Registration::Gate, Registration::Stamp] {
        tokio::spawn(registration.maintain(webhook.clone(), options.url.clone()));
    }
    while !(webhook.gate_proof.is_issued() && webhook.stamp_proof.is_issued()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    serving.get_or_init(|| tracing::info!(objects = webhook.cluster.index.read().size(), "ready"));
    tls::serve(listener, config, routes::router(webhook)).await
}
