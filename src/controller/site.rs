//! The journal's surroundings in a cluster: ConfigMaps, standard output and Events.

use std::io::Write;

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};

use super::announce::Announcer;
use crate::{
    k8s::{self, anchor::Anchor, names::ACTIVE_POLICY_MAP},
    keeper::Site,
    ledger::{Fact, Head},
};

pub struct ClusterSite {
    pub client: Client,
    pub namespace: String,
    pub announcer: Announcer,
}

#[async_trait]
impl Site for ClusterSite {
    async fn anchor(&self) -> anyhow::Result<Option<Head>> {
        Anchor::new(&self.client, &self.namespace).read().await
    }

    async fn set_anchor(&self, head: &Head) -> anyhow::Result<()> {
        let written = Anchor::new(&self.client, &self.namespace).write(head).await;
        written.map_err(|error| anyhow::Error::msg(k8s::describe(&error)))
    }

    fn rules(&self) -> BoxStream<'static, Fact> {
        let settings = k8s::settings::follow(&self.client, &self.namespace).map(|settings| Fact::settings(&settings));
        let policy =
            k8s::follow_one(Api::<ConfigMap>::namespaced(self.client.clone(), &self.namespace), ACTIVE_POLICY_MAP);
        let policy = policy.filter_map(async |map| {
            let data = map?.data?;
            Some(Fact::policy(data.get("hash")?, data.get("error").map(String::as_str)))
        });
        futures::stream::select(settings, policy).boxed()
    }

    fn wrote(&self, lines: &[u8]) {
        // The file is the record. A closed standard output must not stop it.
        let _ = std::io::stdout().write_all(lines);
        self.announcer.announce(lines);
    }
}
