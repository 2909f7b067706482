//! What a server says besides its answers, and whom each such message is for.
//!
//! Callers share one connection, so a message that cannot be traced to one of them reaches none.

#![expect(deprecated, reason = "servers and clients of the older generation still log and sample")]

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientCapabilities, ClientConfig, ClientResult, GetExtensions, GetMeta, JsonRpcMessage, LoggingLevel,
        LoggingMessageNotificationParam, ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId,
        ServerNotification, ServerRequest,
    },
    service::{
        InboundStreamOrigin, NotificationContext, RequestContext, RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage,
    },
    transport::Transport,
};
use tokio::sync::{broadcast, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub enum Aside {
    Progress(ProgressNotificationParam),
    Log(LoggingMessageNotificationParam),
    Question(Box<ServerRequest>, oneshot::Sender<Result<ClientResult, ErrorData>>),
}

/// The way back to the client whose request this is.
#[derive(Clone)]
pub struct Line {
    pub caller: String,
    pub asides: mpsc::Sender<Aside>,
    /// What the client can be asked by way of `input_required`.
    pub capabilities: ClientCapabilities,
    pub log_level: Option<LoggingLevel>,
    /// False for a write, since an answer could make it do something other than what was judged.
    pub takes_questions: bool,
}

struct Flight {
    id: RequestId,
    token: Option<ProgressToken>,
    line: Line,
}

/// Sees a transport's messages in their order, which rmcp's handlers, each in a task of its own, do not.
pub trait Observer<R: ServiceRole>: Send + 'static {
    fn sent(&self, _message: &TxJsonRpcMessage<R>) {}
    fn received(&self, _message: &RxJsonRpcMessage<R>) {}
    fn ended(&self);
}

impl<R: ServiceRole> Observer<R> for CancellationToken {
    fn ended(&self) {
        self.cancel();
    }
}

pub struct Tap<T, O>(pub T, pub O);

impl<R: ServiceRole, T: Transport<R>, O: Observer<R>> Transport<R> for Tap<T, O> {
    type Error = T::Error;

    fn send(&mut self, message: TxJsonRpcMessage<R>) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.1.sent(&message);
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        let message = self.0.receive().await;
        match &message {
            Some(message) => self.1.received(message),
            None => self.1.ended(),
        }
        message
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.0.close()
    }
}

/// The client side of one connection.
#[derive(Clone)]
pub struct Relay {
    may_ask: bool,
    flights: Arc<Mutex<Vec<Flight>>>,
    news: broadcast::Sender<ServerNotification>,
    pub tools_changed: Arc<AtomicBool>,
    pub lost: CancellationToken,
}

impl Relay {
    pub fn new(may_ask: bool, news: broadcast::Sender<ServerNotification>) -> Self {
        Self { may_ask, news, flights: Arc::default(), tools_changed: Arc::default(), lost: CancellationToken::new() }
    }

    fn notified(&self, notification: &ServerNotification) {
        let flights = self.flights.lock();
        // A client that does not keep up loses asides, and holds nobody else back.
        match notification {
            ServerNotification::ProgressNotification(progress) => {
                let token = Some(&progress.params.progress_token);
                if let Some(flight) = flights.iter().find(|flight| flight.token.as_ref() == token) {
                    let _ = flight.line.asides.try_send(Aside::Progress(progress.params.clone()));
                }
            }
            ServerNotification::LoggingMessageNotification(log) => {
                if let Some(newest) = flights.last()
                    && flights.iter().all(|flight| flight.line.caller == newest.line.caller)
                {
                    let _ = newest.line.asides.try_send(Aside::Log(log.params.clone()));
                }
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_)
            | ServerNotification::ResourceListChangedNotification(_)
            | ServerNotification::ResourceUpdatedNotification(_) => {
                if matches!(notification, ServerNotification::ToolListChangedNotification(_)) {
                    self.tools_changed.store(true, Ordering::SeqCst);
                }
                let mut news = notification.clone();
                // It names the gateway's own subscription.
                *news.get_meta_mut() = Default::default();
                let _ = self.news.send(news);
            }
            _ => {}
        }
    }

    fn line_for(&self, origin: Option<&InboundStreamOrigin>) -> Result<Line, &'static str> {
        let flights = self.flights.lock();
        let flight = match (origin, &flights[..]) {
            (Some(InboundStreamOrigin::OutboundRequest(id)), _) => flights.iter().find(|flight| flight.id == *id),
            (_, [only]) => Some(only),
            _ => None,
        };
        match flight {
            _ if !self.may_ask => Err("the gateway's configuration does not let this server ask the client"),
            Some(flight) if flight.line.takes_questions => Ok(flight.line.clone()),
            Some(_) => Err("the gateway passes no questions on during a write"),
            None => Err("the gateway cannot tell which call this question belongs to"),
        }
    }
}

impl Observer<RoleClient> for Relay {
    fn sent(&self, message: &TxJsonRpcMessage<RoleClient>) {
        if let JsonRpcMessage::Request(sent) = message
            && let Some(line) = sent.request.extensions().get::<Line>()
        {
            let mut flights = self.flights.lock();
            flights.retain(|flight| !flight.line.asides.is_closed());
            let token = sent.request.get_meta().get_progress_token();
            flights.push(Flight { id: sent.id.clone(), token, line: line.clone() });
        }
    }

    fn received(&self, message: &RxJsonRpcMessage<RoleClient>) {
        let answered = match message {
            JsonRpcMessage::Notification(told) => return self.notified(&told.notification),
            JsonRpcMessage::Request(_) => return,
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
        };
        self.flights.lock().retain(|flight| Some(&flight.id) != answered);
    }

    fn ended(&self) {
        self.lost.cancel();
    }
}

impl Service<RoleClient> for Relay {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if let ServerRequest::PingRequest(_) = request {
            return Ok(ClientResult::empty(()));
        }
        let refusal = |why: &'static str| ErrorData::invalid_request(why, None);
        let line = self.line_for(context.extensions.get()).map_err(refusal)?;
        let (answer, answered) = oneshot::channel();
        let _ = line.asides.send(Aside::Question(Box::new(request), answer)).await;
        answered.await.unwrap_or_else(|_| Err(refusal("the client has gone")))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.sampling = self.may_ask.then(Default::default);
        capabilities.elicitation = self.may_ask.then(Default::default);
        ClientConfig::new(capabilities, super::implementation())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
