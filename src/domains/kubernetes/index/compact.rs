//! What keeps the index small: values held once, and sets whose entries are a single pointer.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    hash::{Hash, Hasher},
    sync::Arc,
};

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::{Object, Uid};

pub trait Shared: Clone + Eq + Hash {
    fn holders(&self) -> usize;
}

impl Shared for ArcStr {
    fn holders(&self) -> usize {
        Self::strong_count(self).unwrap_or(1)
    }
}

impl<T: Eq + Hash> Shared for Arc<T> {
    fn holders(&self) -> usize {
        Self::strong_count(self)
    }
}

/// One copy of each distinct value.
pub struct Pool<T> {
    pub values: HashSet<T>,
    /// How many values there were when the unused ones were last dropped.
    in_use: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { values: HashSet::default(), in_use: 0 }
    }
}

impl<T: Shared> Pool<T> {
    /// Replaces `value` with the pool's copy.
    pub fn share(&mut self, value: &mut T) {
        match self.values.get(value) {
            Some(shared) => *value = shared.clone(),
            None => drop(self.values.insert(value.clone())),
        }
        if self.values.len() > self.in_use + self.in_use / 4 + 1024 {
            self.values.retain(|value| value.holders() > 1);
            self.in_use = self.values.len();
        }
    }
}

/// A set of objects, in order of uid. Most are so small that a hash table would be twice the size,
/// and even among 150,000 pods a newcomer moves about a megabyte at most.
#[derive(Default)]
pub struct Members(Vec<Arc<Object>>);

impl Members {
    fn find(&self, uid: Uid) -> Result<usize, usize> {
        self.0.binary_search_by_key(&uid, |member| member.uid)
    }

    pub fn insert(&mut self, object: &Arc<Object>) {
        let Err(at) = self.find(object.uid) else { return };
        if self.0.len() == self.0.capacity() {
            self.0.reserve_exact(self.0.len() / 4 + 2);
        }
        self.0.insert(at, object.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.0.iter().map(Arc::as_ref)
    }
}

/// Removes `uid` from a set of members, and the set if that empties it. Says whether it did.
pub fn leave<K: Eq + Hash>(sets: &mut HashMap<K, Members>, key: &K, uid: Uid) -> bool {
    let Some(members) = sets.get_mut(key) else { return false };
    if let Ok(at) = members.find(uid) {
        members.0.remove(at);
    }
    members.is_empty() && sets.remove(key).is_some()
}

pub struct ByUid(pub Arc<Object>);

impl Borrow<Uid> for ByUid {
    fn borrow(&self) -> &Uid {
        &self.0.uid
    }
}

impl Hash for ByUid {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.uid.hash(state);
    }
}

impl PartialEq for ByUid {
    fn eq(&self, other: &Self) -> bool {
        self.0.uid == other.0.uid
    }
}

impl Eq for ByUid {}

pub struct ByName(pub Arc<Object>);

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        &self.0.name
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.name.cmp(&other.0.name)
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Eq for ByName {}
