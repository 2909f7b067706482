//! A call's arguments as approvers see them, with an account of whatever they do not see.

use serde_json::Value;

use super::Arguments;
use crate::gate::{
    FieldChange, Finding,
    redact::{HIDDEN, is_sensitive_name, shown},
    text::counted,
};

const DEEPEST: usize = 32;
const MOST_VALUES: usize = 40;
const LONGEST_VALUE: usize = 2000;
/// Shared by all values, though each gets [`SHORTEST_CUT`].
const ROOM: usize = 6000;
const SHORTEST_CUT: usize = 120;
const LONGEST_PATH: usize = 120;

pub fn check_nesting(arguments: &Arguments) -> Result<(), String> {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
            _ => true,
        }
    }
    let fit = arguments.values().all(|value| fits(value, DEEPEST - 1));
    if fit { Ok(()) } else { Err(format!("the arguments are nested more than {DEEPEST} levels deep")) }
}

#[derive(Default)]
pub struct Shown {
    pub values: Vec<FieldChange>,
    redacted: Vec<String>,
    cut: Vec<String>,
    left_out: u64,
    used: usize,
}

impl Shown {
    pub fn of(arguments: &Arguments, secret: &[String]) -> Self {
        let mut shown = Self::default();
        shown.fields("", arguments, false, secret);
        shown
    }

    fn fields(&mut self, parent: &str, fields: &Arguments, hidden: bool, secret: &[String]) {
        // As in `{name: DB_PASSWORD, value: ...}`.
        let names_secret = ["name", "key"].iter().filter_map(|key| fields.get(*key)?.as_str()).any(is_sensitive_name);
        for (key, value) in fields {
            if self.values.len() >= MOST_VALUES {
                self.left_out += 1;
                continue;
            }
            let path = if parent.is_empty() { key.clone() } else { format!("{parent}.{key}") };
            let hidden = hidden || is_sensitive_name(key) || secret.contains(&path) || (names_secret && key == "value");
            self.value(&path, value, hidden, secret);
        }
    }

    fn value(&mut self, path: &str, value: &Value, hidden: bool, secret: &[String]) {
        let limit = ROOM.saturating_sub(self.used).clamp(SHORTEST_CUT, LONGEST_VALUE);
        let text = match value {
            Value::Object(fields) if !fields.is_empty() => return self.fields(path, fields, hidden, secret),
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if self.values.len() >= MOST_VALUES {
                        self.left_out += (items.len() - index) as u64;
                        break;
                    }
                    self.value(&format!("{path}.{index}"), item, hidden, secret);
                }
                return;
            }
            Value::String(_) | Value::Number(_) if hidden => HIDDEN.to_owned(),
            Value::String(text) => shown(text, limit),
            other => other.to_string(),
        };
        let path = shown(path, LONGEST_PATH);
        if text.contains(HIDDEN) || path.contains(HIDDEN) {
            self.redacted.push(path.clone());
        }
        if (text.ends_with('…') && value.as_str() != Some(&text)) || path.ends_with('…') {
            self.cut.push(format!("{path} ({} bytes in all)", value.as_str().map_or(text.len(), str::len)));
        }
        self.used += text.len();
        self.values.push(FieldChange { path, from: None, to: Some(text) });
    }

    pub fn has_credentials(&self) -> bool {
        !self.redacted.is_empty()
    }

    /// Whatever is not shown has not been searched either, so it may hold a credential.
    pub fn is_whole(&self) -> bool {
        self.redacted.is_empty() && self.cut.is_empty() && self.left_out == 0
    }

    pub fn finding(&self) -> Option<Finding> {
        let gaps = [
            (!self.redacted.is_empty()).then(|| format!("redacted in {}", listed(&self.redacted))),
            (!self.cut.is_empty()).then(|| format!("cut short in {}", listed(&self.cut))),
            (self.left_out > 0).then(|| format!("{} left out", counted(self.left_out, "values"))),
        ];
        let gaps = gaps.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let message = format!("not all that will be sent is shown: {gaps}");
        (!self.is_whole()).then(|| Finding { code: "partly-shown".into(), message })
    }
}

/// The first few, and how many more.
pub fn listed(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
