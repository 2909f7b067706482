//! Go's `fmt.Sprintf`, for the three types that OPA hands to it.

use std::borrow::Cow;

use super::{Context, Fault, Outcome, Term, bounded};
use crate::policy::hex;

/// Rust's formatter panics on a precision above `u16::MAX`.
const MAX_WIDTH: usize = 10_000;
const MALFORMED_INDEX: Fault = Fault::Unsupported("a malformed argument index");

enum Argument<'a> {
    Int(i128),
    Float(f64),
    /// Booleans, null and collections too: OPA prints them first, so `%t` fits nothing.
    Text(Cow<'a, str>),
}

impl<'a> Argument<'a> {
    fn new(term: &'a Term) -> Self {
        match term {
            Term::String(text) => Self::Text(text.into()),
            Term::Number(number) => match (number.0.parse(), number.0.parse::<f64>()) {
                (Ok(int), _) => Self::Int(int),
                (_, Ok(float)) if float.is_finite() && number.0.contains(['.', 'e', 'E']) => Self::Float(float),
                _ => Self::Text(number.0.as_str().into()),
            },
            other => Self::Text(other.print(|text| quote(text, '"')).into()),
        }
    }

    /// How Go shows an argument that it has no use for.
    fn complaint(&self, spec: &Spec) -> Outcome<String> {
        let kind = match self {
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
        };
        Ok(format!("{kind}={}", spec.format('v', self)?))
    }
}

pub fn sprintf(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(format), Term::Array(terms)] = args else { return Err(Fault::Undefined) };
    let arguments: Vec<_> = terms.iter().map(Argument::new).collect();
    let mut out = String::new();
    let mut rest = format.as_str();
    let (mut next, mut reordered) = (0, false);
    while let Some((literal, directive)) = rest.split_once('%') {
        out.push_str(literal);
        rest = directive;
        let spec = Spec::parse(&mut rest)?;
        let mut chars = rest.chars();
        let verb = chars.next();
        rest = chars.as_str();
        reordered |= spec.index.is_some();
        match (verb, spec.index) {
            (None, _) => out.push_str("%!(NOVERB)"),
            (Some('%'), None) => out.push('%'),
            (Some('%'), Some(_)) => return Err(MALFORMED_INDEX),
            (Some(verb), Some(index)) if !(1..=arguments.len()).contains(&index) => {
                out.push_str(&format!("%!{verb}(BADINDEX)"));
            }
            (Some(verb), index) => {
                next = index.map_or(next, |index| index - 1);
                out.push_str(&match arguments.get(next) {
                    Some(argument) => spec.format(verb, argument)?,
                    None => format!("%!{verb}(MISSING)"),
                });
                next += 1;
            }
        }
        bounded(out.len())?;
    }
    out.push_str(rest);
    if !reordered && next < arguments.len() {
        let extra = arguments[next..].iter().map(|argument| argument.complaint(&Spec::default()));
        out.push_str(&format!("%!(EXTRA {})", extra.collect::<Outcome<Vec<_>>>()?.join(", ")));
    }
    Ok(Term::String(out))
}

/// What stands between `%` and the verb.
#[derive(Default)]
struct Spec<'a> {
    flags: &'a str,
    plus: bool,
    width: usize,
    precision: Option<usize>,
    index: Option<usize>,
}

impl<'a> Spec<'a> {
    fn parse(rest: &mut &'a str) -> Outcome<Self> {
        let flags = take(rest, |c| "+- 0".contains(c));
        let width = number(rest)?;
        // A dot at the very end is the verb.
        let precision = (*rest != "." && eat(rest, '.')).then(|| number(rest)).transpose()?;
        let index = eat(rest, '[').then(|| number(rest)).transpose()?;
        if index == Some(0)
            || index.is_some()
                && (!eat(rest, ']') || rest.starts_with(|c: char| c.is_ascii_digit() || ".[".contains(c)))
        {
            return Err(MALFORMED_INDEX);
        }
        if rest.starts_with(['#', '*', 'T', 'U', 'O']) {
            return Err(Fault::Unsupported("%#, %*, %T, %U or %O"));
        }
        // `%+v` asks for field names, not for a sign.
        let plus = flags.contains('+') && !rest.starts_with('v');
        Ok(Self { flags, plus, width, precision, index })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn format(&self, verb: char, argument: &Argument) -> Outcome<String> {
        let cased = |text: String| if verb.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text };
        Ok(match (verb, argument) {
            ('q', _) if self.plus => return Err(Fault::Unsupported("%+q")),
            ('v' | 'g' | 'G', Argument::Float(_)) if self.precision > Some(f64::DIGITS as usize) => {
                return Err(Fault::Unsupported("%g with more than 15 digits"));
            }
            ('b' | 'x' | 'X', Argument::Float(_)) => return Err(Fault::Unsupported("a float in binary or hex")),
            ('v' | 's', Argument::Text(text)) => self.pad("", self.cut(text), true),
            ('q', Argument::Text(text)) => self.pad("", &quote(self.cut(text), '"'), true),
            ('x' | 'X', Argument::Text(text)) => {
                let bytes = text.as_bytes().chunks(1).take(self.precision.unwrap_or(usize::MAX));
                let gap = if self.has(' ') { " " } else { "" };
                self.pad("", &cased(bytes.map(hex).collect::<Vec<_>>().join(gap)), true)
            }
            ('c' | 'q', &Argument::Int(code)) => {
                let c = u32::try_from(code).ok().and_then(char::from_u32);
                let text = c.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
                self.pad("", &if verb == 'q' { quote(&text, '\'') } else { text }, true)
            }
            ('v' | 'd' | 'b' | 'o' | 'x' | 'X', &Argument::Int(int)) => {
                let (size, least) = (int.unsigned_abs(), self.precision.unwrap_or(1));
                let digits = match verb {
                    _ if size == 0 && least == 0 => return Ok(self.pad("", "", false)),
                    'b' => format!("{size:0least$b}"),
                    'o' => format!("{size:0least$o}"),
                    'x' | 'X' => cased(format!("{size:0least$x}")),
                    _ => format!("{size:0least$}"),
                };
                self.pad(self.sign(int < 0), &digits, self.precision.is_none())
            }
            ('v' | 'f' | 'F' | 'e' | 'E' | 'g' | 'G', &Argument::Float(float)) => {
                let (size, places) = (float.abs(), self.precision.unwrap_or(6));
                let digits = match verb {
                    'f' | 'F' => format!("{size:.places$}"),
                    'e' | 'E' => scientific(&format!("{size:.places$e}")),
                    _ => general(size, self.precision),
                };
                self.pad(self.sign(float.is_sign_negative()), &cased(digits), true)
            }
            _ => format!("%!{verb}({})", argument.complaint(self)?),
        })
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.plus => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn cut<'t>(&self, text: &'t str) -> &'t str {
        let end = self.precision.and_then(|most| text.char_indices().nth(most));
        end.map_or(text, |(at, _)| &text[..at])
    }

    fn pad(&self, sign: &str, body: &str, zeros_allowed: bool) -> String {
        let gap = self.width.saturating_sub(sign.len() + body.chars().count());
        if self.has('-') {
            [sign, body, &" ".repeat(gap)].concat()
        } else if self.has('0') && zeros_allowed {
            [sign, &"0".repeat(gap), body].concat()
        } else {
            [&" ".repeat(gap), sign, body].concat()
        }
    }
}

fn eat(rest: &mut &str, wanted: char) -> bool {
    rest.strip_prefix(wanted).map(|tail| *rest = tail).is_some()
}

fn take<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let (head, tail) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = tail;
    head
}

fn number(rest: &mut &str) -> Outcome<usize> {
    match take(rest, |c| c.is_ascii_digit()) {
        "" => Ok(0),
        digits => {
            let number = digits.parse().ok().filter(|&n| n <= MAX_WIDTH);
            number.ok_or(Fault::Unsupported("a width or precision above 10000"))
        }
    }
}

fn split_exponent(text: &str) -> (&str, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    (mantissa, exponent.parse().unwrap_or(0))
}

/// Turns Rust's `1.5e7` into Go's `1.5e+07`.
fn scientific(text: &str) -> String {
    let (mantissa, exponent) = split_exponent(text);
    format!("{mantissa}e{exponent:+03}")
}

/// `%g`: scientific for large and small exponents, and never a trailing zero.
fn general(size: f64, precision: Option<usize>) -> String {
    let digits = precision.map(|digits| digits.max(1));
    let rounded = digits.and_then(|n| format!("{size:.*e}", n - 1).parse().ok()).unwrap_or(size);
    let shortest = format!("{rounded:e}");
    if (-4..digits.unwrap_or(6) as i32).contains(&split_exponent(&shortest).1) {
        rounded.to_string()
    } else {
        scientific(&shortest)
    }
}

/// Go's `strconv.Quote`.
fn quote(text: &str, mark: char) -> String {
    let mut out = String::from(mark);
    for c in text.chars() {
        match c {
            _ if c == mark || c == '\\' => out.extend(['\\', c]),
            '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            _ if c.is_ascii_control() => out.push_str(&format!("\\x{:02x}", c as u32)),
            _ if is_printable(c) => out.push(c),
            '\0'..='\u{ffff}' => out.push_str(&format!("\\u{:04x}", c as u32)),
            _ => out.push_str(&format!("\\U{:08x}", c as u32)),
        }
    }
    out.push(mark);
    out
}

/// Rust and Go agree on what is printable, but Rust shows its table only through `escape_debug`,
/// which also escapes a combining mark that comes first.
fn is_printable(c: char) -> bool {
    c.is_ascii() || format!(" {c}").escape_debug().count() == 2
}
