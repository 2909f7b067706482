//! The end of a chain.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A line's `seq`, and the SHA-256 of its bytes in hex.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
}

/// The head of an empty ledger.
impl Default for Head {
    fn default() -> Self {
        Self { seq: 0, hash: "0".repeat(64) }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (seq, hash) = typed.trim().trim_start_matches("head=").split_once(':')?;
            let head = Self { seq: seq.trim().parse().ok()?, hash: hash.trim().to_lowercase() };
            (head.hash.len() == 64 && head.hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(head)
        };
        parse().ok_or("a head is SEQ:HASH, a number and 64 hex digits, as `blastgate ledger verify` prints it")
    }
}
