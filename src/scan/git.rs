//! Reads changes from git's objects, so that what is scanned is what would be committed.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};

use super::{Change, Scanned, check, files};

pub struct Repository {
    pub root: PathBuf,
}

fn git(directory: &Path, arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
    let output = Command::new("git").current_dir(directory).args(arguments).output().context("cannot run git")?;
    ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The files under `directory` that git tracks or would add. An error means that git does not look after it.
pub fn files_in(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listed = git(directory, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    Ok(listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(|name| directory.join(path(name))).collect())
}

impl Repository {
    pub fn around(directory: &Path) -> anyhow::Result<Self> {
        Ok(Self { root: path(git(directory, &["rev-parse", "--show-toplevel"])?.trim_ascii_end()).into() })
    }

    /// Empty if the last commit has no such file.
    pub fn committed(&self, name: &Path) -> String {
        let blob = git(&self.root, &["cat-file", "blob", &format!("HEAD:{}", name.display())]);
        files::text(&blob.unwrap_or_default()).into_owned()
    }

    /// Scans what `range` adds or, without one, what is staged.
    pub fn scan(&self, range: Option<&str>) -> anyhow::Result<Vec<Scanned>> {
        // git would take HEAD for it, so a variable left unset in CI would scan nothing and pass.
        let has_no_start = |range: &str| range.trim().is_empty() || range.trim().starts_with("..");
        ensure!(!range.is_some_and(has_no_start), "the range has no start; give one such as origin/main...HEAD");
        // To `git diff`, two dots would count what the other side has since removed as added.
        let range = range.map(str::trim).map(|range| match range.split_once("..") {
            Some((from, to)) => format!("{from}...{}", to.trim_start_matches('.')),
            None => format!("{range}...HEAD"),
        });
        let which = range.as_deref().map_or(vec!["--cached"], |range| vec!["--end-of-options", range]);
        let raw = ["diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--diff-filter=AMRT"];
        let listed = git(&self.root, &[&raw[..], &which, &["--"]].concat())?;

        let mut command = Command::new("git");
        command.current_dir(&self.root).args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut reader = command.spawn().context("cannot run git")?;
        let (mut requests, replies) = reader.stdin.take().zip(reader.stdout.take()).context("git has no pipes")?;
        let mut replies = BufReader::new(replies);
        let mut blob = |id: &str| -> anyhow::Result<Vec<u8>> {
            if id.bytes().all(|digit| digit == b'0') {
                return Ok(vec![]);
            }
            let (mut header, mut bytes) = (String::new(), Vec::new());
            requests.write_all(format!("{id}\n").as_bytes())?;
            replies.read_line(&mut header)?;
            let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
            let mut body = (&mut replies).take(size.with_context(|| format!("git has no object {id}"))? + 1);
            (&mut body).take(files::LARGEST + 1).read_to_end(&mut bytes)?;
            std::io::copy(&mut body, &mut std::io::sink())?;
            Ok(bytes)
        };

        let (mut fields, mut scanned) = (listed.split(|byte| *byte == 0), Vec::new());
        while let Some(header) = fields.next().filter(|header| !header.is_empty()) {
            let header = String::from_utf8_lossy(header);
            let [old_mode, mode, old, new, status] = header.split(' ').collect::<Vec<_>>()[..] else {
                anyhow::bail!("git lists a change in an unknown form");
            };
            let name =
                path(fields.nth(usize::from(status.starts_with('R'))).context("git lists a change with no path")?);
            // Links and submodules have other modes, and no text of their own.
            if mode.starts_with("100") {
                let (before, after) = (if old_mode.starts_with(":100") { blob(old)? } else { vec![] }, blob(new)?);
                let (before, after) = (files::text(&before), files::whole_text(name, &after)?);
                scanned.push(check(Change { name, before: &before, after: &after }, || before.to_string()));
            }
        }
        drop(requests);
        reader.wait()?;
        Ok(scanned)
    }
}
