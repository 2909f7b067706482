//! Watches: woken at once by this process's writes, and by one shared poll for other processes'.

use std::{
    collections::HashMap,
    sync::{Arc, Once, Weak},
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::watch;

use super::{Database, database::Shared, table::Row};
use crate::{
    engine::Change,
    gate::{Kind, Stored},
};

const POLL: Duration = Duration::from_millis(20);
/// How long another process's write takes to reach a watch, on a machine that is keeping up.
pub const NOTICED_WITHIN: Duration = POLL.saturating_mul(3);
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Signals {
    kinds: Mutex<HashMap<&'static str, watch::Sender<()>>>,
    polling: Once,
}

impl Default for Signals {
    fn default() -> Self {
        Self { kinds: Mutex::default(), polling: Once::new() }
    }
}

impl Signals {
    pub fn wake(&self, kind: &str) {
        if let Some(signal) = self.kinds.lock().get(kind) {
            signal.send_replace(());
        }
    }
}

/// `data_version` changes only when another connection commits, and reading it touches no table.
fn poll(shared: &Weak<Shared>) {
    let mut known = None;
    loop {
        std::thread::sleep(POLL);
        let Some(shared) = shared.upgrade() else { return };
        let read = |connection: &Connection| {
            connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get::<_, i64>(0))
        };
        let version = read(&shared.connection.lock()).ok();
        if version.is_none() || version != known {
            known = version;
            shared.signals.kinds.lock().values().for_each(|signal| signal.send_replace(()));
        }
    }
}

struct Batch {
    /// Whether these are all the records, and not the changes to them.
    whole: bool,
    rows: Vec<Row>,
    revision: i64,
}

fn since(connection: &mut Connection, kind: &str, seen: Option<i64>) -> rusqlite::Result<Batch> {
    let snapshot = connection.transaction()?;
    let sql = "SELECT (SELECT coalesce(max(revision), 0) FROM records), value FROM marks WHERE name = 'forgotten'";
    let (revision, forgotten): (i64, i64) = snapshot.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
    let seen = seen.filter(|seen| *seen >= forgotten);
    let rows = match seen {
        // The plus sign keeps SQLite from walking the whole kind.
        Some(seen) => Row::select(&snapshot, "revision > ? AND +kind = ? ORDER BY revision", (seen, kind))?,
        None => Row::select(&snapshot, "kind = ? AND removed IS NULL", [kind])?,
    };
    Ok(Batch { whole: seen.is_none(), rows, revision })
}

fn change<K: Kind>(row: Row) -> Option<Change<Stored<K>>> {
    let removed = row.removed;
    let record = row.decode::<K>().inspect_err(|error| tracing::error!(%error, "skipped a record")).ok()?;
    Some(if removed { Change::Removed(record) } else { Change::Put(record) })
}

enum Position {
    Start,
    At(i64),
    Lost,
}

pub(super) fn follow<K: Kind>(database: Database) -> BoxStream<'static, Change<Stored<K>>> {
    let signals = &database.0.signals;
    let signal = signals.kinds.lock().entry(K::KIND).or_insert_with(|| watch::Sender::new(())).subscribe();
    signals.polling.call_once(|| {
        let shared = Arc::downgrade(&database.0);
        std::thread::spawn(move || poll(&shared));
    });
    let batches = stream::unfold((database, signal, Position::Start), |(database, mut signal, position)| async move {
        let seen = match position {
            Position::Start => None,
            Position::At(seen) => signal.changed().await.ok().map(|()| seen),
            Position::Lost => {
                tokio::time::sleep(RETRY).await;
                None
            }
        };
        let (changes, position) = match database.read(move |connection| since(connection, K::KIND, seen)).await {
            Ok(Batch { whole, rows, revision }) => {
                let changes = whole.then_some(Change::Relisting).into_iter();
                let changes = changes.chain(rows.into_iter().filter_map(change::<K>));
                (stream::iter(changes.chain(whole.then_some(Change::Synced))).boxed(), Position::At(revision))
            }
            Err(error) => (stream::iter([Change::Lost(error.to_string())]).boxed(), Position::Lost),
        };
        Some((changes, (database, signal, position)))
    });
    batches.flatten().boxed()
}
