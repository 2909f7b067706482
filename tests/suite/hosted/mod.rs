//! The built-in domains, each on the real engine, policy and embedded store.

mod files;
pub mod posts;
mod rig;
