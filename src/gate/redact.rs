//! Keeps credentials out of text that agents, logs and chat can read.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

pub const HIDDEN: &str = "[redacted]";

/// Only this much of a value is ever shown, so only this much is searched.
const SEARCHED: usize = 2048;
/// The most that is dropped of a word that runs past that.
const SPLIT: usize = 256;

const SENSITIVE_WORDS: &str = "passw|passphrase|pwd|secret|token|credential|authorization|api[_.-]?key|access[_.-]?key|private[_.-]?key|[_-](?:key|pass|auth|dsn)\\b";

static SENSITIVE_NAME: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?i-u:{SENSITIVE_WORDS}|\\bpass\\b)")));

/// A kind of credential that can be told by how it starts.
pub struct Format {
    pub name: &'static str,
    pub starts: &'static [&'static str],
    /// A pattern for what follows the start.
    pub rest: &'static str,
}

impl Format {
    const fn token(name: &'static str, starts: &'static [&'static str]) -> Self {
        Self { name, starts, rest: "[A-Za-z0-9_-]{16,}" }
    }

    fn pattern(&self) -> String {
        let start = |start: &&str| match start.starts_with(char::is_alphanumeric) {
            true => format!(r"\b{}", regex::escape(start)),
            false => regex::escape(start),
        };
        format!("(?:{}){}", self.starts.iter().map(start).collect::<Vec<_>>().join("|"), self.rest)
    }
}

pub const PRIVATE_KEY: Format =
    Format { name: "a private key", starts: &["-----BEGIN "], rest: "[A-Z ]*PRIVATE KEY(?s:.*)" };
pub const AWS_KEY: Format = Format { name: "an AWS access key", starts: &["AKIA", "ASIA"], rest: "[A-Z0-9]{16}" };
pub const WEB_TOKEN: Format =
    Format { name: "a JSON web token", starts: &["eyJ"], rest: r"[A-Za-z0-9_-]{8,}\.[A-Za-z0-9._-]+" };
pub const SLACK_WEBHOOK: &str = "hooks.slack.com/services/";

/// What redaction hides, and what the hook and `blastgate scan` look for.
pub const FORMATS: [Format; 10] = [
    PRIVATE_KEY,
    AWS_KEY,
    WEB_TOKEN,
    Format::token("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"]),
    Format::token("a GitLab token", &["glpat-"]),
    Format { name: "a Slack token", starts: &["xox", "xap"], rest: "[a-z]-[A-Za-z0-9_-]{16,}" },
    Format::token("an API key", &["sk-"]),
    Format::token("a Stripe key", &["sk_live_", "rk_live_"]),
    Format::token("a Google API key", &["AIza"]),
    Format::token("an npm token", &["npm_"]),
];

/// Each alternative captures the lead-in that stays; the rest of the match is hidden.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(?:"[^"]*"?|'[^']*'?|[^\s,;&]+)"#;
    compile(
        &[
            r"((?i:\bbearer|\bbasic) +)[A-Za-z0-9._~+/=-]{8,}",
            &format!(r#"((?i:{SENSITIVE_WORDS})[\w.-]*\\?["']?\s*[=:]\s*(?i:bearer +|basic +)?){value}"#),
            &format!(r"(--[\w-]*(?i:password|passwd|secret|token|api-key) +){value}"),
            &format!(r"(\b(?:mysql\w*|mariadb\w*) [^|;&]*?-p|\bredis-cli [^|;&]*?-a +|\bcurl [^|;&]*?-u +){value}"),
            r"(://[^/\s:@]*:)[^@\s]+@",
            r"(https?://)[^/\s:@?#]+@",
            &FORMATS.map(|format| format.pattern()).join("|"),
            &format!(r"({})\S+", regex::escape(SLACK_WEBHOOK)),
        ]
        .join("|"),
    )
});

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them")]
fn compile(pattern: &str) -> Regex {
    // ASCII word boundaries keep the search on the regex crate's fast engine.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}

/// Whether a field or variable of this name probably holds a credential.
pub fn is_sensitive_name(name: &str) -> bool {
    SENSITIVE_NAME.is_match(name)
}

/// Long, and mixes cases and digits as random tokens do and names, paths and hashes do not.
fn looks_random(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.bytes().filter(class).count() >= 2;
    word.len() >= 24 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit)
}

fn without_credentials(text: &str) -> Cow<'_, str> {
    CREDENTIAL.replace_all(text, |found: &Captures<'_>| {
        let kept = found.iter().skip(1).flatten().next().map_or("", |lead| lead.as_str());
        let host_follows = if kept.starts_with("://") || kept.ends_with("://") { "@" } else { "" };
        match kept.split_once(' ').filter(|(_, arguments)| arguments.contains(" -")) {
            // The arguments between a program and its password flag can hold credentials too.
            Some((program, arguments)) => format!("{program} {}{HIDDEN}", without_credentials(arguments)),
            None => format!("{kept}{HIDDEN}{host_follows}"),
        }
    })
}

/// `text` with everything credential-like hidden, as one inert line of at most `limit` characters.
pub fn shown(text: &str, limit: usize) -> String {
    let head = &text[..text.floor_char_boundary(SEARCHED.max(2 * limit))];
    let mut clean = without_credentials(head);
    let in_token = |c: char| c.is_ascii_alphanumeric() || "+/_-".contains(c);
    for word in head.split(|c| !in_token(c)).filter(|word| looks_random(word)) {
        clean = Cow::Owned(clean.replace(word, HIDDEN));
    }
    if head.len() < text.len() {
        // A credential that the cut has split may no longer look like one.
        let split = clean.bytes().rev().take(SPLIT).take_while(|byte| byte.is_ascii_graphic() && *byte != b']').count();
        clean = format!("{}…", &clean[..clean.len() - split]).into();
    }
    super::text::inert(&clean, limit).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_credentials_and_keeps_their_surroundings() {
        for (text, expected) in [
            ("postgres://app:hunter2@db/x", "postgres://app:[redacted]@db/x"),
            ("git clone https://hunter2@git.test/x", "git clone https://[redacted]@git.test/x"),
            ("curl x.test?token=hunter2 -u me:pw", "curl x.test?token=[redacted] -u [redacted]"),
            ("run --password hunter2 --fast", "run --password [redacted] --fast"),
            ("DB_PASSWORD=hunter2 ./go", "DB_PASSWORD=[redacted] ./go"),
            (r#"{"apiKey": "hunter 2"}"#, r#"{"apiKey": [redacted]}"#),
            ("mysql -u root -phunter2 shop", "mysql -u root -p[redacted] shop"),
            ("Authorization: Bearer abcdefgh1234", "Authorization: Bearer [redacted]"),
            (concat!("id AKIA", "IOSFODNN7EXAMPLE"), "id [redacted]"),
            ("x Zk9qP2mV7rT4wY8bN1cD5fGh6", "x [redacted]"),
            (concat!("-----BEGIN RSA ", "PRIVATE KEY-----\nabc"), "[redacted]"),
        ] {
            assert_eq!(shown(text, 200), expected);
        }
    }

    #[test]
    fn leaves_ordinary_values_alone() {
        for text in [
            "registry.example/shop/api:1.42.0",
            "api@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            "2027-01-02T06:19:06Z",
            "https://example.com:8443/health",
        ] {
            assert_eq!(shown(text, 200), text);
        }
    }

    #[test]
    fn knows_sensitive_names() {
        assert!(["DB_PASSWORD", "stripe_key", "authToken", "DB_PASS", "SENTRY_DSN"].into_iter().all(is_sensitive_name));
        assert!(!["LOG_LEVEL", "replicas", "image", "key", "bypass"].into_iter().any(is_sensitive_name));
    }
}
