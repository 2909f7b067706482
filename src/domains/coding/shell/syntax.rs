//! Walks tree-sitter's parse of a script, and runs each command that it meets.

use tree_sitter::{Node, Parser};

use super::{Shell, expand};
use crate::domains::coding::{UNKNOWN, files::Access};

const LONGEST_SCRIPT: usize = 2 << 20;
const DEEPEST: usize = 400;
/// A script within a script is parsed afresh, and so counts for many levels.
const SCRIPT_DEPTH: usize = 40;

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub fn text<'s>(node: Node<'_>, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// A command's redirections.
#[derive(Default)]
struct Streams<'t> {
    input: Option<String>,
    /// Each file, and whether it is appended to.
    outputs: Vec<(String, bool)>,
    /// The grammar files words and statements that follow a redirection under it.
    words: Vec<String>,
    statements: Vec<Node<'t>>,
}

impl Shell<'_, '_> {
    pub(super) fn script(&mut self, source: &str) {
        if source.len() > LONGEST_SCRIPT {
            return self.found.unclear("shell", "the command is longer than 2 MiB");
        }
        self.deeper(SCRIPT_DEPTH, |shell| {
            let mut parser = Parser::new();
            let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok();
            let tree = ready.and_then(|()| parser.parse(source, None));
            if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
                shell.found.unclear("shell", "the command does not parse");
            }
            // What did parse may still be something to deny.
            tree.iter().for_each(|tree| shell.visit(tree.root_node(), source));
        });
    }

    pub(super) fn deeper(&mut self, levels: usize, run: impl FnOnce(&mut Self)) {
        if self.depth + levels > DEEPEST {
            return self.found.unclear("shell", "the command is nested too deeply");
        }
        self.depth += levels;
        run(self);
        self.depth -= levels;
    }

    pub(super) fn visit(&mut self, node: Node<'_>, source: &str) {
        self.deeper(1, |shell| shell.statement(node, source, vec![]));
    }

    pub(super) fn visit_children(&mut self, node: Node<'_>, source: &str) {
        children(node).into_iter().filter(Node::is_named).for_each(|child| self.visit(child, source));
    }

    fn statement<'t>(&mut self, node: Node<'t>, source: &str, mut redirects: Vec<Node<'t>>) {
        match node.kind() {
            "command" => return self.command(node, source, redirects),
            "redirected_statement" | "list" | "pipeline" | "negated_command" => {
                // The grammar hangs a redirection on a whole list, where the shell gives it to the last command.
                let named = children(node).into_iter().filter(Node::is_named);
                let (own, mut parts): (Vec<_>, Vec<_>) = named.partition(|part| part.kind().ends_with("_redirect"));
                redirects.splice(..0, own);
                if let Some(last) = parts.pop() {
                    parts.into_iter().for_each(|part| self.visit(part, source));
                    return self.deeper(1, |shell| shell.statement(last, source, redirects));
                }
            }
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => redirects.push(node),
            "subshell" | "command_substitution" | "process_substitution" => {
                if text(node, source).starts_with('`') && text(node, source).contains("\\`") {
                    self.found.unclear("shell", "it nests backquotes");
                }
                self.in_subshell(|shell| shell.visit_children(node, source));
            }
            "variable_assignment" => {
                let (name, value) = self.assignment(node, source);
                // Unless it is exported, a program may or may not see it.
                self.identity_changed |= name == "KUBECONFIG";
                self.assign(name, value);
            }
            "declaration_command" | "unset_command" => self.declaration(node, source),
            "for_statement" => {
                let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
                let words = self.words(&values, source);
                words.iter().for_each(|word| self.touch(word, Access::Read));
                if let Some(variable) = node.child_by_field_name("variable") {
                    self.assign(text(variable, source), UNKNOWN.into());
                }
                node.child_by_field_name("body").into_iter().for_each(|body| self.visit(body, source));
            }
            "word" | "regex" | "string_content" | "extglob_pattern" => drop(self.unescape(text(node, source), None)),
            _ => self.visit_children(node, source),
        }
        let streams = self.streams(&redirects, source);
        self.finish(streams, None, source);
    }

    fn assignment<'s>(&mut self, node: Node<'_>, source: &'s str) -> (&'s str, String) {
        let name = node.child_by_field_name("name").map_or("", |name| text(name, source));
        let marked = node.child_by_field_name("value").map(|value| self.marked(value, source)).unwrap_or_default();
        let appends = children(node).iter().any(|child| child.kind() == "+=");
        (name, if appends { UNKNOWN.into() } else { expand::plain(&expand::tilde(&marked, &self.variable("HOME"))) })
    }

    fn declaration(&mut self, node: Node<'_>, source: &str) {
        for child in children(node).into_iter().filter(Node::is_named) {
            match child.kind() {
                "variable_assignment" => {
                    let (name, value) = self.assignment(child, source);
                    self.assign(name, value);
                }
                "variable_name" if node.kind() == "unset_command" => self.assign(text(child, source), UNKNOWN.into()),
                _ => self.visit(child, source),
            }
        }
    }

    fn command<'t>(&mut self, node: Node<'t>, source: &str, mut redirects: Vec<Node<'t>>) {
        let (mut pieces, mut assigned) = (vec![], vec![]);
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => assigned.push(self.assignment(child, source)),
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                _ => pieces.push(child),
            }
        }
        let mut words = self.words(&pieces, source);
        let mut streams = self.streams(&redirects, source);
        words.append(&mut streams.words);
        let input = streams.input.as_deref();
        if assigned.is_empty() {
            self.run(&words, input);
        } else {
            self.in_subshell(|shell| {
                shell.scope.variables.extend(assigned.into_iter().map(|(name, value)| (name.to_owned(), value)));
                shell.run(&words, input);
            });
        }
        let printed = match words.split_first().map(|(program, rest)| (program.as_str(), rest)) {
            Some(("cat", [])) => streams.input.clone(),
            Some(("echo", rest)) if !rest.iter().any(|word| word.starts_with('-') || word.contains('\\')) => {
                Some(rest.join(" ") + "\n")
            }
            _ => None,
        };
        self.finish(streams, printed.as_deref(), source);
    }

    fn streams<'t>(&mut self, redirects: &[Node<'t>], source: &str) -> Streams<'t> {
        let mut streams = Streams::default();
        redirects.iter().for_each(|redirect| self.redirect(*redirect, source, &mut streams));
        streams
    }

    fn redirect<'t>(&mut self, node: Node<'t>, source: &str, streams: &mut Streams<'t>) {
        let parts = children(node).into_iter().filter(|part| part.kind() != "file_descriptor");
        let (parts, signs): (Vec<_>, Vec<_>) = parts.partition(Node::is_named);
        if node.kind() == "heredoc_redirect" {
            return self.here_document(node, &parts, source, streams);
        }
        let (sign, mut words) = (signs.first().map_or("", |sign| sign.kind()), self.words(&parts, source).into_iter());
        // `>&-` closes a stream, and names no file.
        match if sign.ends_with('-') { None } else { words.next() } {
            Some(word) if sign == "<<<" => streams.input = Some(word),
            Some(word) if word.starts_with("/dev/tcp/") || word.starts_with("/dev/udp/") => {
                self.found.egress("connects to", &word["/dev/tcp/".len()..]);
            }
            Some(word) if sign.contains('>') => streams.outputs.push((word, sign.contains(">>"))),
            Some(word) => self.touch(&word, Access::Read),
            None => {}
        }
        streams.words.extend(words);
    }

    fn here_document<'t>(&mut self, node: Node<'t>, parts: &[Node<'t>], source: &str, streams: &mut Streams<'t>) {
        let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).collect();
        streams.words.extend(self.words(&arguments, source));
        let mut is_literal = false;
        for part in parts.iter().copied().filter(|part| !arguments.contains(part)) {
            match part.kind() {
                "heredoc_start" => is_literal = text(part, source).contains(['\'', '"', '\\']),
                "heredoc_body" if is_literal => streams.input = Some(text(part, source).to_owned()),
                "heredoc_body" => streams.input = Some(self.interpolated(part, part.byte_range(), source)),
                "heredoc_end" => {}
                "file_redirect" | "herestring_redirect" => self.redirect(part, source, streams),
                _ => streams.statements.push(part),
            }
        }
    }

    fn finish(&mut self, streams: Streams<'_>, printed: Option<&str>, source: &str) {
        for (file, appends) in &streams.outputs {
            let access = printed.map_or(Access::Change, if *appends { Access::Append } else { Access::Write });
            self.touch(file, access);
        }
        streams.statements.into_iter().for_each(|statement| self.visit(statement, source));
    }
}
