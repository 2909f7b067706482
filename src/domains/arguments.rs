//! A built-in tool's arguments: one type gives both their schema and their reading.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{gate::redact::shown, host::Tool};

pub fn tool<Arguments: JsonSchema>(name: &'static str, read_only: bool, description: String) -> Tool {
    let mut arguments = std::mem::take(schemars::schema_for!(Arguments).ensure_object());
    arguments.retain(|key, _| !["$schema", "title"].contains(&key.as_str()));
    Tool { name, description, arguments, read_only }
}

pub fn parse<Arguments: DeserializeOwned>(arguments: Map<String, Value>) -> Result<Arguments, String> {
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| shown(&format!("bad arguments: {error}"), 300))
}
