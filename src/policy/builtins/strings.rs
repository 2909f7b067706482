//! Searching and hashing strings.

use std::collections::BTreeSet;

use super::{Context, Fault, Outcome, Term};

/// In bytes. No deadline could stop the comparing.
const MAX_COMPARED: usize = 1_000_000_000;

pub fn sha256(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text)] = args else { return Err(Fault::Undefined) };
    Ok(Term::String(crate::policy::sha256(text.as_bytes())))
}

pub fn count(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text), Term::String(part)] = args else { return Err(Fault::Undefined) };
    Ok(Term::integer(text.matches(part.as_str()).count() as u64))
}

/// Positions count characters, and matches may overlap.
pub fn indexof_n(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text), Term::String(part)] = args else { return Err(Fault::Undefined) };
    if part.is_empty() {
        return Err(Fault::Undefined);
    }
    if text.len().saturating_mul(part.len()) > MAX_COMPARED {
        return Err(Fault::Unsupported("so long a search"));
    }
    let found = text.char_indices().zip(0_u64..).filter(|((at, _), _)| text[*at..].starts_with(part));
    Ok(Term::Array(found.map(|(_, position)| Term::integer(position)).collect()))
}

pub fn any_prefix_match(_: &mut Context, args: &[Term]) -> Outcome {
    any_match(args, |text, length| text.get(..length))
}

pub fn any_suffix_match(_: &mut Context, args: &[Term]) -> Outcome {
    any_match(args, |text, length| text.get(text.len() - length..))
}

/// Looks up each length of affix once, since no deadline could stop a loop over every pair.
fn any_match(args: &[Term], end: fn(&str, usize) -> Option<&str>) -> Outcome {
    let [texts, affixes] = args else { return Err(Fault::Undefined) };
    let (texts, affixes) = (strings(texts)?, strings(affixes)?);
    let lengths: BTreeSet<usize> = affixes.iter().map(|affix| affix.len()).collect();
    Ok(Term::Bool(
        texts
            .iter()
            .any(|text| lengths.range(..=text.len()).filter_map(|&n| end(text, n)).any(|end| affixes.contains(end))),
    ))
}

/// A string, or an array or set of them.
fn strings(term: &Term) -> Outcome<BTreeSet<&str>> {
    fn string(term: &Term) -> Outcome<&str> {
        match term {
            Term::String(text) => Ok(text),
            _ => Err(Fault::Undefined),
        }
    }
    match term {
        Term::Array(items) => items.iter().map(string).collect(),
        Term::Set(items) => items.iter().map(string).collect(),
        one => Ok([string(one)?].into()),
    }
}
