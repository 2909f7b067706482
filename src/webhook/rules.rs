//! Reloads the settings and the policy. A module that will not load leaves the last good one in force.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::metrics::Metrics;
use crate::{
    engine::Rules,
    gate::Settings,
    k8s::{
        self,
        names::{ACTIVE_POLICY_MAP, MODULE_KEY},
        rules::{compile, module_in},
    },
};

struct Loader {
    api: Api<ConfigMap>,
    metrics: Metrics,
    changes: BoxStream<'static, Arc<Settings>>,
    settings: Arc<Settings>,
    /// Versions of the ConfigMap that the settings name, or a single `None` if they name none.
    modules: BoxStream<'static, Option<ConfigMap>>,
}

impl Loader {
    fn follow_module(&mut self) {
        self.modules = match self.settings.policy.config_map.as_str() {
            "" => futures::stream::iter([None]).chain(futures::stream::pending()).boxed(),
            name => k8s::follow_one(self.api.clone(), name),
        };
    }

    async fn next(&mut self) -> Rules {
        loop {
            tokio::select! {
                Some(settings) = self.changes.next() => {
                    self.settings = settings;
                    self.follow_module();
                }
                Some(map) = self.modules.next() => match self.load(module_in(map)).await {
                    Ok(rules) => return rules,
                    Err(error) => {
                        tracing::error!(error = format!("{error:#}"), "cannot load any policy");
                        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
                        self.follow_module();
                    }
                },
            }
        }
    }

    async fn load(&mut self, offered: Option<Vec<u8>>) -> anyhow::Result<Rules> {
        let name = &self.settings.policy.config_map;
        let attempt = match offered {
            None if !name.is_empty() => {
                Err(anyhow::anyhow!("there is no binaryData {MODULE_KEY} in a ConfigMap {name}"))
            }
            _ => compile(self.settings.clone(), offered.clone()).await,
        };
        self.metrics.policy_refused.set(attempt.is_err().into());
        let (rules, status) = match attempt {
            Ok(rules) => (rules, json!({"data": {"error": null}, "binaryData": {MODULE_KEY: offered.map(ByteString)}})),
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "refused the policy; the last good one stays");
                // It is kept in the cluster, so that a restart does not fall back to a laxer policy.
                let last_good =
                    module_in(self.api.get_opt(ACTIVE_POLICY_MAP).await.context("cannot read the last good policy")?);
                (compile(self.settings.clone(), last_good).await?, json!({"data": {"error": format!("{error:#}")}}))
            }
        };
        self.publish(status, &rules).await;
        Ok(rules)
    }

    async fn publish(&mut self, mut status: serde_json::Value, rules: &Rules) {
        status["data"]["hash"] = rules.policy.hash().into();
        tracing::info!(hash = rules.policy.hash(), "loaded the policy");
        if let Err(error) = self.api.patch(ACTIVE_POLICY_MAP, &PatchParams::default(), &Patch::Merge(status)).await {
            tracing::warn!(error = k8s::describe(&error), "cannot record which policy is active");
        }
    }
}

/// Waits for the first usable rules, and keeps them current.
pub async fn follow(client: &Client, namespace: &str, metrics: Metrics) -> anyhow::Result<Arc<ArcSwap<Rules>>> {
    let mut loader = Loader {
        api: Api::namespaced(client.clone(), namespace),
        metrics,
        changes: k8s::settings::follow(client, namespace).boxed(),
        settings: Arc::default(),
        modules: futures::stream::pending().boxed(),
    };
    let rules = Arc::new(ArcSwap::from_pointee(loader.next().await));
    let current = rules.clone();
    tokio::spawn(async move {
        loop {
            current.store(Arc::new(loader.next().await));
        }
    });
    Ok(rules)
}
