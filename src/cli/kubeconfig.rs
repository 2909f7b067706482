//! `kubeconfig`: gives an agent an identity of its own, since with a person's it is not gated.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{Namespace, ServiceAccount},
    rbac::v1::{ClusterRoleBinding, RoleBinding},
};
use kube::{
    Api, Client, Config, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
    config::KubeConfigOptions,
};
use serde_json::{Value, json};

use super::{
    Connection,
    connection::{api_error, whoami},
    names,
    output::{Format, Output, relative},
};
use crate::{
    gate::{
        Period,
        settings::{Agents, service_account, service_account_username},
        text::{record_name, short_code},
    },
    k8s::{self, names::AGENT_ROLE},
};

/// The API server issues no shorter token.
const SHORTEST_SECONDS: i64 = 600;

#[derive(clap::Args, Debug)]
pub struct Kubeconfig {
    /// The service account: NAME, in the first agent namespace, or NAMESPACE/NAME
    agent: String,
    /// Bind the role in these namespaces and no others [default: as before, or cluster-wide for a new agent]
    #[arg(short, long, value_delimiter = ',', value_parser = names::object)]
    namespace: Vec<String>,
    /// Bind the role cluster-wide
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// How long the token lasts, from 10m
    #[arg(long, value_name = "TIME", default_value = "8h")]
    duration: Period,
    #[command(flatten)]
    output: Output,
}

struct Account {
    namespace: String,
    name: String,
    username: String,
}

impl Account {
    fn named(typed: &str, agents: &Agents) -> anyhow::Result<Self> {
        let (namespace, name) = match service_account(typed.trim()).or(typed.split_once('/')) {
            Some(both) => both,
            None => {
                (&**agents.namespaces.first().context("there is no agent namespace, so give NAMESPACE/NAME")?, typed)
            }
        };
        let checked = |part| names::object(part).map_err(anyhow::Error::msg);
        let (namespace, name) = (checked(namespace)?, checked(name)?);
        let username = service_account_username(&namespace, &name);
        let groups = ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")];
        ensure!(
            agents.include(&username, &groups),
            "the gate would not treat {namespace}/{name} as an agent, so nothing was made; \
             add it to the chart's agents.serviceAccounts, or its namespace to agents.namespaces"
        );
        Ok(Self { namespace, name, username })
    }

    fn binding_name(&self) -> String {
        record_name(&format!("{AGENT_ROLE} {}", self.name), &short_code(&self.username, 10))
    }

    fn binding(&self, kind: &str) -> Patch<Value> {
        Patch::Apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": self.binding_name()},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": AGENT_ROLE},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}],
        }))
    }

    /// Makes the account unless it exists, and returns a token with its expiry.
    async fn token(&self, client: &Client, seconds: i64) -> anyhow::Result<(String, jiff::Timestamp)> {
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &self.namespace);
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        match accounts.create(&PostParams::default(), &ServiceAccount { metadata, ..Default::default() }).await {
            Err(error) if k8s::status_code(&error) != Some(409) => return Err(api_error(error)),
            _ => {}
        }
        let spec = TokenRequestSpec { expiration_seconds: Some(seconds), ..TokenRequestSpec::default() };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let issued = accounts.create_token_request(&self.name, &PostParams::default(), &request).await;
        let status = issued.map_err(api_error)?.status.context("the API server issued no token")?;
        Ok((status.token, status.expiration_timestamp.0))
    }
}

impl Kubeconfig {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let seconds = self.duration.0.as_secs();
        ensure!(
            seconds >= SHORTEST_SECONDS,
            "--duration must be at least 10m, the shortest that the API server issues"
        );
        let (session, own) = (connection.cluster().await?, connection.config().await?);
        let (client, account) = (&session.client, Account::named(&self.agent, &session.settings().await?.agents)?);
        for namespace in &self.namespace {
            Api::<Namespace>::all(client.clone()).get_metadata(namespace).await.map_err(api_error)?;
        }
        let (token, expiry) = account.token(client, seconds).await?;
        let mut file = document(&own, &account, &token);
        verify(&file, &account).await?;
        let bound = self.bind(client, &account).await.map_err(api_error).context("cannot bind the agent's role")?;
        file["contexts"][0]["context"]["namespace"] = bound.first().map_or("default", String::as_str).into();

        Output { output: self.output.output.or(Some(Format::Yaml)) }.print(&file, String::new)?;
        let reach = if bound.is_empty() { "every namespace".into() } else { bound.join(", ") };
        eprintln!("{} has the role {AGENT_ROLE} in {reach}. Its token expires {}.", account.username, relative(expiry));
        Ok(())
    }

    /// Returns the namespaces that the role is now bound in; none means cluster-wide.
    /// Without flags the bindings stay as they are, so that renewing a token never widens an agent's rights.
    async fn bind(&self, client: &Client, account: &Account) -> kube::Result<Vec<String>> {
        let (name, apply) = (account.binding_name(), PatchParams::apply("blastgate").force());
        let cluster = Api::<ClusterRoleBinding>::all(client.clone());
        let within = |namespace: &str| Api::<RoleBinding>::namespaced(client.clone(), namespace);
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        let found = Api::<RoleBinding>::all(client.clone()).list_metadata(&named).await?;
        let before: Vec<_> = found.iter().filter_map(ResourceExt::namespace).collect();
        let was_cluster_wide = cluster.get_metadata_opt(&name).await?.is_some();
        let keep = self.namespace.is_empty() && !self.all_namespaces && !was_cluster_wide;
        let wanted = if keep { before.clone() } else { self.namespace.clone() };

        for namespace in &wanted {
            within(namespace).patch(&name, &apply, &account.binding("RoleBinding")).await?;
        }
        if wanted.is_empty() {
            cluster.patch(&name, &apply, &account.binding("ClusterRoleBinding")).await?;
        } else if was_cluster_wide {
            cluster.delete(&name, &DeleteParams::default()).await?;
        }
        for namespace in before.iter().filter(|namespace| !wanted.contains(namespace)) {
            within(namespace).delete(&name, &DeleteParams::default()).await?;
        }
        Ok(wanted)
    }
}

/// A URL can carry the person's password.
fn without_login(url: &http::Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// Built field by field, so that nothing of the person's comes along.
fn document(own: &Config, account: &Account, token: &str) -> Value {
    let authorities = own.root_cert.as_ref().map(|chain| chain.iter().map(|der| pem(der)).collect::<String>());
    let optional = [
        ("certificate-authority-data", authorities.map(|pem| BASE64_STANDARD.encode(pem).into())),
        ("tls-server-name", own.tls_server_name.clone().map(Value::from)),
        ("proxy-url", own.proxy_url.as_ref().map(|url| without_login(url).into())),
        ("insecure-skip-tls-verify", own.accept_invalid_certs.then_some(true.into())),
    ];
    let mut cluster = json!({"server": without_login(&own.cluster_url)});
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        cluster[key] = value;
    }
    let name = format!("{}.{}", account.name, account.namespace);
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    })
}

/// Behind an authenticating proxy the token may be refused or, worse, replaced by the person's identity.
async fn verify(file: &Value, account: &Account) -> anyhow::Result<()> {
    let config =
        Config::from_custom_kubeconfig(serde_json::from_value(file.clone())?, &KubeConfigOptions::default()).await?;
    let seen = whoami(&config.try_into()?).await.map_err(api_error);
    let (username, _) = seen.context("the agent's token does not work at your server's address")?;
    ensure!(
        username == account.username,
        "at your server's address the agent would act as {username}; use a context that reaches the API server directly"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_persons_login_comes_along() {
        let mut own = Config::new("https://ana:hunter2@cluster.example:6443/k8s/".parse().unwrap());
        own.proxy_url = Some("http://ana:hunter2@proxy.example".parse().unwrap());
        own.auth_info.client_key = Some("hunter2.key".into());
        let file = document(&own, &Account::named(" Bot ", &Agents::default()).unwrap(), "t");
        let cluster = json!({"server": "https://cluster.example:6443/k8s", "proxy-url": "http://proxy.example"});
        assert_eq!(file["clusters"], json!([{"name": "bot.agents", "cluster": cluster}]));
        assert_eq!(file["users"][0]["user"], json!({"token": "t"}));
    }
}
