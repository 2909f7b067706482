//! What the workloads offer their operators: logs, probes, metrics and a clean stop.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

/// Time for the Service to stop sending here before the listener closes.
pub const DRAIN: Duration = Duration::from_secs(5);

#[derive(clap::Args, Debug)]
pub struct Workload {
    /// The namespace that the gate is installed in
    #[arg(long, env = "POD_NAMESPACE")]
    pub namespace: String,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "0.0.0.0:9090")]
    pub ops_listen: SocketAddr,
}

/// JSON on standard error. Libraries stay silent, because they log whole objects.
pub fn start_logging() {
    let json =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(json).with(Targets::new().with_target("blastgate", LevelFilter::INFO)).init();
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Serves the probes and the metrics. `readiness` says what is still missing, if anything is.
pub async fn serve(
    address: SocketAddr,
    metrics: Registry,
    readiness: impl Fn() -> Result<(), String> + Clone + Send + Sync + 'static,
) -> anyhow::Result<()> {
    let metrics = Arc::new(metrics);
    let expose = async move || {
        let mut text = String::new();
        encode(&mut text, &metrics).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok::<_, StatusCode>((
            [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            text,
        ))
    };
    let ready = async move || readiness().map(|()| "ok").map_err(|missing| (StatusCode::SERVICE_UNAVAILABLE, missing));
    let routes = Router::new()
        .route("/healthz", get("ok"))
        .route(
            "/readyz",
            get(move || {
                let ready = ready.clone();
                async move { ready().await }
            }),
        )
        .route(
            "/metrics",
            get(move || {
                let expose = expose.clone();
                async move { expose().await }
            }),
        );
    Ok(axum::serve(listen(address).await?, routes).await?)
}

/// Resolves on SIGTERM or SIGINT.
pub async fn stop_requested() -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
