//! A client for Slack's Web API, shared by the Slack door and the Slack-post domain.

mod api;
mod credentials;
mod internal;
pub(crate) mod pace;

pub use api::{Api, Error, Method};
pub use credentials::Credentials;
pub use internal::{internal_channel, open_flag, require_internal};
