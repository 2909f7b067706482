//! Tells a command's flags from its operands.

use crate::domains::coding::among;

#[derive(Default)]
pub struct Arguments<'a> {
    /// With `-rf` as `-r` and `-f`.
    pub flags: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `valued` lists the flags that take a value.
    pub fn read(words: &'a [String], valued: &str) -> Self {
        let (mut all, mut rest) = (Self::default(), words);
        loop {
            let (ended, after) = all.take_flags(rest, valued);
            match after.split_first() {
                Some((operand, after)) if !ended => {
                    all.operands.push(operand);
                    rest = after;
                }
                _ => {
                    all.operands.extend(after.iter().map(String::as_str));
                    return all;
                }
            }
        }
    }

    /// The flags before the first operand, and every word from there on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut leading = Self::default();
        let (_, rest) = leading.take_flags(words, valued);
        (leading, rest)
    }

    /// Also says whether `--` ended them.
    fn take_flags(&mut self, mut words: &'a [String], valued: &str) -> (bool, &'a [String]) {
        while let Some((word, rest)) = words.split_first().filter(|(word, _)| word.len() > 1 && word.starts_with('-')) {
            words = rest;
            if word == "--" {
                return (true, words);
            }
            let mut next = || words.split_off_first().map(String::as_str);
            if word.starts_with("--") {
                self.flags.push(match word.split_once('=') {
                    Some((flag, value)) => (flag.into(), Some(value)),
                    None => (word.clone(), among(word, valued).then(next).flatten()),
                });
                continue;
            }
            for (at, letter) in word.char_indices().skip(1) {
                let (flag, attached) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
                if among(&flag, valued) {
                    let value = if attached.is_empty() { next() } else { Some(attached.trim_start_matches('=')) };
                    self.flags.push((flag, value));
                    break;
                }
                self.flags.push((flag, None));
            }
        }
        (false, words)
    }

    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| among(flag, names))
    }

    pub fn values(&self, names: &str) -> Vec<&'a str> {
        self.flags.iter().filter(|(flag, _)| among(flag, names)).filter_map(|(_, value)| *value).collect()
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    /// Empty if there are not so many.
    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    pub fn operands_from(&self, index: usize) -> &[&'a str] {
        self.operands.get(index..).unwrap_or_default()
    }
}
