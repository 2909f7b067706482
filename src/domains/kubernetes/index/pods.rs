//! A namespace's pods, in groups that have the same labels and use the same things.
//! A question looks at groups, and only at the pods of those that fit.

use std::{collections::BTreeSet, hash::BuildHasher, sync::Arc};

use foldhash::HashMap;

use super::{
    Lines, Object, Selector,
    compact::{Members, leave},
};

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Group {
    labels: Lines,
    uses: Lines,
}

impl Group {
    fn of(object: &Object) -> Option<Arc<Self>> {
        Some(Arc::new(Self { labels: object.labels.clone(), uses: object.pod()?.uses.clone() }))
    }
}

#[derive(Default)]
pub struct Pods {
    groups: HashMap<Arc<Group>, Members>,
    /// Each group, under the code of each of its selective labels. `None` only ever starts a range.
    labelled: BTreeSet<(u64, Option<Arc<Group>>)>,
}

/// Labels that share a code cost a look at more groups, and change no answer.
fn codes(labels: &Lines) -> impl Iterator<Item = u64> {
    labels.selective().map(|label| foldhash::quality::FixedState::default().hash_one(label))
}

impl Pods {
    /// Does nothing with an object of another kind.
    pub fn insert(&mut self, pod: &Arc<Object>) {
        let Some(group) = Group::of(pod) else { return };
        let members = self.groups.entry(group.clone()).or_default();
        if members.is_empty() {
            self.labelled.extend(codes(&pod.labels).map(|code| (code, Some(group.clone()))));
        }
        members.insert(pod);
    }

    pub fn remove(&mut self, pod: &Object) {
        if let Some(group) = Group::of(pod).filter(|group| leave(&mut self.groups, group, pod.uid)) {
            for code in codes(&pod.labels) {
                self.labelled.remove(&(code, Some(group.clone())));
            }
        }
    }

    /// How many groups there are, and how many labels they have between them.
    #[cfg(test)]
    pub fn size(&self) -> (usize, usize) {
        (self.groups.len(), self.labelled.len())
    }

    /// The groups that have the rarest of these labels, at the cost of counting only that far.
    fn having_rarest<'a>(&'a self, labels: &Lines) -> Option<impl Iterator<Item = &'a Arc<Group>> + use<'a>> {
        let having = move |code: u64| {
            self.labelled
                .range((code, None)..)
                .map_while(move |(found, group)| group.as_ref().filter(|_| *found == code))
        };
        let mut runners: Vec<_> = codes(labels).map(|code| (code, having(code))).collect();
        while runners.len() > 1 {
            if let Some(rarest) = runners.iter_mut().find_map(|(code, groups)| groups.next().is_none().then_some(*code))
            {
                return Some(having(rarest));
            }
        }
        runners.pop().map(|(_, groups)| groups)
    }

    pub fn selected<'a, 's>(&'a self, selector: &'s Selector) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        let narrowed = self.having_rarest(&selector.equal);
        let all = narrowed.is_none().then(|| self.groups.keys());
        let candidates = narrowed.into_iter().flatten().chain(all.into_iter().flatten());
        candidates
            .filter(|group| selector.matches(&group.labels))
            .filter_map(|group| self.groups.get(group))
            .flat_map(Members::objects)
    }

    pub fn using<'a>(&'a self, key: &'a str, name: &'a str) -> impl Iterator<Item = &'a Object> {
        self.groups
            .iter()
            .filter(move |(group, _)| group.uses.has(key, name))
            .flat_map(|(_, members)| members.objects())
    }
}
