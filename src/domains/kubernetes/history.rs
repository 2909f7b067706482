//! Whether an admitted write landed: from the object as it is, or failing that, as it has been.

use futures::StreamExt;
use http::Method;
use kube::core::WatchEvent;
use serde_json::Value;

use super::{
    executor::{AsAgent, evidence, version_of},
    payload::{Change, Finder, Payload, escaped},
};
use crate::{engine::Observation, gate::Admission};

fn shows(payload: &Payload, object: &Value) -> bool {
    let (same, finder) = (payload.address.is(object), Finder::new(object));
    match &payload.change {
        Change::Create { .. } | Change::Apply { .. } => same,
        Change::Update { edits, .. } => same && edits.iter().all(|edit| finder.has_landed(edit)),
        Change::Delete { .. } | Change::Evict { .. } => !same || !object["metadata"]["deletionTimestamp"].is_null(),
        Change::Call => false,
    }
}

pub(super) async fn look(
    agent: &AsAgent<'_>,
    payload: &Payload,
    admission: &Admission,
    last_look: bool,
) -> kube::Result<Observation> {
    if admission.superseded_at.is_some() {
        return search(agent, payload, admission, last_look).await;
    }
    let current = agent.read(&payload.address).await?;
    let moved_on = match (&payload.change, &current) {
        (_, Some(object)) if shows(payload, object) => return Ok(Observation::Landed(evidence("read", object))),
        (Change::Delete { .. } | Change::Evict { .. }, None) => {
            return Ok(Observation::Landed(evidence("read", &Value::Null)));
        }
        // Removing an object's last finalizer takes the object with it, and leaves no version to see.
        (Change::Update { edits, .. }, None) if edits.iter().any(|edit| edit.label().ends_with("finalizers")) => {
            return Ok(Observation::Landed(evidence("read", &Value::Null)));
        }
        (Change::Update { .. }, found) => {
            found.as_ref().is_none_or(|object| version_of(object) != payload.base_version)
        }
        // An object can come and go between two looks.
        (Change::Create { .. } | Change::Apply { .. }, _) => last_look,
        _ => false,
    };
    if moved_on { search(agent, payload, admission, last_look).await } else { Ok(Observation::Absent) }
}

/// Reads every version of the object since the admission, until another proposal took over.
async fn search(
    agent: &AsAgent<'_>,
    payload: &Payload,
    admission: &Admission,
    last_look: bool,
) -> kube::Result<Observation> {
    let (address, since) = (&payload.address, &admission.revision);
    let number = |version: &str| version.parse::<u64>().ok();
    // An older version than the write's own came from a stale cache, and bounds nothing.
    let last =
        admission.superseded_at.as_deref().and_then(number).filter(|last| Some(*last) > number(&payload.base_version));
    let is_in_time = |object: &Value| last.is_none() || number(version_of(object)) <= last;
    let lost = || {
        if last_look {
            Observation::Unknowable("the object has changed since, and its history is gone".into())
        } else {
            Observation::Absent
        }
    };
    // A watch shows the parent, and only the built-in kinds keep their count where a Scale does.
    if address.subresource == "scale" && !["", "apps"].contains(&address.group.as_str()) {
        return Ok(lost());
    }
    let selector = format!("metadata.name={}", address.name);
    let path = format!(
        "{}?watch=true&timeoutSeconds=1&resourceVersion={since}&fieldSelector={}",
        address.collection_path(),
        escaped(&selector)
    );
    let request = agent.request(Method::GET, &path).body(vec![]).map_err(kube::Error::HttpError)?;
    let mut versions = agent.client.request_events::<Value>(request).await?.boxed();
    while let Some(event) = versions.next().await {
        match event? {
            WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object)
                if is_in_time(&object) && shows(payload, &object) =>
            {
                return Ok(Observation::Landed(evidence("watch", &object)));
            }
            WatchEvent::Error(_) => return Ok(lost()),
            _ => {}
        }
    }
    Ok(Observation::Absent)
}
