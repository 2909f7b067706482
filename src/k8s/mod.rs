//! Plumbing for the Kubernetes API, shared by the store, the domain and the doors.

pub mod access;
pub mod anchor;
pub mod events;
pub mod names;
mod raw;
pub mod rules;
pub mod settings;
mod watch;

pub use raw::{Raw, call};
pub use watch::{follow, follow_one, list};

/// A client for the gate's own workloads. Writes are never resent, since one might have landed.
pub async fn workload_client() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer().await?;
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// The HTTP status of an error, if the API server gave one.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// The API server's own message where there is one, without the client's debugging detail.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let causes = std::iter::successors(Some(other as &dyn std::error::Error), |error| error.source());
            format!("cannot reach the API server: {}", causes.last().unwrap_or(other))
        }
    }
}
