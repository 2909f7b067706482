//! One kind of record.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params};

use super::{Database, watch};
use crate::{
    engine::{Change, Store, StoreError},
    gate::{Kind, Record, Stored},
};

/// A watch that falls further behind than this many seconds may have to list everything again.
const REMOVALS_KEPT: i64 = 60;
const NEXT: &str = "(SELECT coalesce(max(revision), 0) + 1 FROM records)";
/// The fields that can be selected by, each with the expression that the schema indexes.
const INDEXED: [(&str, &str); 5] = [
    ("metadata.name", "name"),
    ("spec.run", "spec ->> 'run'"),
    ("spec.actor.username", "spec ->> '$.actor.username'"),
    ("status.stage", "status ->> 'stage'"),
    ("status.phase", "status ->> 'phase'"),
];

pub(super) struct Row {
    revision: i64,
    name: String,
    pub removed: bool,
    spec: String,
    status: String,
}

impl Row {
    pub fn select(connection: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Self>> {
        let sql = format!("SELECT revision, name, removed IS NOT NULL, spec, status FROM records WHERE {condition}");
        let mut query = connection.prepare_cached(&sql)?;
        let rows = query.query_map(values, |row| {
            let (revision, name, removed, spec, status) = row.try_into()?;
            Ok(Self { revision, name, removed, spec, status })
        })?;
        rows.collect()
    }

    pub fn decode<K: Kind>(self) -> Result<Stored<K>, StoreError> {
        let unreadable = |error| StoreError::Failed(format!("the {} {} is unreadable: {error}", K::KIND, self.name));
        let spec = serde_json::from_str(&self.spec).map_err(unreadable)?;
        let status = serde_json::from_str(&self.status).map_err(unreadable)?;
        Ok(Record { name: self.name, version: self.revision.to_string(), spec, status })
    }
}

pub(super) struct Table<K: Kind> {
    database: Database,
    durable: fn(&Stored<K>) -> bool,
}

impl<K: Kind> Table<K> {
    pub fn shared(database: &Database, durable: fn(&Stored<K>) -> bool) -> Arc<dyn Store<K>> {
        Arc::new(Self { database: database.clone(), durable })
    }

    /// Runs `sql`, which returns the new revision unless another writer came first.
    async fn put(&self, sql: String, record: &mut Stored<K>, over: Option<i64>) -> Result<(), StoreError> {
        let unwritable = |error: serde_json::Error| StoreError::Failed(error.to_string());
        let spec = serde_json::to_string(&record.spec).map_err(unwritable)?;
        let status = serde_json::to_string(&record.status).map_err(unwritable)?;
        let values = (K::KIND, record.name.clone(), over, spec, status);
        let written = self.database.write((self.durable)(record), move |connection| {
            connection.prepare_cached(&sql)?.query_row(values, |row| row.get::<_, i64>(0)).optional()
        });
        record.version = written.await?.ok_or(StoreError::Conflict)?.to_string();
        self.database.0.signals.wake(K::KIND);
        Ok(())
    }

    async fn select(&self, condition: String, values: Vec<String>) -> Result<Vec<Stored<K>>, StoreError> {
        let values = rusqlite::params_from_iter([K::KIND.to_owned()].into_iter().chain(values));
        let condition = format!("kind = ? AND removed IS NULL {condition}");
        let mut rows = self.database.read(move |connection| Row::select(connection, &condition, values)).await?;
        rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        rows.into_iter().map(Row::decode::<K>).collect()
    }
}

fn remove(connection: &Connection, kind: &str, name: &str) -> rusqlite::Result<()> {
    let now = Timestamp::now().as_second();
    let sql =
        format!("UPDATE records SET revision = {NEXT}, removed = ? WHERE kind = ? AND name = ? AND removed IS NULL");
    if connection.prepare_cached(&sql)?.execute((now, kind, name))? == 0 {
        return Ok(());
    }
    // The row just written stays, so no revision is ever used twice.
    let forget =
        "UPDATE marks SET value = max(value, coalesce((SELECT max(+revision) FROM records WHERE removed < ?), 0))
        WHERE name = 'forgotten'";
    for sql in [forget, "DELETE FROM records WHERE removed < ?"] {
        connection.prepare_cached(sql)?.execute([now - REMOVALS_KEPT])?;
    }
    Ok(())
}

#[async_trait]
impl<K: Kind> Store<K> for Table<K> {
    async fn get(&self, name: &str) -> Result<Option<Stored<K>>, StoreError> {
        Ok(self.list_where("metadata.name", name).await?.pop())
    }

    async fn create(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        let sql = format!(
            "INSERT INTO records VALUES ({NEXT}, ?1, ?2, ?3, ?4, ?5) ON CONFLICT (kind, name)
             DO UPDATE SET revision = excluded.revision, removed = NULL, spec = ?4, status = ?5
             WHERE removed IS NOT NULL RETURNING revision"
        );
        self.put(sql, record, None).await
    }

    async fn swap(&self, record: &mut Stored<K>) -> Result<(), StoreError> {
        let sql = format!(
            "UPDATE records SET revision = {NEXT}, spec = ?4, status = ?5
             WHERE revision = ?3 AND kind = ?1 AND name = ?2 AND removed IS NULL RETURNING revision"
        );
        let over = record.version.parse().ok();
        self.put(sql, record, over).await
    }

    async fn list(&self) -> Result<Vec<Stored<K>>, StoreError> {
        self.select(String::new(), vec![]).await
    }

    async fn list_where(&self, field: &str, value: &str) -> Result<Vec<Stored<K>>, StoreError> {
        let indexed = INDEXED.iter().find(|(known, _)| *known == field);
        let (_, expression) = indexed.ok_or_else(|| StoreError::Failed(format!("{field} is not indexed")))?;
        self.select(format!("AND {expression} = ?"), vec![value.to_owned()]).await
    }

    fn watch(&self) -> BoxStream<'static, Change<Stored<K>>> {
        watch::follow::<K>(self.database.clone())
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        let name = name.to_owned();
        // A grant that was revoked must stay so.
        let durable = K::KIND == crate::gate::GrantSpec::KIND;
        self.database.write(durable, move |connection| remove(connection, K::KIND, &name)).await?;
        self.database.0.signals.wake(K::KIND);
        Ok(())
    }
}
