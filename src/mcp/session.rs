//! The server that a client talks to: one for each session, or for each request where there are no sessions.

#![expect(deprecated, reason = "clients of the older generation still set a log level and subscribe")]

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Caller, Gateway, exchange::Exchange, gateway::MOST_AT_ONCE, news::News};
use crate::{
    domains::mcp::{Subscription, Trouble, Upstream, implementation},
    gate::text::inert,
};

const MOST_SUBSCRIPTIONS: usize = 256;

type Context = RequestContext<RoleServer>;

/// Who is at the other end of a connection, and whether they still are.
#[derive(Clone)]
pub struct Client {
    pub caller: Caller,
    pub gone: CancellationToken,
}

pub struct Session {
    gateway: Arc<Gateway>,
    /// Absent over HTTP, where each request brings its own.
    client: Option<Client>,
    log_level: Mutex<LoggingLevel>,
    subscriptions: Arc<Mutex<HashMap<String, Arc<Subscription>>>>,
    reporter: OnceLock<AbortOnDropHandle<()>>,
}

pub fn protocol_error(trouble: Trouble) -> ErrorData {
    match trouble {
        Trouble::Refused(refusal) => refusal,
        other => ErrorData::internal_error(other.to_string(), None),
    }
}

fn unexpected(upstream: &Upstream) -> ErrorData {
    ErrorData::internal_error(format!("the server {} sent something other than the result", upstream.name), None)
}

impl Session {
    pub fn new(gateway: Arc<Gateway>, client: Option<Client>) -> Self {
        let log_level = Mutex::new(LoggingLevel::Info);
        Self { gateway, client, log_level, subscriptions: Arc::default(), reporter: OnceLock::new() }
    }

    fn client<'a>(&'a self, extensions: &'a Extensions) -> Result<&'a Client, ErrorData> {
        let of_request = extensions.get::<http::request::Parts>().and_then(|parts| parts.extensions.get());
        self.client.as_ref().or(of_request).ok_or_else(|| ErrorData::invalid_request("the caller is unknown", None))
    }

    fn begin(&self, context: Context) -> Result<Exchange, ErrorData> {
        let Client { caller, gone } = self.client(&context.extensions)?.clone();
        let turn = self.gateway.turn(&caller).ok_or_else(|| {
            let why = format!("not executed: this agent has {MOST_AT_ONCE} requests in progress already");
            ErrorData::invalid_request(why, None)
        })?;
        let is_stateless = context.protocol_version().is_some_and(|version| !version.has_initialize());
        let log_level = if is_stateless { context.meta.log_level() } else { Some(*self.log_level.lock()) };
        Ok(Exchange { caller, context, gone, log_level, is_stateless, reminders: 0.into(), _turn: turn })
    }

    /// The prompt's server. Its name becomes that server's own.
    fn route_prompt(&self, caller: &Caller, name: &mut String) -> Result<&Arc<Upstream>, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no prompt {:?}", inert(name, 128)), None);
        let (upstream, own_name) = self.gateway.route(caller, name).ok_or_else(unknown)?;
        *name = own_name.to_owned();
        Ok(upstream)
    }

    async fn follow(&self, caller: &Caller, uri: &str, held: usize) -> Result<Arc<Subscription>, ErrorData> {
        if held >= MOST_SUBSCRIPTIONS {
            return Err(ErrorData::invalid_request(
                format!("a client has {MOST_SUBSCRIPTIONS} subscriptions at most"),
                None,
            ));
        }
        self.gateway.owner(caller, uri).await?.subscribe(uri).await.map_err(protocol_error)
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        let capabilities = if self.gateway.has_upstreams() {
            let lists = tools.enable_prompts().enable_prompts_list_changed();
            let lists = lists.enable_resources().enable_resources_list_changed().enable_resources_subscribe();
            lists.enable_completions().enable_logging().build()
        } else {
            tools.build()
        };
        ServerConfig::new(capabilities).with_server_info(implementation())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.gateway.tools(&self.begin(context)?.caller).await;
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(&self, params: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        self.gateway.call(&self.begin(context)?, params).await
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompts = self.gateway.prompts(&self.begin(context)?.caller).await;
        Ok(ListPromptsResult::with_all_items(prompts).with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(
        &self,
        mut params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let exchange = self.begin(context)?;
        let upstream = self.route_prompt(&exchange.caller, &mut params.name)?;
        let request = ClientRequest::GetPromptRequest(Request::new(params));
        match exchange.forward(upstream, request).await.map_err(protocol_error)? {
            ServerResult::GetPromptResult(result) => Ok(result.into()),
            ServerResult::InputRequiredResult(asks) if upstream.server.may_ask => Ok(asks.into()),
            _ => Err(unexpected(upstream)),
        }
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = self.gateway.resources(&self.begin(context)?.caller).await;
        Ok(ListResourcesResult::with_all_items(resources).with_cache_scope(CacheScope::Private))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates = self.gateway.templates(&self.begin(context)?.caller).await;
        Ok(ListResourceTemplatesResult::with_all_items(templates).with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let exchange = self.begin(context)?;
        let upstream = self.gateway.owner(&exchange.caller, &params.uri).await?;
        let request = ClientRequest::ReadResourceRequest(Request::new(params));
        match exchange.forward(upstream, request).await.map_err(protocol_error)? {
            ServerResult::ReadResourceResult(result) => Ok(result.with_cache_scope(CacheScope::Private).into()),
            ServerResult::InputRequiredResult(asks) if upstream.server.may_ask => Ok(asks.into()),
            _ => Err(unexpected(upstream)),
        }
    }

    async fn complete(&self, mut params: CompleteRequestParams, context: Context) -> Result<CompleteResult, ErrorData> {
        let exchange = self.begin(context)?;
        let upstream = match &mut params.r#ref {
            Reference::Prompt(prompt) => self.route_prompt(&exchange.caller, &mut prompt.name)?,
            other => self.gateway.owner(&exchange.caller, other.as_resource_uri().unwrap_or_default()).await?,
        };
        match exchange.forward(upstream, ClientRequest::CompleteRequest(Request::new(params))).await {
            Ok(ServerResult::CompleteResult(result)) => Ok(result),
            Ok(_) => Err(unexpected(upstream)),
            // The gateway offers completion whether or not this server does.
            Err(Trouble::Refused(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(CompleteResult::default()),
            Err(trouble) => Err(protocol_error(trouble)),
        }
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        *self.log_level.lock() = params.level;
        Ok(())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, context: Context) -> Result<(), ErrorData> {
        let (exchange, held) = (self.begin(context)?, self.subscriptions.lock().len());
        let subscription = self.follow(&exchange.caller, &params.uri, held).await?;
        self.subscriptions.lock().insert(params.uri, subscription);
        Ok(())
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscriptions.lock().remove(&params.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if !self.client(&context.extensions).is_ok_and(|client| !self.gateway.upstreams(&client.caller).is_empty()) {
            return;
        }
        let (mut news, subscriptions) = (News::new(self.gateway.news.subscribe()), self.subscriptions.clone());
        let report = async move {
            while let Some(news) = news.next().await {
                if let ServerNotification::ResourceUpdatedNotification(update) = &news
                    && !subscriptions.lock().contains_key(&update.params.uri)
                {
                    continue;
                }
                let _ = context.peer.send_notification(news).await;
            }
        };
        self.reporter.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(report)));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, listening: SubscriptionContext) -> Result<(), ErrorData> {
        let mut news = News::new(self.gateway.news.subscribe());
        let exchange = self.begin(listening.request_context().clone())?;
        let mut held = Vec::new();
        for uri in listening.accepted().resource_subscriptions.iter().flatten() {
            held.push(self.follow(&exchange.caller, uri, held.len()).await?);
        }
        let report = async {
            while let Some(news) = news.next().await {
                if !self.gateway.upstreams(&exchange.caller).is_empty() {
                    // The sink refuses whatever the client did not ask for.
                    let _ = listening.sink().send(news).await;
                }
            }
        };
        tokio::select! { () = report => {}, () = exchange.abandoned() => {}, () = self.gateway.stopping.cancelled() => {} }
        Ok(())
    }
}
