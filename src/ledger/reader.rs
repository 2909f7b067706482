//! Streams lines, holding one at a time.

use std::{
    fmt,
    io::{self, BufRead, Read},
};

use super::{
    FORMAT,
    line::{Line, Unparsed},
};
use crate::gate::text::inert;

/// More than any record that an API server accepts.
pub const LONGEST_LINE: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read the ledger")]
    Io(#[from] io::Error),
    #[error("line {line} is in ledger format v={found}, and this blastgate reads only v={FORMAT}")]
    Version { line: u64, found: String },
}

/// A line that is no event.
#[derive(Clone, Debug, PartialEq)]
pub struct Damage {
    pub line: u64,
    /// Where in the file it starts.
    pub offset: u64,
    /// The file ends in the middle of it.
    pub cut_off: bool,
    pub why: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} is {}: {}", self.line, if self.cut_off { "cut off" } else { "unreadable" }, self.why)
    }
}

pub struct Reader<R> {
    source: R,
    buffer: Vec<u8>,
    number: u64,
    offset: u64,
    needle: Option<memchr::memmem::Finder<'static>>,
    damage: Option<Damage>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), number: 0, offset: 0, needle: None, damage: None }
    }

    /// Lets the reader pass over lines that lack `text`, without parsing them.
    pub fn skip_lines_without(&mut self, text: &str) {
        self.needle = Some(memchr::memmem::Finder::new(text).into_owned());
    }

    /// Moves to the next line. Returns where it starts and its length, of which at most the limit is kept.
    fn advance(&mut self) -> io::Result<(u64, usize)> {
        self.buffer.clear();
        let mut length = (&mut self.source).take(LONGEST_LINE as u64).read_until(b'\n', &mut self.buffer)?;
        if length == LONGEST_LINE && !self.buffer.ends_with(b"\n") {
            length += self.source.skip_until(b'\n')?;
        }
        self.number += 1;
        self.offset += length as u64;
        Ok((self.offset - length as u64, length))
    }

    fn can_skip(&self) -> bool {
        let whole_and_ours = || self.buffer.starts_with(b"{\"v\":1,") && self.buffer.ends_with(b"}\n");
        content(&self.buffer).is_empty()
            || self.needle.as_ref().is_some_and(|needle| whole_and_ours() && needle.find(&self.buffer).is_none())
    }

    /// The next line, sound or damaged.
    pub fn next_line(&mut self) -> Result<Option<Result<Line<'_>, Damage>>, ReadError> {
        let (offset, too_long) = loop {
            match self.advance()? {
                (_, 0) => return Ok(None),
                (offset, length) if length > self.buffer.len() => break (offset, true),
                (offset, _) if !self.can_skip() => break (offset, false),
                _ => {}
            }
        };
        let line = self.number;
        let why = match std::str::from_utf8(content(&self.buffer)) {
            _ if too_long => format!("it is longer than {} MiB", LONGEST_LINE >> 20),
            Err(_) => "it is not UTF-8".to_owned(),
            Ok(raw) => match Line::parse(raw, line) {
                Ok(sound) => return Ok(Some(Ok(sound))),
                Err(Unparsed::Version(v)) => return Err(ReadError::Version { line, found: inert(&v, 40).into() }),
                Err(Unparsed::Damaged(why)) => inert(&why, 200).into_owned(),
            },
        };
        let damage = Damage { line, offset, cut_off: !too_long && !self.buffer.ends_with(b"\n"), why };
        self.damage.get_or_insert_with(|| damage.clone());
        Ok(Some(Err(damage)))
    }

    /// Visits every sound line. [`Reader::damage`] then says whether there were others.
    pub fn for_each<E: From<ReadError>>(&mut self, mut visit: impl FnMut(&Line<'_>) -> Result<(), E>) -> Result<(), E> {
        while let Some(read) = self.next_line()? {
            if let Ok(line) = &read {
                visit(line)?;
            }
        }
        Ok(())
    }

    /// Where the next line starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The first damaged line so far.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }
}

/// A copy that has passed through Windows is still the same ledger.
fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end()
}
