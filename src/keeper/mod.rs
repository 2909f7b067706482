//! The upkeep that every store needs, whichever process does it.

pub mod scheduler;
