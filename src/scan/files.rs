//! Scans files on disk, on every core.

use std::{
    borrow::Cow,
    io::Read,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, anyhow, ensure};

use super::{
    Change, Scanned, check,
    git::{self, Repository},
};

/// GitHub refuses a larger file.
pub const LARGEST: u64 = 100 << 20;
/// As for git, a zero byte this early makes a file binary.
const SNIFFED: usize = 8000;

/// Empty for a binary file.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Some(wide) = bytes.strip_prefix(b"\xff\xfe") {
        let units: Vec<_> = wide.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        return String::from_utf16_lossy(&units).into();
    }
    if bytes[..bytes.len().min(SNIFFED)].contains(&0) {
        return "".into();
    }
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// The same, but text that was cut off is an error and not a pass.
pub fn whole_text<'a>(name: &Path, bytes: &'a [u8]) -> anyhow::Result<Cow<'a, str>> {
    let text = text(bytes);
    ensure!(
        text.is_empty() || bytes.len() as u64 <= LARGEST,
        "{} is more than {} MiB of text",
        name.display(),
        LARGEST >> 20
    );
    Ok(text)
}

/// Links are not followed.
fn walk(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (mut folders, mut files) = (vec![directory.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                files.push(entry.path());
            } else if entry.file_name() != ".git" {
                folders.push(entry.path());
            }
        }
    }
    Ok(files)
}

fn list(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let (here, mut files) = ([PathBuf::from(".")], Vec::new());
    for path in if paths.is_empty() { &here[..] } else { paths } {
        let path = path.canonicalize().with_context(|| format!("cannot scan {}", path.display()))?;
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        // A folder that git ignores whole was still asked for by name.
        files.extend(git::files_in(&path).ok().filter(|listed| !listed.is_empty()).map_or_else(|| walk(&path), Ok)?);
    }
    files.sort();
    files.dedup();
    Ok(files)
}

pub fn scan(paths: &[PathBuf], root: &Path, repository: Option<&Repository>) -> anyhow::Result<Vec<Scanned>> {
    let (files, next) = (list(paths)?, AtomicUsize::new(0));
    let work = || {
        let (mut done, mut bytes) = (Vec::new(), Vec::new());
        while let Some(path) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
            if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
                continue;
            }
            bytes.clear();
            let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.strip_prefix(root).unwrap_or(path);
            let committed = || repository.map(|repository| repository.committed(name)).unwrap_or_default();
            done.push((path, check(Change { name, before: "", after: &whole_text(name, &bytes)? }, committed)));
        }
        anyhow::Ok(done)
    };
    let mut scanned = Vec::new();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        for worker in workers {
            scanned.extend(worker.join().map_err(|_| anyhow!("the scan panicked"))??);
        }
        anyhow::Ok(())
    })?;
    scanned.sort_by_key(|(path, _)| *path);
    Ok(scanned.into_iter().map(|(_, found)| found).collect())
}
