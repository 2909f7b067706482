//! What the shell does to unquoted text: `~`, splitting, braces and file name patterns.

use std::path::Path;

use globset::Glob;

use crate::domains::coding::UNKNOWN;

/// A private-use plane, into which unquoted special characters are moved.
const MARK: u32 = 0xF_0000;
const MOST_WORDS: usize = 1000;

pub fn active(c: char) -> char {
    char::from_u32(MARK + u32::from(c)).unwrap_or(c)
}

fn inactive(c: char) -> Option<char> {
    u32::from(c).checked_sub(MARK).and_then(char::from_u32).filter(char::is_ascii)
}

pub fn plain(marked: &str) -> String {
    marked.chars().map(|c| inactive(c).unwrap_or(c)).collect()
}

pub fn tilde(marked: &str, home: &str) -> String {
    match marked.strip_prefix(active('~')) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
        Some(rest) => format!("{UNKNOWN}{rest}"),
        None => marked.replace(&format!("={}/", active('~')), &format!("={home}/")),
    }
}

pub fn words(marked: &str, home: &str, cwd: &Path) -> Vec<String> {
    if !marked.chars().any(|c| inactive(c).is_some()) {
        return vec![marked.to_owned()];
    }
    let mut waiting: Vec<_> = marked.rsplit(active(' ')).filter(|word| !word.is_empty()).map(String::from).collect();
    let mut words = Vec::new();
    while let Some(word) = waiting.pop() {
        match alternatives(&word) {
            _ if words.len() + waiting.len() > MOST_WORDS => return [words, vec![UNKNOWN.into()]].concat(),
            Some(alternatives) => waiting.extend(alternatives.into_iter().rev()),
            None => words.extend(matches(&tilde(&word, home), cwd)),
        }
    }
    words
}

/// The words that an innermost `{a,b}` stands for.
fn alternatives(word: &str) -> Option<Vec<String>> {
    let comma = word.find(active(','))?;
    let end = comma + word[comma..].find(active('}'))?;
    let (head, list) = word[..end].rsplit_once(active('{'))?;
    let tail = &word[end + active('}').len_utf8()..];
    Some(list.split(active(',')).take(MOST_WORDS + 1).map(|item| format!("{head}{item}{tail}")).collect())
}

/// The files that a pattern names or, as in the shell, the pattern itself if there are none.
fn matches(word: &str, cwd: &Path) -> Vec<String> {
    let is_pattern = |text: &str| text.chars().filter_map(inactive).any(|c| "*?[".contains(c));
    if !is_pattern(word) {
        return vec![plain(word)];
    }
    let mut found = vec![String::new()];
    for part in word.split_inclusive('/') {
        if !is_pattern(part) {
            found.iter_mut().for_each(|path| *path += &plain(part));
            continue;
        }
        let (name, slash) = part.strip_suffix('/').map_or((part, ""), |name| (name, "/"));
        let piece = |c| match inactive(c) {
            Some(special @ ('*' | '?' | '[' | ']')) => special.to_string(),
            other => globset::escape(&other.unwrap_or(c).to_string()),
        };
        let Ok(glob) = Glob::new(&name.chars().map(piece).collect::<String>()) else { return vec![plain(word)] };
        let matcher = glob.compile_matcher();
        let fits = |file: &String| (name.starts_with('.') || !file.starts_with('.')) && matcher.is_match(file);
        let within = |folder: String| {
            let files = cwd.join(&folder).read_dir().into_iter().flatten().flatten();
            let names = files.filter_map(|file| file.file_name().into_string().ok());
            names.filter(fits).map(move |file| format!("{folder}{file}{slash}"))
        };
        found = found.into_iter().flat_map(within).take(MOST_WORDS).collect();
    }
    if found.len() == MOST_WORDS {
        found.push(UNKNOWN.into());
    }
    if found.is_empty() { vec![plain(word)] } else { found }
}
