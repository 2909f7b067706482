//! Rego values, as built-ins take and return them. JSON would lose sets and the digits of numbers.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

/// Parsing, printing and dropping all recurse.
const MAX_DEPTH: usize = 100;

/// The variants are in Rego's sort order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Term>),
    Object(BTreeMap<Term, Term>),
    Set(BTreeSet<Term>),
}

impl Term {
    /// Reads what `opa_value_dump` prints.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parser = Parser(str::from_utf8(text).ok()?);
        parser.term(MAX_DEPTH).filter(|_| parser.0.is_empty())
    }

    pub fn integer(value: impl Into<i128>) -> Self {
        Self::Number(Number(value.into().to_string()))
    }

    /// What `opa_value_parse` reads.
    pub fn literal(&self) -> String {
        self.print(|text| serde_json::Value::from(text).to_string())
    }

    /// Rego's syntax, with strings written by `quote`.
    pub fn print(&self, quote: fn(&str) -> String) -> String {
        let join = |items: Vec<String>| items.join(", ");
        let print = |term: &Self| term.print(quote);
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => number.0.clone(),
            Self::String(text) => quote(text),
            Self::Array(items) => format!("[{}]", join(items.iter().map(print).collect())),
            Self::Set(items) if items.is_empty() => "set()".into(),
            Self::Set(items) => format!("{{{}}}", join(items.iter().map(print).collect())),
            Self::Object(fields) => {
                let field = |(key, value)| format!("{}: {}", print(key), print(value));
                format!("{{{}}}", join(fields.iter().map(field).collect()))
            }
        }
    }
}

impl From<&str> for Term {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

/// A number as it was written. It compares by value.
#[derive(Debug, Clone)]
pub(super) struct Number(pub String);

impl Number {
    /// The exact value of `self * factor` without its fraction, and whether it had none.
    pub fn times(&self, factor: i128) -> Option<(i128, bool)> {
        let (mantissa, exponent) = self.0.split_once(['e', 'E']).unwrap_or((&self.0, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(factor)?;
        let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 {
            Some((digits / scale, digits % scale == 0))
        } else {
            Some((digits.checked_mul(scale)?, true))
        }
    }

    /// The value, if it is whole, however it is written.
    pub fn whole(&self) -> Option<i128> {
        self.times(1).and_then(|(value, exact)| exact.then_some(value))
    }

    /// The float orders; the integer tells apart those that round to the same float.
    fn rank(&self) -> (f64, Option<i128>) {
        // Adding zero turns -0 into 0.
        (self.0.parse().unwrap_or(f64::NAN) + 0.0, self.whole())
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.rank(), other.rank());
        ours.0.total_cmp(&theirs.0).then(ours.1.cmp(&theirs.1))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

/// Holds the text that is still unread.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest.trim_ascii_start()).is_some()
    }

    fn term(&mut self, depth: usize) -> Option<Term> {
        let depth = depth.checked_sub(1)?;
        let constants = [
            ("null", Term::Null),
            ("true", Term::Bool(true)),
            ("false", Term::Bool(false)),
            ("[]", Term::Array(Vec::new())),
            ("{}", Term::Object(BTreeMap::new())),
            ("set()", Term::Set(BTreeSet::new())),
        ];
        if let Some((_, term)) = constants.into_iter().find(|(token, _)| self.eat(token)) {
            Some(term)
        } else if self.eat("[") {
            let first = self.term(depth)?;
            self.rest(first, "]", |parser| parser.term(depth)).map(Term::Array)
        } else if self.eat("{") {
            self.set_or_object(depth)
        } else if self.0.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.0).into_iter();
            let text = strings.next()?.ok()?;
            self.0 = self.0.get(strings.byte_offset()..)?;
            Some(Term::String(text))
        } else {
            let end = self.0.find([',', ':', ']', '}']).unwrap_or(self.0.len());
            let (number, rest) = self.0.split_at(end);
            self.0 = rest;
            number.parse::<f64>().is_ok().then(|| Term::Number(Number(number.into())))
        }
    }

    fn set_or_object(&mut self, depth: usize) -> Option<Term> {
        let first = self.term(depth)?;
        if !self.eat(":") {
            let items = self.rest(first, "}", |parser| parser.term(depth))?;
            return Some(Term::Set(items.into_iter().collect()));
        }
        let first = (first, self.term(depth)?);
        let fields = self
            .rest(first, "}", |parser| Some((parser.term(depth).filter(|_| parser.eat(":"))?, parser.term(depth)?)))?;
        Some(Term::Object(fields.into_iter().collect()))
    }

    /// Reads the items that follow `first`, up to `close`.
    fn rest<T>(&mut self, first: T, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![first];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.eat(close).then_some(items)
    }
}

#[cfg(test)]
mod tests {
    use super::Number;

    #[test]
    fn numbers_are_ordered_by_value() {
        let number = |text: &str| Number(text.into());
        assert!(number("0.25") < number("0.5"));
        assert!(number("-0") == number("0"));
        assert!(number("9007199254740992") < number("9007199254740993"));
    }
}
