//! One scope's folder. Every access goes through cap-std, which lets no path out of it.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use cap_std::fs::{
    Dir, DirBuilder, DirBuilderExt, FileType, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions,
    PermissionsExt,
};

use super::{
    Halt, LARGEST_SNAPSHOT, LONGEST_PATH,
    config::Scope,
    join, named, parent,
    step::{Access, Node},
};
use crate::{gate::text::sha256_hex, host::new_attempt};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
const LONGEST_WAIT: Duration = Duration::from_mins(1);

pub struct Disk<'a> {
    pub scope: &'a Scope,
    dir: Dir,
}

/// What is at a path.
pub struct Found {
    pub node: Node,
    /// Of a file that is small enough to keep.
    pub content: Option<Vec<u8>>,
    /// The device and inode of a file that has other names too.
    pub shared: Option<(u64, u64)>,
}

/// The last part of a path, when that is a link.
#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

fn or_dot(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

impl<'a> Disk<'a> {
    pub fn open(scope: &'a Scope) -> Result<Self, Halt> {
        let unusable = |error| Halt::Mistake(format!("cannot open the scope {}: {error}", scope.name));
        if Path::new(&scope.root).canonicalize().map_err(unusable)? != Path::new(&scope.root) {
            return Err(Halt::Refused(format!("the folder of the scope {} has become a link", scope.name)));
        }
        Ok(Self { scope, dir: Dir::open_ambient_dir(&scope.root, cap_std::ambient_authority()).map_err(unusable)? })
    }

    /// Keeps every other gate process from changing this scope until the result is dropped.
    pub fn lock(&self) -> io::Result<std::fs::File> {
        let (folder, started) = (self.dir.open(".")?.into_std(), Instant::now());
        while let Err(error) = folder.try_lock() {
            if matches!(error, std::fs::TryLockError::Error(_)) || started.elapsed() > LONGEST_WAIT {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(folder)
    }

    /// The path that `typed` really means, which need not exist.
    pub fn resolve(&self, typed: &str, last: LastLink) -> Result<String, Halt> {
        self.route(typed, last).map(|(reached, _)| reached)
    }

    /// The same, and every link on the way there.
    pub fn route(&self, typed: &str, last: LastLink) -> Result<(String, Vec<String>), Halt> {
        if typed.len() > LONGEST_PATH || typed.contains('\0') {
            return Err(Halt::at(typed, format!("a path has {LONGEST_PATH} bytes at most, and no NUL")));
        }
        let escape = |how: &str| Halt::Refused(format!("{} leaves the scope {} {how}", named(typed), self.scope.name));
        let through = |link: &String| escape(&format!("through the link {}", named(link)));
        let (mut reached, mut links) = (String::new(), Vec::new());
        let mut ahead = self.parts(typed).ok_or_else(|| escape("by an absolute path"))?;
        while let Some(part) = ahead.pop() {
            if part == ".." {
                if reached.is_empty() {
                    return Err(links.last().map_or_else(|| escape("by .."), through));
                }
                reached.truncate(parent(&reached).len());
                continue;
            }
            let next = join(&reached, &part);
            let is_link = self.metadata(&next).map_err(|error| Halt::at(typed, error))?.is_some_and(|m| m.is_symlink());
            if !is_link || (ahead.is_empty() && last == LastLink::Keep) {
                reached = next;
                continue;
            }
            if links.len() == MOST_LINKS {
                return Err(Halt::at(typed, "its links go round in a circle"));
            }
            let target = self.link_target(&next).map_err(|error| Halt::at(&next, error))?;
            ahead.extend(self.parts(&target).ok_or_else(|| through(&next))?);
            links.push(next);
            if target.starts_with('/') {
                reached.clear();
            }
        }
        Ok((reached, links))
    }

    /// A path's parts, last first. Nothing, if it is absolute and starts outside the scope.
    fn parts(&self, path: &str) -> Option<Vec<String>> {
        let inside =
            if path.starts_with('/') { Path::new(path).strip_prefix(&self.scope.root).ok()?.to_str()? } else { path };
        Some(inside.rsplit('/').filter(|part| !["", "."].contains(part)).map(String::from).collect())
    }

    fn link_target(&self, path: &str) -> io::Result<String> {
        let target = self.dir.read_link_contents(path)?.into_os_string();
        target.into_string().map_err(|_| io::Error::other("the link's target is not UTF-8"))
    }

    /// Of a link itself, and nothing if the path does not exist.
    pub fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        match self.dir.symlink_metadata(or_dot(path)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The paths in a folder, in order.
    pub fn children(&self, folder: &str) -> io::Result<Vec<(String, FileType)>> {
        let mut children = Vec::new();
        for entry in self.dir.read_dir(or_dot(folder))? {
            let entry = entry?;
            let kind = match entry.file_type()? {
                // Some file systems leave the type out of a listing.
                kind if kind == FileType::unknown() => entry.metadata()?.file_type(),
                kind => kind,
            };
            children.push((join(folder, &entry.file_name().to_string_lossy()), kind));
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }

    pub fn look(&self, path: &str) -> io::Result<Option<Found>> {
        let Some(metadata) = self.metadata(path)? else { return Ok(None) };
        let access = Some(Access { mode: metadata.mode() & 0o7777, user: metadata.uid(), group: metadata.gid() });
        let (size, mut content) = (metadata.len(), None);
        let node = if metadata.is_dir() {
            Node::Folder { access }
        } else if metadata.is_symlink() {
            Node::Link { target: self.link_target(path)? }
        } else if !metadata.is_file() {
            return Err(io::Error::other("it is not a file, a folder or a link"));
        } else if size > LARGEST_SNAPSHOT {
            Node::File { hash: format!("mtime:{}.{:09}", metadata.mtime(), metadata.mtime_nsec()), size, access }
        } else {
            let bytes = content.insert(Vec::with_capacity(size as usize));
            self.dir.open(path)?.take(LARGEST_SNAPSHOT).read_to_end(bytes)?;
            Node::File { hash: hash(bytes), size: bytes.len() as u64, access }
        };
        let shared = (metadata.is_file() && metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()));
        Ok(Some(Found { node, content, shared }))
    }

    /// Replaces the file in one step, so that no reader sees half of it and none of its other names changes.
    pub fn write(&self, path: &str, content: &[u8], access: Option<Access>) -> io::Result<()> {
        let draft = join(parent(path), &format!(".blastgate-{}.tmp", new_attempt()));
        let mode = if access.is_some() { 0o600 } else { 0o666 };
        let mut file = self.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true).mode(mode))?;
        let written = file
            .write_all(content)
            .and_then(|()| access.map_or(Ok(()), |access| grant(&file, access)))
            .and_then(|()| file.sync_all())
            .and_then(|()| self.rename(&draft, path));
        if written.is_err() {
            let _ = self.dir.remove_file(&draft);
        }
        written
    }

    pub fn make_folder(&self, path: &str, access: Option<Access>) -> io::Result<()> {
        let Some(access) = access else { return self.dir.create_dir(path) };
        self.dir.create_dir_with(path, DirBuilder::new().mode(0o700))?;
        self.dir.open(path).and_then(|folder| grant(&folder, access)).inspect_err(|_| drop(self.dir.remove_dir(path)))
    }

    pub fn make_link(&self, path: &str, target: &str) -> io::Result<()> {
        self.dir.symlink_contents(target, path)
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.dir.rename(from, &self.dir, to)
    }

    /// A folder must be empty.
    pub fn remove(&self, path: &str, node: &Node) -> io::Result<()> {
        if node.is_folder() { self.dir.remove_dir(path) } else { self.dir.remove_file(path) }
    }
}

pub fn hash(content: &[u8]) -> String {
    format!("sha256:{}", sha256_hex(content))
}

/// The owner goes first, since changing it clears parts of the mode.
fn grant(file: &cap_std::fs::File, access: Access) -> io::Result<()> {
    std::os::unix::fs::fchown(file, Some(access.user), Some(access.group))
        .map_err(|error| io::Error::new(error.kind(), format!("cannot keep its owner: {error}")))?;
    file.set_permissions(Permissions::from_mode(access.mode))
}
