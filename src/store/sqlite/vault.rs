//! Vault items as rows of a table that no listing or watch of records reads.

use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::Database;
use crate::engine::{StoreError, Vault};

#[async_trait]
impl Vault for Database {
    async fn put(&self, entry: &str, item: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let values = (item.to_owned(), entry.to_owned(), Timestamp::now().as_second(), bytes.to_vec());
        let sql = "INSERT INTO vault VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let added = self.write(false, move |connection| connection.prepare_cached(sql)?.execute(values)).await?;
        (added == 1).then_some(()).ok_or(StoreError::Conflict)
    }

    async fn get(&self, item: &str) -> Result<Vec<u8>, StoreError> {
        let (sql, key) = ("SELECT bytes FROM vault WHERE item = ?", [item.to_owned()]);
        let held = self.read(move |connection| connection.query_row(sql, key, |row| row.get(0)).optional()).await?;
        held.ok_or_else(|| StoreError::Failed(format!("the vault has no item {item}")))
    }

    async fn items(&self) -> Result<Vec<(String, String, Timestamp)>, StoreError> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT item, entry, at FROM vault")?;
            let items = query.query_map([], |row| {
                Ok((row.get(0)?, row.get(1)?, Timestamp::from_second(row.get(2)?).unwrap_or_default()))
            })?;
            items.collect()
        })
        .await
    }

    async fn remove(&self, item: &str) -> Result<(), StoreError> {
        let key = [item.to_owned()];
        self.write(false, move |connection| connection.execute("DELETE FROM vault WHERE item = ?", key).map(drop)).await
    }
}
