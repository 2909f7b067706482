//! The servers' prompts and resources as one list each, and which server a URI belongs to.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use rmcp::{
    ErrorData,
    model::{Prompt, Resource, ResourceTemplate, ServerCapabilities},
};

use super::{Caller, Gateway};
use crate::{
    domains::mcp::{Trouble, Upstream},
    gate::text::inert,
};

/// A list waits no longer for a slow server. Clients are told of the change once it is up.
const PATIENCE: Duration = Duration::from_secs(15);

fn has_resources(offer: &ServerCapabilities) -> bool {
    offer.resources.is_some()
}

async fn resources(upstream: &Arc<Upstream>) -> Result<Vec<Resource>, Trouble> {
    upstream.list(has_resources, |peer| async move { peer.list_all_resources().await }).await
}

async fn templates(upstream: &Arc<Upstream>) -> Result<Vec<ResourceTemplate>, Trouble> {
    upstream.list(has_resources, |peer| async move { peer.list_all_resource_templates().await }).await
}

/// How well a listed URI or template fits: wholly, by the text before its first variable, or by its scheme alone.
fn fit(claim: &str, uri: &str) -> Option<usize> {
    match claim.split_once('{') {
        _ if claim == uri => Some(usize::MAX),
        Some((head, _)) if uri.starts_with(head) => Some(head.len()),
        _ => (claim.split(':').next() == uri.split(':').next()).then_some(0),
    }
}

impl Gateway {
    /// What each server answers, side by side. One that fails has nothing.
    pub(super) async fn gather<'a, T, F: Future<Output = Result<T, Trouble>>>(
        &'a self,
        caller: &Caller,
        fetch: impl Fn(&'a Arc<Upstream>) -> F,
    ) -> Vec<(&'a Arc<Upstream>, Option<T>)> {
        let upstreams = self.upstreams(caller);
        let asked: Vec<_> = upstreams.iter().map(|upstream| tokio::time::timeout(PATIENCE, fetch(upstream))).collect();
        upstreams
            .iter()
            .zip(join_all(asked).await)
            .map(|(upstream, answer)| (upstream, answer.ok().and_then(Result::ok)))
            .collect()
    }

    pub(super) async fn prompts(&self, caller: &Caller) -> Vec<Prompt> {
        async fn fetch(upstream: &Arc<Upstream>) -> Result<Vec<Prompt>, Trouble> {
            upstream.list(|offer| offer.prompts.is_some(), |peer| async move { peer.list_all_prompts().await }).await
        }
        let mut all = Vec::new();
        for (upstream, prompts) in self.gather(caller, fetch).await {
            for mut prompt in prompts.unwrap_or_default() {
                prompt.name.insert_str(0, &upstream.prefix);
                all.extend(self.belongs(caller, &prompt.name, upstream).then_some(prompt));
            }
        }
        all
    }

    /// False for a name by which a server without a prefix would pose as another.
    pub(super) fn belongs(&self, caller: &Caller, name: &str, upstream: &Arc<Upstream>) -> bool {
        self.route(caller, name).is_some_and(|(owner, _)| Arc::ptr_eq(owner, upstream))
    }

    pub(super) async fn resources(&self, caller: &Caller) -> Vec<Resource> {
        self.gather(caller, resources).await.into_iter().flat_map(|(_, listed)| listed.unwrap_or_default()).collect()
    }

    pub(super) async fn templates(&self, caller: &Caller) -> Vec<ResourceTemplate> {
        self.gather(caller, templates).await.into_iter().flat_map(|(_, listed)| listed.unwrap_or_default()).collect()
    }

    /// The servers that fit a URI best, and how well.
    fn claimants(&self, caller: &Caller, uri: &str) -> (Vec<&Arc<Upstream>>, usize) {
        let claims = self.claims.lock();
        let score = |upstream: &Upstream| claims.get(&upstream.name)?.iter().filter_map(|claim| fit(claim, uri)).max();
        let best = self.upstreams(caller).iter().filter_map(|upstream| score(upstream)).max().unwrap_or(0);
        (self.upstreams(caller).iter().filter(|upstream| score(upstream) == Some(best)).collect(), best)
    }

    /// A URI goes to one server only, since it may itself be private.
    pub(super) async fn owner(&self, caller: &Caller, uri: &str) -> Result<&Arc<Upstream>, ErrorData> {
        if let [only] = self.upstreams(caller) {
            return Ok(only);
        }
        if self.claimants(caller, uri).1 == 0 {
            async fn claims(upstream: &Arc<Upstream>) -> Result<Vec<String>, Trouble> {
                let (listed, templates) = tokio::join!(resources(upstream), templates(upstream));
                let templates = templates.unwrap_or_default().into_iter().map(|template| template.uri_template);
                Ok(listed?.into_iter().map(|resource| resource.uri).chain(templates).collect())
            }
            for (upstream, claims) in self.gather(caller, claims).await {
                self.claims.lock().extend(claims.map(|claims| (upstream.name.clone(), claims)));
            }
        }
        let why = match self.claimants(caller, uri).0[..] {
            [only] => return Ok(only),
            [] => "no server offers".to_owned(),
            [first, second, ..] => format!("both {} and {} may offer", first.name, second.name),
        };
        Err(ErrorData::resource_not_found(format!("{why} the resource {}", inert(uri, 200)), None))
    }
}
