//! Which paths a call means.

use cap_std::fs::FileType;
use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::{
    Halt, LONGEST_PATH, MOST_NODES, MOST_WALKED,
    disk::{Disk, LastLink},
    join, named,
};

/// Kept apart, since `[id].tsx` is both a file's name and a pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selector {
    Path(String),
    Pattern(String),
}

impl Selector {
    pub fn typed(&self) -> &str {
        let (Self::Path(text) | Self::Pattern(text)) = self;
        text
    }
}

pub struct Selected {
    /// The selector, with its links resolved.
    pub name: String,
    /// The path itself, or the folder in which a pattern starts.
    pub base: String,
    /// A folder comes before what is in it.
    pub paths: Vec<(String, FileType)>,
    /// There were more than were asked for.
    pub cut_short: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folders {
    WithContents,
    Alone,
}

/// A pattern's leading folders that hold no wildcard, and the rest.
pub fn split(pattern: &str) -> (&str, &str) {
    let plain = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    pattern.split_at(plain.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn too_many(typed: &str) -> Halt {
    Halt::Refused(format!("{} reaches more than {MOST_NODES} files and folders, the most for one call", named(typed)))
}

impl Disk<'_> {
    /// Up to `most` paths. A walk follows no link.
    pub fn select(&self, selector: &Selector, last: LastLink, folders: Folders, most: usize) -> Result<Selected, Halt> {
        let typed = selector.typed();
        let (base, rest) = match selector {
            Selector::Path(path) => (self.resolve(path, last)?, ""),
            Selector::Pattern(pattern) => match split(pattern.trim_end_matches('/')) {
                _ if pattern.len() > LONGEST_PATH => return Err(Halt::at(typed, "the pattern is too long")),
                (_, rest) if rest.split(['/', '{', ',', '}']).any(|part| part == "..") => {
                    return Err(Halt::Refused(format!("{} could leave the scope by ..", named(typed))));
                }
                (_, "") => return self.select(&Selector::Path(pattern.clone()), last, folders, most),
                (start, rest) => (self.resolve(start, LastLink::Follow)?, rest),
            },
        };
        self.scope.keep_off_the_gate(&base)?;
        let glob = GlobBuilder::new(rest).literal_separator(true).build();
        let glob = globset::GlobSet::new([glob.map_err(|error| Halt::at(typed, error.kind()))?]);
        let glob = glob.map_err(|error| Halt::at(typed, error.kind()))?;
        let deepest = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };

        let metadata = self.metadata(&base).map_err(|error| Halt::at(typed, error))?;
        let kind = metadata.ok_or_else(|| Halt::at(&base, "there is no such file or folder"))?.file_type();
        let (mut paths, mut walked) = (Vec::new(), 0);
        let mut ahead = vec![(base.clone(), kind, 0, rest.is_empty())];
        while let Some((path, kind, depth, inherited)) = ahead.pop() {
            let fits = depth > 0 && (kind.is_dir() || !typed.ends_with('/'));
            let chosen = inherited || (fits && glob.is_match(path[base.len()..].trim_start_matches('/')));
            let whole = chosen && folders == Folders::WithContents;
            if kind.is_dir() && (whole || (!rest.is_empty() && depth < deepest)) && !self.scope.is_guarded(&path) {
                let children = self.children(&path).map_err(|error| Halt::at(&path, error))?;
                walked += children.len();
                ahead.extend(children.into_iter().rev().map(|(child, kind)| (child, kind, depth + 1, whole)));
            }
            if walked > MOST_WALKED {
                return Err(Halt::at(typed, format!("it takes a search of more than {MOST_WALKED} entries")));
            }
            if chosen && !path.is_empty() {
                paths.push((path, kind));
            }
            if paths.len() > most {
                break;
            }
        }
        let cut_short = paths.len() > most;
        paths.truncate(most);
        Ok(Selected { name: join(&base, rest), base, paths, cut_short })
    }
}
