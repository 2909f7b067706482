//! Whether the API server asks the gate, and refuses agents when it cannot.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration, WebhookClientConfig,
};
use kube::Api;

use super::{Level, Report};
use crate::{
    cli::{
        connection::ClusterSession,
        marker::{self, Probe},
    },
    k8s::names::{GATE_WEBHOOK, REGISTRATION, STAMP_WEBHOOK},
};

const CHECK: &str = "registration";

#[derive(Default)]
pub struct Registered {
    /// The gate is reached at a URL, so it runs outside the cluster and its pods say nothing.
    pub by_url: bool,
    pub authorities: Option<Vec<u8>>,
}

pub async fn answers(report: &mut Report, session: &ClusterSession) {
    let (level, message) = match marker::probe(&session.client).await {
        Probe::Answered => {
            (Level::Ok, "it answered a dry run, so the API server reaches it and trusts its certificate".into())
        }
        Probe::Unreviewed => {
            (Level::Failed, "the API server did not ask it about a dry run, so no agent is gated".into())
        }
        Probe::Failed(why) => (Level::Failed, format!("it did not answer a dry run: {why}")),
        Probe::Forbidden => {
            (Level::Skipped, "you may not dry-run a Freeze or a ConfigMap, which is how it is tested".into())
        }
    };
    report.add("gate", level, message);
}

pub async fn registrations(report: &mut Report, session: &ClusterSession) -> Registered {
    let (client, mut registered) = (&session.client, Registered::default());
    if let Some(found) =
        report.get(CHECK, Api::<ValidatingWebhookConfiguration>::all(client.clone()), REGISTRATION).await
    {
        let gate = found.webhooks.into_iter().flatten().find(|webhook| webhook.name == GATE_WEBHOOK);
        let entry = gate.map(|gate| (gate.failure_policy, gate.client_config));
        if let Some((_, config)) = &entry {
            registered =
                Registered { by_url: config.url.is_some(), authorities: config.ca_bundle.clone().map(|pem| pem.0) };
        }
        judge(report, GATE_WEBHOOK, entry);
    }
    if let Some(found) = report.get(CHECK, Api::<MutatingWebhookConfiguration>::all(client.clone()), REGISTRATION).await
    {
        let stamp = found.webhooks.into_iter().flatten().find(|webhook| webhook.name == STAMP_WEBHOOK);
        judge(report, STAMP_WEBHOOK, stamp.map(|stamp| (stamp.failure_policy, stamp.client_config)));
    }
    if report.get(CHECK, Api::<ValidatingAdmissionPolicy>::all(client.clone()), REGISTRATION).await.is_some()
        && report.get(CHECK, Api::<ValidatingAdmissionPolicyBinding>::all(client.clone()), REGISTRATION).await.is_some()
    {
        report.add(CHECK, Level::Ok, "an admission policy keeps agents from changing webhooks");
    }
    registered
}

fn judge(report: &mut Report, name: &str, entry: Option<(Option<String>, WebhookClientConfig)>) {
    let Some((failure_policy, config)) = entry else {
        return report.add(CHECK, Level::Failed, format!("{name} is not registered; run helm upgrade"));
    };
    let url = config.url.and_then(|url| url.parse::<http::Uri>().ok());
    let path = url.map(|url| url.path().to_owned()).or(config.service.and_then(|service| service.path));
    let faults = [
        (failure_policy.as_deref() != Some("Fail"), "fails open: set its failurePolicy back to Fail"),
        (config.ca_bundle.is_none_or(|pem| pem.0.is_empty()), "has no caBundle, which the webhook sets once it runs"),
        (path.is_none_or(|path| path.len() <= 1), "has no secret path, which the webhook sets once it runs"),
    ];
    for (_, fault) in faults.iter().filter(|(found, _)| *found) {
        report.add(CHECK, Level::Failed, format!("{name} {fault}"));
    }
    if faults.iter().all(|(found, _)| !found) {
        report.add(CHECK, Level::Ok, format!("{name} fails closed, and has a caBundle and a secret path"));
    }
}
