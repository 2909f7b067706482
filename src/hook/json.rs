//! Edits a JSON document one level at a time, so that what is not edited keeps its order and its bytes.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// An object's keys in their order, each with the text of its value.
#[derive(Default)]
pub struct Object(pub Vec<(String, String)>);

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
            if self.get(&key).is_some() {
                return Err(A::Error::custom(format!("the key {key:?} is given twice")));
            }
            self.0.push((key, value.get().to_owned()));
        }
        Ok(self)
    }
}

impl Object {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Replaces the value in its place, adds it at the end, or removes the key.
    pub fn set(&mut self, key: &str, value: Option<String>) {
        match (self.0.iter().position(|(name, _)| name == key), value) {
            (Some(at), Some(value)) => self.0[at].1 = value,
            (Some(at), None) => drop(self.0.remove(at)),
            (None, value) => self.0.extend(value.map(|value| (key.to_owned(), value))),
        }
    }
}

/// The text of each item of an array.
pub fn items(array: &str) -> serde_json::Result<Vec<String>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(|item| item.get().to_owned()).collect())
}

/// A document's own indentation and line ending.
pub struct Layout {
    indent: String,
    pub newline: &'static str,
}

impl Layout {
    pub fn of(document: &str) -> Self {
        let indent = document.lines().find_map(|line| {
            let width = line.len() - line.trim_start_matches([' ', '\t']).len();
            (width > 0).then(|| line[..width].to_owned())
        });
        Self { indent: indent.unwrap_or("  ".into()), newline: if document.contains("\r\n") { "\r\n" } else { "\n" } }
    }

    pub fn object(&self, object: &Object, depth: usize) -> String {
        let members: Vec<_> = object.0.iter().map(|(key, value)| format!("{}: {value}", Value::from(&**key))).collect();
        format!("{{{}}}", self.lines(&members, depth))
    }

    pub fn array(&self, items: &[String], depth: usize) -> String {
        format!("[{}]", self.lines(items, depth))
    }

    fn lines(&self, items: &[String], depth: usize) -> String {
        if items.is_empty() {
            return String::new();
        }
        let start = |depth| format!("{}{}", self.newline, self.indent.repeat(depth));
        format!("{}{}{}", start(depth + 1), items.join(&format!(",{}", start(depth + 1))), start(depth))
    }
}
