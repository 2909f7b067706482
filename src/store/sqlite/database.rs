//! The file, and this process's connection to it.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior, config::DbConfig};

use super::watch::Signals;
use crate::engine::StoreError;

/// The version of the schema, kept as SQLite's `user_version`.
const FORMAT: i64 = 1;
/// How long a write waits for other processes' writes.
const PATIENCE: Duration = Duration::from_secs(10);
/// The log stays short, since a process that finds no other has to read it all before its first query.
const TUNING: &str = "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON; PRAGMA fullfsync = ON;
    PRAGMA wal_autocheckpoint = 400; PRAGMA journal_size_limit = 2097152;";

#[derive(Clone)]
pub struct Database(pub(super) Arc<Shared>);

pub(super) struct Shared {
    path: PathBuf,
    pub connection: Mutex<Connection>,
    pub signals: Signals,
}

/// Builds the file aside, readable by its owner alone, so that no process ever opens half a schema.
fn create(path: &Path) -> anyhow::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    connection.execute_batch(include_str!("schema.sql"))?;
    connection.pragma_update(None, "user_version", FORMAT)?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error.into()),
        _ => Ok(()),
    }
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    if !path.try_exists()? {
        create(path)?;
    }
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE)?;
    // A checkpoint waits for the disk twice, which is too much for every short-lived process to pay.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(format <= FORMAT, "it has format {format}, and this blastgate reads only {FORMAT}: upgrade blastgate");
    ensure!(format == FORMAT, "it is not a blastgate database");
    connection.execute_batch(TUNING)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

impl Database {
    /// Creates the file if there is none.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection = connect(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self(Arc::new(Shared { path: path.into(), connection: connection.into(), signals: Signals::default() })))
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.0.clone();
        let failed = |error: String| StoreError::Failed(format!("{}: {error}", self.0.path.display()));
        let done = tokio::task::spawn_blocking(move || query(&mut shared.connection.lock())).await;
        done.map_err(|error| failed(error.to_string()))?.map_err(|error| failed(error.to_string()))
    }

    /// Runs `change` as one transaction. A `durable` one is on the disk when this returns, with all before it.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        durable: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let commit = |connection: &mut Connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        };
        self.read(move |connection| {
            if !durable {
                return commit(connection);
            }
            connection.pragma_update(None, "synchronous", "FULL")?;
            let result = commit(connection);
            connection.pragma_update(None, "synchronous", "NORMAL").and(result)
        })
        .await
    }

    /// A small named value that is not a record.
    pub async fn mark(&self, name: &'static str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT value FROM marks WHERE name = ?";
        self.read(move |connection| connection.query_row(sql, [name], |row| row.get(0)).optional()).await
    }

    pub async fn set_mark(&self, name: &'static str, value: String) -> Result<(), StoreError> {
        let sql = "INSERT OR REPLACE INTO marks VALUES (?, ?)";
        self.write(false, move |connection| connection.execute(sql, (name, value)).map(drop)).await
    }
}
