//! The few fields of a line that most readers need, borrowed from its bytes.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use super::{FORMAT, Head, names};
use crate::gate::{Choice, Mode, Outcome, Verdict, text::sha256_hex};

/// A field that the line lacks is empty. [`Line::body`] reads the rest.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line<'a> {
    /// The line as it was hashed, without its ending.
    #[serde(skip)]
    pub raw: &'a str,
    /// Its place in the file, from 1.
    #[serde(skip)]
    pub number: u64,
    v: u64,
    pub seq: u64,
    #[serde(borrow)]
    pub prev: Cow<'a, str>,
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    pub event: Cow<'a, str>,
    pub at: Timestamp,

    #[serde(borrow, default)]
    pub actor: Actor<'a>,
    #[serde(borrow, default)]
    pub action: Action<'a>,
    #[serde(default)]
    pub blast_radius: Reach,
    #[serde(borrow, default)]
    pub run: Cow<'a, str>,
    pub expires_at: Option<Timestamp>,
    pub mode: Option<Mode>,
    pub ruling: Option<Ruling>,
    pub grant: Option<IgnoredAny>,
    pub decision: Option<Choice>,
    #[serde(borrow, default)]
    pub by: Cow<'a, str>,
    pub outcome: Option<Outcome>,
    #[serde(borrow, default)]
    pub reason: Cow<'a, str>,
    pub evidence: Option<Evidence>,
    /// On the line of a [`Fact`](super::Fact): its digest, or `ended`.
    #[serde(borrow, default)]
    pub state: Cow<'a, str>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Actor<'a> {
    #[serde(borrow)]
    pub username: Cow<'a, str>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Action<'a> {
    #[serde(borrow)]
    pub verb: Cow<'a, str>,
    #[serde(borrow)]
    pub scope: Cow<'a, str>,
    #[serde(borrow)]
    pub summary: Cow<'a, str>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reach {
    pub scopes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    pub approvals: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Evidence {
    pub confirmed: bool,
}

pub(super) enum Unparsed {
    Version(String),
    Damaged(String),
}

impl<'a> Line<'a> {
    pub(super) fn parse(raw: &'a str, number: u64) -> Result<Self, Unparsed> {
        let line = match serde_json::from_str::<Self>(raw) {
            Ok(line) if line.v != FORMAT => return Err(Unparsed::Version(line.v.to_string())),
            Ok(line) => line,
            Err(error) => Self::of_another_shape(raw, &error)?,
        };
        Ok(Self { raw, number, ..line })
    }

    /// Another format, or an event that we do not know, may give our field names other meanings.
    fn of_another_shape(raw: &'a str, error: &serde_json::Error) -> Result<Self, Unparsed> {
        #[derive(Deserialize)]
        struct Versioned {
            v: serde_json::Value,
        }
        #[derive(Deserialize)]
        struct Envelope {
            seq: u64,
            prev: String,
            id: String,
            event: String,
            at: Timestamp,
            #[serde(default)]
            state: serde_json::Value,
        }
        if let Ok(Versioned { v }) = serde_json::from_str(raw)
            && v != FORMAT
        {
            return Err(Unparsed::Version(v.to_string()));
        }
        match serde_json::from_str(raw) {
            Ok(Envelope { seq, prev, id, event, at, state }) if !names::OF_ENTRIES.contains(&event.as_str()) => {
                let state = state.as_str().unwrap_or_default().to_owned().into();
                Ok(Self { seq, prev: prev.into(), id: id.into(), event: event.into(), at, state, ..Self::default() })
            }
            _ => Err(Unparsed::Damaged(error.to_string().replace("at line 1 column", "at column"))),
        }
    }

    /// The whole line as `T`. A `proposed` line is a `Proposal`, and a `decided` line a `Decision`.
    pub fn body<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.raw)
    }

    /// The head of a chain that ends with this line.
    pub fn head(&self) -> Head {
        Head { seq: self.seq, hash: sha256_hex(self.raw.as_bytes()) }
    }

    /// The head that this line claims to follow.
    pub fn previous(&self) -> Head {
        Head { seq: self.seq.saturating_sub(1), hash: self.prev.to_string() }
    }

    pub fn is_confirmed(&self) -> bool {
        self.evidence.is_some_and(|evidence| evidence.confirmed)
    }
}
