//! Damaged reviews, ledgers, commands and files, and random updates to objects that a real API server has stored.

mod gateway;
mod ledger;
mod reviews;
mod shell;
mod updates;
