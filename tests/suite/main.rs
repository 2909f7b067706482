//! The one test binary. Tests under `cluster::` need the cluster that `make test` or `make e2e` starts.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod cluster;
mod conformance;
mod hook;
mod hosted;
mod laptop;
mod ledger;
mod policy;
mod rotation;
mod slack;
mod store;
mod suggest;
