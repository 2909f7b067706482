//! Asks registries whether packages exist. Models make names up, and attackers register those names.

use std::{path::Path, sync::LazyLock};

use futures::{StreamExt, stream};
use reqwest::{Client, StatusCode, Url};
use tokio::time::{Instant, timeout_at};

use super::{Dependency, sources};
use crate::domains::coding::Concern;

const AT_ONCE: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Existence {
    /// In the registry at this host.
    Exists(String),
    Missing(String),
    /// For this reason.
    Unchecked(String),
}

/// Looks up the package of each concern that has one, by the deadline, and adds the answer to its message.
pub async fn confirm(concerns: &mut [Concern], directory: &Path, deadline: Instant) -> Vec<Option<Existence>> {
    let look = async |concern: &mut Concern| {
        let asked = timeout_at(deadline, look_up(concern.dependency.as_ref()?, directory)).await;
        let late = |_| Existence::Unchecked("the registry did not answer in time".into());
        let existence = asked.unwrap_or_else(late);
        concern.unconfirmed = !matches!(existence, Existence::Exists(_));
        concern.message += &match &existence {
            Existence::Exists(host) => format!("; it exists at {host}"),
            Existence::Missing(host) => format!("; it does NOT exist at {host}, so the name may be made up"),
            Existence::Unchecked(why) => format!("; whether it exists could not be checked: {why}"),
        };
        Some(existence)
    };
    stream::iter(concerns).map(look).buffered(AT_ONCE).collect().await
}

async fn look_up(dependency: &Dependency, directory: &Path) -> Existence {
    let pages = match sources::pages(dependency, directory) {
        Ok(pages) => pages,
        Err(why) => return Existence::Unchecked(why),
    };
    let mut answer = None;
    for url in &pages.urls {
        match ask(url).await.unwrap_or_else(Existence::Unchecked) {
            exists @ Existence::Exists(_) => return exists,
            Existence::Missing(host) if pages.has_login => {
                answer = Some(Existence::Unchecked(format!("{host} shows no such package without your login")));
            }
            missing @ Existence::Missing(_) => answer = answer.or(Some(missing)),
            unchecked => answer = Some(unchecked),
        }
    }
    answer.unwrap_or(Existence::Unchecked("no registry is set".into()))
}

/// An error names the host at most, since a registry's URL may hold a password.
async fn ask(url: &str) -> Result<Existence, String> {
    // Unlike `Outbound`, this follows the person's proxy, authorities and redirects, as their own tools do.
    static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
        let _ = (*crate::tls::provider()).clone().install_default();
        Client::builder().user_agent(concat!("blastgate/", env!("CARGO_PKG_VERSION"))).build()
    });
    let client = CLIENT.as_ref().map_err(|error| format!("there is no HTTP client: {error}"))?;
    let url = Url::parse(url).map_err(|error| format!("the registry's URL is malformed: {error}"))?;
    let host = url.host_str().unwrap_or_default().to_owned();
    match client.get(url).send().await.map_err(|_| format!("{host} cannot be reached"))?.status() {
        StatusCode::OK => Ok(Existence::Exists(host)),
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(Existence::Missing(host)),
        status => Err(format!("{host} answered {status}")),
    }
}
