//! The app's tokens, and the one address that they are sent to.

use std::net::Ipv4Addr;

use crate::outbound::parse_url;

const SLACK: &str = "https://slack.com/api";

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub(super) bot_token: String,
    pub(super) app_token: String,
    pub(super) api_url: String,
}

fn token(value: impl Fn(&str) -> Option<String>, key: &str, prefix: &str) -> Result<String, String> {
    let typed = value(key).ok_or(format!("the key {key} is missing"))?;
    let token = typed.trim_start_matches('\u{feff}').trim();
    let fits = token.starts_with(prefix) && token.bytes().all(|byte| byte.is_ascii_graphic());
    fits.then(|| token.to_owned()).ok_or(format!("{key} must be one word that starts with {prefix}"))
}

impl Credentials {
    /// Reads `bot-token`, `app-token` and, optionally, `api-url`. The address is kept with the tokens,
    /// so that only someone who can already read them can have them sent elsewhere.
    pub fn read(value: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let bot = Self::read_bot(&value)?;
        Ok(Self { app_token: token(&value, "app-token", "xapp-")?, ..bot })
    }

    /// The same without `app-token`, which only Socket Mode needs.
    pub fn read_bot(value: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let url = parse_url(&value("api-url").unwrap_or(SLACK.into())).map_err(|error| format!("api-url: {error}"))?;
        let nearby = url.host().and_then(|host| host.parse::<Ipv4Addr>().ok());
        if url.scheme_str() == Some("http") && !nearby.is_some_and(|ip| ip.is_loopback() || ip.is_private()) {
            return Err("api-url must be https, unless its host is a loopback or private IPv4 address".into());
        }
        Ok(Self {
            bot_token: token(&value, "bot-token", "xoxb-")?,
            app_token: String::new(),
            api_url: url.to_string().trim_end_matches('/').to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Credentials, String> {
        let defaults = [("bot-token", "xoxb-1"), ("app-token", "xapp-1")];
        Credentials::read(|key| pairs.iter().chain(&defaults).find(|pair| pair.0 == key).map(|pair| pair.1.into()))
    }

    #[test]
    fn pasted_tokens_work_like_clean_ones() {
        assert!(read(&[("bot-token", "\u{feff}xoxb-1\r\n"), ("api-url", "https://slack.com/api/\n")]) == read(&[]));
        assert_eq!(read(&[]).unwrap().api_url, SLACK);
    }

    #[test]
    fn a_bad_value_is_named_but_not_quoted() {
        for (pair, cause) in [
            (("bot-token", "xapp-s3cret"), "bot-token must be one word that starts with xoxb-"),
            (("app-token", "xapp-s3cret\nxapp-2"), "app-token must be one word"),
            (("api-url", "http://chat.example/s3cret"), "api-url must be https"),
            (("api-url", ""), "api-url: the URL is malformed"),
        ] {
            let error = read(&[pair]).err().unwrap();
            assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
        }
        assert_eq!(Credentials::read(|_| None).err().unwrap(), "the key bot-token is missing");
    }
}
