//! The stored forms of a request and of its reverse.

mod edits;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::edits::{Finder, apply};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Where an object is in the API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub version: String,
    pub resource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

pub fn escaped(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

impl Address {
    /// The group and the resource.
    pub fn api(&self) -> (&str, &str) {
        (&self.group, &self.resource)
    }

    pub fn collection_path(&self) -> String {
        let root = if self.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", self.group) };
        let scope = if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", self.namespace) };
        format!("{root}/{}{scope}/{}", self.version, self.resource)
    }

    pub fn object_path(&self) -> String {
        format!("{}/{}", self.collection_path(), escaped(&self.name))
    }

    /// Where the write goes.
    pub fn write_path(&self) -> String {
        if self.subresource.is_empty() {
            self.object_path()
        } else {
            format!("{}/{}", self.object_path(), self.subresource)
        }
    }

    /// Where to read the document that the write's changes refer to.
    pub fn read_path(&self) -> String {
        if self.subresource == "scale" { self.write_path() } else { self.object_path() }
    }

    /// `object` as a review would show it: a Scale at zero leaves its count out.
    pub fn normalised(&self, mut object: Value) -> Value {
        if let Some(spec) =
            object.get_mut("spec").and_then(Value::as_object_mut).filter(|_| self.subresource == "scale")
        {
            spec.entry("replicas").or_insert(0.into());
        }
        object
    }

    /// Whether `object` is this very object, and not another under its name.
    pub fn is(&self, object: &Value) -> bool {
        object["metadata"]["uid"] == self.uid.as_str()
    }
}

/// One step of a path: a field, or the item of a list whose `key` field has this `value`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Field(String),
    Item { key: String, value: Value, position: usize },
}

/// One field's old and new value. Null means absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub path: Vec<Step>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub from: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub to: Value,
}

/// Whether `whole` has everything in `part`. The server adds defaults and allocated values to what was sent.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| contains(whole.get(key).unwrap_or(&Value::Null), value))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| contains(a, b))
        }
        _ => whole == part,
    }
}

impl Edit {
    /// The path as people read it.
    pub fn label(&self) -> String {
        let mut label = String::new();
        for step in &self.path {
            match step {
                Step::Field(name) => extend_label(&mut label, name, false),
                Step::Item { value, .. } => {
                    extend_label(&mut label, value.as_str().unwrap_or(&value.to_string()), true)
                }
            }
        }
        label
    }
}

/// Adds a step to a path such as `spec.containers[app].image` or `metadata.labels[example.com/team]`.
pub fn extend_label(label: &mut String, step: &str, is_item: bool) {
    if is_item || step.contains(['.', '/']) {
        label.extend(["[", step, "]"]);
    } else {
        label.extend([if label.is_empty() { "" } else { "." }, step]);
    }
}

/// What the agent asked for, without what the server would add again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "camelCase")]
pub enum Change {
    Create {
        object: Value,
    },
    /// `applied` is set when the request was a server-side apply of that object.
    Update {
        edits: Vec<Edit>,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        applied: Value,
    },
    /// A server-side apply of an object that did not exist.
    Apply {
        object: Value,
    },
    Delete {
        options: Value,
    },
    Evict {
        options: Value,
    },
    /// Only the agent can make this call, and it leaves nothing to observe.
    Call,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    pub address: Address,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub manager: String,
    /// The target's resource version when the request was reviewed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub base_version: String,
    pub change: Change,
}

/// What would take a request back. Its address is the payload's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "operation", rename_all = "camelCase")]
pub enum Reverse {
    /// `object` is what was created, so that later changes to it can be told.
    Remove {
        object: Value,
    },
    Restore {
        object: Value,
    },
    Revert {
        edits: Vec<Edit>,
    },
    Nothing {
        why: String,
    },
}
