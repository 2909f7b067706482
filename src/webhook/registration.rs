//! Keeps both webhook configurations pointing here: the authority, the secret path, and the entry for borrowed identities.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use kube::{
    Api,
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Webhook, metrics::Metrics, proof::Proof};
use crate::{
    domains::kubernetes::{audit::impersonable_namespaces, index::Cluster},
    engine::Rules,
    k8s::{
        self, Raw,
        names::{BORROWED_WEBHOOK, GATE_WEBHOOK, REGISTRATION},
    },
};

/// An agent sees the path whenever a call to the webhook fails, so it does not last long.
const ROTATE_AFTER_MS: u64 = 5 * 60 * 1000;
const CHECK_EVERY: Duration = Duration::from_secs(2);
const RIGHTS_POLL: Duration = Duration::from_millis(25);
/// The comment that parts the chart's match condition into who is gated and what is not.
const EXEMPTIONS: &str = "// Exemptions";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Registration {
    Gate,
    Stamp,
}

impl Registration {
    fn resource(self) -> ApiResource {
        let kind = if self == Self::Gate { "ValidatingWebhookConfiguration" } else { "MutatingWebhookConfiguration" };
        ApiResource::from_gvk(&GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind))
    }

    pub(super) fn proof(self, webhook: &Webhook) -> &Proof {
        if self == Self::Gate { &webhook.gate_proof } else { &webhook.stamp_proof }
    }

    pub(super) async fn maintain(self, webhook: Arc<Webhook>, url: Option<http::Uri>) {
        let mut versions =
            k8s::follow_one(Api::<Raw>::all_with(webhook.client.clone(), &self.resource()), REGISTRATION);
        let (mut borrowed, mut live) = (webhook.borrowed.clone(), None);
        loop {
            tokio::select! {
                Some(version) = versions.next() => live = version,
                Ok(()) = borrowed.changed() => {}
                () = tokio::time::sleep(CHECK_EVERY) => {}
            }
            if let Err(error) = self.reconcile(&webhook, live.as_ref(), url.as_ref()).await {
                tracing::warn!(registration = ?self, error = format!("{error:#}"), "cannot update the registration");
            }
        }
    }

    async fn reconcile(self, webhook: &Webhook, live: Option<&Raw>, url: Option<&http::Uri>) -> anyhow::Result<()> {
        let live: Value = serde_json::from_str(&live.context("it does not exist")?.json)?;
        let (keys, proof) = (webhook.keys.borrow().clone(), self.proof(webhook));
        let config = &live["webhooks"][0]["clientConfig"];
        let registered_url = config["url"].as_str().and_then(|url| url.parse::<http::Uri>().ok());
        let path = registered_url.as_ref().map(http::Uri::path).or(config["service"]["path"].as_str());
        let found = path.and_then(|path| proof.issued(&keys.secret, path));

        // A replica starts with a new token, since the last one may have leaked in the outage before.
        let now = jiff::Timestamp::now().as_millisecond().unsigned_abs();
        let usable = found
            .filter(|issued| proof.newest().is_some_and(|newest| *issued >= newest) && now < issued + ROTATE_AFTER_MS);
        let issued = usable.unwrap_or_else(|| now.max(found.max(proof.newest()).map_or(0, |last| last + 1)));

        let mut wanted = live.clone();
        let entries = wanted["webhooks"].as_array_mut().context("it has no webhooks")?;
        if self == Self::Gate {
            entries.retain(|entry| entry["name"] != BORROWED_WEBHOOK);
            let gate =
                entries.iter().find(|entry| entry["name"] == GATE_WEBHOOK).context("it lacks the gate's webhook")?;
            entries.extend(borrowed_entry(gate, &webhook.borrowed.borrow()));
        }
        let (path, authorities) = (proof.path(&keys.secret, issued), BASE64_STANDARD.encode(&keys.authorities));
        for config in entries.iter_mut().map(|entry| &mut entry["clientConfig"]) {
            match url {
                Some(url) => *config = json!({"url": format!("{}{path}", url.to_string().trim_end_matches('/'))}),
                None => config["service"]["path"] = path.as_str().into(),
            }
            config["caBundle"] = authorities.as_str().into();
        }
        if wanted != live {
            let resource = self.resource();
            let address =
                format!("/apis/{}/{}/{REGISTRATION}?fieldManager=blastgate", resource.api_version, resource.plural);
            let request = http::Request::put(address).header(http::header::CONTENT_TYPE, "application/json");
            match k8s::call::<serde::de::IgnoredAny>(&webhook.client, request, serde_json::to_vec(&wanted)?).await {
                Ok(_) => {}
                // The watch brings the version that won.
                Err(error) if k8s::status_code(&error) == Some(409) => return Ok(()),
                Err(error) => anyhow::bail!(k8s::describe(&error).replace(&path, "(the path)")),
            }
        }
        proof.register(issued);
        Ok(())
    }
}

/// The gate's entry again, for impersonated service accounts of these namespaces. Such a request has no uid.
fn borrowed_entry(gate: &Value, namespaces: &BTreeSet<String>) -> Option<Value> {
    let prefixes: Vec<_> = match namespaces.first()?.as_str() {
        "" => vec!["system:serviceaccount:".to_owned()],
        _ => namespaces.iter().map(|namespace| format!("system:serviceaccount:{namespace}:")).collect(),
    };
    let mut entry = gate.clone();
    entry["name"] = BORROWED_WEBHOOK.into();
    let agent = entry["matchConditions"].as_array_mut()?.iter_mut().find(|condition| condition["name"] == "agent")?;
    let expression = agent["expression"].as_str()?;
    let (is_agent, exemptions) = expression.split_once(EXEMPTIONS).unwrap_or((expression, ""));
    agent["expression"] = format!(
        "(!has(request.userInfo.uid) || request.userInfo.uid == \"\") && has(request.userInfo.username)\n\
         && {}.exists(prefix, request.userInfo.username.startsWith(prefix))\n&& !({is_agent})\n{EXEMPTIONS}{exemptions}",
        json!(prefixes),
    )
    .into();
    Some(entry)
}

/// The namespaces whose service accounts some agent may impersonate, kept current.
pub fn follow_borrowed(
    cluster: Arc<Cluster>,
    rules: Arc<ArcSwap<Rules>>,
    metrics: Metrics,
) -> watch::Receiver<BTreeSet<String>> {
    let mut basis = (cluster.index.read().rights_version(), rules.load().settings.clone());
    let (sender, borrowed) = watch::channel(impersonable_namespaces(&cluster.index.read(), &basis.1.agents));
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(RIGHTS_POLL).await;
            let (index, settings) = (cluster.index.read(), rules.load().settings.clone());
            metrics.indexed_objects.set(index.size() as i64);
            if index.rights_version() != basis.0 || !Arc::ptr_eq(&settings, &basis.1) {
                let now = impersonable_namespaces(&index, &settings.agents);
                sender.send_if_modified(|before| std::mem::replace(before, now.clone()) != now);
                basis = (index.rights_version(), settings);
            }
        }
    });
    borrowed
}
