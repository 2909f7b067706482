//! Tells what the agent set from what the server and mutating webhooks added, by `managedFields`.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::diff::{Delta, Step};
use crate::domains::kubernetes::{
    Operation, Review,
    json::{Json, SCANNED},
};

/// The field manager behind a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub applied: bool,
    /// Absent when it is not known what the manager set, and then everything counts as its own.
    pub fields: Json<'a>,
    /// It has set nothing on the object, so it only removed, and any new value is someone else's.
    sets_nothing: bool,
}

impl<'a> Manager<'a> {
    pub fn of(review: &Review<'a>, deltas: &[Delta<'a>]) -> Self {
        let (before, after) = (review.old.at("metadata.managedFields"), review.new.at("metadata.managedFields"));
        let name = review.options.get("fieldManager").str();
        let unknown = Self { name, ..Self::default() };
        // A create has one entry, unless the client wrote its own. A Scale's entries are its parent's.
        if review.subresource == "scale" || (review.operation == Operation::Create && after.size() != 1) {
            return unknown;
        }
        let theirs = after.items().filter(|entry| {
            (name.is_empty() || entry.get("manager").str() == name)
                && entry.get("subresource").str() == review.subresource
        });
        let is_apply = |entry: &Json<'_>| entry.get("operation").str() == "Apply";
        // An entry that lost a field to this write has changed too, but keeps its time.
        let is_fresh = |entry: &Json<'_>| {
            !before.items().any(|old| ["manager", "operation", "time"].iter().all(|key| old.get(key) == entry.get(key)))
        };
        let only_one = !name.is_empty() && theirs.clone().count() == 1 && deltas.iter().any(|delta| delta.to.exists());
        let entry = theirs.clone().find(is_fresh).or_else(|| theirs.clone().next().filter(|_| only_one));
        let sets_nothing = after.size() > 0 && theirs.clone().next().is_none();
        entry.map_or(Self { sets_nothing, ..unknown }, |entry| Self {
            name: entry.get("manager").str(),
            applied: is_apply(&entry),
            fields: entry.get("fieldsV1"),
            sets_nothing,
        })
    }

    pub fn whole(&self, object: Json<'a>) -> Owned<'a> {
        Owned { value: object, fields: self.fields }
    }

    /// The manager's part of each change. A change that it had no part in is left out.
    pub fn parts<'d>(&self, deltas: &'d [Delta<'a>]) -> Vec<(&'d Delta<'a>, Owned<'a>)> {
        // Neighbouring changes share most of their path, and so the tables built along it.
        let mut tables: Vec<(Json<'a>, Children<'a>)> = Vec::new();
        let mut part = |delta: &Delta<'a>| {
            // Taking an item out of a list, or moving it, gives the manager nothing, so the list counts whole.
            if !delta.to.exists() || delta.from.is_array() {
                return Some(Owned::all(delta.to));
            }
            let mut fields = (!self.sets_nothing).then_some(self.fields)?;
            for (depth, step) in delta.path.iter().enumerate() {
                if fields.size() == 0 {
                    break;
                }
                if tables.get(depth).is_none_or(|(built_for, _)| !built_for.is(fields)) {
                    tables.truncate(depth);
                    tables.push((fields, Children::of(fields)));
                }
                fields = match step {
                    Step::Field(name) => tables[depth].1.field(name),
                    Step::Item { item, .. } => tables[depth].1.item(*item),
                }?;
            }
            Some(Owned { value: delta.to, fields })
        };
        deltas.iter().filter_map(|delta| Some((delta, part(delta)?))).collect()
    }
}

/// One level of a field set, ready for look-ups.
struct Children<'a> {
    set: Json<'a>,
    /// Empty if the set is small enough to scan.
    fields: HashMap<&'a str, Json<'a>>,
    /// By the item's key fields, or its whole value, as JSON.
    items: HashMap<Cow<'a, str>, Json<'a>>,
    key_fields: Vec<String>,
}

/// Whether this is one key and one string with nothing escaped, which can be spelled in no other way.
fn is_plain_key(json: &str) -> bool {
    let pair = json.strip_prefix("{\"").and_then(|rest| rest.strip_suffix("\"}")?.split_once("\":\""));
    pair.is_some_and(|(key, value)| key.bytes().chain(value.bytes()).all(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')))
}

impl<'a> Children<'a> {
    fn of(set: Json<'a>) -> Self {
        let mut children = Self { set, fields: HashMap::default(), items: HashMap::default(), key_fields: Vec::new() };
        for (entry, nested) in set.fields() {
            match entry.split_at_checked(2) {
                Some(("f:", name)) if set.size() > SCANNED => drop(children.fields.insert(name, nested)),
                Some(("k:", json)) if !children.key_fields.is_empty() && is_plain_key(json) => {
                    children.items.insert(json.into(), nested);
                }
                Some((prefix @ ("k:" | "v:"), json)) => {
                    let Ok(identity) = serde_json::from_str::<Value>(json) else { continue };
                    if let (Some(keys), "k:", true) = (identity.as_object(), prefix, children.key_fields.is_empty()) {
                        children.key_fields = keys.keys().cloned().collect();
                    }
                    children.items.insert(identity.to_string().into(), nested);
                }
                _ => {}
            }
        }
        children
    }

    fn field(&self, name: &str) -> Option<Json<'a>> {
        if self.set.size() > SCANNED {
            return self.fields.get(name).copied();
        }
        self.set.fields().find(|(entry, _)| entry.strip_prefix("f:") == Some(name)).map(|(_, nested)| nested)
    }

    fn item(&self, item: Json<'_>) -> Option<Json<'a>> {
        if self.key_fields.is_empty() {
            return self.items.get(item.to_value().to_string().as_str()).copied();
        }
        let mut identity = serde_json::Serializer::new(Vec::with_capacity(64));
        identity.collect_map(self.key_fields.iter().map(|key| (key, item.get(key)))).ok()?;
        self.items.get(str::from_utf8(&identity.into_inner()).ok()?).copied()
    }
}

/// Serialises as the part of `value` that `fields` covers. An empty set covers all of it.
#[derive(Clone, Copy)]
pub struct Owned<'a> {
    pub value: Json<'a>,
    pub fields: Json<'a>,
}

impl<'a> Owned<'a> {
    pub fn all(value: Json<'a>) -> Self {
        Self { value, fields: Json::default() }
    }

    pub fn to_value(self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// The covered fields, each with its name, or the covered items.
    fn parts(self) -> impl Iterator<Item = (&'a str, Self)> {
        let children = (self.fields.size() > 0).then(|| Children::of(self.fields));
        let all = self.value.fields().chain(self.value.items().map(|item| ("", item)));
        all.filter_map(move |(name, value)| {
            let fields = match &children {
                None => Json::default(),
                Some(children) if self.value.is_array() => children.item(value)?,
                Some(children) => children.field(name)?,
            };
            Some((name, Self { value, fields }))
        })
    }

    /// Appends bytes that no other value has. Unlike JSON they need no escaping, which is slower than hashing.
    pub fn spell(self, out: &mut Vec<u8>) {
        let text = |mark: u8, text: &str, out: &mut Vec<u8>| {
            out.push(mark);
            out.extend_from_slice(text.as_bytes());
            // No UTF-8 text holds this byte.
            out.push(0xff);
        };
        if !self.value.is_object() && !self.value.is_array() {
            return text(if self.value.as_str().is_some() { b'"' } else { b'#' }, &self.value.text(), out);
        }
        out.push(if self.value.is_array() { b'[' } else { b'{' });
        for (name, part) in self.parts() {
            text(b':', name, out);
            part.spell(out);
        }
        out.push(b'.');
    }
}

impl Serialize for Owned<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.fields.size() == 0 || self.value.size() == 0 {
            self.value.serialize(out)
        } else if self.value.is_array() {
            out.collect_seq(self.parts().map(|(_, item)| item))
        } else {
            out.collect_map(self.parts())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domains::kubernetes::testing::with_json;

    #[test]
    fn different_values_are_spelled_differently() {
        let values = json!([
            null, "null", 1, "1", "", [], {}, [[]], [{}], [""], {"": ""}, ["a", "b"], ["ab"], [["a"], "b"], [["a", "b"]],
            {"a": "b"}, {"ab": ""}, {"a": {"b": 1}, "c": 1}, {"a": {"b": 1, "c": 1}}, ["a\u{ff}:\u{ff}\"b"],
        ]);
        with_json(&values, |values| {
            let spelled = values.items().map(|value| {
                let mut bytes = Vec::new();
                Owned::all(value).spell(&mut bytes);
                bytes
            });
            assert_eq!(spelled.collect::<std::collections::HashSet<_>>().len(), values.size());
        });
    }

    #[test]
    fn an_item_is_found_however_the_server_spells_its_key() {
        let keys = [r#"k:{"name":"a"}"#, r#"k:{"name":"b"}"#, r#"k:{"name":"c\u003cd"}"#, r#"k:{"name":"é\""}"#];
        let fields: Value = keys.map(|key| (key, json!({}))).into_iter().collect();
        let items = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect::<Value>();
        with_json(&json!({"value": items(&["a", "injected", "b", "c<d", "é\""]), "fields": fields}), |pair| {
            let owned = Owned { value: pair.get("value"), fields: pair.get("fields") };
            assert_eq!(owned.to_value(), items(&["a", "b", "c<d", "é\""]));
        });
    }
}
