//! The hook, its installer and the scan, through the real binary.

mod commands;
mod conformance;
mod dependencies;
mod desk;
mod failures;
mod files;
mod install;
mod outcomes;
mod registry;
mod scan;
