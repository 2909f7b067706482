//! Finds credentials in text, by redaction's list of formats.
//!
//! Redaction hides whatever might be one. This blocks work, so it also wants the value to look real.

use std::{collections::HashSet, sync::OnceLock};

use memchr::{memchr2_iter, memmem};
use regex::Regex;

use super::among;
use crate::gate::redact::{AWS_KEY, FORMATS, Format, PRIVATE_KEY, SLACK_WEBHOOK, WEB_TOKEN, is_sensitive_name};

/// No more than this is read from where a credential may start, which keeps the search linear.
const WINDOW: usize = 2048;
const LONGEST_VALUE: usize = 256;
const LONGEST_NAME: usize = 64;
const PLACEHOLDERS: &str = "example sample placeholder changeme dummy fake redacted your xxxxx 00000000 ...";

pub struct Secret<'a> {
    /// Such as "a GitHub token".
    pub kind: &'static str,
    pub offset: usize,
    /// Never to be shown or stored.
    pub value: &'a str,
}

/// The credentials in `after` that `before` does not hold, in order.
pub fn added<'a>(before: &str, after: &'a str) -> Vec<Secret<'a>> {
    let mut found = find(after);
    if !found.is_empty() {
        let known: HashSet<_> = find(before).into_iter().map(|secret| secret.value).collect();
        found.retain(|secret| !known.contains(secret.value));
    }
    found
}

fn find(text: &str) -> Vec<Secret<'_>> {
    static PATTERNS: [OnceLock<Option<Regex>>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    let mut found = Vec::new();
    for (format, pattern) in FORMATS.iter().zip(&PATTERNS) {
        for start in format.starts {
            for offset in memmem::find_iter(text.as_bytes(), start).filter(|at| starts_word(text, *at)) {
                let pattern = pattern.get_or_init(|| Regex::new(&format!("^(?:{})", format.rest)).ok());
                let rest = window(text, offset + start.len(), WINDOW);
                let matched = pattern.as_ref().and_then(|pattern| pattern.find(rest));
                if let Some(length) = matched.and_then(|matched| real_length(format, rest, matched.end())) {
                    found.push(Secret {
                        kind: format.name,
                        offset,
                        value: &text[offset..offset + start.len() + length],
                    });
                }
            }
        }
    }
    for offset in memmem::find_iter(text.as_bytes(), SLACK_WEBHOOK).map(|at| at + SLACK_WEBHOOK.len()) {
        let value = run(window(text, offset, LONGEST_VALUE), |c| c.is_ascii_alphanumeric() || c == '/');
        let is_real = value.rsplit('/').next().is_some_and(|last| last.len() >= 20 && is_jumbled(last));
        found.extend(is_real.then_some(Secret { kind: "a Slack webhook", offset, value }));
    }
    let by_context = |at| url_password(text, at).or_else(|| assigned(text, at));
    found.extend(memchr2_iter(b'=', b':', text.as_bytes()).filter_map(by_context));
    found.sort_by_key(|secret| secret.offset);
    found.dedup_by(|later, earlier| later.offset < earlier.offset + earlier.value.len());
    found
}

fn window(text: &str, from: usize, length: usize) -> &str {
    &text[from..text.floor_char_boundary(from + length)]
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

/// Not in the middle of a name, or of encoded data. An escape such as `\n` ends a word.
fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && !b"_+".contains(&last),
    }
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=".contains(c)
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    PLACEHOLDERS.split(' ').any(|word| lower.contains(word)) || value.bytes().collect::<HashSet<_>>().len() < 6
}

/// Whether it changes between digits and letter cases as often as generated text does, and words do not.
fn is_jumbled(value: &str) -> bool {
    let changes = value.as_bytes().windows(2).filter(|pair| {
        let (was, is) = (pair[0], pair[1]);
        (was.is_ascii_lowercase() && is.is_ascii_uppercase())
            || (was.is_ascii_alphanumeric()
                && is.is_ascii_alphanumeric()
                && was.is_ascii_digit() != is.is_ascii_digit())
    });
    5 * changes.count() >= value.len() && !is_placeholder(value)
}

/// How much of `rest` is the credential, if its first `matched` bytes are more than a mention of the format.
fn real_length(format: &Format, rest: &str, matched: usize) -> Option<usize> {
    let body = &rest[..matched];
    let is_real = if format.name == PRIVATE_KEY.name {
        // A header alone is in every parser of keys. In a key, only escapes, comment marks or PEM's fields come first.
        let key = body.split("-----END").next().unwrap_or_default();
        let (_, data) = key.split_once("-----")?;
        let has_fields = ["Proc-Type:", "Version:", "Comment:"].iter().any(|field| window(data, 0, 20).contains(field));
        let mut words = data.split(|c| !is_base64(c)).map(|word| word.trim_start_matches('/'));
        let line = words.find(|word| word.len() > if has_fields { 39 } else { 2 })?;
        return (line.len() >= 40 && !is_placeholder(line)).then_some(key.len());
    } else if format.name == AWS_KEY.name {
        !rest[matched..].starts_with(is_base64) && !is_placeholder(body)
    } else if format.name == WEB_TOKEN.name {
        body.split('.').nth(2).is_some_and(|signature| signature.len() >= 32 && is_jumbled(signature))
    } else {
        let is_generated = |part: &str| part.len() >= 20 && part.contains(|c: char| c.is_ascii_digit());
        (body.len() >= 20 && is_jumbled(body)) || (body.split(['-', '_']).any(is_generated) && !is_placeholder(body))
    };
    is_real.then_some(matched)
}

/// What a person would choose to pass a password rule, and not a word, a name or a template.
fn is_password(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    value.len() >= 10
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_lowercase)
        && (has(u8::is_ascii_uppercase) || is_jumbled(value))
        && !value.starts_with(['$', '%', '/'])
        && !value.contains(['{', '<', '(', '\\'])
        && !value.to_ascii_lowercase().contains("password")
        && !value.to_ascii_lowercase().starts_with("test")
        && !is_placeholder(value)
}

/// `scheme://user:password@host`, from its first colon.
fn url_password(text: &str, at: usize) -> Option<Secret<'_>> {
    let rest = window(text, at, LONGEST_VALUE).strip_prefix("://")?;
    let (login, host) = run(rest, |c| c.is_ascii_graphic() && !"/\"'`".contains(c)).rsplit_once('@')?;
    let (user, value) = login.split_once(':')?;
    let is_real = is_password(value) && !among(run(host, |c| c != ':'), "localhost 127.0.0.1");
    is_real.then_some(Secret { kind: "a password in a URL", offset: at + "://:".len() + user.len(), value })
}

/// `api_key = "..."` and its like, from the sign between name and value.
fn assigned(text: &str, at: usize) -> Option<Secret<'_>> {
    let right = window(text, at + 1, LONGEST_VALUE);
    let spaced = right.trim_start_matches([' ', '\t', '>']);
    let unquoted = spaced.trim_start_matches(['\\', '"', '\'', '`']);
    let bare = ["Bearer ", "Basic "].iter().find_map(|scheme| unquoted.strip_prefix(scheme)).unwrap_or(unquoted);
    let value = run(bare, |c| c.is_ascii_graphic() && !"\"'`\\,;".contains(c));
    if value.len() < 10 || !value.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let left = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST_NAME))..at];
    let left = left.trim_end_matches([' ', '\t', ':', '"', '\'', '\\', ']']);
    let left = [": &str", ": &'static str", ": str", ": string"]
        .iter()
        .find_map(|typed| left.strip_suffix(typed))
        .unwrap_or(left);
    let name = left.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next()?.to_ascii_lowercase();

    // Without quotes, it could be an expression or a type.
    let is_literal = match unquoted.len() < spaced.len() {
        true => bare[value.len()..].starts_with(['"', '\'', '`', '\\']),
        false => {
            !value.contains(['.', ':']) && ![",", ";", " ="].iter().any(|more| bare[value.len()..].starts_with(more))
        }
    };
    let is_key = value.len() >= 20 && value.chars().all(|c| is_base64(c) || "_-".contains(c)) && is_jumbled(value);
    let kind = if name.contains("passw") && (is_key || is_password(value)) { "a password" } else { "a key or token" };
    let is_public = || {
        ["public", "pub_", "hash", "sha", "page", "next", "cache", "websocket", "idempot"]
            .iter()
            .any(|word| name.contains(word))
    };
    let is_named = || is_sensitive_name(&name) && !is_public() && !name.ends_with("id");
    let offset = at + 1 + right.len() - bare.len();
    (is_literal && (is_key || kind == "a password") && is_named()).then_some(Secret { kind, offset, value })
}
