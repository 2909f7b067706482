//! The gate with no cluster, in temporary home folders.

mod rules;
mod store;
