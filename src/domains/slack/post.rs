//! A post: proposed by an agent, read whole by a person, and sent at most once.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    SlackPosts,
    channels::{Channel, Channels, Closed},
};
use crate::{
    engine::{Assessment, InFlight, Material, Request},
    gate::{
        Action, Actor, BlastRadius, Effect, EffectKind, Entry, Evidence, FieldChange, Reversibility, Target,
        redact::shown,
        text::{inert, sha256_hex},
    },
    host::{Act, Elsewhere, Failure, Replayable, domain, new_attempt},
    slack_api::Method,
};

const FORMAT: u32 = 1;
const UNAPPROVED: &str = "nothing was sent: a post needs a person's approval of its own, and no policy, grant or \
                          audit mode can stand in for that";

#[derive(Serialize, Deserialize)]
struct Payload {
    v: u32,
    setup: String,
    channel: String,
    thread: Option<String>,
    text: String,
}

pub struct Post {
    actor: Actor,
    assessment: Assessment,
    payload: Payload,
    channels: Arc<Channels>,
}

/// The text as it is stored, if every approver's screen has room for all of it.
fn tidy(typed: &str) -> Result<String, String> {
    let (most_characters, most_bytes) = (FieldChange::WHOLE_TEXT_CHARACTERS, FieldChange::WHOLE_TEXT_BYTES);
    let text = typed.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
    let escaped = inert(&text, most_characters);
    if text.is_empty() {
        return Err("text is empty".into());
    }
    if escaped.chars().count() > most_characters || escaped.len() > most_bytes {
        return Err(format!(
            "text is too long for an approver to be shown: the most is {most_characters} characters, of which a line \
             break is two, and {most_bytes} bytes"
        ));
    }
    Ok(text)
}

/// Records hide what looks like a credential, and nobody could approve words that they cannot read.
fn would_be_redacted(text: &str) -> bool {
    let limit = FieldChange::WHOLE_TEXT_CHARACTERS;
    text.lines().chain([text]).any(|part| shown(part, limit) != inert(part, limit))
}

fn is_timestamp(text: &str) -> bool {
    let is_number = |part: &str| (1..=12).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once('.').is_some_and(|(seconds, serial)| is_number(seconds) && is_number(serial))
}

impl SlackPosts {
    pub(super) async fn propose(
        &self,
        actor: &Actor,
        typed_channel: &str,
        text: &str,
        thread: Option<String>,
    ) -> Result<Post, String> {
        let (text, thread) = (tidy(text)?, thread.map(|ts| ts.trim().to_owned()).filter(|ts| !ts.is_empty()));
        if thread.as_deref().is_some_and(|ts| !is_timestamp(ts)) {
            return Err("thread must be a message's ts, such as 1800000000.000100".into());
        }
        let (channel, barred) = match self.channels.find(typed_channel).await {
            Ok(channel) => (channel, None),
            Err(Closed::Barred(why)) => {
                let typed = shown(typed_channel.trim().trim_start_matches('#'), 80);
                (Channel { id: typed.clone(), name: typed }, Some(why))
            }
            Err(closed) => return Err(closed.to_string()),
        };
        let hidden = would_be_redacted(&text).then(|| "the text holds something that looks like a credential".into());
        let payload = Payload { v: FORMAT, setup: self.setup.clone(), channel: channel.id.clone(), thread, text };
        Ok(self.post(actor, &channel, payload, barred.or(hidden)))
    }

    fn post(&self, actor: &Actor, Channel { id, name }: &Channel, payload: Payload, refusal: Option<String>) -> Post {
        let words = FieldChange { path: FieldChange::WHOLE_TEXT.into(), from: None, to: Some(payload.text.clone()) };
        let place = payload.thread.as_ref().map(|ts| format!(", in the thread of {ts}")).unwrap_or_default();
        let action = Action {
            domain: domain::SLACK.into(),
            verb: "post".into(),
            scope: domain::SLACK.into(),
            target: Target { kind: "Channel".into(), name: name.clone(), uid: id.clone(), ..Target::default() },
            summary: format!("post to #{name}{place}"),
            digest: sha256_hex(json!(payload).to_string().as_bytes()),
            changes: refusal.is_none().then_some(words).into_iter().collect(),
            ..Action::default()
        };
        let affected =
            Effect { effect: EffectKind::Created, count: Some(1), unit: "messages".into(), ..Effect::default() };
        // What has been read cannot be taken back.
        let reversibility = Reversibility::Irreversible;
        let radius = BlastRadius { effects: vec![affected.clone()], affected, reversibility, ..BlastRadius::default() };
        let assessment =
            Assessment { action, radius: radius.graded(), attempt: new_attempt(), refusal, ..Assessment::default() };
        Post { actor: actor.clone(), assessment, payload, channels: self.channels.clone() }
    }
}

impl Request for Post {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn assess(&self, _: &InFlight<'_>) -> Assessment {
        self.assessment.clone()
    }

    fn material(&self) -> Material {
        Material { payload: json!(self.payload), reverse: Value::Null, secret: false }
    }
}

#[async_trait]
impl Act for Post {
    async fn perform(&self, entry: &Entry) -> Result<Evidence, Failure> {
        if entry.approved_at().is_none() {
            return Err(Failure::before_any_change(UNAPPROVED));
        }
        let Payload { channel, thread, text, .. } = &self.payload;
        let checked = self.channels.check(channel).await;
        checked.map_err(|closed| Failure::before_any_change(format!("nothing was sent: {closed}")))?;
        // With Slack's three escapes and no markup, readers see just what the approver saw.
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let message = json!({
            "channel": channel, "thread_ts": thread, "text": escaped,
            "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false,
        });
        // Slack has no key by which to drop a second copy, so a post that may have arrived is never sent again.
        match self.channels.api.call(Method::POST, message).await {
            Ok(answer) => Ok(Evidence::confirmed([
                ("channel", channel),
                ("ts", &shown(answer["ts"].as_str().unwrap_or_default(), 32)),
                ("sha256", &sha256_hex(text.as_bytes())),
            ])),
            Err(error) if error.is_passing() && !error.is_any(&["ratelimited", "rate_limited"]) => {
                Err(Failure::with_unknown_effect(error.to_string()))
            }
            Err(error) => Err(Failure::before_any_change(format!("nothing was sent: {error}"))),
        }
    }
}

#[async_trait]
impl Replayable for SlackPosts {
    fn domain(&self) -> &'static str {
        domain::SLACK
    }

    async fn reopen(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Result<Box<dyn Act>, String>> {
        let ours = Payload::deserialize(payload).ok().filter(|found| found.v == FORMAT && found.setup == self.setup);
        let payload = ours.ok_or(Elsewhere)?;
        match self.channels.check(&payload.channel).await {
            Ok(channel) => Ok(Ok(Box::new(self.post(&entry.spec.actor, &channel, payload, None)))),
            Err(Closed::Slack(error)) if error.is_passing() => Err(error.into()),
            Err(closed) => Ok(Err(closed.to_string())),
        }
    }
}
