//! Everything that people see in Slack, as Block Kit. Nothing here does I/O.

mod blocks;
mod dialogs;
mod notices;
mod overview;
mod request;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use blocks::sentence;
pub use dialogs::{Form, deny_dialog, grant_dialog, grantable_scopes, in_dialog};
pub use notices::{freeze, freeze_notice, over, stop, stop_notice};
pub use overview::{as_of, home, pending, status};
pub use request::{denial, request};

use crate::gate::text::{inert, short_code};

/// What a button does. It is the button's `action_id`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    Approve,
    Deny,
    Grant,
    Resume,
    Unfreeze,
}

/// What a button is about. It is the button's `value`.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Aim {
    pub cluster: String,
    pub id: String,
}

impl Aim {
    pub fn new(cluster: &str, id: &str) -> Self {
        Self { cluster: inert(cluster, 100).into(), id: id.into() }
    }
}

pub struct Message {
    /// What a notification shows. Slack parses it, so it holds only the gate's own words.
    text: String,
    blocks: Vec<Value>,
}

impl Message {
    fn line(words: &'static str) -> Self {
        Self { text: words.into(), blocks: vec![sentence(words)] }
    }

    pub fn digest(&self) -> String {
        short_code(&json!(self.blocks).to_string(), 12)
    }

    /// An edit that leaves any of these out resets it.
    pub fn addressed(&self, channel: &str) -> Value {
        json!({"channel": channel, "text": self.text, "blocks": self.blocks, "parse": "none"})
    }
}

pub fn withheld() -> Message {
    Message::line("This card was withdrawn, because the channel is now shared. Approvers can use App Home or the CLI.")
}

pub fn superseded() -> Message {
    Message::line("This card was posted twice. The other copy is kept up to date.")
}

pub fn whisper(why: &str) -> Message {
    Message { text: "Nothing was done.".into(), blocks: vec![sentence(why)] }
}

/// The answer to a command.
pub fn reply(blocks: Vec<Value>) -> Value {
    json!({"response_type": "ephemeral", "text": "The gate's answer", "blocks": blocks})
}
