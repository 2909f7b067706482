//! Records in one SQLite file, which any number of processes may use at once.

mod database;
mod table;
mod vault;
mod watch;

use std::sync::Arc;

pub use database::Database;
use table::Table;
pub use watch::NOTICED_WITHIN;

use crate::engine::Records;

/// Every kind of record in `database`.
///
/// What a person decided, and each step taken on their word, reaches the disk before the write returns:
/// a power cut must not bring back an approval that has been used. The rest waits for the next such write or checkpoint.
pub fn records(database: &Database) -> Records {
    Records {
        entries: Table::<crate::gate::Proposal>::shared(database, |entry| entry.spec.was_parked()),
        approvals: Table::shared(database, |_| true),
        runs: Table::shared(database, |_| false),
        freezes: Table::shared(database, |_| true),
        grants: Table::shared(database, |_| true),
        undos: Table::shared(database, |_| true),
        notices: Table::shared(database, |_| false),
        vault: Arc::new(database.clone()),
    }
}
