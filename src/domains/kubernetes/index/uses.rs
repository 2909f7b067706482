//! What a pod spec relies on and is allowed, as lines that the pods of a workload can share.

use std::borrow::Cow;

use crate::domains::kubernetes::json::Json;

/// Capabilities that give a container a way onto its node.
const HOST_CAPABILITIES: [&str; 8] =
    ["ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_BOOT", "DAC_READ_SEARCH", "BPF", "MAC_ADMIN"];

pub(super) fn uses(spec: Json<'_>) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    let mut found: Vec<(&str, Cow<'_, str>)> = Vec::with_capacity(8);
    let account = spec.get("serviceAccountName").or(spec.get("serviceAccount")).as_str();
    found.push(("account", account.filter(|name| !name.is_empty()).unwrap_or("default").into()));
    for (field, value) in spec.fields() {
        match field {
            "hostNetwork" | "hostPID" | "hostIPC" if value.is_true() => found.push(("host", field.into())),
            "securityContext" if value.at("windowsOptions.hostProcess").is_true() => {
                found.push(("host", "hostProcess".into()))
            }
            "imagePullSecrets" => found.extend(value.items().map(|secret| ("secret", secret.get("name").str().into()))),
            "containers" | "initContainers" | "ephemeralContainers" => {
                value.items().for_each(|c| container_uses(c, &mut found))
            }
            "volumes" => value
                .items()
                .flat_map(|v| std::iter::once(v).chain(v.at("projected.sources").items()))
                .for_each(|v| source_uses(v, &mut found)),
            "tolerations" => {
                let for_good = value.items().filter(|t| {
                    ["", "NoExecute"].contains(&t.get("effect").str()) && !t.get("tolerationSeconds").exists()
                });
                found.extend(for_good.map(|t| {
                    let value = if t.get("operator").str() == "Exists" { "*" } else { t.get("value").str() };
                    ("tolerates", format!("{}:{value}", t.get("key").str()).into())
                }));
            }
            _ => {}
        }
    }
    found.dedup();
    found.into_iter()
}

fn container_uses<'a>(container: Json<'a>, found: &mut Vec<(&str, Cow<'a, str>)>) {
    for (field, value) in container.fields() {
        match field {
            "env" => value.items().for_each(|variable| source_uses(variable.get("valueFrom"), found)),
            "envFrom" => value.items().for_each(|source| source_uses(source, found)),
            "securityContext" => {
                let is_strong =
                    |name: &str| HOST_CAPABILITIES.contains(&name.to_uppercase().trim_start_matches("CAP_"));
                found.extend(
                    value
                        .at("capabilities.add")
                        .strings()
                        .filter(|name| is_strong(name))
                        .map(|name| ("host", name.into())),
                );
                found.extend(value.get("privileged").is_true().then_some(("host", "privileged".into())));
                found
                    .extend(value.at("windowsOptions.hostProcess").is_true().then_some(("host", "hostProcess".into())));
            }
            _ => {}
        }
    }
}

/// A volume, a projection or a source of variables.
fn source_uses<'a>(source: Json<'a>, found: &mut Vec<(&str, Cow<'a, str>)>) {
    found.extend(source.fields().filter_map(|(field, value)| match field {
        "configMap" | "configMapRef" | "configMapKeyRef" => Some(("configmap", value.get("name").str().into())),
        "secret" | "secretRef" | "secretKeyRef" => {
            Some(("secret", value.get("secretName").or(value.get("name")).str().into()))
        }
        "persistentVolumeClaim" => Some(("claim", value.get("claimName").str().into())),
        "ephemeral" => Some(("scratch", source.get("name").str().into())),
        "hostPath" => Some(("host", "hostPath".into())),
        // A storage driver's credentials.
        _ => {
            let named = value.get("nodePublishSecretRef").or(value.get("secretRef")).get("name");
            named.or(value.get("secretName")).as_str().map(|name| ("secret", name.into()))
        }
    }));
}
