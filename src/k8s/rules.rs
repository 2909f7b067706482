//! The policy's module, as ConfigMaps hold it.

use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwap;
use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};

use super::names::{ACTIVE_POLICY_MAP, MODULE_KEY};
use crate::{engine::Rules, gate::Settings, policy::Module};

pub fn module_in(map: Option<ConfigMap>) -> Option<Vec<u8>> {
    Some(map?.binary_data?.remove(MODULE_KEY)?.0)
}

/// `None` is the default policy.
pub async fn compile(settings: Arc<Settings>, bytes: Option<Vec<u8>>) -> anyhow::Result<Rules> {
    let build = move || Rules::new(settings, bytes.map_or_else(Module::embedded, |bytes| Module::compile(&bytes))?);
    Ok(tokio::task::spawn_blocking(build).await??)
}

fn active_versions(client: &Client, namespace: &str) -> impl Stream<Item = Rules> + Send + use<> {
    enum Changed {
        Settings(Arc<Settings>),
        Module(Option<Vec<u8>>),
    }
    // Until the webhook has filled the map in, it says nothing about which policy is wanted.
    let is_filled = |map: &ConfigMap| map.data.as_ref().is_some_and(|data| data.contains_key("hash"));
    let modules = super::follow_one(Api::namespaced(client.clone(), namespace), ACTIVE_POLICY_MAP)
        .filter_map(move |map| std::future::ready(map.filter(is_filled)))
        .map(|map| Changed::Module(module_in(Some(map))));
    let (mut settings, mut module) = (None, None);
    let pairs = stream::select(super::settings::follow(client, namespace).map(Changed::Settings), modules);
    let pairs = pairs.filter_map(move |changed| {
        match changed {
            Changed::Settings(new) => settings = Some(new),
            Changed::Module(new) => module = Some(new),
        }
        std::future::ready(settings.clone().zip(module.clone()))
    });
    pairs.filter_map(async |(settings, module)| {
        let refused = |error: &anyhow::Error| tracing::error!(error = format!("{error:#}"), "cannot load the policy");
        compile(settings, module).await.inspect_err(refused).ok()
    })
}

/// Waits for the rules that the webhook has put in force, and keeps them current.
pub async fn follow_active(client: &Client, namespace: &str) -> anyhow::Result<Arc<ArcSwap<Rules>>> {
    let mut versions = active_versions(client, namespace).boxed();
    let rules = Arc::new(ArcSwap::from_pointee(versions.next().await.context("the settings watch ended")?));
    let current = rules.clone();
    tokio::spawn(versions.map(move |new| current.store(Arc::new(new))).count());
    Ok(rules)
}
