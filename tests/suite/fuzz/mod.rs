//! Damaged reviews, ledgers and commands, and random updates to objects that a real API server has stored.

mod ledger;
mod reviews;
mod shell;
mod updates;
