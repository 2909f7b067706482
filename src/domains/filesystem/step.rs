//! One change to one path, which knows what it must find and can be turned round.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::{self, ErrorKind},
};

use serde::{Deserialize, Serialize};

use super::{disk::Disk, named, parent};

/// Files' contents, by hash.
pub type Contents = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub mode: u32,
    pub user: u32,
    pub group: u32,
}

/// Something new has no `access`, and gets what the process gives any new file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    File { hash: String, size: u64, access: Option<Access> },
    Link { target: String },
    Folder { access: Option<Access> },
}

impl Node {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { hash, .. } => f.write_str(hash),
            Self::Link { target } => write!(f, "link to {}", named(target)),
            Self::Folder { .. } => f.write_str("folder"),
        }
    }
}

fn fits(expected: Option<&Node>, found: Option<&Node>) -> bool {
    match (expected, found) {
        (Some(Node::Folder { .. }), Some(Node::Folder { .. })) => true,
        (Some(Node::File { hash, size, access }), Some(Node::File { hash: has, size: holds, access: allows })) => {
            (hash, size) == (has, holds) && (access.is_none() || allows.is_none() || access == allows)
        }
        _ => expected == found,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Set { path: String, before: Option<Node>, after: Option<Node> },
    Move { from: String, to: String, node: Node },
}

/// A path, with what is there before a step and after it.
type Transition<'a> = (&'a str, Option<&'a Node>, Option<&'a Node>);

impl Step {
    pub fn path(&self) -> &str {
        let (Self::Set { path, .. } | Self::Move { from: path, .. }) = self;
        path
    }

    pub fn transitions(&self) -> Vec<Transition<'_>> {
        match self {
            Self::Set { path, before, after } => vec![(path, before.as_ref(), after.as_ref())],
            Self::Move { from, to, node } => vec![(from, Some(node), None), (to, None, Some(node))],
        }
    }

    pub fn inverse(&self) -> Self {
        match self.clone() {
            Self::Set { path, before, after } => Self::Set { path, before: after, after: before },
            Self::Move { from, to, node } => Self::Move { from: to, to: from, node },
        }
    }

    /// Such a step only makes room for others, so it is no loss if someone else has taken it.
    pub fn makes_folder(&self) -> bool {
        matches!(self, Self::Set { after: Some(Node::Folder { .. }), .. })
    }

    pub fn removes_folder(&self) -> bool {
        matches!(self, Self::Set { before: Some(Node::Folder { .. }), .. })
    }

    pub fn is_about_a_file(&self) -> bool {
        !self.makes_folder() && !self.removes_folder()
    }

    /// Looks once more, since other programs heed no lock of the gate's.
    pub fn take(&self, disk: &Disk<'_>, contents: &Contents) -> io::Result<()> {
        for (path, before, _) in self.transitions() {
            if !fits(before, disk.look(path)?.as_ref().map(|found| &found.node)) {
                return Err(io::Error::other("something else changed it at the last moment"));
            }
        }
        match self {
            Self::Move { from, to, .. } => disk.rename(from, to),
            Self::Set { path, after: Some(Node::File { hash, access, .. }), .. } => {
                disk.write(path, contents.get(hash).ok_or_else(|| io::Error::other("no copy of it was kept"))?, *access)
            }
            Self::Set { path, after: Some(Node::Link { target }), .. } => disk.make_link(path, target),
            Self::Set { path, after: Some(Node::Folder { access }), .. } => disk.make_folder(path, *access),
            Self::Set { path, before, after: None } => before.as_ref().map_or(Ok(()), |node| disk.remove(path, node)),
        }
    }

    /// Takes a step of an undo, which leaves a folder in place if someone has put something in it.
    pub fn take_gently(&self, disk: &Disk<'_>, contents: &Contents) -> io::Result<()> {
        match self.take(disk, contents) {
            Err(error) if self.removes_folder() && error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            taken => taken,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = named(self.path());
        match self {
            Self::Move { to, node, .. } => write!(f, "moved {path} to {} ({node})", named(to)),
            Self::Set { before: Some(was), after: Some(is), .. } => write!(f, "changed {path} ({was} -> {is})"),
            Self::Set { before: Some(was), .. } => write!(f, "deleted {path} ({was})"),
            Self::Set { after: Some(is), .. } => write!(f, "created {path} ({is})"),
            Self::Set { .. } => write!(f, "left {path} absent"),
        }
    }
}

pub enum Standing {
    Due,
    Done,
    /// This path is neither as the step must find it nor as it would leave it.
    Changed(String),
}

/// The scope as it would be after the steps so far. It changes nothing on disk.
pub struct Rehearsal<'a> {
    disk: &'a Disk<'a>,
    known: HashMap<String, Option<Node>>,
    /// What was known of each path before a step was assumed, oldest first.
    replaced: Vec<(String, Option<Node>)>,
}

impl<'a> Rehearsal<'a> {
    pub fn new(disk: &'a Disk<'a>) -> Self {
        let known = HashMap::from([(String::new(), Some(Node::Folder { access: None }))]);
        Self { disk, known, replaced: Vec::new() }
    }

    fn is_folder(&mut self, path: &str) -> Result<bool, String> {
        Ok(self.at(path)?.is_some_and(|node| node.is_folder()))
    }

    /// Never looks through a link, so a folder that was swapped for one has nothing in it.
    fn at(&mut self, path: &str) -> Result<Option<Node>, String> {
        if let Some(node) = self.known.get(path) {
            return Ok(node.clone());
        }
        let found = if self.is_folder(parent(path))? { self.disk.look(path) } else { Ok(None) };
        let node = found.map_err(|error| format!("{}: {error}", named(path)))?.map(|found| found.node);
        self.known.insert(path.to_owned(), node.clone());
        Ok(node)
    }

    pub fn standing(&mut self, step: &Step) -> Result<Standing, String> {
        let (mut obstacle, mut done) = (None, true);
        for (path, before, after) in step.transitions() {
            let found = self.at(path)?;
            done &= fits(after, found.as_ref());
            if !fits(before, found.as_ref()) {
                obstacle = obstacle.or(Some(path));
            } else if !self.is_folder(parent(path))? {
                obstacle = obstacle.or(Some(parent(path)));
            }
        }
        Ok(match obstacle {
            None => Standing::Due,
            Some(_) if done => Standing::Done,
            Some(path) => Standing::Changed(path.to_owned()),
        })
    }

    /// Something that would still be in a folder that `step` removes.
    pub fn leftover(&self, step: &Step) -> Option<String> {
        let children = step.removes_folder().then(|| self.disk.children(step.path()).ok())??;
        children.into_iter().map(|(path, _)| path).find(|path| self.known.get(path) != Some(&None))
    }

    pub fn assume(&mut self, step: &Step) {
        for (path, _, after) in step.transitions() {
            let was = self.known.insert(path.to_owned(), after.cloned());
            self.replaced.push((path.to_owned(), was.flatten()));
        }
    }

    /// Keeps or drops every step that was assumed since the last call of this.
    pub fn conclude(&mut self, keep: bool) {
        self.known.extend(self.replaced.drain(..).rev().filter(|_| !keep));
    }
}
