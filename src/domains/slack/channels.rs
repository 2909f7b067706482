//! The channels that agents may use. Nothing is cached, since a channel can be shared at any moment.

use serde_json::{Value, json};

use crate::{
    gate::redact::shown,
    slack_api::{Api, Error, Method, internal_channel, open_flag},
};

const PAGE: usize = 200;
const MOST_PAGES: usize = 10;

#[derive(Clone)]
pub struct Channel {
    pub id: String,
    pub name: String,
}

impl Channel {
    fn of(described: &Value) -> Self {
        let field = |name: &str| shown(described[name].as_str().unwrap_or_default(), 80);
        Self { id: field("id"), name: field("name") }
    }

    fn goes_by(&self, typed: &str) -> bool {
        [&self.id, &self.name].iter().any(|known| known.to_lowercase() == typed.to_lowercase())
    }
}

/// Why a channel cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Closed {
    /// The gate will not use it.
    #[error("{0}")]
    Barred(String),
    #[error("the bot is in no internal channel called {0}; slack_list_channels names those that it is in")]
    Unknown(String),
    #[error(transparent)]
    Slack(#[from] Error),
}

pub struct Channels {
    pub api: Api,
    allowed: Vec<String>,
}

fn bare(typed: &str) -> &str {
    typed.trim().trim_start_matches('#')
}

/// Names are in lower case. A member's id is caught here too, which would otherwise open a direct message.
fn is_id(typed: &str) -> bool {
    (5..=24).contains(&typed.len())
        && typed.starts_with(['C', 'G', 'D', 'U', 'W'])
        && typed.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        && typed.bytes().any(|byte| byte.is_ascii_digit())
}

impl Channels {
    pub fn new(api: Api, allowed: &[String]) -> Self {
        Self { api, allowed: allowed.iter().map(|typed| bare(typed).to_owned()).collect() }
    }

    fn allows(&self, channel: &Channel) -> bool {
        self.allowed.is_empty() || self.allowed.iter().any(|typed| channel.goes_by(typed))
    }

    /// The usable channels that the bot is in, and whether it is in more than were looked at.
    async fn all(&self) -> Result<(Vec<Channel>, bool), Closed> {
        let (mut channels, mut cursor) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let types = "public_channel,private_channel";
            let query = json!({"types": types, "exclude_archived": true, "limit": PAGE, "cursor": cursor});
            let page = self.api.call(Method::OWN_CHANNELS, query).await?;
            let internal = page["channels"].as_array().into_iter().flatten().filter(|found| open_flag(found).is_none());
            channels.extend(internal.map(Channel::of).filter(|channel| self.allows(channel)));
            cursor =
                page["response_metadata"]["next_cursor"].as_str().filter(|next| !next.is_empty()).map(String::from);
            if cursor.is_none() {
                break;
            }
        }
        Ok((channels, cursor.is_some()))
    }

    pub async fn listing(&self) -> Result<String, Closed> {
        let (channels, has_more) = self.all().await?;
        let mut lines: Vec<_> = channels.iter().map(|Channel { id, name }| format!("{id} #{name}")).collect();
        lines.extend(has_more.then(|| "[the bot is in more channels; name those by id]".into()));
        Ok(if lines.is_empty() {
            "The bot is in no internal channel that you may use.".into()
        } else {
            lines.join("\n")
        })
    }

    pub async fn find(&self, typed: &str) -> Result<Channel, Closed> {
        if is_id(typed.trim()) {
            return self.check(typed.trim()).await;
        }
        let found = self.all().await?.0.into_iter().find(|channel| channel.goes_by(bare(typed)));
        self.check(&found.ok_or_else(|| Closed::Unknown(shown(typed, 80)))?.id).await
    }

    /// Asks Slack, now.
    pub async fn check(&self, id: &str) -> Result<Channel, Closed> {
        if id.starts_with(['U', 'W']) {
            return Err(Closed::Barred(format!("{id} is a person, and direct messages are closed to agents")));
        }
        let described = match internal_channel(&self.api, id).await {
            Err(error @ Error::NotInternal { .. }) => return Err(Closed::Barred(error.to_string())),
            described => described?,
        };
        let channel = Channel { id: id.to_owned(), ..Channel::of(&described) };
        let barred = |why| Err(Closed::Barred(format!("channel {id} {why}")));
        match () {
            () if !self.allows(&channel) => barred("is not among slack.channels"),
            () if described["is_member"] == false => barred("does not have the bot as a member"),
            () if described["is_archived"] == true => barred("is archived"),
            () => Ok(channel),
        }
    }
}
