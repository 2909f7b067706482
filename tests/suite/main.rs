//! The one test binary. Tests under `cluster::` need the cluster that `make test` or `make e2e` starts.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod cluster;
mod conformance;
mod engine;
mod fuzz;
mod gate;
mod hook;
mod hosted;
mod laptop;
mod ledger;
mod manual;
mod mcp;
mod policy;
mod rotation;
#[path = "../../src/seeded.rs"]
mod seeded;
mod slack;
mod store;
mod suggest;
mod tls;
