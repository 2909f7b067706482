//! Reading and listing, which change nothing and are not recorded.

use super::{
    Halt, LARGEST_SNAPSHOT,
    disk::{Disk, LastLink},
    select::{Folders, Selector},
};
use crate::gate::text::inert;

/// The most of a file in one answer, in bytes.
const PAGE: usize = 256 << 10;
const MOST_LISTED: usize = 1000;

/// The text from byte `offset` on, exactly as it is, so that an edit can quote it.
pub fn read(disk: &Disk<'_>, typed: &str, offset: usize) -> Result<String, Halt> {
    let path = disk.resolve(typed, LastLink::Follow)?;
    disk.scope.keep_off_the_gate(&path)?;
    let found = disk.look(&path).map_err(|error| Halt::at(typed, error))?;
    let content = match found.ok_or_else(|| Halt::at(typed, "there is no such file"))? {
        found if found.node.is_folder() => return Err(Halt::at(typed, "it is a folder")),
        found => found.content.ok_or_else(|| Halt::at(typed, format!("it is over {} MiB", LARGEST_SNAPSHOT >> 20)))?,
    };
    let text = String::from_utf8(content).map_err(|_| Halt::at(typed, "it is not UTF-8 text"))?;
    if offset > text.len() {
        return Err(Halt::at(typed, format!("it has only {} bytes", text.len())));
    }
    let (start, end) = (text.floor_char_boundary(offset), text.floor_char_boundary(offset + PAGE));
    let more = (end < text.len()).then(|| format!("\n[cut at byte {end} of {}; go on with offset {end}]", text.len()));
    Ok(format!("{}{}", &text[start..end], more.unwrap_or_default()))
}

/// A folder's own entries, or what a pattern matches.
pub fn list(disk: &Disk<'_>, selector: &Selector) -> Result<String, Halt> {
    let selected = disk.select(selector, LastLink::Follow, Folders::Alone, MOST_LISTED)?;
    let is_folder = selected.paths.iter().all(|(_, kind)| kind.is_dir());
    let (paths, cut_short) = match selector {
        Selector::Path(typed) if is_folder => {
            let children = disk.children(&selected.base).map_err(|error| Halt::at(typed, error))?;
            let cut_short = children.len() > MOST_LISTED;
            (children, cut_short)
        }
        _ => (selected.paths, selected.cut_short),
    };
    let mut lines = Vec::new();
    for (path, kind) in paths.iter().take(MOST_LISTED).filter(|(path, _)| !disk.scope.is_guarded(path)) {
        let note = match disk.metadata(path) {
            _ if kind.is_dir() => "/".into(),
            _ if kind.is_symlink() => " (link)".into(),
            Ok(Some(metadata)) => format!(" ({} bytes)", metadata.len()),
            _ => String::new(),
        };
        lines.push(format!("{}{note}", inert(path, usize::MAX)));
    }
    lines.extend(cut_short.then(|| format!("[only the first {MOST_LISTED} are listed; use a narrower pattern]")));
    Ok(if lines.is_empty() { "(nothing)".into() } else { lines.join("\n") })
}
