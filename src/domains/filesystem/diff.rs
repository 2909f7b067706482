//! What an approver is shown of new content: the lines that change, redacted.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::named;
use crate::gate::{
    FieldChange,
    redact::{HIDDEN, is_sensitive_name, shown},
};

const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 300;
/// Past this the difference is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Diff {
    pub changes: Vec<FieldChange>,
    /// Some of what changes is left out or cut short.
    pub partial: bool,
}

/// Whether any line of this file could be a credential, with nothing on it to say so.
fn holds_credentials(path: &str, text: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_marked = |part: &str| ["env", "envrc", "pem", "key", "netrc", "pgpass", "tfvars"].contains(&part);
    is_sensitive_name(&path)
        || name.split('.').skip(1).any(is_marked)
        || ["PRIVATE KEY", "kind: Secret", r#""kind": "Secret""#].iter().any(|sign| text.contains(sign))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether the line is the value of a credential that is named above it, as in YAML.
fn continues_a_credential(lines: &[&str], at: usize) -> bool {
    let (line, mut above) = (lines[at], lines[..at].iter().rev().take(200).filter(|above| !above.trim().is_empty()));
    let is_value = line.trim_start().trim_start_matches('"').starts_with("value");
    (is_value && above.clone().next().is_some_and(|name| is_sensitive_name(name)))
        || above.find(|above| indent(above) < indent(line)).is_some_and(|key| is_sensitive_name(key))
}

impl Diff {
    /// `old` is absent if the file was too large to read.
    pub fn add(&mut self, path: &str, old: Option<&[u8]>, new: &str) {
        let old = old.and_then(|bytes| std::str::from_utf8(bytes).ok());
        self.partial |= old.is_none() || self.changes.len() == MOST_LINES;
        if self.changes.len() == MOST_LINES {
            return;
        }
        let old = old.unwrap_or_default();
        let hidden = holds_credentials(path, old) || holds_credentials(path, new);
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let hunks = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
        for (_, mut gone, mut come) in hunks.iter().map(|op| op.as_tag_tuple()).filter(|op| op.0 != DiffTag::Equal) {
            for _ in 0..gone.len().max(come.len()) {
                if self.changes.len() == MOST_LINES {
                    self.partial = true;
                    return;
                }
                let (from, to) = (gone.next(), come.next());
                let path = format!("{}:{}", named(path), to.or(from).unwrap_or_default() + 1);
                let [from, to] = [(from, &old), (to, &new)].map(|(at, lines)| Some(self.line(lines, at?, hidden)));
                self.changes.push(FieldChange { path, from, to });
            }
        }
    }

    fn line(&mut self, lines: &[&str], at: usize, hidden: bool) -> String {
        if hidden || continues_a_credential(lines, at) {
            return HIDDEN.into();
        }
        let line = shown(lines[at].trim_end_matches(['\n', '\r']), LONGEST_LINE);
        self.partial |= line.ends_with('…');
        line
    }
}
