//! What every store must do, and a store in memory for the tests that need no cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use blastgate::{
    engine::{Change, Records, Store, StoreError, Vault},
    gate::{Delivery, Kind, Occasion, Run, SlackNotice, SlackNoticeSpec, Stored},
};
use futures::{StreamExt, channel::mpsc, stream::BoxStream};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;

struct Table<K: Kind> {
    rows: BTreeMap<String, Stored<K>>,
    watchers: Vec<mpsc::UnboundedSender<Change<Stored<K>>>>,
    revision: u64,
}

/// Sees each write first, as a webhook does, and may change or refuse it.
type Admit<K> = Box<dyn Fn(&mut Stored<K>) -> Result<(), StoreError> + Send + Sync>;

pub struct Memory<K: Kind>(Mutex<Table<K>>, Duration, Admit<K>);

impl<K: Kind> Memory<K> {
    fn shared() -> Arc<dyn Store<K>> {
        Self::with(Duration::from_millis(2), Box::new(|_| Ok(())))
    }

    pub fn with(latency: Duration, admit: Admit<K>) -> Arc<dyn Store<K>> {
        Arc::new(Self(Mutex::new(Table { rows: BTreeMap::new(), watchers: vec![], revision: 0 }), latency, admit))
    }

    async fn write(&self, record: &mut Stored<K>, over: Option<String>) -> Result<(), StoreError> {
        // Lets another writer in between a read and its write, as a real store does.
        if self.1.is_zero() {
            tokio::task::yield_now().await
        } else {
            tokio::time::sleep(self.1).await
        }
        (self.2)(record)?;
        let mut table = self.0.lock();
        if table.rows.get(&record.name).map(|known| &known.version) != over.as_ref() {
            return Err(StoreError::Conflict);
        }
        table.revision += 1;
        record.version = table.revision.to_string();
        table.rows.insert(record.name.clone(), record.clone());
        table.watchers.retain(|watcher| watcher.unbounded_send(Change::Put(record.clone())).is_ok());
        Ok(())
    }
}

#[async_trait]
impl<K: Kind> Store<K> for Memory<K> {
    async fn get(&self, name: &str) -> Result<Option<Stored<K>>, StoreError> {
        Ok(self.0.lock().rows.get(name).cloned())
    }

    async fn create(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        self.write(record, None).await
    }

    async fn swap(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        self.write(record, Some(record.version.clone())).await
    }

    async fn list(&self) -> Result<Vec<Stored<K>>, StoreError> {
        Ok(self.0.lock().rows.values().cloned().collect())
    }

    async fn list_where(&self, field: &str, value: &str) -> Result<Vec<Stored<K>>, StoreError> {
        let (mut records, pointer) = (self.list().await?, format!("/{}", field.replace('.', "/")));
        let document = |r: &Stored<K>| json!({"metadata": {"name": r.name}, "spec": r.spec, "status": r.status});
        records.retain(|record| document(record).pointer(&pointer).is_some_and(|found| found == value));
        Ok(records)
    }

    fn watch(&self) -> BoxStream<'static, Change<Stored<K>>> {
        let (mut table, (watcher, changes)) = (self.0.lock(), mpsc::unbounded());
        table.watchers.push(watcher);
        let listed = table.rows.values().cloned().map(Change::Put);
        let start: Vec<_> = [Change::Relisting].into_iter().chain(listed).chain([Change::Synced]).collect();
        futures::stream::iter(start).chain(changes).boxed()
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        let mut table = self.0.lock();
        if let Some(gone) = table.rows.remove(name) {
            table.watchers.retain(|watcher| watcher.unbounded_send(Change::Removed(gone.clone())).is_ok());
        }
        Ok(())
    }
}

/// Its entry, its bytes, and when it was put.
type Item = (String, Vec<u8>, Timestamp);

#[derive(Default)]
struct Shelf(Mutex<BTreeMap<String, Item>>);

#[async_trait]
impl Vault for Shelf {
    async fn put(&self, entry: &str, item: &str, bytes: &[u8]) -> Result<(), StoreError> {
        self.0.lock().insert(item.into(), (entry.into(), bytes.into(), Timestamp::now()));
        Ok(())
    }

    async fn get(&self, item: &str) -> Result<Vec<u8>, StoreError> {
        self.0.lock().get(item).map(|held| held.1.clone()).ok_or_else(|| StoreError::Failed(format!("{item} is gone")))
    }

    async fn items(&self) -> Result<Vec<(String, String, Timestamp)>, StoreError> {
        Ok(self.0.lock().iter().map(|(item, (entry, _, at))| (item.clone(), entry.clone(), *at)).collect())
    }

    async fn remove(&self, item: &str) -> Result<(), StoreError> {
        self.0.lock().remove(item);
        Ok(())
    }
}

pub fn in_memory() -> Records {
    Records {
        entries: Memory::shared(),
        approvals: Memory::shared(),
        runs: Memory::shared(),
        freezes: Memory::shared(),
        grants: Memory::shared(),
        undos: Memory::shared(),
        notices: Memory::shared(),
        vault: Arc::new(Shelf::default()),
    }
}

/// Uses records called `name` and `name-later`.
pub async fn keeps_the_contract(store: &(dyn Store<SlackNoticeSpec> + 'static), name: &str) {
    let spec = SlackNoticeSpec { occasion: Occasion::Stop, summary: String::new(), undo: String::new() };
    let fresh = SlackNotice::new(name, spec, Delivery::default());
    let is_conflict = |result| matches!(result, Err(StoreError::Conflict));
    assert_eq!(store.get(name).await.unwrap(), None);

    let mut first = fresh.clone();
    store.create(&mut first).await.unwrap();
    assert!(is_conflict(store.create(&mut fresh.clone()).await));
    assert_eq!(store.get(name).await.unwrap().unwrap(), first);

    let mut second = first.clone();
    second.status.ts = "1".into();
    store.swap(&mut second).await.unwrap();
    assert!(is_conflict(store.swap(&mut first).await));
    assert!(store.list().await.unwrap().contains(&second));
    assert_eq!(store.list_where("metadata.name", name).await.unwrap(), [second]);

    let append = |notice: &mut SlackNotice| {
        notice.spec.summary.push('x');
        true
    };
    futures::future::try_join_all([(); 8].map(|()| store.update(name, append))).await.unwrap();
    let mut last = store.get(name).await.unwrap().unwrap();
    assert_eq!(last.spec.summary, "xxxxxxxx");

    let mut changes = store.watch();
    let mut next =
        async || format!("{:?}", changes.next().await.unwrap().filter_map(|notice| Some(notice.name)).unwrap());
    let mut listing = vec![next().await];
    while listing.last().unwrap() != "Synced" {
        listing.push(next().await);
    }
    assert!(listing[0] == "Relisting" && listing.contains(&format!("Put({name:?})")), "{listing:?}");
    let mut later = SlackNotice { name: format!("{name}-later"), ..fresh };
    store.create(&mut later).await.unwrap();
    assert_eq!(next().await, format!("Put({:?})", later.name));
    for name in [name, &later.name] {
        store.delete(name).await.unwrap();
        assert_eq!(next().await, format!("Removed({name:?})"));
    }
    store.delete(name).await.unwrap();
    assert!(is_conflict(store.swap(&mut last).await));
}

#[tokio::test]
async fn a_store_by_default_removes_only_the_version_that_was_read() {
    let (runs, mut run) = (in_memory().runs, Run::first("bot"));
    runs.create(&mut run).await.unwrap();
    let old = run.clone();
    runs.swap(&mut run).await.unwrap();
    for (read, left) in [(old, 1), (run, 0)] {
        runs.delete_unchanged(&read).await.unwrap();
        assert_eq!(runs.list().await.unwrap().len(), left);
    }
}

#[tokio::test]
async fn the_store_in_memory_keeps_the_contract() {
    keeps_the_contract(&*in_memory().notices, "contract").await;
}
