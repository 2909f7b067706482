//! Internal Slack channels: an agent may read them, and propose a post that a person must approve.

mod channels;
mod history;
mod post;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::channels::Channels;
use super::arguments::{parse, tool};
use crate::{
    gate::{Actor, FieldChange, redact::shown, text::short_code},
    host::{Tool, ToolCall, Toolbox},
    outbound::Outbound,
    slack_api::{Api, Credentials},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// A folder with the file `bot-token` and, optionally, `api-url`, as a mounted Secret has them.
    pub credentials: PathBuf,
    /// Ids or names. If none are listed, every internal channel that the bot is in.
    #[serde(default)]
    pub channels: Vec<String>,
}

pub struct SlackPosts {
    channels: Arc<Channels>,
    /// Stands for the token and the list of channels, so that no gateway that is set up otherwise sends this one's post.
    setup: String,
}

impl SlackPosts {
    /// A relative `credentials` starts at `base`.
    pub fn new(config: &Config, base: &Path) -> anyhow::Result<Self> {
        let folder = base.join(&config.credentials);
        let file = |name: &str| match std::fs::read_to_string(folder.join(name)) {
            Err(error) if name == "api-url" && error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).with_context(|| format!("slack.credentials: cannot read {:?}", folder.join(name))),
        };
        let (token, url) = (file("bot-token")?, file("api-url")?);
        let credentials = Credentials::read_bot(|key| if key == "api-url" { url.clone() } else { token.clone() });
        let credentials = credentials.map_err(|why| anyhow!("slack.credentials: {why}"))?;
        let channels = Channels::new(Api::new(Outbound::new()?, Ok(credentials)), &config.channels);
        Ok(Self { channels: Arc::new(channels), setup: short_code(&format!("{token:?} {:?}", config.channels), 16) })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// An id or a name.
    channel: String,
    /// How many of the latest messages: 20 by default, and 50 at most.
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Post {
    /// An id or a name.
    channel: String,
    /// Plain text. Markup and mentions appear as typed, and notify nobody.
    text: String,
    /// The ts of the message to reply to.
    thread: Option<String>,
}

#[async_trait]
impl Toolbox for SlackPosts {
    fn tools(&self) -> Vec<Tool> {
        let longest = FieldChange::WHOLE_TEXT_CHARACTERS;
        let post = format!("Proposes a message of up to {longest} characters. It is sent once a person approves it.");
        vec![
            tool::<List>("slack_list_channels", true, "Lists the internal Slack channels that you may use.".into()),
            tool::<Read>("slack_read_channel", true, "Reads the latest messages of an internal channel.".into()),
            tool::<Post>("slack_propose_post", false, post),
        ]
    }

    async fn call(&self, actor: &Actor, tool: &str, arguments: Map<String, Value>) -> Result<ToolCall, String> {
        match tool {
            "slack_list_channels" => {
                let List {} = parse(arguments)?;
                Ok(ToolCall::Answered(self.channels.listing().await.map_err(|closed| closed.to_string())?))
            }
            "slack_read_channel" => {
                let Read { channel, limit } = parse(arguments)?;
                let read = history::read(&self.channels, &channel, limit).await;
                Ok(ToolCall::Answered(read.map_err(|closed| closed.to_string())?))
            }
            "slack_propose_post" => {
                let Post { channel, text, thread } = parse(arguments)?;
                Ok(ToolCall::Proposed(Box::new(self.propose(actor, &channel, &text, thread).await?)))
            }
            other => Err(format!("there is no tool {}", shown(other, 80))),
        }
    }
}
