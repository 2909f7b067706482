//! The ledger file: one JSON event a line, each naming the SHA-256 of the line before.
//!
//! A [`Scribe`] turns records into the lines that the file lacks, a [`Reader`] streams them back,
//! and [`verify`] checks them. Where the bytes are kept is the caller's business.

mod events;
mod filter;
mod head;
mod line;
mod reader;
mod rotation;
mod rows;
mod scribe;
mod unattended;
mod verify;
mod warrant;

pub use events::{Chronicled, Event, Fact, names};
pub use filter::{Filter, Moment};
pub use head::Head;
pub use line::Line;
pub use reader::{Damage, LONGEST_LINE, ReadError, Reader};
pub use rotation::{Rotation, RotationError};
pub use rows::{Row, rows};
pub use scribe::{Ended, Scribe};
pub use unattended::Unattended;
pub use verify::{Fault, Problem, Report, Totals, verify, verify_after};

/// The `v` of every line. New events and fields do not change it.
pub const FORMAT: u64 = 1;
