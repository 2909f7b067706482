//! What the journal watches. To journal another kind of record, make it `Chronicled` and list it in `each_kind_of_fact`.

use std::{collections::HashSet, sync::Arc};

use anyhow::bail;
use futures::{StreamExt, future::ready, stream::BoxStream};
use jiff::Timestamp;

use super::Site;
use crate::{
    engine::{Change, Records, Store},
    gate::{Entry, Kind, Stored},
    ledger::{Chronicled, Fact, Scribe},
};

/// Something seen in the store, to be shown to the scribe.
pub type Sighting = Box<dyn FnOnce(&mut Scribe, Timestamp) + Send>;
type Sightings = BoxStream<'static, Sighting>;

pub struct Sources {
    pub records: Records,
    pub site: Arc<dyn Site>,
}

/// How far to follow a store.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Listing,
    Forever,
}

impl Sources {
    pub fn facts(&self) -> Sightings {
        futures::stream::select_all(self.each_kind_of_fact(Reach::Forever)).boxed()
    }

    pub fn entries(&self) -> Sightings {
        self.entries_as_far_as(Reach::Forever)
    }

    /// Everything as it is now. It ends if the site's rules do.
    pub fn listing(&self) -> Sightings {
        let [rules, rest @ ..] = self.each_kind_of_fact(Reach::Listing);
        rules.chain(self.entries_as_far_as(Reach::Listing)).chain(futures::stream::iter(rest).flatten()).boxed()
    }

    fn each_kind_of_fact(&self, reach: Reach) -> [Sightings; 5] {
        [
            self.site.rules().map(sighting_of).boxed(),
            chronicle(&self.records.freezes, reach),
            chronicle(&self.records.grants, reach),
            chronicle(&self.records.runs, reach),
            chronicle(&self.records.undos, reach),
        ]
    }

    fn entries_as_far_as(&self, reach: Reach) -> Sightings {
        let seen = |entry: Entry, exists: bool| -> Sighting {
            Box::new(move |scribe, now| {
                scribe.entry(&entry);
                if !exists {
                    scribe.entry_gone(&entry.name, now);
                }
            })
        };
        follow(&self.records.entries, reach, |entry| entry.name.clone(), seen, Scribe::only_entries)
    }

    /// The name of every entry, without holding the entries themselves.
    pub async fn entry_names(&self) -> anyhow::Result<HashSet<String>> {
        let (mut changes, mut names) = (self.records.entries.watch(), HashSet::new());
        loop {
            match changes.next().await {
                Some(Change::Put(entry)) => _ = names.insert(entry.name),
                Some(Change::Synced) => return Ok(names),
                Some(Change::Lost(why)) => bail!("cannot list the entries: {why}"),
                Some(Change::Relisting | Change::Removed(_)) => {}
                None => bail!("the watch on entries ended"),
            }
        }
    }
}

fn sighting_of(fact: Fact) -> Sighting {
    Box::new(|scribe, now| scribe.fact(fact, now))
}

fn chronicle<K: Chronicled>(store: &Arc<dyn Store<K>>, reach: Reach) -> Sightings {
    let only = |scribe: &mut Scribe, live: &HashSet<String>, now| scribe.only_facts(K::PREFIX, K::ENDED, live, now);
    follow(store, reach, K::id, |record, exists| sighting_of(K::fact(&record, exists)), only)
}

/// Each record as it is put or removed, and after each listing the ids in it, which show what went unseen.
fn follow<K: Kind>(
    store: &Arc<dyn Store<K>>,
    reach: Reach,
    id: fn(&Stored<K>) -> String,
    seen: fn(Stored<K>, bool) -> Sighting,
    only: fn(&mut Scribe, &HashSet<String>, Timestamp),
) -> Sightings {
    let mut listed: Option<HashSet<String>> = None;
    let changes = futures::stream::unfold(Some(store.watch()), move |watch| async move {
        let mut watch = watch?;
        let change = watch.next().await?;
        let is_last = reach == Reach::Listing && matches!(change, Change::Synced | Change::Lost(_));
        Some((change, (!is_last).then_some(watch)))
    });
    let sightings = changes.filter_map(move |change| {
        ready(match change {
            Change::Relisting | Change::Lost(_) => {
                listed = Some(HashSet::new());
                None
            }
            Change::Put(record) => {
                if let Some(listed) = &mut listed {
                    listed.insert(id(&record));
                }
                Some(seen(record, true))
            }
            Change::Removed(record) => Some(seen(record, false)),
            Change::Synced => {
                listed.take().map(|live| -> Sighting { Box::new(move |scribe, now| only(scribe, &live, now)) })
            }
        })
    });
    sightings.boxed()
}
