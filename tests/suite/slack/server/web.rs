//! The Web API.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{APP_TOKEN, BOT_TOKEN, CY, Fault, GROUP, Posted, Shared, TEAM, Workspace, limits};

/// Each method's name, scope, and how many calls it takes in how many seconds.
const METHODS: [(&str, &str, usize, u64); 12] = [
    ("apps.connections.open", "", 50, 60),
    ("auth.test", "", 200, 60),
    // One a second in each channel, with short bursts.
    ("chat.postMessage", "chat:write", 3, 2),
    ("chat.update", "chat:write", 50, 60),
    ("chat.postEphemeral", "chat:write", 100, 60),
    ("views.publish", "", 100, 60),
    ("views.open", "", 100, 60),
    ("conversations.info", "channels:read", 50, 60),
    ("conversations.history", "channels:history", 50, 60),
    ("users.conversations", "channels:read", 50, 60),
    ("users.info", "users:read", 100, 60),
    ("usergroups.users.list", "usergroups:read", 20, 60),
];
const NO_JSON: [&str; 3] = ["conversations.info", "users.info", "usergroups.users.list"];

type Answer = Result<Value, &'static str>;

pub fn routes(workspace: Shared, sockets: SocketAddr) -> Router {
    Router::new().fallback(move |request: Request| handle(request, workspace.clone(), sockets))
}

fn too_many(seconds: u64) -> Response {
    let body = json!({"ok": false, "error": "ratelimited"}).to_string();
    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds.to_string())], body).into_response()
}

fn respond(answer: Answer) -> Response {
    let mut body = answer.clone().unwrap_or_else(|error| json!({"error": error}));
    body["ok"] = answer.is_ok().into();
    ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], body.to_string()).into_response()
}

fn arguments(method: &str, query: &str, is_json: bool, body: &[u8]) -> Value {
    let mut all = Some(body)
        .filter(|_| is_json && !NO_JSON.contains(&method))
        .map_or(json!({}), |body| serde_json::from_slice(body).unwrap_or(json!({})));
    for (key, value) in
        form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(if is_json { b"" } else { body }))
    {
        let is_nested = ["blocks", "view"].contains(&&*key);
        all[&*key] = if is_nested { serde_json::from_str(&value).unwrap_or_default() } else { value.into() };
    }
    all
}

async fn handle(request: Request, workspace: Shared, sockets: SocketAddr) -> Response {
    let (head, body) = request.into_parts();
    let named = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let Some(&(method, scope, calls, seconds)) = METHODS.iter().find(|m| head.uri.path() == format!("/api/{}", m.0))
    else {
        return respond(Err("unknown_method"));
    };
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap_or_default();
    let is_json = named(header::CONTENT_TYPE).starts_with("application/json");
    let arguments = arguments(method, head.uri.query().unwrap_or_default(), is_json, &body);
    let opens = method == "apps.connections.open";
    match named(header::AUTHORIZATION).strip_prefix("Bearer ") {
        None => return respond(Err("not_authed")),
        Some(token) if token != if opens { APP_TOKEN } else { BOT_TOKEN } => return respond(Err("invalid_auth")),
        _ if opens && head.method != "POST" => return respond(Err("insecure_request")),
        _ if !scope.is_empty() && !workspace.lock().scopes.iter().any(|held| held == scope) => {
            return respond(Err("missing_scope"));
        }
        _ => {}
    }
    let channel = arguments["channel"].as_str().filter(|_| method == "chat.postMessage");
    let lane = channel.map_or(method.to_owned(), |channel| format!("{method} {channel}"));
    let fault = workspace.lock().admit(method, lane, calls, seconds);
    match fault {
        None => respond(workspace.lock().call(method, &arguments, sockets)),
        Some(Fault::RateLimited { seconds }) => too_many(seconds),
        Some(Fault::Error(code)) => respond(Err(code)),
        Some(Fault::Status(code)) => StatusCode::from_u16(code).unwrap().into_response(),
        Some(Fault::AnswerLost) => {
            workspace.lock().call(method, &arguments, sockets).unwrap();
            StatusCode::BAD_GATEWAY.into_response()
        }
        Some(Fault::Hang) => std::future::pending().await,
    }
}

impl Workspace {
    fn admit(&mut self, method: &str, lane: String, calls: usize, seconds: u64) -> Option<Fault> {
        // A client's clock starts before its call arrives.
        let (now, window) = (Instant::now(), Duration::from_secs(seconds).mul_f32(0.95));
        let recent = self.calls.iter().filter(|(known, at)| *known == lane && now - *at < window).count();
        if recent >= calls || self.paused.get(&lane).is_some_and(|until| now < *until) {
            self.breaches.push(format!("{lane} was called too often"));
            return Some(Fault::RateLimited { seconds });
        }
        self.calls.push((lane.clone(), now));
        let fault = self.outage.clone().or_else(|| self.faults.get_mut(method)?.pop_front());
        if let Some(Fault::RateLimited { seconds }) = fault {
            self.paused.insert(lane, now + Duration::from_secs(seconds));
        }
        fault
    }

    fn breach(&mut self, code: &'static str, why: String) -> &'static str {
        self.breaches.push(format!("{code}: {why}"));
        code
    }

    /// The blocks of a message that is within the limits.
    pub(super) fn message(&mut self, arguments: &Value) -> Answer {
        let (blocks, text) = (&arguments["blocks"], arguments["text"].as_str().unwrap_or_default());
        match blocks {
            Value::Null if text.is_empty() => return Err("no_text"),
            Value::Null => return Ok(json!([])),
            _ if text.chars().count() > 4000 => return Err(self.breach("msg_too_long", text.into())),
            _ => limits::blocks(blocks, 50).map_err(|why| self.breach("invalid_blocks", why))?,
        }
        if blocks.to_string().len() > limits::LARGEST_MESSAGE {
            return Err(self.breach("msg_blocks_too_long", blocks.to_string()));
        }
        self.rendered.push(blocks.clone());
        Ok(blocks.clone())
    }

    pub(super) fn view(&mut self, view: &Value) -> Answer {
        limits::view(view).map_err(|why| self.breach("invalid_arguments", why))?;
        if view.to_string().len() > 250_000 {
            return Err(self.breach("view_too_large", String::new()));
        }
        self.rendered.push(view.clone());
        Ok(view.clone())
    }

    fn call(&mut self, method: &str, arguments: &Value, sockets: SocketAddr) -> Answer {
        let given = |name: &str| arguments[name].as_str().unwrap_or_default().to_owned();
        let channel = self.channels.get(&given("channel")).cloned().ok_or("channel_not_found");
        if method.starts_with("chat.") {
            match channel.as_ref().map_err(|code| *code)? {
                channel if channel["is_member"] == false => return Err("not_in_channel"),
                channel if channel["is_archived"] == true => return Err("is_archived"),
                _ => {}
            }
        }
        match method {
            "apps.connections.open" => {
                let ticket = self.next().to_string();
                self.tickets.push(ticket.clone());
                Ok(json!({"url": format!("ws://{sockets}/link/?ticket={ticket}&app_id=A01")}))
            }
            "auth.test" => Ok(json!({"team_id": TEAM, "user_id": "U0GATE1", "bot_id": "B0GATE1"})),
            "chat.postMessage" => {
                let (blocks, ts) = (self.message(arguments)?, format!("1800000000.{:06}", self.next()));
                let (channel, thread) = (given("channel"), arguments["thread_ts"].as_str().map(String::from));
                let answer = json!({"channel": channel, "ts": ts});
                self.messages.push(Posted { channel, ts, thread, text: given("text"), blocks, at: Instant::now() });
                Ok(answer)
            }
            "chat.update" => {
                let blocks = self.message(arguments)?;
                let is_it = |known: &&mut Posted| (&known.channel, &known.ts) == (&given("channel"), &given("ts"));
                let message = self.messages.iter_mut().find(is_it).ok_or("message_not_found")?;
                (message.text, message.blocks) = (given("text"), blocks);
                Ok(json!({"channel": message.channel, "ts": message.ts}))
            }
            "chat.postEphemeral" => {
                self.users.get(&given("user")).ok_or("user_not_in_channel")?;
                let blocks = self.message(arguments)?;
                self.whispers.push((given("user"), blocks));
                Ok(json!({"message_ts": format!("1800000000.{:06}", self.next())}))
            }
            "views.publish" => {
                let view = self.view(&arguments["view"])?;
                self.homes.insert(given("user_id"), view.clone());
                Ok(json!({"view": view}))
            }
            "views.open" => {
                let (user, at) = self.triggers.remove(&given("trigger_id")).ok_or("invalid_trigger_id")?;
                if at.elapsed() > Duration::from_secs(3) {
                    return Err("expired_trigger_id");
                }
                let view = self.view(&arguments["view"])?;
                self.dialogs.insert(user, view.clone());
                Ok(json!({"view": view}))
            }
            "conversations.info" => Ok(json!({"channel": channel?})),
            "conversations.history" => channel.and_then(|_| self.history(&given("channel"), arguments)),
            "users.conversations" => self.own_channels(&given("cursor")),
            "users.info" => Ok(json!({"user": self.users.get(&given("user")).ok_or("user_not_found")?})),
            "usergroups.users.list" if given("usergroup") == GROUP => Ok(json!({"users": [CY]})),
            _ => Err("no_such_subteam"),
        }
    }

    /// Two at a time, since Slack may send fewer than were asked for.
    fn own_channels(&self, cursor: &str) -> Answer {
        let joined = |(id, channel): &(&String, &Value)| id.as_str() >= cursor && channel["is_member"] != false;
        let mut rest = self.channels.iter().filter(joined).map(|(id, channel)| {
            let mut channel = channel.clone();
            channel["id"] = id.as_str().into();
            channel
        });
        let page: Vec<_> = rest.by_ref().take(2).collect();
        let cursor = rest.next().map_or(json!(""), |next| next["id"].clone());
        Ok(json!({"channels": page, "response_metadata": {"next_cursor": cursor}}))
    }

    /// Newest first, without replies.
    fn history(&self, channel: &str, arguments: &Value) -> Answer {
        let number = |name: &str, default| match &arguments[name] {
            Value::Null => Some(default),
            given => given.to_string().trim_matches('"').parse::<usize>().ok(),
        };
        let (start, limit) =
            (number("cursor", 0).ok_or("invalid_cursor")?, number("limit", 100).ok_or("invalid_limit")?);
        let all: Vec<_> = self.messages.iter().rev().filter(|m| m.channel == channel && m.thread.is_none()).collect();
        let page = all.iter().skip(start).take(limit.min(999));
        let page: Vec<_> =
            page.map(|m| json!({"type": "message", "ts": m.ts, "text": m.text, "blocks": m.blocks})).collect();
        let next = Some(start + page.len()).filter(|next| *next < all.len());
        let cursor = next.map(|next| next.to_string()).unwrap_or_default();
        Ok(json!({"messages": page, "has_more": next.is_some(), "response_metadata": {"next_cursor": cursor}}))
    }
}
