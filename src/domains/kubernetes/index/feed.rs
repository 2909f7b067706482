//! Keeps the index current from watches: every core kind, and others as they turn out to matter.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use futures::{StreamExt, future::ready, stream::BoxStream};
use kube::{Api, Client, core::ApiResource, runtime::watcher};
use tokio::sync::{Semaphore, mpsc};

use super::{Kind, Object, SharedIndex, Source, Uid, direct::is_read_by_namespace};
use crate::{
    domains::kubernetes::json::Document,
    engine::Change,
    k8s::{self, Raw},
};

/// A page of pods is in memory three times over while it is read.
pub(super) const PAGE: u32 = 125;
/// The allocator's own default.
const PURGE_DELAY_MS: std::ffi::c_long = 1000;
const DISCOVERY_RETRY: Duration = Duration::from_secs(30);
const DIRECT_READS_AT_ONCE: usize = 4;
/// Watches tend to expire together, and each list holds a page.
pub(super) const LISTS_AT_ONCE: usize = 3;

pub(super) fn parse(kind: &Kind, json: String) -> Option<Object> {
    let mut bytes = json.into_bytes();
    let document = Document::parse(&mut bytes)
        .inspect_err(|error| tracing::warn!(kind = kind.name(), %error, "skipped an unreadable object"));
    Some(Object::extract(kind, document.ok()?.root()))
}

/// Applies one kind's changes to the index. A relist replaces objects in place, so memory does not double.
pub struct Feed {
    index: SharedIndex,
    kind: Kind,
    /// What the relist under way has shown so far.
    listed: Option<Vec<Uid>>,
}

impl Feed {
    pub fn new(index: SharedIndex, kind: Kind) -> Self {
        index.write().stale.insert(kind.clone());
        Self { index, kind, listed: None }
    }

    /// A watch on this feed's kind, served as `resource`.
    pub fn changes(&self, client: &Client, resource: &ApiResource) -> BoxStream<'static, Change<Object>> {
        match self.kind.source() {
            Source::Whole | Source::IfInstalled => self.watch::<false>(client, resource),
            Source::Metadata | Source::Never => self.watch::<true>(client, resource),
        }
    }

    fn watch<const METADATA: bool>(
        &self,
        client: &Client,
        resource: &ApiResource,
    ) -> BoxStream<'static, Change<Object>> {
        let (api, kind) = (Api::<Raw<METADATA>>::all_with(client.clone(), resource), self.kind.clone());
        let raw = k8s::follow(api, watcher::Config::default().page_size(PAGE));
        raw.filter_map(move |change| ready(change.filter_map(|raw| parse(&kind, raw.json)))).boxed()
    }

    pub fn apply(&mut self, change: Change<Object>) {
        let mut index = self.index.write();
        match change {
            Change::Put(object) => {
                if let Some(listed) = &mut self.listed {
                    listed.push(object.uid);
                }
                index.put(object);
            }
            Change::Removed(object) => index.remove(object.uid),
            Change::Synced => {
                let mut listed = self.listed.take().unwrap_or_default();
                listed.sort_unstable();
                let gone: Vec<_> = index
                    .everywhere(&self.kind)
                    .map(|object| object.uid)
                    .filter(|uid| listed.binary_search(uid).is_err())
                    .collect();
                gone.into_iter().for_each(|uid| index.remove(uid));
                index.stale.remove(&self.kind);
                index.current.insert(self.kind.clone());
            }
            Change::Relisting | Change::Lost(_) => {
                self.listed = Some(Vec::new());
                index.current.remove(&self.kind);
                index.stale.insert(self.kind.clone());
            }
        }
    }
}

/// The live cluster, as the webhook sees it.
pub struct Cluster {
    pub(super) client: Client,
    pub(super) direct_reads: Semaphore,
    pub(super) lists: Semaphore,
    pub index: SharedIndex,
}

impl Cluster {
    pub fn watch(client: Client) -> Arc<Self> {
        let cluster = Arc::new(Self {
            client,
            index: SharedIndex::default(),
            direct_reads: Semaphore::new(DIRECT_READS_AT_ONCE),
            lists: Semaphore::new(LISTS_AT_ONCE),
        });
        let (wanted, mut requests) = mpsc::unbounded_channel();
        for kind in Kind::KNOWN.iter().filter(|kind| kind.is_core()) {
            let feed = Feed::new(cluster.index.clone(), kind.clone());
            tokio::spawn(cluster.clone().follow(feed, kind.resource(), wanted.clone()));
        }
        let watching = cluster.clone();
        tokio::spawn(async move {
            let mut started = HashSet::default();
            while let Some(kind) = requests.recv().await {
                if started.insert(Kind::clone(&kind)) {
                    tokio::spawn(watching.clone().discover(kind, wanted.clone()));
                }
            }
        });
        cluster
    }

    /// Whether every core kind is complete.
    pub fn is_synced(&self) -> bool {
        !self.index.read().stale.iter().any(Kind::is_core)
    }

    pub(super) async fn locate(&self, kind: &Kind) -> Option<ApiResource> {
        let group = kube::discovery::group(&self.client, kind.group()).await.ok()?;
        group
            .resources_by_stability()
            .into_iter()
            .map(|(resource, _)| resource)
            .find(|resource| resource.kind == kind.name())
    }

    async fn discover(self: Arc<Self>, kind: Kind, wanted: mpsc::UnboundedSender<Kind>) {
        let mut pause = Duration::from_millis(250);
        let resource = loop {
            match self.locate(&kind).await {
                Some(resource) => break resource,
                // A new CRD is served a moment after it is created.
                None => tokio::time::sleep(pause).await,
            }
            pause = DISCOVERY_RETRY.min(2 * pause);
        };
        let feed = Feed::new(self.index.clone(), kind);
        self.follow(feed, resource, wanted).await;
    }

    async fn follow(self: Arc<Self>, mut feed: Feed, resource: ApiResource, wanted: mpsc::UnboundedSender<Kind>) {
        let kind = feed.kind.clone();
        let mut changes = feed.changes(&self.client, &resource);
        let (mut asked, mut last_error) = (HashSet::default(), String::new());
        let mut _turn_to_list = None;
        while let Some(change) = changes.next().await {
            match &change {
                Change::Put(object) => {
                    for other in kinds_implied_by(object).filter(|other| asked.insert(other.clone())) {
                        let _ = wanted.send(other);
                    }
                }
                Change::Lost(error) if *error != last_error => {
                    tracing::warn!(kind = kind.name(), error, "cannot watch this kind");
                    last_error.clone_from(error);
                }
                _ => {}
            }
            let (was_listing, begins) = (feed.listed.is_some(), matches!(change, Change::Relisting));
            if !matches!(change, Change::Put(_)) {
                _turn_to_list = None;
            }
            feed.apply(change);
            if feed.listed.is_some() != was_listing {
                self.tune_allocator();
            }
            // Custom kinds can hang on a server of their own, and reviews wait for those that are only read whole.
            if begins && kind.is_core() && is_read_by_namespace(&kind) {
                _turn_to_list = self.lists.acquire().await.ok();
            }
        }
    }

    /// Freed memory is kept for a moment, which spares large reviews their page faults. While lists are read,
    /// that would add the buffers of many pages to the peak.
    fn tune_allocator(&self) {
        let index = self.index.write();
        let delay = if index.stale.iter().any(Kind::is_core) { 0 } else { PURGE_DELAY_MS };
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, delay);
    }
}

/// Kinds worth watching because of this object: those that own it, or the one that it defines.
fn kinds_implied_by(object: &Object) -> impl Iterator<Item = Kind> {
    let owners = object.owners.iter().map(|owner| &owner.kind).filter(|kind| matches!(kind, Kind::Other(_)));
    let definition = (object.kind == Kind::CustomResourceDefinition).then(|| object.name.split_once('.')).flatten();
    let defined = definition
        .map(|(plural, group)| Kind::of_resource(group, plural, ""))
        .filter(|kind| kind.source() == Source::IfInstalled);
    owners.cloned().chain(defined)
}
