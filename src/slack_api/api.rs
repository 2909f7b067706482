//! Slack's Web API.

use std::time::Duration;

use http::{Request, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Credentials,
    pace::{Limit, Pace},
};
use crate::{
    gate::redact::shown,
    outbound::{Outbound, retry_after},
};

/// How often one call is made while Slack answers 429.
const TRIES: usize = 3;
/// The refusals that say nothing about the call itself.
const PASSING: [&str; 6] =
    ["ratelimited", "rate_limited", "fatal_error", "internal_error", "service_unavailable", "request_timeout"];

#[derive(Clone, Copy)]
pub struct Method {
    name: &'static str,
    limit: Limit,
}

impl Method {
    pub const OPEN_CONNECTION: Self = Self::per_minute("apps.connections.open", 50);
    pub const WHO_AM_I: Self = Self::per_minute("auth.test", 100);
    /// Its limit holds for each channel.
    pub const POST: Self = Self { name: "chat.postMessage", limit: Limit(1, Duration::from_secs(1)) };
    pub const UPDATE: Self = Self::per_minute("chat.update", 50);
    pub const WHISPER: Self = Self::per_minute("chat.postEphemeral", 100);
    pub const PUBLISH_HOME: Self = Self::per_minute("views.publish", 100);
    pub const OPEN_DIALOG: Self = Self::per_minute("views.open", 100);
    pub const CHANNEL: Self = Self::per_minute("conversations.info", 50);
    pub const OWN_CHANNELS: Self = Self::per_minute("users.conversations", 50);
    pub const HISTORY: Self = Self::per_minute("conversations.history", 50);
    pub const USER: Self = Self::per_minute("users.info", 100);
    pub const GROUP_MEMBERS: Self = Self::per_minute("usergroups.users.list", 20);

    pub const fn per_minute(name: &'static str, calls: usize) -> Self {
        Self { name, limit: Limit(calls, Duration::from_secs(60)) }
    }
}

/// None of these holds a token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("Slack answered {method} with {code}")]
    Refused { method: &'static str, code: String },
    #[error("Slack is unavailable: {0}")]
    Unavailable(String),
    #[error("Slack is not set up: {0}")]
    NotSetUp(String),
    #[error("channel {channel} is not an internal one: its {flag} is not false")]
    NotInternal { channel: String, flag: &'static str },
}

impl Error {
    pub fn is_any(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }

    /// Whether the same call may well work in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unavailable(_)) || self.is_any(&PASSING)
    }
}

pub struct Api {
    pub(crate) outbound: Outbound,
    credentials: Result<Credentials, String>,
    pace: Pace,
}

/// A form, since that is the one encoding that every method reads. Nested values go as JSON, and nulls not at all.
fn form(arguments: &Value) -> String {
    let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pairs = given.map(|(key, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        format!("{key}={}", utf8_percent_encode(&text, NON_ALPHANUMERIC))
    });
    pairs.collect::<Vec<_>>().join("&")
}

impl Api {
    pub fn new(outbound: Outbound, credentials: Result<Credentials, String>) -> Self {
        Self { outbound, credentials, pace: Pace::default() }
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        !self.credentials.as_ref().is_ok_and(|credentials| credentials.api_url.starts_with("http:"))
    }

    /// The answer, if it says `ok`. Waits for a turn within the method's limit.
    pub async fn call(&self, method: Method, arguments: Value) -> Result<Value, Error> {
        let credentials = self.credentials.as_ref().map_err(|why| Error::NotSetUp(why.clone()))?;
        let token =
            if method.name == Method::OPEN_CONNECTION.name { &credentials.app_token } else { &credentials.bot_token };
        let channel = arguments["channel"].as_str().filter(|_| method.name == Method::POST.name);
        let lane = format!("{} {}", method.name, channel.unwrap_or_default());
        let refused = |code: &str| Error::Refused { method: method.name, code: shown(code, 80) };
        for _ in 0..TRIES {
            let Some(turn) = self.pace.book(&lane, method.limit, Instant::now()) else { break };
            tokio::time::sleep_until(turn).await;
            let request = Request::post(format!("{}/{}", credentials.api_url, method.name))
                .header(header::AUTHORIZATION, format!("Bearer {token}"))
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form(&arguments).into())
                .map_err(|error| Error::NotSetUp(error.to_string()))?;
            let response =
                self.outbound.send(request).await.map_err(|error| Error::Unavailable(format!("{error:#}")))?;
            match (response.status(), serde_json::from_slice::<Value>(response.body())) {
                (StatusCode::TOO_MANY_REQUESTS, _) => {
                    self.pace.pause(&lane, retry_after(&response).unwrap_or(method.limit.1), Instant::now());
                }
                (StatusCode::OK, Ok(answer)) if answer["ok"] == true => return Ok(answer),
                (StatusCode::OK, Ok(answer)) => return Err(refused(answer["error"].as_str().unwrap_or("no reason"))),
                (StatusCode::OK, Err(_)) => return Err(Error::Unavailable(format!("{} sent no JSON", method.name))),
                (status, _) => return Err(Error::Unavailable(format!("{} answered {status}", method.name))),
            }
        }
        Err(refused("ratelimited"))
    }
}
