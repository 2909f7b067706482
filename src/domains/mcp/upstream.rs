//! One server, kept connected, with the tools that it was last seen to have.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, OnceLock, Weak, atomic::Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ServerCapabilities, ServerNotification,
        ServerResult,
    },
};
use tokio::{
    sync::{broadcast, watch},
    time::timeout,
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use super::{
    Arguments, Definition, Line, Server, Trouble,
    launch::Launch,
    link::{Link, cause},
};
use crate::gate::Period;

const CONNECTING: Duration = Duration::from_secs(30);
const LISTING: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// Definitions are read again at this age, for a server that changes them without a word.
const FRESH: Duration = Duration::from_secs(30);

pub type Tools = Arc<BTreeMap<String, Arc<Definition>>>;

#[derive(Clone)]
enum State {
    Connecting,
    Up(Arc<Link>),
    Down(String),
}

#[derive(Default)]
struct Catalogue {
    tools: Tools,
    read: Option<(Weak<Link>, Instant)>,
}

/// Updates to a resource keep coming, across reconnections, while anyone holds this.
pub struct Subscription(#[expect(dead_code, reason = "it acts by being dropped")] DropGuard);

pub struct Upstream {
    pub name: String,
    pub prefix: String,
    pub server: Server,
    launch: Launch,
    /// Changes to lists and resources, from every server.
    news: broadcast::Sender<ServerNotification>,
    state: watch::Sender<State>,
    keeper: OnceLock<AbortOnDropHandle<()>>,
    catalogue: Mutex<Catalogue>,
    listing: tokio::sync::Mutex<()>,
    subscriptions: Mutex<HashMap<String, Weak<Subscription>>>,
}

pub fn every_list_changed() -> [ServerNotification; 3] {
    [
        ServerNotification::ToolListChangedNotification(Default::default()),
        ServerNotification::PromptListChangedNotification(Default::default()),
        ServerNotification::ResourceListChangedNotification(Default::default()),
    ]
}

impl Upstream {
    /// Connects on first use.
    pub fn new(
        name: &str,
        server: &Server,
        directory: &Path,

        news: broadcast::Sender<ServerNotification>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            name: name.to_owned(),
            prefix: server.prefix(name),
            launch: Launch::of(server, directory).with_context(|| format!("server {name}"))?,
            server: server.clone(),
            news,
            state: watch::Sender::new(State::Connecting),
            keeper: OnceLock::new(),
            catalogue: Mutex::default(),
            listing: tokio::sync::Mutex::default(),
            subscriptions: Mutex::default(),
        }))
    }

    pub fn start(self: &Arc<Self>) {
        self.keeper.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(self.clone().stay_connected())));
    }

    async fn stay_connected(self: Arc<Self>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let opened = timeout(CONNECTING, Link::open(&self.launch, self.server.may_ask, &self.news)).await;
            let why = match opened.unwrap_or_else(|_| Err(anyhow!("it did not answer in {CONNECTING:?}"))) {
                Ok(link) => {
                    let since = Instant::now();
                    self.state.send_replace(State::Up(link.clone()));
                    for news in every_list_changed() {
                        let _ = self.news.send(news);
                    }
                    link.relay.lost.run_until_cancelled(link.follow_lists()).await;
                    link.relay.lost.cancelled().await;
                    if since.elapsed() > LONGEST_PAUSE {
                        pause = FIRST_PAUSE;
                    }
                    None
                }
                Err(error) => Some(self.launch.scrub(&format!("{error:#}"))),
            };
            tracing::warn!(server = self.name, why = why.as_deref().unwrap_or("the connection ended"), "reconnecting");
            let why = why.or_else(|| (pause > Duration::from_secs(1)).then(|| "it keeps disconnecting".into()));
            self.state.send_replace(why.map_or(State::Connecting, State::Down));
            tokio::time::sleep(pause).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }

    async fn link(self: &Arc<Self>) -> Result<Arc<Link>, Trouble> {
        self.start();
        let is_settled = |state: &State| match state {
            State::Connecting => false,
            State::Up(link) => !link.relay.lost.is_cancelled(),
            State::Down(_) => true,
        };
        let state = self.state.subscribe().wait_for(is_settled).await.map(|state| state.clone());
        let why = match state {
            Ok(State::Up(link)) => return Ok(link),
            Ok(State::Down(why)) => why,
            _ => "it is starting".into(),
        };
        Err(Trouble::Down(format!("the server {} is not available, and is being reconnected: {why}", self.name)))
    }

    fn trouble(&self, link: &Link, error: ServiceError) -> Trouble {
        if matches!(error, ServiceError::TransportSend(_) | ServiceError::TransportClosed) {
            link.relay.lost.cancel();
        }
        let why = match error {
            ServiceError::McpError(refusal) => return Trouble::Refused(refusal),
            ServiceError::Timeout { timeout } => {
                format!("the time limit is {}", Period(timeout.try_into().unwrap_or_default()))
            }
            ServiceError::TransportClosed => "the connection ended".into(),
            ServiceError::TransportSend(error) => cause(&*error.error),
            other => other.to_string(),
        };
        Trouble::Unanswered(format!("the server {} gave no answer: {}", self.name, self.launch.scrub(&why)))
    }

    /// A server's own words, made safe for the ledger.
    pub(super) fn scrub(&self, message: &str) -> String {
        self.launch.scrub(message)
    }

    /// Dropping the future cancels the request.
    pub async fn request(
        self: &Arc<Self>,
        request: ClientRequest,
        mut line: Option<Line>,
    ) -> Result<ServerResult, Trouble> {
        line.iter_mut().for_each(|line| line.takes_questions &= self.server.may_ask);
        let link = self.link().await?;
        link.request(request, line, self.server.timeout()).await.map_err(|error| self.trouble(&link, error))
    }

    /// A call that has to end in one round.
    pub(super) async fn call(
        self: &Arc<Self>,
        tool: &str,
        arguments: Arguments,
        line: Option<Line>,
    ) -> Result<CallToolResult, Trouble> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let why = match self.request(ClientRequest::CallToolRequest(CallToolRequest::new(params)), line).await? {
            ServerResult::CallToolResult(result) => return Ok(result),
            ServerResult::InputRequiredResult(_) => "it asked for more input, which a write is never given",
            _ => "it sent something other than a tool's result",
        };
        Err(Trouble::Unanswered(format!("the server {} gave no result: {why}", self.name)))
    }

    /// One of its lists, which is empty if it does not offer that.
    pub async fn list<T, F: Future<Output = Result<Vec<T>, ServiceError>>>(
        self: &Arc<Self>,
        offers: fn(&ServerCapabilities) -> bool,
        fetch: impl FnOnce(Peer<RoleClient>) -> F,
    ) -> Result<Vec<T>, Trouble> {
        let link = self.link().await?;
        if !offers(&link.capabilities) {
            return Ok(Vec::new());
        }
        let listed = timeout(LISTING, fetch(link.peer.clone())).await;
        listed.unwrap_or(Err(ServiceError::Timeout { timeout: LISTING })).map_err(|error| self.trouble(&link, error))
    }

    pub fn last_tools(&self) -> Tools {
        self.catalogue.lock().tools.clone()
    }

    /// Its tools, as read at `since` or later.
    pub async fn tools(self: &Arc<Self>, since: Option<Instant>) -> Result<Tools, Trouble> {
        let link = self.link().await?;
        let current = || {
            let mut catalogue = self.catalogue.lock();
            if link.relay.tools_changed.swap(false, Ordering::SeqCst) {
                catalogue.read = None;
            }
            let (from, at) = catalogue.read.as_ref()?;
            let holds = from.as_ptr() == Arc::as_ptr(&link) && since.map_or(at.elapsed() < FRESH, |since| *at >= since);
            holds.then(|| catalogue.tools.clone())
        };
        let _turn = self.listing.lock().await;
        if let Some(tools) = current() {
            return Ok(tools);
        }
        let at = Instant::now();
        let listed =
            self.list(|offer| offer.tools.is_some(), |peer| async move { peer.list_all_tools().await }).await?;
        let mut tools = BTreeMap::new();
        for tool in listed {
            tools.insert(tool.name.to_string(), Arc::new(Definition::of(tool)));
        }
        let tools = Arc::new(tools);
        *self.catalogue.lock() = Catalogue { tools: tools.clone(), read: Some((Arc::downgrade(&link), at)) };
        Ok(tools)
    }

    pub async fn subscribe(self: &Arc<Self>, uri: &str) -> Result<Arc<Subscription>, Trouble> {
        let (link, ended) = (self.link().await?, CancellationToken::new());
        let subscription = {
            let mut subscriptions = self.subscriptions.lock();
            if let Some(shared) = subscriptions.get(uri).and_then(Weak::upgrade) {
                return Ok(shared);
            }
            subscriptions.retain(|_, held| held.strong_count() > 0);
            let subscription = Arc::new(Subscription(ended.clone().drop_guard()));
            subscriptions.insert(uri.to_owned(), Arc::downgrade(&subscription));
            subscription
        };
        let first = timeout(LISTING, link.subscribe(uri, ended.clone().cancelled_owned())).await;
        let first = first.unwrap_or(Err(ServiceError::Timeout { timeout: LISTING }));
        let first = first.map_err(|error| self.trouble(&link, error))?;
        let (mut lost, mut states, uri) = (link.relay.lost.clone(), self.state.subscribe(), uri.to_owned());
        tokio::spawn(async move {
            lost.run_until_cancelled(first).await;
            loop {
                let is_live = |state: &State| matches!(state, State::Up(link) if !link.relay.lost.is_cancelled());
                let next = async {
                    lost.cancelled().await;
                    states.wait_for(is_live).await.map(|state| state.clone())
                };
                let Some(Ok(State::Up(link))) = ended.run_until_cancelled(next).await else { return };
                lost = link.relay.lost.clone();
                if let Ok(held) = link.subscribe(&uri, ended.clone().cancelled_owned()).await {
                    lost.run_until_cancelled(held).await;
                }
            }
        });
        Ok(subscription)
    }

    /// Ends the connection, and the server too if it is a child.
    pub async fn close(&self) {
        self.keeper.get().into_iter().for_each(AbortOnDropHandle::abort);
        if let State::Up(link) = self.state.send_replace(State::Down("the gateway is stopping".into())) {
            link.close().await;
        }
    }
}
