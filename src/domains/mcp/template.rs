//! Text in which `{owner}` or `{result.id}` stands for a part of a call or of its result.

use anyhow::ensure;
use serde_json::Value;

use super::Arguments;

pub const RESULT: &str = "result.";

pub fn check(template: &str) -> anyhow::Result<()> {
    let is_path = |path: &str| !path.is_empty() && !path.contains(|c: char| c.is_whitespace() || c == '}');
    ensure!(
        template.split('{').skip(1).all(|rest| rest.split_once('}').is_some_and(|(path, _)| is_path(path.trim()))),
        "in {template:?}, each {{ must be followed by an argument's name and a }}"
    );
    Ok(())
}

/// Each reference, with the text that follows it.
fn parts(template: &str) -> impl Iterator<Item = (&str, &str)> {
    template.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(path, after)| (path.trim(), after))
}

pub fn references(template: &str) -> impl Iterator<Item = &str> {
    parts(template).map(|(path, _)| path)
}

/// Every string in a document.
pub fn strings(document: &Value) -> Vec<&str> {
    match document {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The value at a path such as `files.0.path`. A null counts as absent.
pub fn lookup<'a>(fields: &'a Arguments, path: &str) -> Option<&'a Value> {
    let mut steps = path.split('.');
    let first = fields.get(steps.next()?)?;
    let found = steps.try_fold(first, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step),
    });
    found.filter(|value| !value.is_null())
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A lone reference keeps its value's type. The error is the path that has no usable value.
pub fn fill_text<'a>(template: &str, find: &impl Fn(&str) -> Option<&'a Value>) -> Result<Value, String> {
    let mut text = template.split('{').next().unwrap_or_default().to_owned();
    let is_lone = text.is_empty() && parts(template).map(|(_, after)| after).eq([""]);
    for (path, after) in parts(template) {
        let value = find(path).ok_or(path)?;
        if is_lone {
            return Ok(value.clone());
        }
        text += &scalar(value).ok_or(path)?;
        text += after;
    }
    Ok(Value::String(text))
}

pub fn fill<'a>(template: &Value, find: &impl Fn(&str) -> Option<&'a Value>) -> Result<Value, String> {
    match template {
        Value::String(text) => fill_text(text, find),
        Value::Array(items) => items.iter().map(|item| fill(item, find)).collect(),
        Value::Object(fields) => fill_fields(fields, find).map(Value::Object),
        other => Ok(other.clone()),
    }
}

pub fn fill_fields<'a>(fields: &Arguments, find: &impl Fn(&str) -> Option<&'a Value>) -> Result<Arguments, String> {
    fields.iter().map(|(name, value)| Ok((name.clone(), fill(value, find)?))).collect()
}
