//! The gate's secret key and its serving certificate, which every replica shares through one Secret.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use futures::StreamExt;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, api::PostParams};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ring::hmac;
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::{
    k8s::{self, names::KEYS_SECRET},
    tls::certified,
};

const LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 90);
const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(24 * 60);
/// A new authority is trusted for this long before anything that it signed is served.
const OVERLAP: SignedDuration = SignedDuration::from_secs(15);
const CHECK_EVERY: Duration = Duration::from_secs(2);

const KEY: &str = "key";
const GENERATIONS: &str = "certificates.json";

pub struct Keys {
    /// Signs the registrations' secret paths, and keys the digests of actions.
    pub secret: hmac::Key,
    pub certificate: Arc<CertifiedKey>,
    /// Every authority that the API server should trust, as PEM.
    pub authorities: String,
}

/// One authority and the one certificate that it signed. The authority's key is never kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Generation {
    host: String,
    authority: String,
    certificate: String,
    key: String,
    serve_from: Timestamp,
    renew_at: Timestamp,
    expires_at: Timestamp,
}

impl Generation {
    fn issue(host: &str, serve_from: Timestamp, now: Timestamp) -> anyhow::Result<Self> {
        let day = |time: Timestamp| {
            let date = time.to_zoned(TimeZone::UTC).date();
            rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
        };
        let margin = SignedDuration::from_hours(24);
        let params = |names: Vec<String>, common_name: String| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            (params.not_before, params.not_after) = (day(now - margin), day(now + LIFETIME + margin));
            anyhow::Ok(params)
        };
        let mut authority = params(vec![], format!("blastgate {now}"))?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
        Ok(Self {
            host: host.to_owned(),
            certificate: params(vec![host.to_owned()], "blastgate-webhook".into())?.signed_by(&key, &authority)?.pem(),
            authority: authority.pem(),
            key: key.serialize_pem(),
            serve_from,
            renew_at: now + RENEW_AFTER,
            expires_at: now + LIFETIME,
        })
    }
}

/// The generations that should exist at `now`, oldest first.
fn rotated(mut generations: Vec<Generation>, host: &str, now: Timestamp) -> anyhow::Result<Vec<Generation>> {
    generations.retain(|generation| generation.host == host && now < generation.expires_at);
    match generations.last() {
        None => generations.push(Generation::issue(host, now, now)?),
        Some(newest) if now >= newest.renew_at => generations.push(Generation::issue(host, now + OVERLAP, now)?),
        Some(_) => {}
    }
    Ok(generations)
}

fn field<'a>(secret: &'a Secret, name: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(name)?.0[..]).filter(|bytes| !bytes.is_empty())
}

struct Keeper {
    api: Api<Secret>,
    host: String,
    /// The operator's own TLS Secret, by name and as last seen.
    supplied: Option<(String, Option<Secret>)>,
    own: Option<Secret>,
    metrics: Metrics,
}

impl Keeper {
    /// The keys in force. `None` if the Secret had to be changed first, which the watch will show.
    async fn refresh(&self) -> anyhow::Result<Option<Keys>> {
        let own = self.own.as_ref().with_context(|| format!("there is no Secret {KEYS_SECRET}"))?;
        let now = Timestamp::now();
        let stored: Vec<Generation> =
            field(own, GENERATIONS).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
        let wanted = if self.supplied.is_some() { Vec::new() } else { rotated(stored.clone(), &self.host, now)? };
        let Some(key) = field(own, KEY).filter(|_| wanted == stored) else {
            return self.store(own, &wanted).await.map(|()| None);
        };
        let (certificate, authorities) = match &self.supplied {
            Some((name, secret)) => {
                let part = |key| {
                    secret
                        .as_ref()
                        .and_then(|secret| field(secret, key))
                        .with_context(|| format!("there is no {key} in a Secret {name}"))
                };
                (certified(part("tls.crt")?, part("tls.key")?)?, String::from_utf8(part("ca.crt")?.to_vec())?)
            }
            None => {
                let served = stored
                    .iter()
                    .rfind(|generation| generation.serve_from <= now)
                    .or(stored.first())
                    .context("no certificate")?;
                self.metrics.certificate_expiry.set(served.expires_at.as_second());
                (
                    certified(served.certificate.as_bytes(), served.key.as_bytes())?,
                    stored.iter().map(|g| g.authority.as_str()).collect(),
                )
            }
        };
        Ok(Some(Keys { secret: hmac::Key::new(hmac::HMAC_SHA256, key), certificate, authorities }))
    }

    async fn store(&self, own: &Secret, generations: &[Generation]) -> anyhow::Result<()> {
        let fresh: [u8; 32] =
            ring::rand::generate(&ring::rand::SystemRandom::new()).ok().context("no randomness")?.expose();
        let data = [(KEY, field(own, KEY).unwrap_or(&fresh).to_vec()), (GENERATIONS, serde_json::to_vec(generations)?)];
        let secret =
            Secret { data: Some(data.map(|(name, bytes)| (name.to_owned(), ByteString(bytes))).into()), ..own.clone() };
        match self.api.replace(KEYS_SECRET, &PostParams::default(), &secret).await {
            // Another replica got there first, and its keys are as good.
            Err(error) if k8s::status_code(&error) != Some(409) => anyhow::bail!(k8s::describe(&error)),
            _ => Ok(()),
        }
    }
}

/// Waits for the first usable keys, and keeps them current.
pub async fn follow(
    client: &Client,
    namespace: &str,
    host: String,
    tls_secret: Option<String>,
    metrics: Metrics,
) -> anyhow::Result<watch::Receiver<Arc<Keys>>> {
    let api = Api::<Secret>::namespaced(client.clone(), namespace);
    let mut own = k8s::follow_one(api.clone(), KEYS_SECRET);
    let mut supplied =
        tls_secret.as_ref().map_or(futures::stream::pending().boxed(), |name| k8s::follow_one(api.clone(), name));
    let mut keeper = Keeper { api, host, supplied: tls_secret.map(|name| (name, None)), own: None, metrics };
    let mut next = async move || loop {
        tokio::select! {
            Some(secret) = own.next() => keeper.own = secret,
            Some(secret) = supplied.next() => keeper.supplied.iter_mut().for_each(|(_, seen)| seen.clone_from(&secret)),
            () = tokio::time::sleep(CHECK_EVERY) => {}
        }
        match keeper.refresh().await {
            Ok(Some(keys)) => return Arc::new(keys),
            Ok(None) => {}
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot refresh the certificate"),
        }
    };
    let (sender, keys) = watch::channel(next().await);
    tokio::spawn(async move { while sender.send(next().await).is_ok() {} });
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_authority_is_trusted_before_it_is_served_and_the_old_until_it_expires() {
        let start = Timestamp::now();
        let first = rotated(vec![], "gate.svc", start).unwrap();
        assert_eq!(rotated(first.clone(), "gate.svc", start + RENEW_AFTER - OVERLAP).unwrap(), first);

        let both = rotated(first.clone(), "gate.svc", start + RENEW_AFTER).unwrap();
        assert_eq!((&both[0], both[1].serve_from), (&first[0], start + RENEW_AFTER + OVERLAP));
        assert_eq!(rotated(both.clone(), "gate.svc", start + LIFETIME).unwrap(), both[1..]);
    }
}
