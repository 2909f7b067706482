//! Works out every step of a call from the files as they are. It changes nothing.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    Halt, LARGEST_SNAPSHOT, LARGEST_TEXT, MOST_NODES,
    diff::Diff,
    disk::{Disk, Found, LastLink, hash},
    join, lineage, named, parent,
    select::{Folders, Selected, Selector, too_many},
    step::{Access, Contents, Node, Step},
};

/// The most that is read to plan one call.
const MOST_READ: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Call {
    Write { path: String, content: String },
    Edit { files: Selector, old: String, new: String, all: bool },
    Move { files: Selector, to: String },
    Delete { files: Selector },
}

impl Call {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Write { .. } => "write",
            Self::Edit { .. } => "edit",
            Self::Move { .. } => "move",
            Self::Delete { .. } => "delete",
        }
    }

    pub fn typed(&self) -> &str {
        match self {
            Self::Write { path, .. } => path,
            Self::Edit { files, .. } | Self::Move { files, .. } | Self::Delete { files } => files.typed(),
        }
    }
}

#[derive(Default)]
pub struct Plan {
    /// What the call aims at, with its links resolved.
    pub target: String,
    pub destination: Option<String>,
    pub steps: Vec<Step>,
    pub new: Contents,
    /// Empty once `lost_bytes` is more than a snapshot holds.
    pub old: Contents,
    /// The size of all that is deleted or overwritten.
    pub lost_bytes: u64,
    /// Files that have other names too, with their inodes.
    pub shared: Vec<(String, (u64, u64))>,
    pub diff: Diff,
}

struct Planner<'a> {
    disk: &'a Disk<'a>,
    plan: Plan,
    /// Those that exist or are planned.
    folders: HashSet<String>,
    read_bytes: u64,
}

impl Plan {
    pub fn of(call: &Call, disk: &Disk<'_>) -> Result<Self, Halt> {
        let mut planner = Planner { disk, plan: Self::default(), folders: HashSet::new(), read_bytes: 0 };
        match call {
            Call::Write { path, content } => planner.write(path, content),
            Call::Edit { files, old, new, all } => planner.edit(files, old, new, *all),
            Call::Move { files, to } => planner.relocate(files, to),
            Call::Delete { files } => planner.delete(files),
        }?;
        Ok(planner.plan)
    }

    pub fn is_restorable(&self) -> bool {
        self.lost_bytes <= LARGEST_SNAPSHOT
    }
}

fn too_large(path: &str) -> Halt {
    Halt::at(path, format!("a file that is written or edited holds {} MiB at most", LARGEST_TEXT >> 20))
}

impl Planner<'_> {
    fn select(&mut self, files: &Selector, last: LastLink, folders: Folders) -> Result<Selected, Halt> {
        let selected = self.disk.select(files, last, folders, MOST_NODES)?;
        if selected.cut_short {
            return Err(too_many(files.typed()));
        }
        if selected.paths.is_empty() {
            return Err(Halt::at(files.typed(), "it matches no file"));
        }
        selected.paths.iter().try_for_each(|(path, _)| self.disk.scope.keep_off_the_gate(path))?;
        self.plan.target.clone_from(&selected.name);
        Ok(selected)
    }

    fn look(&mut self, path: &str) -> Result<Option<Found>, Halt> {
        self.disk.scope.keep_off_the_gate(path)?;
        let found = self.disk.look(path).map_err(|error| Halt::at(path, error))?;
        self.read_bytes += found.as_ref().and_then(|found| found.content.as_ref()).map_or(0, Vec::len) as u64;
        if self.read_bytes > MOST_READ {
            let most = MOST_READ >> 30;
            return Err(Halt::Refused(format!("it reaches more than {most} GiB of files, the most for one call")));
        }
        Ok(found)
    }

    fn existing(&mut self, path: &str) -> Result<Found, Halt> {
        self.look(path)?.ok_or_else(|| Halt::at(path, "it has just gone, or its name is not UTF-8"))
    }

    /// Notes that what was found at `path` will no longer be there.
    fn lose(&mut self, path: &str, found: Found) -> Node {
        let plan = &mut self.plan;
        plan.shared.extend(found.shared.map(|inode| (path.to_owned(), inode)));
        if let Node::File { hash, size, .. } = &found.node {
            plan.lost_bytes += size;
            match found.content.filter(|_| plan.is_restorable()) {
                Some(content) => drop(plan.old.insert(hash.clone(), content)),
                None => plan.old.clear(),
            }
        }
        found.node
    }

    fn make_folder(&mut self, path: &str, access: Option<Access>) {
        self.folders.insert(path.to_owned());
        self.plan.steps.push(Step::Set { path: path.to_owned(), before: None, after: Some(Node::Folder { access }) });
    }

    fn make_room_for(&mut self, path: &str) -> Result<(), Halt> {
        let unseen: Vec<_> = lineage(parent(path)).take_while(|folder| !self.folders.contains(*folder)).collect();
        for folder in unseen.into_iter().rev() {
            match self.look(folder)? {
                Some(found) if found.node.is_folder() => drop(self.folders.insert(folder.to_owned())),
                Some(_) => return Err(Halt::at(folder, "it is in the way, and is not a folder")),
                None => self.make_folder(folder, None),
            }
        }
        Ok(())
    }

    fn replace(&mut self, path: &str, found: Option<Found>, content: String) -> Result<(), Halt> {
        let access = match found.as_ref().map(|found| &found.node) {
            None => None,
            Some(Node::File { access: Some(access), .. }) if access.mode & 0o222 == 0 => {
                return Err(Halt::at(path, "it is read-only"));
            }
            // As on any write by an ordinary user, new content does not inherit the right to run as its owner.
            Some(Node::File { access, .. }) => access.map(|access| Access { mode: access.mode & 0o1777, ..access }),
            Some(_) => return Err(Halt::at(path, "it is a folder")),
        };
        self.plan.diff.add(path, found.as_ref().map_or(Some(&[][..]), |found| found.content.as_deref()), &content);
        let (hash, size) = (hash(content.as_bytes()), content.len() as u64);
        self.plan.new.insert(hash.clone(), content.into_bytes());
        let (before, after) = (found.map(|found| self.lose(path, found)), Some(Node::File { hash, size, access }));
        self.plan.steps.push(Step::Set { path: path.to_owned(), before, after });
        Ok(())
    }

    fn write(&mut self, typed: &str, content: &str) -> Result<(), Halt> {
        let path = self.disk.resolve(typed, LastLink::Follow)?;
        let found = self.look(&path)?;
        if content.len() > LARGEST_TEXT {
            return Err(too_large(typed));
        }
        if typed.ends_with('/') {
            return Err(Halt::at(typed, "a file's path does not end with /"));
        }
        self.make_room_for(&path)?;
        self.plan.target.clone_from(&path);
        self.replace(&path, found, content.to_owned())
    }

    fn edit(&mut self, files: &Selector, old: &str, new: &str, all: bool) -> Result<(), Halt> {
        if old.is_empty() || old == new {
            return Err(Halt::Mistake("old must not be empty, and new must differ from it".into()));
        }
        let mut written = 0;
        let selected = self.select(files, LastLink::Follow, Folders::Alone)?;
        for (path, _) in selected.paths.iter().filter(|(_, kind)| kind.is_file()) {
            let found = self.existing(path)?;
            let Some(content) = &found.content else { return Err(too_large(path)) };
            let Ok(text) = std::str::from_utf8(content) else { continue };
            let times = text.matches(old).count();
            let size = (text.len() - times * old.len()).saturating_add(times.saturating_mul(new.len()));
            match times {
                0 => continue,
                2.. if !all => {
                    return Err(Halt::at(path, format!("old occurs {times} times; give more of its text, or set all")));
                }
                _ if size > LARGEST_TEXT => return Err(too_large(path)),
                _ => written += size as u64,
            }
            if written > LARGEST_SNAPSHOT {
                let most = LARGEST_SNAPSHOT >> 20;
                return Err(Halt::Refused(format!("it writes more than {most} MiB, the most for one call")));
            }
            let edited = text.replace(old, new);
            self.replace(path, Some(found), edited)?;
        }
        if self.plan.steps.is_empty() {
            return Err(Halt::at(files.typed(), "no UTF-8 file there holds old, with these spaces and line ends"));
        }
        Ok(())
    }

    fn delete(&mut self, files: &Selector) -> Result<(), Halt> {
        for (path, _) in self.select(files, LastLink::Keep, Folders::WithContents)?.paths.into_iter().rev() {
            let found = self.existing(&path)?;
            let before = Some(self.lose(&path, found));
            self.plan.steps.push(Step::Set { path, before, after: None });
        }
        Ok(())
    }

    /// Each path keeps its place relative to the selector's base, and nothing is overwritten.
    fn relocate(&mut self, files: &Selector, to: &str) -> Result<(), Halt> {
        let into_folder = to.ends_with('/') || matches!(files, Selector::Pattern(_));
        let mut to = self.disk.resolve(to, if into_folder { LastLink::Follow } else { LastLink::Keep })?;
        self.disk.scope.keep_off_the_gate(&to)?;
        let Selected { base, paths, name, .. } = self.select(files, LastLink::Keep, Folders::WithContents)?;
        if into_folder && name == base {
            to = join(&to, base.rsplit('/').next().unwrap_or_default());
        }
        let sources: HashSet<_> = paths.iter().map(|(path, _)| path.as_str()).collect();
        let mut emptied = Vec::new();
        for (from, _) in &paths {
            let new_path = join(&to, from[base.len()..].trim_start_matches('/'));
            if self.look(&new_path)?.is_some() {
                return Err(Halt::at(&new_path, "it exists, and a move overwrites nothing"));
            }
            if let Some(moved) = lineage(&new_path).find(|above| sources.contains(above)) {
                return Err(Halt::at(from, format!("it cannot move into {}, which itself moves", named(moved))));
            }
            self.make_room_for(&new_path)?;
            let Found { node, shared, .. } = self.existing(from)?;
            self.plan.shared.extend(shared.map(|inode| (from.clone(), inode)));
            if let Node::Folder { access } = node {
                self.make_folder(&new_path, access);
                emptied.push(Step::Set { path: from.clone(), before: Some(node), after: None });
            } else {
                self.plan.steps.push(Step::Move { from: from.clone(), to: new_path, node });
            }
        }
        self.plan.steps.extend(emptied.into_iter().rev());
        self.plan.destination = Some(to);
        Ok(())
    }
}
