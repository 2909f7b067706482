//! Vault items as immutable Secrets in the gate's namespace.

use async_trait::async_trait;
use http::header;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta},
};
use serde::de::IgnoredAny;

use super::{METADATA_ONLY, failed};
use crate::{
    engine::{StoreError, Vault},
    k8s::{self, names::ENTRY_LABEL},
};

const KEY: &str = "item";

pub struct SecretVault(pub Api<Secret>);

#[async_trait]
impl Vault for SecretVault {
    async fn put(&self, entry: &str, item: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let labels = Some([(ENTRY_LABEL.to_owned(), entry.to_owned())].into());
        let secret = Secret {
            metadata: ObjectMeta { name: Some(item.to_owned()), labels, ..ObjectMeta::default() },
            data: Some([(KEY.to_owned(), ByteString(bytes.to_vec()))].into()),
            immutable: Some(true),
            ..Secret::default()
        };
        let body = serde_json::to_vec(&secret).map_err(|error| StoreError::Failed(error.to_string()))?;
        let request = http::Request::post(self.0.resource_url())
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, METADATA_ONLY);
        k8s::call::<IgnoredAny>(&self.0.clone().into_client(), request, body).await.map(drop).map_err(failed)
    }

    async fn get(&self, item: &str) -> Result<Vec<u8>, StoreError> {
        let held = self.0.get(item).await.map_err(failed)?.data.and_then(|mut data| data.remove(KEY));
        held.map(|bytes| bytes.0).ok_or_else(|| StoreError::Failed(format!("Secret {item} is empty")))
    }

    async fn items(&self) -> Result<Vec<(String, String, jiff::Timestamp)>, StoreError> {
        let secrets = self.0.list_metadata(&ListParams::default().labels(ENTRY_LABEL)).await.map_err(failed)?;
        let items = secrets.iter().filter_map(|secret| {
            Some((secret.name_any(), secret.labels().get(ENTRY_LABEL)?.clone(), secret.creation_timestamp()?.0))
        });
        Ok(items.collect())
    }

    async fn remove(&self, item: &str) -> Result<(), StoreError> {
        match self.0.delete(item, &DeleteParams::default()).await {
            Err(error) if k8s::status_code(&error) != Some(404) => Err(failed(error)),
            _ => Ok(()),
        }
    }
}
