//! Streamable HTTP. Every request proves its caller, and a session serves only the caller that opened it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::any,
    serve::ListenerExt,
};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService,
    streamable_http_server::session::{SessionManager, local::LocalSessionManager},
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    Caller, Callers, Gateway, LARGEST_MESSAGE, Refusal,
    callers::Identity,
    session::{Client, Session},
};

const SESSION: &str = "mcp-session-id";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
/// Past this many, a caller's least recently used session is closed.
const MOST_SESSIONS: usize = 256;
/// Some clients never open another session by themselves, so one outlasts a night's pause.
const IDLE: Duration = Duration::from_hours(24);

struct Door {
    callers: Arc<dyn Callers>,
    service: StreamableHttpService<Session, LocalSessionManager>,
    manager: Arc<LocalSessionManager>,
    /// Each caller's sessions, and when they were last used.
    sessions: Mutex<HashMap<Identity, HashMap<String, Instant>>>,
}

/// The gateway at `/mcp`, for any listener, with or without TLS.
pub fn router(gateway: Arc<Gateway>, callers: Arc<dyn Callers>) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(gateway.http.hosts.iter().map(String::as_str).chain(LOOPBACK))
        .with_allowed_origins(gateway.http.origins.clone())
        .enforce_origin_validation()
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_MESSAGE);
    let mut manager = LocalSessionManager::default();
    manager.session_config.keep_alive = Some(IDLE);
    let manager = Arc::new(manager);
    let service = StreamableHttpService::new(move || Ok(Session::new(gateway.clone(), None)), manager.clone(), config);
    let door = Door { callers, service, manager, sessions: Mutex::default() };
    Router::new().route("/mcp", any(handle)).with_state(Arc::new(door))
}

/// Serves without TLS.
pub async fn serve(listener: TcpListener, routes: Router) -> anyhow::Result<()> {
    // An answer is written in several parts, and none may wait for the last to be acknowledged.
    Ok(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes).await?)
}

fn session_of(headers: &HeaderMap) -> Option<String> {
    headers.get(SESSION).map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned())
}

impl Door {
    async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let credential = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match credential {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => self.callers.identify(token.trim()).await,
            _ => Err(Refusal::Unknown),
        }
    }

    fn uses(&self, caller: &Identity, id: &str) -> bool {
        self.sessions
            .lock()
            .get_mut(caller)
            .and_then(|own| own.get_mut(id))
            .map(|used| *used = Instant::now())
            .is_some()
    }

    async fn opened(&self, caller: Identity, id: String) {
        let spare = {
            let open = self.manager.sessions.read().await;
            let mut sessions = self.sessions.lock();
            let own = sessions.entry(caller).or_default();
            own.retain(|id, _| open.contains_key(id.as_str()));
            own.insert(id, Instant::now());
            let oldest = own.iter().min_by_key(|(_, used)| **used).map(|(id, _)| id.clone());
            oldest.filter(|id| own.len() > MOST_SESSIONS && own.remove(id).is_some())
        };
        if let Some(id) = spare {
            let _ = self.manager.close_session(&id.into()).await;
        }
    }
}

async fn handle(State(door): State<Arc<Door>>, mut request: Request) -> Response {
    let caller = match door.identify(request.headers()).await {
        Ok(caller) => caller,
        Err(Refusal::Unknown) => {
            let why = format!("send as `Authorization: Bearer ...` {}\n", door.callers.wanted());
            return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response();
        }
        Err(Refusal::Forbidden(why)) => return (StatusCode::FORBIDDEN, why).into_response(),
        Err(Refusal::Unavailable(why)) => return (StatusCode::SERVICE_UNAVAILABLE, why).into_response(),
    };
    let (identity, session) = (caller.identity(), session_of(request.headers()));
    // Another caller's session is answered like one that has ended, which tells a client to open its own.
    if session.as_ref().is_some_and(|id| !door.uses(&identity, id)) {
        return (StatusCode::NOT_FOUND, "this credential has no such session; open a new one\n").into_response();
    }
    let gone = CancellationToken::new();
    let connected = gone.clone().drop_guard();
    request.headers_mut().remove(header::AUTHORIZATION);
    request.extensions_mut().insert(Client { caller, gone });
    let closes = request.method() == Method::DELETE;
    let mut response = door.service.handle(request).await;
    // The official Python client warns of any other success.
    if closes && response.status().is_success() {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    if let Some(id) = session_of(response.headers()).filter(|_| session.is_none()) {
        door.opened(identity, id).await;
    }
    // The body is dropped when the client hangs up, and the guard with it.
    response.map(|body| {
        Body::new(body.map_err(move |never| {
            let _ = &connected;
            never
        }))
    })
}
