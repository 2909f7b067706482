//! One connection to a server, in whichever generation of the protocol it speaks.

#![expect(deprecated, reason = "servers of the older generation still take a log level and subscriptions")]

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use parking_lot::Mutex;
use rmcp::{
    ErrorData, Peer, RoleClient, ServiceError,
    model::{
        CancelledNotificationParam, ClientCapabilities, ClientRequest, GetExtensions, LoggingLevel, ProtocolVersion,
        RequestId, RequestMetaObject, ServerCapabilities, ServerNotification, ServerResult, SetLevelRequestParams,
        SubscribeRequestParams, SubscriptionFilter, Tool, UnsubscribeRequestParams,
    },
    service::{
        ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService,
        serve_client_with_lifecycle,
    },
};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::{
    Line, Tap,
    launch::{Launch, Opened},
    relay::Relay,
};
use crate::gate::text::sha256_hex;

/// A tool as its server defines it.
pub struct Definition {
    pub tool: Tool,
    /// The parts that say what it does.
    pub pinned: Value,
    pub(super) hash: String,
}

impl Definition {
    pub fn of(tool: Tool) -> Self {
        let mut pinned = json!({
            "title": tool.title,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            "outputSchema": tool.output_schema,
            "annotations": tool.annotations,
        });
        pinned.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Self { hash: sha256_hex(pinned.to_string().as_bytes()), pinned, tool }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    /// Nothing was sent.
    #[error("{0}")]
    Down(String),
    #[error("{}", .0.message)]
    Refused(ErrorData),
    /// The request may have arrived.
    #[error("{0}")]
    Unanswered(String),
}

pub struct Link {
    pub peer: Peer<RoleClient>,
    pub relay: Relay,
    pub capabilities: ServerCapabilities,
    is_stateless: bool,
    service: Mutex<Option<RunningService<RoleClient, Relay>>>,
}

/// The innermost cause, since the outer ones name only rmcp's types.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Tells the server when nobody waits for its answer any longer.
struct Awaited<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            let peer = self.0.clone();
            tokio::spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}

impl Link {
    pub async fn open(
        launch: &Launch,
        may_ask: bool,
        news: &broadcast::Sender<ServerNotification>,
    ) -> anyhow::Result<Arc<Self>> {
        let greet = async |mode| {
            let relay = Relay::new(may_ask, news.clone());
            anyhow::Ok(match launch.open()? {
                Opened::Child(child) => serve_client_with_lifecycle(relay.clone(), Tap(child, relay), mode).await,
                Opened::Http(http) => serve_client_with_lifecycle(relay.clone(), Tap(http, relay), mode).await,
            })
        };
        let explain = |error| match error {
            ClientInitializeError::ConnectionClosed(_) => anyhow!("it ended before it answered"),
            ClientInitializeError::TransportError { error, .. } => anyhow!(cause(&*error.error)),
            other => anyhow!(other),
        };
        // The handshake goes first, because some older servers ignore or die of a request that they do not know.
        let service = match greet(ClientLifecycleMode::Initialize).await? {
            Ok(service) => service,
            Err(error) => {
                let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                greet(stateless).await?.map_err(|_| explain(error))?
            }
        };
        let (peer, relay) = (service.peer().clone(), service.service().clone());
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let info = peer.peer_info().ok_or_else(|| anyhow!("it did not say what it offers"))?;
        let (capabilities, is_stateless) = (info.capabilities.clone(), !info.protocol_version.has_initialize());
        let link = Arc::new(Self { peer, relay, capabilities, is_stateless, service: Mutex::new(Some(service)) });
        if link.capabilities.logging.is_some() && !is_stateless {
            // Each client's own level is applied on the way to it.
            let _ = link.peer.set_level(SetLevelRequestParams::new(LoggingLevel::Debug)).await;
        }
        Ok(link)
    }

    pub async fn request(
        &self,
        mut request: ClientRequest,
        line: Option<Line>,
        timeout: Duration,
    ) -> Result<ServerResult, ServiceError> {
        let mut options = PeerRequestOptions::with_timeout(timeout);
        if self.is_stateless {
            let mut meta = RequestMetaObject::new();
            let asked = line.as_ref().filter(|line| line.takes_questions);
            meta.set_client_capabilities(asked.map_or_else(ClientCapabilities::default, |l| l.capabilities.clone()));
            line.iter().flat_map(|line| line.log_level).for_each(|level| meta.set_log_level(level));
            options = options.with_meta(meta);
        }
        if let Some(line) = line {
            request.extensions_mut().insert(line);
        }
        let handle = self.peer.send_request_with_option(request, options).await?;
        let mut awaited = Awaited(&self.peer, Some(handle.id.clone()));
        let answer = handle.await_response().await;
        awaited.1 = None;
        answer
    }

    /// Keeps a stateless server telling of changes to its lists. Older ones do so unasked.
    pub async fn follow_lists(&self) {
        let mut lists = SubscriptionFilter::new();
        lists.tools_list_changed = Some(true);
        lists.prompts_list_changed = Some(true);
        lists.resources_list_changed = Some(true);
        if self.is_stateless
            && let Ok(mut listening) = self.peer.listen(lists.supported_by(&self.capabilities)).await
        {
            // The relay has seen each of them already.
            while let Ok(Some(_)) = listening.next().await {}
        }
    }

    /// Subscribes to a resource. The future holds the subscription until `until` completes.
    pub async fn subscribe<U: Future>(
        &self,
        uri: &str,
        until: U,
    ) -> Result<impl Future<Output = ()> + use<U>, ServiceError> {
        let (peer, uri) = (self.peer.clone(), uri.to_owned());
        let listening = if self.is_stateless {
            let mut filter = SubscriptionFilter::new();
            filter.resource_subscriptions = Some(vec![uri.clone()]);
            Some(peer.listen(filter).await?)
        } else {
            peer.subscribe(SubscribeRequestParams::new(&uri)).await?;
            None
        };
        Ok(async move {
            if let Some(mut listening) = listening {
                let drain = async { while let Ok(Some(_)) = listening.next().await {} };
                tokio::select! { () = drain => {}, _ = until => {} }
            } else {
                until.await;
                let _ = peer.unsubscribe(UnsubscribeRequestParams::new(uri)).await;
            }
        })
    }

    pub async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(service) = service {
            let _ = service.cancel().await;
        }
    }
}
