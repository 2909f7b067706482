//! Records as cluster-scoped custom resources, with Secrets as the vault.

mod definitions;
mod requests;
mod vault;
mod wire;

use std::{marker::PhantomData, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, future::ready, stream::BoxStream};
use http::{Method, header};
use kube::{Api, Client, api::ListParams, core::ApiResource, runtime::watcher};
use serde::de::{DeserializeOwned, IgnoredAny};

pub use definitions::definitions;
pub use requests::Requests;
pub use wire::{decode, encode};

use crate::{
    engine::{Change, Records, Store, StoreError},
    gate::{GROUP, Kind, Stored, VERSION},
    k8s::{self, Raw},
};

const PAGE: u32 = 250;
/// A write needs only the new version back.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Every kind of record in the cluster that `client` reaches. The vault is in the gate's `namespace`.
pub fn records(client: &Client, namespace: &str) -> Records {
    Records {
        entries: ClusterStore::shared(client),
        approvals: ClusterStore::shared(client),
        runs: ClusterStore::shared(client),
        freezes: ClusterStore::shared(client),
        grants: ClusterStore::shared(client),
        undos: ClusterStore::shared(client),
        notices: ClusterStore::shared(client),
        vault: Arc::new(vault::SecretVault(Api::namespaced(client.clone(), namespace))),
    }
}

/// The API resource that holds records of kind `K`.
pub fn resource<K: Kind>() -> ApiResource {
    ApiResource {
        group: GROUP.into(),
        version: VERSION.into(),
        api_version: format!("{GROUP}/{VERSION}"),
        kind: K::KIND.into(),
        plural: K::PLURAL.into(),
    }
}

fn failed(error: kube::Error) -> StoreError {
    match k8s::status_code(&error) {
        Some(409) => StoreError::Conflict,
        _ => StoreError::Failed(k8s::describe(&error)),
    }
}

struct ClusterStore<K> {
    client: Client,
    kind: PhantomData<K>,
}

impl<K: Kind> ClusterStore<K> {
    fn shared(client: &Client) -> Arc<dyn Store<K>> {
        Arc::new(Self { client: client.clone(), kind: PhantomData })
    }

    fn api(&self) -> Api<Raw> {
        Api::all_with(self.client.clone(), &resource::<K>())
    }

    fn path(name: &str) -> String {
        let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        format!("/apis/{GROUP}/{VERSION}/{}/{name}", K::PLURAL).trim_end_matches('/').to_owned()
    }

    fn request(method: Method, name: &str) -> http::request::Builder {
        http::Request::builder().method(method).uri(Self::path(name)).header(header::CONTENT_TYPE, "application/json")
    }

    /// The answer, or `None` for "not found".
    async fn send<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Option<T>, StoreError> {
        match k8s::call(&self.client, request, body).await {
            Err(error) if k8s::status_code(&error) == Some(404) => Ok(None),
            other => other.map(Some).map_err(failed),
        }
    }

    async fn write(&self, request: http::request::Builder, record: &mut Stored<K>) -> Result<bool, StoreError> {
        let body = serde_json::to_vec(&wire::encode_untracked::<K>(record))
            .map_err(|error| StoreError::Failed(error.to_string()))?;
        let written: Option<wire::Head> = self.send(request.header(header::ACCEPT, METADATA_ONLY), body).await?;
        Ok(written.map(|head| record.version = head.metadata.resource_version).is_some())
    }
}

fn read<K: Kind>(raw: &Raw) -> Result<Stored<K>, StoreError> {
    decode::<K>(&raw.json).map_err(|error| StoreError::Failed(format!("a {} is unreadable: {error}", K::KIND)))
}

async fn list<K: Kind>(api: Api<Raw>, params: ListParams) -> Result<Vec<Stored<K>>, StoreError> {
    k8s::list(&api, params.limit(PAGE), |raw| Some(read::<K>(&raw))).await.map_err(failed)?.into_iter().collect()
}

#[async_trait]
impl<K: Kind> Store<K> for ClusterStore<K> {
    async fn get(&self, name: &str) -> Result<Option<Stored<K>>, StoreError> {
        let found: Option<wire::Incoming<K>> = self.send(Self::request(Method::GET, name), vec![]).await?;
        Ok(found.map(wire::Incoming::into_record))
    }

    async fn create(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        let created = self.write(Self::request(Method::POST, ""), record).await?;
        created.then_some(()).ok_or_else(|| StoreError::Failed(format!("the {} CRD is not installed", K::KIND)))
    }

    async fn swap(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        let replaced = self.write(Self::request(Method::PUT, &record.name), record).await?;
        replaced.then_some(()).ok_or(StoreError::Conflict)
    }

    async fn list(&self) -> Result<Vec<Stored<K>>, StoreError> {
        list::<K>(self.api(), ListParams::default()).await
    }

    async fn list_where(&self, field: &str, value: &str) -> Result<Vec<Stored<K>>, StoreError> {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        list::<K>(self.api(), ListParams::default().fields(&format!("{field}={value}"))).await
    }

    fn watch(&self) -> BoxStream<'static, Change<Stored<K>>> {
        let changes = k8s::follow(self.api(), watcher::Config::default().page_size(PAGE));
        let readable = |raw: Raw| read::<K>(&raw).inspect_err(|error| tracing::error!(%error, "skipped a record")).ok();
        changes.filter_map(move |change| ready(change.filter_map(readable))).boxed()
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.send::<IgnoredAny>(Self::request(Method::DELETE, name), vec![]).await.map(drop)
    }

    async fn delete_unchanged(&self, record: &Stored<K>) -> Result<(), StoreError> {
        let options = serde_json::json!({"preconditions": {"resourceVersion": record.version}});
        match self.send::<IgnoredAny>(Self::request(Method::DELETE, &record.name), options.to_string().into()).await {
            Err(StoreError::Conflict) => Ok(()),
            other => other.map(drop),
        }
    }
}
