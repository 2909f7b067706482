//! The pipeline, written once for every door, domain and store.
//!
//! [`Intake`] answers a request; [`Settler`] carries its entry to an outcome.

mod answer;
mod by_agent;
mod domain;
mod intake;
mod jobs;
mod mirror;
mod refund;
mod rejoin;
mod routing;
mod rules;
mod seal;
mod settler;
mod steward;
mod store;
mod throttle;
pub mod undo;

pub use answer::{Answer, Disposition};
pub use domain::{Assessment, Domain, InFlight, Material, Observation, Readiness, Request, Sent};
pub use intake::Intake;
pub use jobs::Plan;
pub use mirror::Mirror;
pub use rules::Rules;
pub use seal::Vault;
pub use settler::{Settler, credit};
pub use steward::Steward;
pub use store::{Change, Records, Store, StoreError};
pub use throttle::{Permit, REFUSAL_BURST, REFUSALS_PER_SECOND};

/// How often a compare-and-swap is tried before giving up. Every loss means that another writer won.
const ATTEMPTS: usize = 200;
