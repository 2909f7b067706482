//! What the engine needs of a place that keeps records.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::Vault;
use crate::gate::{ApprovalSpec, FreezeSpec, GrantSpec, Kind, Proposal, RunSpec, SlackNoticeSpec, Stored, UndoSpec};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The record exists already, or has changed or gone since it was read.
    #[error("another writer changed the record first")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

/// What a watch reports. Between `Relisting` and `Synced`, every record that exists is put.
#[derive(Debug)]
pub enum Change<T> {
    Relisting,
    Put(T),
    Removed(T),
    Synced,
    /// The watch broke, and nothing is current until the next `Synced`.
    Lost(String),
}

impl<T> Change<T> {
    /// The same change about `convert`'s result. Nothing, if the item does not convert.
    pub fn filter_map<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Option<Change<U>> {
        Some(match self {
            Self::Relisting => Change::Relisting,
            Self::Put(item) => Change::Put(convert(item)?),
            Self::Removed(item) => Change::Removed(convert(item)?),
            Self::Synced => Change::Synced,
            Self::Lost(why) => Change::Lost(why),
        })
    }
}

#[async_trait]
pub trait Store<K: Kind>: Send + Sync {
    async fn get(&self, name: &str) -> Result<Option<Stored<K>>, StoreError>;
    /// Stores a new record, and sets its version.
    async fn create(&self, record: &mut Stored<K>) -> Result<(), StoreError>;
    /// Replaces the record if it is still at its version, and sets the new one.
    async fn swap(&self, record: &mut Stored<K>) -> Result<(), StoreError>;
    async fn list(&self) -> Result<Vec<Stored<K>>, StoreError>;
    /// The records whose `field`, such as `spec.run`, is `value`. The store must index that field.
    async fn list_where(&self, field: &str, value: &str) -> Result<Vec<Stored<K>>, StoreError>;
    /// Never ends, and recovers by itself.
    fn watch(&self) -> BoxStream<'static, Change<Stored<K>>>;
    /// Succeeds if the record is gone already.
    async fn delete(&self, name: &str) -> Result<(), StoreError>;
    /// Leaves a record that has changed since it was read. A store whose records people edit must do this in one step.
    async fn delete_unchanged(&self, record: &Stored<K>) -> Result<(), StoreError> {
        match self.get(&record.name).await? {
            Some(current) if current.version == record.version => self.delete(&record.name).await,
            _ => Ok(()),
        }
    }
}

impl<K: Kind> dyn Store<K> {
    /// Creates the record unless one of its name exists.
    pub async fn ensure(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        match self.create(record).await {
            Err(StoreError::Conflict) => Ok(()),
            other => other,
        }
    }

    /// Applies `edit` to the current record, if there is one, and stores it if `edit` says so.
    pub async fn update(&self, name: &str, mut edit: impl FnMut(&mut Stored<K>) -> bool) -> Result<(), StoreError> {
        for _ in 0..super::ATTEMPTS {
            let Some(mut record) = self.get(name).await? else { return Ok(()) };
            if !edit(&mut record) {
                return Ok(());
            }
            match self.swap(&mut record).await {
                Err(StoreError::Conflict) => {}
                done => return done,
            }
        }
        Err(StoreError::Conflict)
    }
}

/// Every kind of record, in one store.
#[derive(Clone)]
pub struct Records {
    pub entries: Arc<dyn Store<Proposal>>,
    pub approvals: Arc<dyn Store<ApprovalSpec>>,
    pub runs: Arc<dyn Store<RunSpec>>,
    pub freezes: Arc<dyn Store<FreezeSpec>>,
    pub grants: Arc<dyn Store<GrantSpec>>,
    pub undos: Arc<dyn Store<UndoSpec>>,
    pub notices: Arc<dyn Store<SlackNoticeSpec>>,
    pub vault: Arc<dyn Vault>,
}
