//! Replays an approved write, and watches for an admitted one, always in the agent's own name.

use anyhow::Context;
use async_trait::async_trait;
use http::{Method, header, request::Builder};
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec},
    core::v1::ServiceAccount,
};
use kube::{Api, Client};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    DOMAIN, history,
    payload::{self, Address, Change, Edit, Finder, Payload, escaped},
};
use crate::{
    engine::{Domain, Observation, Readiness, Sent},
    gate::{Actor, Entry, Evidence, redact, settings::service_account},
    k8s::{
        self,
        names::{APPROVAL_EXTRA, GATE_WEBHOOK},
    },
};

pub struct Executor {
    pub client: Client,
}

/// The API server, as one agent sees it.
pub(super) struct AsAgent<'a> {
    pub client: &'a Client,
    pub actor: &'a Actor,
}

impl AsAgent<'_> {
    pub fn request(&self, method: Method, path: &str) -> Builder {
        http::Request::builder().method(method).uri(path).header("impersonate-user", &self.actor.username)
    }

    /// The target as it is now, if anything has its name.
    pub async fn read(&self, address: &Address) -> kube::Result<Option<Value>> {
        match k8s::call(self.client, self.request(Method::GET, &address.read_path()), vec![]).await {
            Err(error) if k8s::status_code(&error) == Some(404) => Ok(None),
            other => other.map(|object| Some(address.normalised(object))),
        }
    }

    async fn may_patch(&self, address: &Address) -> kube::Result<bool> {
        let who = SubjectAccessReviewSpec {
            user: Some(self.actor.username.clone()),
            groups: Some(self.actor.groups.clone()),
            ..Default::default()
        };
        let what = ResourceAttributes {
            verb: Some("patch".into()),
            group: Some(address.group.clone()),
            resource: Some(address.resource.clone()),
            subresource: Some(address.subresource.clone()),
            namespace: Some(address.namespace.clone()),
            name: Some(address.name.clone()),
            ..ResourceAttributes::default()
        };
        Ok(address.subresource != "finalize" && k8s::access::may(self.client, who, what).await?)
    }

    /// The API server lets a deleted service account be impersonated, so its uid is checked first.
    async fn still_exists(&self) -> kube::Result<bool> {
        let Some((namespace, name)) = service_account(&self.actor.username) else { return Ok(true) };
        let account = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace).get_metadata_opt(name).await?;
        Ok(account
            .is_some_and(|account| self.actor.uid.is_empty() || account.metadata.uid.as_ref() == Some(&self.actor.uid)))
    }
}

pub(super) fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

pub(super) fn evidence(how: &str, object: &Value) -> Evidence {
    let mut evidence = Evidence::confirmed([
        ("by", how),
        ("uid", object["metadata"]["uid"].as_str().unwrap_or_default()),
        ("resourceVersion", version_of(object)),
    ]);
    evidence.observed.retain(|_, value| !value.is_empty());
    evidence
}

/// Why the approved change no longer fits `current`, if it does not.
fn staleness(payload: &Payload, current: Option<&Value>) -> Option<String> {
    match (&payload.change, current) {
        (Change::Create { .. } | Change::Apply { .. }, found) => {
            found.map(|_| "an object of that name now exists".into())
        }
        (_, None) => Some("the object no longer exists".into()),
        (_, Some(current)) if !payload.address.is(current) => {
            Some("the object was deleted and created again since the request".into())
        }
        (Change::Update { edits, .. }, Some(current)) => {
            let finder = Finder::new(current);
            let moved = edits.iter().find(|edit| *finder.current(edit) != edit.from)?;
            Some(format!("{} has changed since the request", redact::shown(&moved.label(), 200)))
        }
        _ => None,
    }
}

/// An API server's refusal, fit for the agent and the ledger. Its message can echo any value that was sent.
pub(super) fn refusal(status: &kube::core::Status, secret: bool) -> String {
    let causes = status.details.iter().flat_map(|details| &details.causes).filter(|cause| !cause.field.is_empty());
    let fields: Vec<_> = causes.map(|cause| format!("{} ({})", cause.field, cause.reason)).collect();
    let detail = match () {
        () if !fields.is_empty() => fields.join(", "),
        () if secret || status.code == 422 || status.code == 400 => {
            "its message is withheld, since it may repeat a secret value".into()
        }
        () => before_any_url(&status.message).into(),
    };
    redact::shown(&format!("the API server refused it ({} {}): {detail}", status.code, status.reason), 600)
}

/// Whether the write certainly did not land, and the agent's own request would have got no further.
fn is_final(status: &kube::core::Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match status.code {
        // When the gate means its refusal, it ends the entry itself.
        _ if status.message.contains(&format!("webhook {GATE_WEBHOOK:?}")) => false,
        // The controller's own token is being renewed.
        401 => false,
        429 => causes.any(|cause| cause.reason == "DisruptionBudget"),
        500 => status.message.contains("failed calling webhook") || status.message.contains("denied the request"),
        code => code < 500,
    }
}

struct Replay {
    method: Method,
    path: String,
    content_type: &'static str,
    body: Value,
}

impl Replay {
    fn json(method: Method, path: String, body: Value) -> Self {
        Self { method, path: path + "?", content_type: "application/json", body }
    }

    /// Forced, since the agent's own apply got past any conflict; the gate still admits only the approved change.
    fn apply(address: &Address, body: Value) -> Self {
        Self {
            method: Method::PATCH,
            path: address.write_path() + "?force=true",
            content_type: "application/apply-patch+yaml",
            body,
        }
    }

    /// `None` if the target has moved past `checkpoint`.
    async fn update(
        agent: &AsAgent<'_>,
        address: &Address,
        edits: &[Edit],
        checkpoint: &str,
    ) -> kube::Result<Option<Self>> {
        let (current, may_patch) = tokio::try_join!(agent.read(address), agent.may_patch(address))?;
        let Some(mut object) = current.filter(|object| version_of(object) == checkpoint) else { return Ok(None) };
        Ok(payload::apply(&mut object, edits).ok().map(|patch| match may_patch {
            true => Self {
                content_type: "application/merge-patch+json",
                ..Self::json(Method::PATCH, address.write_path(), patch)
            },
            false => Self::json(Method::PUT, address.write_path(), object),
        }))
    }

    async fn of(agent: &AsAgent<'_>, payload: Payload, checkpoint: &str) -> anyhow::Result<Option<Self>> {
        let address = &payload.address;
        let conditional = |mut options: Value| {
            options["preconditions"] = json!({"uid": address.uid});
            options
        };
        Ok(match payload.change {
            Change::Create { object } => Some(Self::json(Method::POST, address.collection_path(), object)),
            Change::Apply { object } => Some(Self::apply(address, object)),
            Change::Update { edits, applied: Value::Null } => {
                Self::update(agent, address, &edits, checkpoint).await.map_err(plain)?
            }
            Change::Update { mut applied, .. } => {
                applied["metadata"]["resourceVersion"] = checkpoint.into();
                Some(Self::apply(address, applied))
            }
            Change::Delete { options } => Some(Self::json(Method::DELETE, address.write_path(), conditional(options))),
            Change::Evict { options } => {
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": address.name}, "deleteOptions": conditional(options)});
                Some(Self::json(Method::POST, address.write_path(), eviction))
            }
            Change::Call => anyhow::bail!("only the agent can make this call"),
        })
    }
}

/// A failed call to a webhook quotes its path, which can be a secret.
fn before_any_url(message: &str) -> &str {
    message.split("\"https://").next().unwrap_or_default().trim_end_matches(": Post ")
}

/// An error that is safe to log.
pub(super) fn plain(error: kube::Error) -> anyhow::Error {
    anyhow::Error::msg(redact::shown(before_any_url(&k8s::describe(&error)), 300))
}

#[async_trait]
impl Domain for Executor {
    fn name(&self) -> &'static str {
        DOMAIN
    }

    async fn prepare(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Readiness> {
        let (payload, agent) =
            (Payload::deserialize(payload)?, AsAgent { client: &self.client, actor: &entry.spec.actor });
        let (exists, current) = tokio::join!(agent.still_exists(), agent.read(&payload.address));
        let forbidden = |error: &kube::Error| k8s::status_code(error) == Some(403);
        let stale = |why: &str| Ok(Readiness::Stale(why.into()));
        match (exists, current) {
            (Ok(false), _) => stale("the agent's service account has been deleted"),
            (Err(error), _) if forbidden(&error) => stale("the gate may no longer act for this agent"),
            // These carry their own condition, the name or the uid, so an agent that may not read can still be replayed.
            (_, Err(error)) if forbidden(&error) && !matches!(payload.change, Change::Update { .. }) => {
                Ok(Readiness::Ready(String::new()))
            }
            (_, Err(error)) if forbidden(&error) => {
                stale("the agent may not read the object, so the gate cannot check it")
            }
            (Err(error), _) | (_, Err(error)) => Err(plain(error)),
            (Ok(true), Ok(current)) => Ok(match staleness(&payload, current.as_ref()) {
                Some(why) => Readiness::Stale(why),
                None => Readiness::Ready(current.as_ref().map(version_of).unwrap_or_default().into()),
            }),
        }
    }

    async fn execute(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Sent> {
        let (payload, agent) =
            (Payload::deserialize(payload)?, AsAgent { client: &self.client, actor: &entry.spec.actor });
        let (secret, conditional) =
            (payload.address.resource == "secrets", matches!(payload.change, Change::Update { .. }));
        let manager = if payload.manager.is_empty() { "blastgate".to_owned() } else { payload.manager.clone() };
        let Some(replay) = Replay::of(&agent, payload, entry.status.checkpoint.as_deref().unwrap_or_default()).await?
        else {
            return Ok(Sent::Raced);
        };
        let request = agent
            .request(replay.method, &format!("{}&fieldManager={}", replay.path, escaped(&manager)))
            .header(format!("impersonate-extra-{}", APPROVAL_EXTRA.replace('/', "%2f")), &entry.name)
            .header(header::CONTENT_TYPE, replay.content_type);
        match k8s::call::<Value>(&self.client, request, serde_json::to_vec(&replay.body)?).await {
            Ok(object) => Ok(Sent::Done(evidence("replay", &object))),
            Err(kube::Error::Api(status)) if status.code == 409 && conditional => Ok(Sent::Raced),
            Err(kube::Error::Api(status)) if is_final(&status) => Ok(Sent::Refused(refusal(&status, secret))),
            Err(error) => Err(plain(error)),
        }
    }

    async fn close_job(&self, entry: &Entry, payload: &Value) -> anyhow::Result<()> {
        let agent = AsAgent { client: &self.client, actor: &entry.spec.actor };
        super::helm::close(&agent, &Payload::deserialize(payload)?.address, &entry.spec.action.verb, &entry.name).await
    }

    async fn observe(&self, entry: &Entry, payload: &Value, last_look: bool) -> anyhow::Result<Observation> {
        let admission = entry.status.admission.as_ref().context("an admitted entry has no admission")?;
        match history::look(
            &AsAgent { client: &self.client, actor: &entry.spec.actor },
            &Payload::deserialize(payload)?,
            admission,
            last_look,
        )
        .await
        {
            Err(error) if k8s::status_code(&error) == Some(403) => {
                Ok(Observation::Unknowable("the gate may not read the object as this agent".into()))
            }
            Err(error) if matches!(k8s::status_code(&error), Some(404 | 405)) => {
                Ok(Observation::Unknowable("objects of its kind cannot be read back".into()))
            }
            other => other.map_err(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_outlasts_a_busy_server_or_gate_but_not_a_refusal() {
        let budget = json!({"causes": [{"reason": "DisruptionBudget"}]});
        for (code, message, details, ends) in [
            (403, "exceeded quota", Value::Null, true),
            (429, "Cannot evict pod", budget, true),
            (500, r#"failed calling webhook "other.example.com""#, Value::Null, true),
            (500, r#"failed calling webhook "gate.blastgate.io""#, Value::Null, false),
            (403, r#"admission webhook "gate.blastgate.io" denied the request"#, Value::Null, false),
            (429, "Too many requests, please try again later.", Value::Null, false),
            (500, "etcdserver: request timed out", Value::Null, false),
        ] {
            let status = serde_json::from_value(json!({"code": code, "message": message, "details": details}));
            assert_eq!(is_final(&status.unwrap()), ends, "{message}");
        }
    }
}
