//! Reads values as people type them.

use serde::{Deserialize, Deserializer, de::Error};

use crate::gate::{Protection, Verdict};

/// Reads one of a few words, in any letter case.
pub fn one_of<'de, D: Deserializer<'de>, T: Copy>(from: D, choices: &[(&str, T)]) -> Result<T, D::Error> {
    let typed = String::deserialize(from)?;
    let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(typed.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).filter(|word| !word.is_empty()).collect();
        D::Error::custom(format!("{typed:?} is not one of {}", words.join(", ")))
    })
}

const LEVELS: [(&str, Protection); 3] =
    [("Unprotected", Protection::Unprotected), ("Unknown", Protection::Unknown), ("Protected", Protection::Protected)];

pub fn level<'de, D: Deserializer<'de>>(from: D) -> Result<Protection, D::Error> {
    one_of(from, &LEVELS)
}

pub(super) fn floor<'de, D: Deserializer<'de>>(from: D) -> Result<Protection, D::Error> {
    one_of(from, &[&LEVELS[..], &[("", Protection::Unprotected), ("none", Protection::Unprotected)]].concat())
}

pub(super) fn verdict<'de, D: Deserializer<'de>>(from: D) -> Result<Verdict, D::Error> {
    let ask = Verdict::RequireApproval;
    one_of(from, &[("allow", Verdict::Allow), ("require_approval", ask), ("ask", ask), ("deny", Verdict::Deny)])
}

/// Names whose case matters, without the spaces around them.
pub fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<String>::deserialize(from)?.iter().map(|name| name.trim().to_owned()).collect())
}

/// Words whose case does not.
pub(super) fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(names(from)?.iter().map(|word| word.to_lowercase()).collect())
}
