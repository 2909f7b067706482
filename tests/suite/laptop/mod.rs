//! The gate with no cluster, in temporary home folders.

mod commands;
mod files;
mod keeping;
mod limits;
mod rules;
mod store;
pub mod support;
