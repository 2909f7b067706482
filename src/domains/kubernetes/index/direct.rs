//! Reads straight from the API server when the index is stale, behind, or never held a kind.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use kube::{Api, Client, api::ListParams, core::ApiResource};
use parking_lot::RwLock;
use tokio::time::Instant;

use super::{
    Cluster, Index, Kind, Object, SharedIndex, Source,
    feed::{LISTS_AT_ONCE, PAGE, parse},
};
use crate::k8s::{self, Raw};

/// A watch is usually this little behind the write that it reports.
const CATCH_UP: Duration = Duration::from_millis(100);
const CATCH_UP_STEP: Duration = Duration::from_millis(2);
/// Well inside the webhook's own deadline.
const READ_DEADLINE: Duration = Duration::from_secs(4);

/// A second list of a cluster with more objects would end no sooner than the first, and would double the memory.
pub(super) const LARGEST_REREAD: usize = 20_000;

/// What an assessment needs the index to hold.
pub struct Lookup<'a> {
    pub kind: &'a Kind,
    pub namespace: &'a str,
    pub name: &'a str,
    pub exists: bool,
    /// The target's resource version in the review, or zero.
    pub version: u64,
    /// How many pods the target's own status reports.
    pub pods: u64,
    pub deletes: bool,
    /// The kind that a CRD about to be deleted defines. No watch may hold its instances.
    pub defines: Option<Kind>,
}

impl Lookup<'_> {
    fn is_met_by(&self, index: &Index) -> bool {
        let has_namespace = self.namespace.is_empty() || index.get(&Kind::Namespace, "", self.namespace).is_some();
        let has_target = || {
            index.get(self.kind, self.namespace, self.name).is_some_and(|target| {
                // A later review of a delete shows a version that was never stored.
                (target.version >= self.version || self.deletes)
                    && index.pods_of(target.uid).take(self.pods as usize).count() as u64 == self.pods
            })
        };
        let relies_on_target = self.exists && (self.kind.is_workload() || *self.kind == Kind::Pod);
        has_namespace && (!relies_on_target || has_target())
    }

    /// The one namespace that the effects stay in, if they do.
    fn reach(&self) -> Option<&str> {
        Some(self.namespace).filter(|namespace| !namespace.is_empty() && !self.kind.is_gitops())
    }
}

async fn list<const METADATA: bool>(
    client: &Client,
    kind: &Kind,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> kube::Result<Vec<Object>> {
    let api: Api<Raw<METADATA>> = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    };
    k8s::list(&api, ListParams::default().limit(PAGE), |raw| parse(kind, raw.json)).await
}

async fn list_kind(
    client: &Client,
    kind: &Kind,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> kube::Result<Vec<Object>> {
    match kind.source() {
        Source::Whole | Source::IfInstalled => list::<false>(client, kind, resource, namespace).await,
        Source::Metadata | Source::Never => list::<true>(client, kind, resource, namespace).await,
    }
}

/// An index of some core kinds across the cluster, read once.
pub async fn read_kinds(client: &Client, kinds: &[Kind]) -> kube::Result<Index> {
    let mut index = Index::default();
    for kind in kinds {
        list_kind(client, kind, &kind.resource(), None).await?.into_iter().for_each(|object| index.put(object));
    }
    Ok(index)
}

/// Rights reach across namespaces, so they are always read whole.
pub(super) fn is_read_by_namespace(kind: &Kind) -> bool {
    kind.is_namespaced() && !Kind::RBAC.contains(kind)
}

fn narrowed<'a>(kind: &Kind, reach: Option<&'a str>) -> Option<&'a str> {
    reach.filter(|_| is_read_by_namespace(kind))
}

impl Cluster {
    /// An index fit to assess with. Whatever could not be read is marked stale in it.
    pub async fn view(&self, lookup: &Lookup<'_>) -> SharedIndex {
        let deadline = Instant::now() + READ_DEADLINE;
        while self.needs_a_long_list(lookup.reach()) {
            if Instant::now() >= deadline {
                return self.index.clone();
            }
            tokio::time::sleep(CATCH_UP).await;
        }
        let mut waited = Duration::ZERO;
        let (synced, met) = loop {
            let (synced, met) = (self.is_synced(), lookup.is_met_by(&self.index.read()));
            if met || !synced || waited >= CATCH_UP {
                break (synced, met);
            }
            tokio::time::sleep(CATCH_UP_STEP).await;
            waited += CATCH_UP_STEP;
        };
        let unheld = lookup.defines.clone().filter(|kind| !self.index.read().current.contains(kind));
        if synced && met && unheld.is_none() {
            return self.index.clone();
        }
        let suspect = |kind: &Kind| !met && (kind.is_workload() || matches!(kind, Kind::Pod | Kind::Namespace));
        let mut scratch = self.copy(lookup.reach(), suspect);
        scratch.stale.extend(unheld.clone());
        let missing: Vec<_> = scratch.stale.iter().filter(|kind| kind.is_core()).cloned().chain(unheld).collect();
        let reads = async {
            let _turn = self.direct_reads.acquire().await;
            let lists: Vec<_> = missing.iter().map(|kind| self.read(kind, narrowed(kind, lookup.reach()))).collect();
            stream::iter(lists).buffered(LISTS_AT_ONCE).collect::<Vec<_>>().await
        };
        for (kind, objects) in missing.iter().zip(tokio::time::timeout_at(deadline, reads).await.unwrap_or_default()) {
            let Some(objects) = objects else { continue };
            objects.into_iter().for_each(|object| scratch.put(object));
            scratch.stale.remove(kind);
            scratch.current.insert(kind.clone());
        }
        Arc::new(RwLock::new(scratch))
    }

    /// Whether some stale kind would have to be listed across the whole of a large cluster.
    fn needs_a_long_list(&self, reach: Option<&str>) -> bool {
        let index = self.index.read();
        index.size() > LARGEST_REREAD
            && index.stale.iter().any(|kind| kind.is_core() && narrowed(kind, reach).is_none())
    }

    /// The part of the live index that is within `reach` and can be trusted.
    fn copy(&self, reach: Option<&str>, suspect: impl Fn(&Kind) -> bool) -> Index {
        let (live, mut scratch) = (self.index.read(), Index::default());
        scratch.stale = live.stale.iter().chain(live.current.iter().filter(|kind| suspect(kind))).cloned().collect();
        for kind in live.current.iter().filter(|kind| !suspect(kind)) {
            scratch.current.insert(kind.clone());
            let within =
                |namespace: &&str| namespace.is_empty() || narrowed(kind, reach).is_none_or(|only| only == *namespace);
            for namespace in live.spaces.keys().map(|namespace| namespace.as_str()).filter(within) {
                live.held(kind, namespace).for_each(|object| scratch.insert(object.clone()));
            }
        }
        scratch
    }

    async fn read(&self, kind: &Kind, namespace: Option<&str>) -> Option<Vec<Object>> {
        let resource = if kind.is_core() { kind.resource() } else { self.locate(kind).await? };
        let listed = list_kind(&self.client, kind, &resource, namespace).await;
        listed
            .inspect_err(|error| {
                tracing::warn!(kind = kind.name(), error = k8s::describe(error), "a direct read failed")
            })
            .ok()
    }
}
