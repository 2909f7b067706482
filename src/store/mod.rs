//! Places that keep the engine's records.

pub mod cluster;
pub mod person;
pub mod sqlite;
