//! Callers in a cluster, proved by a service-account token that the API server vouches for.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Caller, Callers, Refusal, ToolSet};
use crate::{
    engine::Rules,
    gate::{Actor, text::sha256_hex},
    k8s,
};

/// A token for one of these opens nothing else, the API server included.
const AUDIENCES: [(&str, ToolSet); 2] = [("blastgate-mcp", ToolSet::Full), ("blastgate-slack", ToolSet::Slack)];
const ADVICE: &str = "a service account's token for the audience blastgate-mcp, or blastgate-slack for the Slack tools";
/// How long the API server's word stands, and so how long a revoked token outlives its revocation here.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// Anyone who can reach the gateway can have it ask the API server, so it asks only this much at once.
const REVIEWS_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Accounts {
    reviews: Api<TokenReview>,
    rules: Arc<ArcSwap<Rules>>,
    turns: Semaphore,
    /// By the hash of the token.
    proved: Mutex<HashMap<String, (Instant, Caller)>>,
}

impl Accounts {
    pub fn new(client: Client, rules: Arc<ArcSwap<Rules>>) -> Self {
        Self { reviews: Api::all(client), rules, turns: Semaphore::new(REVIEWS_AT_ONCE), proved: Mutex::default() }
    }

    async fn review(&self, token: &str) -> Result<Caller, Refusal> {
        let audiences = Some(AUDIENCES.map(|(audience, _)| audience.to_owned()).into());
        let review =
            TokenReview { spec: TokenReviewSpec { token: Some(token.into()), audiences }, ..Default::default() };
        let ask = async {
            let _turn = self.turns.acquire().await;
            self.reviews.create(&PostParams::default(), &review).await.map_err(|error| k8s::describe(&error))
        };
        let answer = tokio::time::timeout(PATIENCE, ask).await.unwrap_or(Err("no answer in time".into()));
        let status = answer.map_err(|why| Refusal::Unavailable(format!("cannot check the token: {why}\n")))?.status;
        let status = status.filter(|status| status.authenticated == Some(true)).ok_or(Refusal::Unknown)?;
        let audiences = status.audiences.unwrap_or_default();
        let mut opened = AUDIENCES.iter().filter(|(audience, _)| audiences.iter().any(|held| held == audience));
        let tools = opened.next().ok_or(Refusal::Unknown)?.1;
        if opened.next().is_some() {
            return Err(Refusal::Forbidden(
                "the Slack tools need a token of their own, with no other audience\n".into(),
            ));
        }
        let user = status.user.unwrap_or_default();
        let (username, uid) = (user.username.unwrap_or_default(), user.uid.unwrap_or_default());
        Ok(Caller {
            actor: Actor { username, uid, groups: user.groups.unwrap_or_default(), ..Actor::default() },
            tools,
        })
    }

    async fn prove(&self, token: &str) -> Result<Caller, Refusal> {
        let hash = sha256_hex(token.as_bytes());
        if let Some((_, caller)) = self.proved.lock().get(&hash).filter(|(at, _)| at.elapsed() < REMEMBERED_FOR) {
            return Ok(caller.clone());
        }
        let caller = self.review(token).await?;
        let mut proved = self.proved.lock();
        proved.retain(|_, (at, _)| at.elapsed() < REMEMBERED_FOR);
        proved.insert(hash, (Instant::now(), caller.clone()));
        Ok(caller)
    }
}

#[async_trait]
impl Callers for Accounts {
    fn wanted(&self) -> &'static str {
        ADVICE
    }

    async fn identify(&self, token: &str) -> Result<Caller, Refusal> {
        let caller = self.prove(token).await?;
        let Actor { username, groups, .. } = &caller.actor;
        // Every pod has a token, and the gateway holds credentials that most pods must not use.
        if !self.rules.load().settings.agents.include(username, groups) {
            return Err(Refusal::Forbidden(format!("{username} is not listed under the chart's `agents`\n")));
        }
        Ok(caller)
    }
}
