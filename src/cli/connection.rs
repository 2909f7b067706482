//! Reaches the cluster as kubectl would, with the person's own credentials.

use std::path::PathBuf;

use anyhow::Context;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::session::Hosting;
use crate::{engine::Records, gate::Settings, k8s, store::cluster::records};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// Use the gate on this machine, in $BLASTGATE_HOME or ~/.blastgate, and no cluster
    #[arg(long, global = true, env = "BLASTGATE_LOCAL", value_parser = clap::builder::FalseyValueParser::new())]
    pub local: bool,
    #[arg(skip)]
    pub hosting: Hosting,
    /// The kubeconfig file to use
    #[arg(long, global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The namespace that the gate is installed in
    #[arg(long, global = true, env = "BLASTGATE_NAMESPACE", default_value = k8s::names::DEFAULT_NAMESPACE)]
    pub gate_namespace: String,
}

#[derive(Clone)]
pub struct ClusterSession {
    pub client: Client,
    pub records: Records,
    pub gate_namespace: String,
}

impl Connection {
    pub async fn config(&self) -> anyhow::Result<Config> {
        anyhow::ensure!(!self.local, "this command needs a cluster, and --local (or BLASTGATE_LOCAL) uses none");
        let mut config = self.load().await.context("cannot load a kubeconfig")?;
        // By default the client resends a write that may have landed, and backs off for minutes.
        config.default_retry = false;
        Ok(config)
    }

    async fn load(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        Ok(config)
    }

    pub async fn cluster(&self) -> anyhow::Result<ClusterSession> {
        let client = Client::try_from(self.config().await?)?;
        Ok(ClusterSession {
            records: records(&client, &self.gate_namespace),
            client,
            gate_namespace: self.gate_namespace.clone(),
        })
    }
}

/// For `map_err`: the API server's own words.
pub fn api_error(error: kube::Error) -> anyhow::Error {
    anyhow::Error::msg(k8s::describe(&error))
}

/// The username and groups that the API server takes `client` for.
pub async fn whoami(client: &Client) -> kube::Result<(String, Vec<String>)> {
    let review = kube::Api::all(client.clone()).create(&Default::default(), &SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    Ok((user.username.unwrap_or_default(), user.groups.unwrap_or_default()))
}

impl ClusterSession {
    pub async fn settings(&self) -> anyhow::Result<Settings> {
        let map =
            kube::Api::namespaced(self.client.clone(), &self.gate_namespace).get_opt(k8s::names::SETTINGS_MAP).await;
        let map = map.map_err(api_error)?;
        let settings = k8s::settings::parse(map.as_ref()).map_err(anyhow::Error::msg);
        settings.with_context(|| format!("cannot read the gate's settings in namespace {}", self.gate_namespace))
    }
}
