//! Regular expressions, in Go's dialect.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};

use super::{Context, Fault, MAX_VALUE, Outcome, Term, bounded, integer};

/// Patterns can come from the input, so the cache must not grow without end.
const MAX_CACHED: usize = 32;
/// Go may read a pattern that fails here for any other reason.
const BAD_IN_GO_TOO: [&str; 3] = ["unclosed group", "unopened group", "unclosed character class"];

#[derive(Default)]
pub struct Cache(HashMap<String, Regex>);

impl Cache {
    fn compile(&mut self, pattern: &str) -> Outcome<&Regex> {
        if !self.0.contains_key(pattern) {
            let built = RegexBuilder::new(&translate(pattern)?).size_limit(MAX_VALUE).build();
            let regex = built.map_err(|error| match error {
                regex::Error::Syntax(why) if BAD_IN_GO_TOO.iter().any(|fault| why.ends_with(fault)) => Fault::Undefined,
                regex::Error::Syntax(_) => Fault::Unsupported("this pattern's syntax"),
                _ => Fault::TooLarge,
            })?;
            if self.0.len() == MAX_CACHED {
                self.0.clear();
            }
            self.0.insert(pattern.into(), regex);
        }
        self.0.get(pattern).ok_or(Fault::Undefined)
    }
}

/// Rewrites what the two dialects read differently: Go's classes are ASCII, and it takes more
/// punctuation literally.
fn translate(pattern: &str) -> Outcome<String> {
    let mut out = String::new();
    let mut chars = pattern.chars();
    let mut in_class = false;
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\\' => match chars.next().ok_or(Fault::Undefined)? {
                'd' => out.push_str("[0-9]"),
                'D' => out.push_str("[^0-9]"),
                'w' => out.push_str("[0-9A-Za-z_]"),
                'W' => out.push_str("[^0-9A-Za-z_]"),
                's' => out.push_str(r"[\t\n\f\r ]"),
                'S' => out.push_str(r"[^\t\n\f\r ]"),
                'b' => out.push_str(r"(?-u:\b)"),
                'B' => out.push_str(r"(?-u:\B)"),
                'p' | 'P' => return Err(Fault::Unsupported("a Unicode class")),
                'Q' => return Err(Fault::Unsupported(r"quoting with \Q")),
                '0'..='7' => return Err(Fault::Unsupported("an octal escape or a back-reference")),
                literal @ ('<' | '>') => out.push(literal),
                other => out.extend(['\\', other]),
            },
            '[' if !in_class => {
                in_class = true;
                // A bracket that comes first does not close the class.
                let opening = ["^]", "]"].into_iter().find(|start| rest.starts_with(start));
                out.push('[');
                out.extend(chars.by_ref().take(opening.map_or(0, str::len)));
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                out.push('[');
                out.extend(chars.by_ref().take_while(|&c| c != ']'));
                out.push(']');
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', c]),
            '{' if !out.ends_with(r"\x") && !is_repetition(rest) => out.push_str(r"\{"),
            _ => {
                in_class &= c != ']';
                out.push(c);
            }
        }
    }
    Ok(out)
}

fn is_repetition(after_brace: &str) -> bool {
    after_brace.starts_with(|c: char| c.is_ascii_digit())
        && after_brace.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}

pub fn find_n(context: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(pattern), Term::String(text), most] = args else { return Err(Fault::Undefined) };
    let most = usize::try_from(integer(most)?).unwrap_or(usize::MAX);
    let found = context.patterns.compile(pattern)?.find_iter(text).take(most);
    Ok(Term::Array(found.map(|found| found.as_str().into()).collect()))
}

pub fn replace(context: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text), Term::String(pattern), Term::String(template)] = args else {
        return Err(Fault::Undefined);
    };
    let references = template.matches('$').count();
    let (mut out, mut copied) = (String::new(), 0);
    for captures in context.patterns.compile(pattern)?.captures_iter(text) {
        let found = captures.get_match();
        bounded(out.len().saturating_add(found.len().saturating_mul(references)))?;
        out.push_str(&text[copied..found.start()]);
        captures.expand(template, &mut out);
        copied = found.end();
    }
    Ok(Term::String(out + &text[copied..]))
}

/// Unlike `Regex::split`, an empty match at either end makes no empty piece.
pub fn split(context: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(pattern), Term::String(text)] = args else { return Err(Fault::Undefined) };
    let regex = context.patterns.compile(pattern)?;
    if text.is_empty() && !pattern.is_empty() {
        return Ok(Term::Array(vec!["".into()]));
    }
    let mut pieces = Vec::new();
    let mut last = 0..0;
    for found in regex.find_iter(text) {
        if found.end() != 0 {
            pieces.push(text[last.end..found.start()].into());
        }
        last = found.range();
    }
    if last.start != text.len() {
        pieces.push(text[last.end..].into());
    }
    Ok(Term::Array(pieces))
}
