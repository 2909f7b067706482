//! What people and agents do to the gate's records, under their own credentials, so that the stamp records who.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use futures::StreamExt;
use http::{Method, header};
use kube::{Api, Client};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{ClusterStore, encode, read, resource, wire::Incoming};
use crate::{
    gate::{
        Approval, ApprovalSpec, Choice, Freeze, FreezeSpec, Grant, GrantSpec, Kind, Run, RunCommand, RunSpec, Stored,
        Via,
    },
    k8s::{self, Raw},
    store::person::{Person, named_freeze, named_grant},
};

#[derive(Clone)]
pub struct Requests {
    client: Client,
    via: Via,
}

fn refusal(error: kube::Error) -> anyhow::Error {
    let message = k8s::describe(&error);
    let said = message.split_once("denied the request:").map_or(&*message, |(_, said)| said);
    anyhow::Error::msg(said.trim().to_owned())
}

impl Requests {
    pub fn new(client: Client, via: Via) -> Self {
        Self { client, via }
    }

    fn approvals(&self) -> Api<Raw> {
        Api::all_with(self.client.clone(), &resource::<ApprovalSpec>())
    }

    async fn send<K: Kind>(&self, request: http::request::Builder, body: Vec<u8>) -> anyhow::Result<Stored<K>> {
        k8s::call(&self.client, request, body).await.map(Incoming::<K>::into_record).map_err(refusal)
    }

    async fn set<K: Kind>(&self, name: &str, spec: Value) -> anyhow::Result<Stored<K>> {
        let request = http::Request::patch(ClusterStore::<K>::path(name))
            .header(header::CONTENT_TYPE, "application/merge-patch+json");
        self.send::<K>(request, json!({"spec": spec}).to_string().into()).await
    }

    async fn create<K: Kind>(&self, record: Stored<K>, query: &str) -> anyhow::Result<Stored<K>> {
        let request = ClusterStore::<K>::request(Method::POST, "").uri(ClusterStore::<K>::path("") + query);
        self.send::<K>(request, serde_json::to_vec(&encode::<K>(&record))?).await
    }

    async fn delete<K: Kind>(&self, name: &str) -> anyhow::Result<()> {
        anyhow::ensure!(!name.is_empty(), "a {} needs a name", K::KIND);
        let request = ClusterStore::<K>::request(Method::DELETE, name);
        k8s::call::<IgnoredAny>(&self.client, request, vec![]).await.map(drop).map_err(refusal)
    }
}

#[async_trait]
impl Person for Requests {
    async fn decide(&self, name: &str, choice: Choice, reason: Option<&str>) -> anyhow::Result<Approval> {
        let decided =
            self.set::<ApprovalSpec>(name, json!({"decision": choice, "reason": reason, "via": self.via})).await?;
        anyhow::ensure!(
            decided.spec.decision.is_none(),
            "the gate did not stamp this decision, so it does not count: its webhook {} is not registered",
            k8s::names::STAMP_WEBHOOK
        );
        Ok(decided)
    }

    async fn note(&self, name: &str, text: &str) -> anyhow::Result<Approval> {
        self.set::<ApprovalSpec>(name, json!({"note": text})).await
    }

    async fn settled(&self, mut request: Approval, patience: Duration) -> anyhow::Result<Approval> {
        let mut versions = k8s::follow_one(self.approvals(), &request.name);
        let deadline = tokio::time::Instant::now() + patience;
        while !request.status.is_settled() {
            let Ok(Some(version)) = tokio::time::timeout_at(deadline, versions.next()).await else { break };
            let version = version.with_context(|| format!("pendingapproval/{} was removed", request.name))?;
            request = read::<ApprovalSpec>(&version)?;
        }
        Ok(request)
    }

    async fn command(&self, agent: &str, command: RunCommand) -> anyhow::Result<Run> {
        self.set::<RunSpec>(&Run::name_for(agent), json!({"command": command})).await
    }

    async fn freeze(&self, spec: FreezeSpec) -> anyhow::Result<Freeze> {
        self.create::<FreezeSpec>(named_freeze(spec), "").await
    }

    async fn unfreeze(&self, name: &str) -> anyhow::Result<()> {
        self.delete::<FreezeSpec>(name).await
    }

    async fn grant(&self, spec: GrantSpec) -> anyhow::Result<Grant> {
        self.create::<GrantSpec>(named_grant(spec), "").await
    }

    async fn rehearse_grant(&self, spec: GrantSpec) -> anyhow::Result<()> {
        self.create::<GrantSpec>(named_grant(spec), "?dryRun=All").await.map(drop)
    }

    async fn revoke(&self, name: &str) -> anyhow::Result<()> {
        self.delete::<GrantSpec>(name).await
    }
}
