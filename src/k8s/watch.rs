//! Whole lists, and watches that say when they are current and when they are not.

use std::{fmt::Debug, time::Duration};

use futures::{StreamExt, future::ready, stream::BoxStream};
use kube::{
    Api, Resource,
    api::ListParams,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

use crate::engine::Change;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// Every page of a list. Each object is converted as its page arrives, so only one page is held as it came.
pub async fn list<K, T>(api: &Api<K>, mut params: ListParams, convert: impl Fn(K) -> Option<T>) -> kube::Result<Vec<T>>
where
    K: Clone + DeserializeOwned + Debug,
{
    let mut all = Vec::new();
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items.into_iter().filter_map(&convert));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// Lists and watches for ever. After an error it lists again, because a watch that merely
/// resumes gives no sign of having caught up.
pub fn follow<K>(api: Api<K>, config: watcher::Config) -> BoxStream<'static, Change<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let start = move || watcher::watcher(api.clone(), config.clone()).boxed();
    let state = (Some(start()), start, FIRST_PAUSE);
    let changes = futures::stream::unfold(state, async |(events, start, mut pause)| {
        let mut events = match events {
            Some(events) => events,
            None => {
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
                start()
            }
        };
        let change = match events.next().await? {
            Ok(Event::Init) => Change::Relisting,
            Ok(Event::InitApply(object) | Event::Apply(object)) => Change::Put(object),
            Ok(Event::Delete(object)) => Change::Removed(object),
            Ok(Event::InitDone) => Change::Synced,
            Err(error) => return Some((Change::Lost(describe(&error)), (None, start, pause))),
        };
        let pause = if matches!(change, Change::Synced) { FIRST_PAUSE } else { pause };
        Some((change, (Some(events), start, pause)))
    });
    changes.boxed()
}

fn describe(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => super::describe(cause),
        watcher::Error::WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// Every version of one object, and `None` whenever it does not exist.
pub fn follow_one<K>(api: Api<K>, name: &str) -> BoxStream<'static, Option<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (name, mut listed) = (name.to_owned(), false);
    let changes = follow(api, watcher::Config::default().fields(&format!("metadata.name={name}")));
    let versions = changes.filter_map(move |change| {
        let found = std::mem::replace(&mut listed, matches!(change, Change::Put(_)));
        ready(match change {
            Change::Put(object) => Some(Some(object)),
            Change::Removed(_) => Some(None),
            Change::Synced if !found => Some(None),
            Change::Lost(error) => {
                tracing::warn!(name, error, "lost a watch");
                None
            }
            Change::Relisting | Change::Synced => None,
        })
    });
    versions.boxed()
}
