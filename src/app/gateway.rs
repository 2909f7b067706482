//! The MCP gateway in a cluster: the webhook's records and rules, and callers proved by their tokens.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::Context;
use arc_swap::ArcSwap;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use prometheus_client::registry::Registry;
use rustls::ServerConfig;

use crate::{
    engine::Records,
    host::Hosted,
    k8s,
    keeper::scheduler,
    mcp::{self, Accounts, BuiltIn, Config, Gateway},
    ops, tls,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(flatten)]
    pub workload: ops::Workload,
    /// The servers, and what their tools do
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to serve /mcp
    #[arg(long, default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// Serve HTTPS, with the certificate in this Secret (tls.crt, tls.key)
    #[arg(long)]
    tls_secret: Option<String>,
}

pub async fn run(options: Options, client: Client, records: Records) -> anyhow::Result<()> {
    let config = Config::load(&options.config)?;
    let serving = Arc::new(OnceLock::<Arc<Gateway>>::new());
    let started = serving.clone();
    let readiness = move || {
        started.get().map(drop).ok_or_else(|| "waiting for the webhook's policy, or the certificate".to_owned())
    };
    let stopped = async {
        ops::stop_requested().await?;
        if let Some(gateway) = serving.get() {
            tokio::time::sleep(ops::DRAIN).await;
            gateway.stop().await;
        }
        anyhow::Ok(())
    };
    tokio::select! {
        result = ops::serve(options.workload.ops_listen, Registry::default(), readiness) => result,
        result = serve(&options, &config, client, records, &serving) => result,
        result = stopped => result,
    }
}

async fn serve(
    options: &Options,
    config: &Config,
    client: Client,
    records: Records,
    serving: &OnceLock<Arc<Gateway>>,
) -> anyhow::Result<()> {
    let namespace = &options.workload.namespace;
    let BuiltIn { toolboxes, replayable } = config.built_in(&[])?;
    let rules = k8s::rules::follow_active(&client, namespace).await?;
    let secure = match &options.tls_secret {
        Some(name) => Some(follow_certificate(Api::namespaced(client.clone(), namespace), name).await?),
        None => None,
    };
    let gateway = Gateway::start(config, records.clone(), rules.clone(), toolboxes)?;
    // The controller settles the rest, whose payloads this account may not be able to read.
    let mut domains = Hosted::all(Some(&gateway.host), &replayable);
    domains.retain(|domain| replayable.iter().any(|ours| ours.domain() == domain.name()));
    let settings = Arc::new(ArcSwap::new(rules.load().settings.clone()));
    let (changes, current) = (k8s::settings::follow(&client, namespace), settings.clone());
    let settling = async {
        if domains.is_empty() {
            return std::future::pending().await;
        }
        tokio::join!(
            changes.for_each(async |changed| current.store(changed)),
            scheduler::run(&records, domains, settings)
        )
    };
    let routes = mcp::router(gateway.clone(), Arc::new(Accounts::new(client.clone(), rules)));
    let listener = ops::listen(options.listen).await?;
    let url = format!("{}://{}/mcp", if secure.is_some() { "https" } else { "http" }, listener.local_addr()?);
    serving.get_or_init(|| gateway);
    tracing::info!(url, "ready");
    let answering = async {
        match secure {
            Some(secure) => tls::serve(listener, secure, routes).await,
            None => mcp::serve(listener, routes).await,
        }
    };
    tokio::select! {
        result = answering => result,
        _ = settling => anyhow::bail!("the watches on the records ended"),
    }
}

/// Waits for a usable certificate, and serves each later one.
async fn follow_certificate(secrets: Api<Secret>, name: &str) -> anyhow::Result<ServerConfig> {
    let read = |secret: Option<Secret>| {
        let data = secret.context("it does not exist")?.data.unwrap_or_default();
        let part = |key| data.get(key).with_context(|| format!("it has no {key}"));
        tls::certified(&part("tls.crt")?.0, &part("tls.key")?.0)
    };
    let mut versions = k8s::follow_one(secrets, name).filter_map(move |secret| {
        let refused =
            |error: &anyhow::Error| tracing::error!(error = format!("{error:#}"), "cannot use the TLS Secret");
        std::future::ready(read(secret).inspect_err(refused).ok())
    });
    let served = Arc::new(ArcSwap::new(versions.next().await.context("the watch on the TLS Secret ended")?));
    let current = served.clone();
    tokio::spawn(versions.map(move |new| current.store(new)).count());
    tls::server_config(move || served.load_full(), None)
}
