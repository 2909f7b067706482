//! The root of the scratch crate: the modules that are mutated, the tests that need nothing else, and the switch.

#![allow(warnings)]

extern crate self as blastgate;

pub mod engine;
pub mod gate;
pub mod policy;
mod seeded;

#[path = "../tests/suite/store.rs"]
mod store;
#[path = "../tests/suite/engine/mod.rs"]
mod suite_engine;
#[path = "../tests/suite/gate/mod.rs"]
mod suite_gate;
#[path = "../tests/suite/policy/mod.rs"]
mod suite_policy;

use std::{cell::RefCell, collections::BTreeSet, env::var, sync::{LazyLock, atomic::{AtomicBool, Ordering}}};

/// The number of the mutant in force. With none, names each function on standard error as it is first reached.
fn enter(function: &'static str) -> u32 {
    static MUTANT: LazyLock<u32> = LazyLock::new(|| var("MUTANT").unwrap().parse().unwrap());
    thread_local!(static REACHED: RefCell<BTreeSet<usize>> = RefCell::default());
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Ordering::Relaxed) {
        // Otherwise compiling the policy would be most of every run.
        policy::cache_in(concat!(env!("CARGO_MANIFEST_DIR"), "/compiled").as_ref());
    }
    if *MUTANT == 0 && REACHED.with_borrow_mut(|reached| reached.insert(function.as_ptr().addr())) {
        eprintln!("reached {function}");
    }
    *MUTANT
}
