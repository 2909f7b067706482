//! Which channels no outsider can read.

use serde_json::{Value, json};

use super::{Api, Error, Method};

const FLAGS: [&str; 6] = ["is_shared", "is_ext_shared", "is_pending_ext_shared", "is_org_shared", "is_im", "is_mpim"];

/// The first of the six flags that is not false. A missing flag is not false.
pub fn open_flag(channel: &Value) -> Option<&'static str> {
    FLAGS.into_iter().find(|flag| channel[flag] != false)
}

/// Slack's description of the channel, if it says, now, that all six flags are false.
pub async fn internal_channel(api: &Api, channel: &str) -> Result<Value, Error> {
    let answer = api.call(Method::CHANNEL, json!({"channel": channel})).await?;
    match open_flag(&answer["channel"]) {
        Some(flag) => Err(Error::NotInternal { channel: channel.to_owned(), flag }),
        None => Ok(answer["channel"].clone()),
    }
}

pub async fn require_internal(api: &Api, channel: &str) -> Result<(), Error> {
    internal_channel(api, channel).await.map(drop)
}
