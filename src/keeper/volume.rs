//! The ledger file. Every call blocks.

use std::{
    collections::HashSet,
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use jiff::Timestamp;

use crate::ledger::{Head, Reader, Scribe};

/// The extension of the copy that a rotation is making.
const NEXT: &str = "next";

pub struct Volume {
    path: PathBuf,
    file: File,
    /// How many bytes are known to be on disk.
    length: u64,
    /// Past `length` there may be a torn line, or part of a write that failed.
    ragged: bool,
    /// The last line is whole but for its ending.
    unterminated: bool,
}

impl Volume {
    /// Opens or creates the file, as its only writer.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => bail!("another process is writing it"),
                locked => locked?,
            }
            // A killed rotation leaves its copy.
            let _ = std::fs::remove_file(path.with_extension(NEXT));
            // What a killed writer left may be in memory only, and pruning is about to rely on it.
            file.sync_all()?;
            File::open(path.with_file_name("."))?.sync_all()?;
            Ok(Self { path: path.to_owned(), length: file.metadata()?.len(), file, ragged: false, unterminated: false })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    fn bytes_from(&self, offset: u64) -> io::Result<impl Read> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok((&self.file).take(self.length - offset))
    }

    pub fn reader(&self) -> io::Result<Reader<impl BufRead>> {
        Ok(Reader::new(BufReader::with_capacity(1 << 18, self.bytes_from(0)?)))
    }

    /// Puts a copy of the file from `offset` on in its place. Whoever is reading the old one can finish.
    pub fn keep_from(&mut self, offset: u64) -> io::Result<()> {
        let next = self.path.with_extension(NEXT);
        let copy = || {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&next)?;
            file.set_permissions(self.file.metadata()?.permissions())?;
            file.lock()?;
            io::copy(&mut self.bytes_from(offset)?, &mut file)?;
            file.sync_all()?;
            std::fs::rename(&next, &self.path).map(|()| file)
        };
        let file = copy().inspect_err(|_| drop(std::fs::remove_file(&next)))?;
        (self.file, self.length, self.ragged) = (file, self.length - offset, false);
        File::open(self.path.with_file_name("."))?.sync_all()
    }

    /// Reads the whole file, to carry on where it ends.
    pub fn resume(&mut self, live: &HashSet<String>, anchor: &Head) -> anyhow::Result<Scribe> {
        let (scribe, torn) = Scribe::resume(&mut self.reader()?, live, anchor, Timestamp::now())?;
        (self.length, self.ragged) = (torn.unwrap_or(self.length), torn.is_some());
        if let Some(end) = self.length.checked_sub(1) {
            let mut last = [0];
            self.file.read_exact_at(&mut last, end)?;
            self.unterminated = last != *b"\n";
        }
        Ok(scribe)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether the path still leads to this file, as this process left it.
    pub fn is_intact(&self) -> bool {
        let (Ok(there), Ok(ours)) = (self.path.metadata(), self.file.metadata()) else { return false };
        there.ino() == ours.ino() && (there.len() == self.length || (self.ragged && there.len() > self.length))
    }

    /// Returns once `lines` are on disk. After a failure the next call writes over the same place,
    /// which also makes the kernel try again: a second fsync alone would report success and write nothing.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let start = self.length + u64::from(self.unterminated);
        let (end, was_ragged) = (start + lines.len() as u64, std::mem::replace(&mut self.ragged, true));
        if self.unterminated {
            self.file.write_all_at(b"\n", self.length)?;
        }
        self.file.write_all_at(lines, start)?;
        if was_ragged {
            self.file.set_len(end)?;
        }
        self.file.sync_data()?;
        (self.length, self.ragged, self.unterminated) = (end, false, false);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{gate::fixtures::parked, ledger::verify};

    /// Opens the file, adds an entry unless it has one, and returns the events that it then holds.
    fn add_entry(path: &Path) -> Vec<String> {
        let mut volume = Volume::open(path).unwrap();
        let mut scribe = volume.resume(&HashSet::new(), &Head::default()).unwrap();
        scribe.entry(&parked());
        volume.append(scribe.unwritten()).unwrap();
        assert!(volume.is_intact());
        let text = std::fs::read_to_string(path).unwrap();
        assert_eq!(verify(&mut Reader::new(text.as_bytes()), vec![scribe.head().clone()], None).unwrap().problems, []);
        text.split_terminator('\n').map(|line| line.split('"').nth(15).unwrap().to_owned()).collect()
    }

    #[test]
    fn a_torn_line_is_replaced_and_a_whole_one_is_kept() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ledger.jsonl");
        add_entry(&path);
        let whole = std::fs::read(&path).unwrap();
        for (content, events) in [
            (whole[..whole.len() - 1].to_vec(), &["proposed"][..]),
            (whole[..40].to_vec(), &["torn", "proposed"]),
            ([&whole[..], &[0; 5000]].concat(), &["proposed", "torn"]),
        ] {
            std::fs::write(&path, content).unwrap();
            assert_eq!(add_entry(&path), events);
        }
    }

    #[test]
    fn a_failed_write_is_made_good_by_the_next() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ledger.jsonl");
        let mut volume = Volume::open(&path).unwrap();
        volume.append(b"one\n").unwrap();
        let writable = std::mem::replace(&mut volume.file, File::open(&path).unwrap());
        volume.append(b"two\n").unwrap_err();
        writable.write_all_at(b"tw", 4).unwrap();
        assert_eq!((volume.length(), volume.is_intact()), (4, true));
        volume.file = writable;
        volume.append(b"two\nthree\n").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"one\ntwo\nthree\n");
    }

    #[test]
    fn a_second_writer_is_refused_and_outside_changes_are_noticed() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ledger.jsonl");
        let mut volume = Volume::open(&path).unwrap();
        volume.append(b"one\n").unwrap();
        assert!(format!("{:#}", Volume::open(&path).err().unwrap()).contains("another process"));
        std::fs::write(&path, "").unwrap();
        assert!(!volume.is_intact());
        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, "one\n").unwrap();
        assert!(!volume.is_intact());
    }
}
