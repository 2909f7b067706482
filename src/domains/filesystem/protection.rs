//! Which files are production, by any of their names.

use std::collections::HashSet;

use cap_std::fs::MetadataExt;
use globset::{GlobBuilder, GlobSet};

use super::{
    Halt, MOST_WALKED,
    disk::{Disk, LastLink},
    join, lineage,
    select::split,
};

pub fn is_production(name: &str) -> bool {
    ["prod", "production"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

/// As in `.gitignore`, a pattern with no slash before its end holds at any depth.
pub fn anchored(typed: &str) -> String {
    match typed.trim().trim_end_matches('/') {
        "" | "." => "**".into(),
        pattern if pattern.contains('/') => pattern.trim_start_matches("./").trim_start_matches('/').into(),
        name => format!("**/{name}"),
    }
}

pub fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let glob = |pattern: &String| GlobBuilder::new(pattern).case_insensitive(true).literal_separator(true).build();
    GlobSet::new(patterns.iter().map(glob).collect::<Result<Vec<_>, _>>()?)
}

pub struct Signs<'a> {
    disk: &'a Disk<'a>,
    patterns: GlobSet,
    /// What protected links lead to, in lower case.
    linked: HashSet<String>,
    /// The links that protected paths pass through, in lower case.
    waypoints: HashSet<String>,
    /// The protected files that have other names too.
    shared: HashSet<(u64, u64)>,
}

impl<'a> Signs<'a> {
    /// Knows only what a path's own name says, until [`Self::survey`].
    pub fn new(disk: &'a Disk<'a>) -> Result<Self, Halt> {
        let (mut patterns, mut waypoints) = (disk.scope.protected.clone(), HashSet::new());
        // `current/*.db` also means `releases/7/*.db`, if that is where `current` leads.
        for (start, rest) in disk.scope.protected.iter().map(|pattern| split(pattern)) {
            let Ok((real, links)) = disk.route(start, LastLink::Follow) else { continue };
            patterns.push(join(&globset::escape(&real), rest));
            waypoints.extend(links.iter().map(|link| link.to_lowercase()));
        }
        let patterns = compile(&patterns).map_err(|error| Halt::Mistake(error.to_string()))?;
        Ok(Self { disk, patterns, linked: HashSet::new(), waypoints, shared: HashSet::new() })
    }

    pub fn protect(&self, path: &str) -> bool {
        path.split('/').any(is_production)
            || lineage(path).any(|above| self.patterns.is_match(above))
            || (!self.linked.is_empty() && lineage(&path.to_lowercase()).any(|above| self.linked.contains(above)))
    }

    pub fn protect_inode(&self, inode: (u64, u64)) -> bool {
        self.shared.contains(&inode)
    }

    /// Whether the link leads to something protected, or is on the way to it.
    pub fn protect_link(&self, link: &str) -> bool {
        self.waypoints.contains(&link.to_lowercase())
            || self.disk.resolve(link, LastLink::Follow).is_ok_and(|target| self.protect(&target))
    }

    /// Finds the other names of what is protected. Nothing leads from a file to its links, so it walks the whole scope.
    /// False if that is too large to walk.
    pub fn survey(&mut self, hard_links_too: bool) -> bool {
        let (mut folders, mut links, mut files, mut walked) = (vec![String::new()], Vec::new(), Vec::new(), 0);
        while let Some(folder) = folders.pop() {
            // A folder that this user may not list, such as lost+found, must not stop every write.
            for (path, kind) in self.disk.children(&folder).unwrap_or_default() {
                walked += 1;
                if kind.is_dir() {
                    folders.push(path);
                } else if kind.is_symlink() {
                    links.push(path);
                } else if hard_links_too {
                    files.push(path);
                }
            }
            if walked > MOST_WALKED {
                return false;
            }
        }
        // What a link leads to may hold further links.
        loop {
            let protected: Vec<_> = links.extract_if(.., |link| self.protect(link)).collect();
            if protected.is_empty() {
                break;
            }
            for (target, way) in protected.iter().filter_map(|link| self.disk.route(link, LastLink::Follow).ok()) {
                self.linked.insert(target.to_lowercase());
                self.waypoints.extend(way.iter().map(|link| link.to_lowercase()));
            }
        }
        let protected = files.iter().filter(|file| self.protect(file));
        let found = protected.filter_map(|file| self.disk.metadata(file).ok()?);
        self.shared = found.map(|metadata| (metadata.dev(), metadata.ino())).collect();
        true
    }
}
