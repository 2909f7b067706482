//! Whether a call's targets are production, by the operator's patterns.

use super::{Server, description::Description};
use crate::gate::{Protection, text::glob};

fn separates(c: char) -> bool {
    c.is_whitespace() || c.is_control() || ",;<>".contains(c)
}

/// Whether it can be trusted to name one thing, and the thing that it seems to name.
fn is_plain(target: &str) -> bool {
    !target.is_empty()
        && !target.contains(|c| separates(c) || "%\\*?".contains(c))
        && target.split('/').all(|part| part != "..")
}

/// As a server that takes it for a path would read it.
fn resolved(target: &str) -> String {
    let mut parts = Vec::new();
    for part in target.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    format!("{}{}", if target.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// The strictest level among the targets. `None` stands for targets that could not be read.
pub fn judge(server: &Server, tool: &Description, targets: Option<&[String]>) -> Protection {
    let otherwise = tool.protection.or(server.protection).unwrap_or_default();
    let Some(targets) = targets else { return otherwise.max(Protection::Unknown) };
    let protected: Vec<_> = server.protected.iter().chain(&tool.protected).map(|text| text.to_lowercase()).collect();
    let is_protected = |name: &str| {
        let readings = [name.to_lowercase(), resolved(name).to_lowercase()];
        protected.iter().any(|pattern| readings.iter().any(|reading| glob(pattern, reading)))
    };
    // What the server's patterns exempt, a tool's own level does not lose.
    let shared = server.unprotected.iter().filter(|_| tool.protection.is_none());
    let unprotected: Vec<_> = shared.chain(&tool.unprotected).map(|text| text.to_lowercase()).collect();
    let level = |target: &String| match is_plain(target) {
        _ if is_protected(target) || target.split(separates).any(is_protected) => Protection::Protected,
        true if unprotected.iter().any(|pattern| glob(pattern, &target.to_lowercase())) => Protection::Unprotected,
        false if !protected.is_empty() => otherwise.max(Protection::Unknown),
        _ => otherwise,
    };
    targets.iter().map(level).max().unwrap_or(otherwise)
}
