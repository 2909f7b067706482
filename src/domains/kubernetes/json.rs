//! A cursor over parsed JSON that allocates nothing, and on which a missing field is just another value.

use std::{cell::RefCell, hash::BuildHasher, sync::LazyLock};

use foldhash::HashMap;
use serde::{Serialize, Serializer};
use simd_json::{Buffers, Node, StaticNode, Tape};

/// Nesting beyond this is refused. Real objects stay under 40, and large CRD schemas under 80.
pub const DEEPEST: usize = 110;
/// A thread keeps its parser's buffers between documents up to this size.
const KEPT_BUFFER: usize = 256 << 10;
/// Past this many fields, repeated look-ups go through a hash table.
pub const SCANNED: usize = 24;

pub struct Document<'a>(Tape<'a>);

impl<'a> Document<'a> {
    /// How many spare bytes of capacity save `parse` from moving the text.
    pub const PADDING: usize = simd_json::INPUT_PADDING;

    /// Parses in place: `text` is padded, and its strings are unescaped where they stand.
    pub fn parse(text: &'a mut Vec<u8>) -> Result<Self, simd_json::Error> {
        thread_local!(static BUFFERS: RefCell<Buffers> = RefCell::new(Buffers::with_max_depth(0, DEEPEST)));
        let (length, mut tape) = (text.len(), Tape::null());
        text.resize(length + Self::PADDING, b' ');
        if length > KEPT_BUFFER {
            simd_json::fill_tape_padded(text, length, &mut Buffers::with_max_depth(0, DEEPEST), &mut tape)?;
        } else {
            BUFFERS.with_borrow_mut(|buffers| simd_json::fill_tape_padded(text, length, buffers, &mut tape))?;
        }
        Ok(Self(tape))
    }

    pub fn root(&self) -> Json<'_> {
        Json(&self.0.0)
    }
}

/// One value: its own node, then all of its descendants'. No nodes at all mean absent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Json<'a>(&'a [Node<'a>]);

impl<'a> Json<'a> {
    pub const ZERO: Self = Self(&[Node::Static(StaticNode::U64(0))]);

    /// The first value in `nodes`, and what follows it.
    fn split(nodes: &'a [Node<'a>]) -> Option<(Self, &'a [Node<'a>])> {
        let size = match nodes.first()? {
            Node::Object { count, .. } | Node::Array { count, .. } => count + 1,
            _ => 1,
        };
        nodes.split_at_checked(size).map(|(value, rest)| (Self(value), rest))
    }

    /// Neither absent nor null.
    pub fn exists(self) -> bool {
        !matches!(self.0.first(), None | Some(Node::Static(StaticNode::Null)))
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    /// The same place in the same document.
    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }

    pub fn is_object(self) -> bool {
        matches!(self.0.first(), Some(Node::Object { .. }))
    }

    pub fn is_array(self) -> bool {
        matches!(self.0.first(), Some(Node::Array { .. }))
    }

    /// How many fields or items it has.
    pub fn size(self) -> usize {
        match self.0.first() {
            Some(Node::Object { len, .. } | Node::Array { len, .. }) => *len,
            _ => 0,
        }
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        let mut rest = if self.is_object() { &self.0[1..] } else { &[] };
        std::iter::from_fn(move || {
            let (Node::String(key), after) = rest.split_first()? else { return None };
            let (value, after) = Self::split(after)?;
            rest = after;
            Some((*key, value))
        })
    }

    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        let mut rest = if self.is_array() { &self.0[1..] } else { &[] };
        std::iter::from_fn(move || {
            let (item, after) = Self::split(rest)?;
            rest = after;
            Some(item)
        })
    }

    pub fn strings(self) -> impl Iterator<Item = &'a str> + Clone {
        self.items().map(Self::str)
    }

    pub fn get(self, key: &str) -> Self {
        self.fields().find(|(name, _)| *name == key).map_or(Self::default(), |(_, value)| value)
    }

    /// The value at a path of keys joined by dots.
    pub fn at(self, path: &str) -> Self {
        // A set of one character is searched for in place, which beats a call to memchr on text this short.
        path.split(['.']).fold(self, Self::get)
    }

    /// `get`, at a cost that stays flat when it is called for each of many fields.
    pub fn lookup(self) -> impl Fn(&str) -> Self {
        let table: Option<HashMap<_, _>> = (self.size() > SCANNED).then(|| self.fields().collect());
        move |key| table.as_ref().map_or_else(|| self.get(key), |table| table.get(key).copied().unwrap_or_default())
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self.0.first() {
            Some(Node::String(text)) => Some(text),
            _ => None,
        }
    }

    /// The string, or an empty one.
    pub fn str(self) -> &'a str {
        self.as_str().unwrap_or_default()
    }

    /// The number, if it is a whole one and not negative.
    pub fn count(self) -> Option<u64> {
        match self.0.first()? {
            Node::Static(StaticNode::U64(n)) => Some(*n),
            Node::Static(StaticNode::I64(n)) => u64::try_from(*n).ok(),
            _ => None,
        }
    }

    pub fn is_true(self) -> bool {
        matches!(self.0.first(), Some(Node::Static(StaticNode::Bool(true))))
    }

    /// A string as it is, and anything else as JSON.
    pub fn text(self) -> std::borrow::Cow<'a, str> {
        self.as_str().map_or_else(|| serde_json::to_string(&self).unwrap_or_default().into(), Into::into)
    }

    pub fn to_value(self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Equal within this process for equal values, whatever their key order, leaving out nulls and `ignored` keys.
    pub fn fingerprint(self, ignored: &[&str]) -> u64 {
        static HASHER: LazyLock<std::hash::RandomState> = LazyLock::new(Default::default);
        match self.0.first() {
            Some(Node::Object { .. }) => {
                let kept = self.fields().filter(|(key, value)| value.exists() && !ignored.contains(key));
                kept.map(|(key, value)| HASHER.hash_one((key, value.fingerprint(ignored)))).fold(0, u64::wrapping_add)
            }
            Some(Node::Array { .. }) => {
                self.items().fold(1, |so_far, item| HASHER.hash_one((so_far, item.fingerprint(ignored))))
            }
            _ => HASHER.hash_one(self.text()),
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0.first() {
            Some(Node::Object { .. }) => out.collect_map(self.fields()),
            Some(Node::Array { .. }) => out.collect_seq(self.items()),
            Some(Node::String(text)) => out.serialize_str(text),
            Some(Node::Static(StaticNode::Bool(flag))) => out.serialize_bool(*flag),
            Some(Node::Static(StaticNode::I64(n))) => out.serialize_i64(*n),
            Some(Node::Static(StaticNode::U64(n))) => out.serialize_u64(*n),
            Some(Node::Static(StaticNode::F64(n))) => out.serialize_f64(*n),
            Some(Node::Static(StaticNode::Null)) | None => out.serialize_unit(),
        }
    }
}
