//! Turns syntax into the words that a program would be given.

use std::ops::Range;

use tree_sitter::Node;

use super::{
    Shell,
    expand::{self, active},
    syntax::{children, text},
};
use crate::domains::coding::UNKNOWN;

const EXPANSIONS: [&str; 4] = ["simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"];

impl Shell<'_, '_> {
    pub(super) fn words(&mut self, nodes: &[Node<'_>], source: &str) -> Vec<String> {
        let (mut marked, mut end) = (Vec::<String>::new(), None);
        for node in nodes {
            let piece = self.marked(*node, source);
            // To the grammar a continued line is a space. To the shell it is nothing.
            let gap = end.and_then(|end| source.get(end..node.start_byte()));
            match marked.last_mut().filter(|_| gap.is_some_and(|gap| gap.replace("\\\n", "").is_empty())) {
                Some(last) => *last += &piece,
                None => marked.push(piece),
            }
            end = Some(node.end_byte());
        }
        let home = self.variable("HOME");
        marked.iter().flat_map(|word| expand::words(word, &home, &self.scope.cwd)).collect()
    }

    /// A word without its quotes, in which the characters that the shell would still act on are marked.
    pub(super) fn marked(&mut self, node: Node<'_>, source: &str) -> String {
        let (written, Range { start, end }) = (text(node, source), node.byte_range());
        let inner = |opening: usize| written.get(opening..written.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => inner(1).to_owned(),
            "ansi_c_string" => {
                let known = inner(2).replace("\\n", "\n").replace("\\t", "\t");
                if known.contains('\\') { UNKNOWN.into() } else { known }
            }
            "string" => self.interpolated(node, start + 1..end.saturating_sub(1), source),
            "command_name" | "concatenation" => {
                children(node).into_iter().map(|part| self.marked(part, source)).collect()
            }
            "translated_string" => children(node).pop().map(|part| self.marked(part, source)).unwrap_or_default(),
            kind if EXPANSIONS.contains(&kind) => {
                let mark = |c: char| match c {
                    ' ' | '\t' | '\n' => active(' '),
                    '*' | '?' | '[' | ']' => active(c),
                    _ => c,
                };
                self.expansion(node, source).chars().map(mark).collect()
            }
            _ if node.child_count() == 0 => self.unescape(written, None),
            _ => {
                self.visit(node, source);
                UNKNOWN.into()
            }
        }
    }

    fn expansion(&mut self, node: Node<'_>, source: &str) -> String {
        let written = text(node, source).trim();
        let name = written.trim_start_matches(['$', '{']).trim_end_matches('}');
        if written == "$(pwd)" {
            return self.variable("PWD");
        }
        if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return self.variable(name);
        }
        self.visit(node, source);
        UNKNOWN.into()
    }

    /// The text in `range` of a quoted string or a here-document, with its expansions filled in.
    pub(super) fn interpolated(&mut self, node: Node<'_>, range: Range<usize>, source: &str) -> String {
        let escaped = Some(if node.kind() == "string" { "$`\\\"" } else { "$`\\" });
        let (mut value, mut from) = (String::new(), range.start);
        for part in children(node).into_iter().filter(|part| EXPANSIONS.contains(&part.kind())) {
            // The grammar counts the spaces before an expansion as part of it.
            let start = part.end_byte() - text(part, source).trim_start().len();
            value += &self.unescape(source.get(from..start).unwrap_or_default(), escaped);
            value += &self.expansion(part, source);
            from = part.end_byte();
        }
        value + &self.unescape(source.get(from..range.end).unwrap_or_default(), escaped)
    }

    /// Text in which the grammar saw no expansion. `escaped` lists what a backslash escapes, if this is within quotes.
    pub(super) fn unescape(&mut self, written: &str, escaped: Option<&str>) -> String {
        let (mut value, mut rest, mut hides_command) = (String::new(), written.chars().peekable(), false);
        while let Some(c) = rest.next() {
            match (c, rest.peek().copied()) {
                ('\\', Some('\n')) => drop(rest.next()),
                ('\\', Some(next)) if escaped.is_none_or(|escaped| escaped.contains(next)) => value.extend(rest.next()),
                ('`', _) | ('$', Some('(')) => hides_command = true,
                ('*' | '?' | '[' | ']' | '{' | '}' | ',' | '~', _) if escaped.is_none() => value.push(active(c)),
                _ => value.push(c),
            }
        }
        if hides_command {
            self.found.unclear("shell", "it has a substitution where the parser reads none");
        }
        value
    }
}
