//! The keys by which a retry, and a further review of one request, are recognised.

use ring::hmac;
use serde::Serialize;
use serde_json::Value;

use super::{Write, diff::Step, ownership::Owned};
use crate::{
    domains::kubernetes::{Operation, index::Kind, json::Json},
    gate::text::hex,
};

pub struct Keys {
    pub digest: String,
    pub attempt: String,
    pub follows: Option<String>,
    pub landed: Vec<String>,
}

/// Keyed, because agents can read a digest and could otherwise test guesses at a secret value.
struct Hasher<'k> {
    key: &'k hmac::Key,
    bytes: Vec<u8>,
}

impl Hasher<'_> {
    fn add(&mut self, value: &impl Serialize) -> &mut Self {
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.bytes, value);
        self.bytes.push(b'\n');
        self
    }

    fn add_owned(&mut self, value: Owned<'_>) -> &mut Self {
        value.spell(&mut self.bytes);
        self
    }

    fn add_path(&mut self, path: &[Step<'_>], placed: bool) -> &mut Self {
        for (depth, step) in path.iter().enumerate() {
            match step {
                Step::Field(name) => self.add(name),
                Step::Item { key, item, position } => {
                    self.add(&(item.get(key), (placed && depth + 1 == path.len()).then_some(position)))
                }
            };
        }
        self
    }

    fn finish(&self) -> String {
        hex(&hmac::sign(self.key, &self.bytes).as_ref()[..16])
    }
}

impl Write<'_> {
    /// The name, or its stem if the server made up the rest.
    pub(super) fn chosen_name(&self) -> &str {
        const GENERATED: usize = 5;
        let (name, stem) = (self.review.name, self.review.new.at("metadata.generateName").str());
        let generated = name
            .len()
            .checked_sub(GENERATED)
            .and_then(|end| name.get(..end))
            .is_some_and(|start| !stem.is_empty() && stem.starts_with(start));
        if self.creates() && generated { stem } else { name }
    }

    /// Without the label that repeats its name, which counts as the sender's unless the name was generated.
    fn sent_namespace(&self) -> Value {
        let mut object = self.sent_object();
        let labels = &mut object["metadata"]["labels"];
        let mut kept = labels.as_object().cloned().unwrap_or_default();
        kept.remove("kubernetes.io/metadata.name");
        *labels = kept.into();
        object
    }

    /// `uid` is that of the existing target. Keys for repeated reviews are left empty in a dry run.
    pub(super) fn keys(&self, uid: &str) -> Keys {
        let review = &self.review;
        let start = || {
            let mut hasher = Hasher { key: self.context.digest_key, bytes: Vec::with_capacity(512) };
            hasher.add(&(
                review.operation as u8,
                review.group,
                review.resource,
                review.subresource,
                review.namespace,
                self.chosen_name(),
                uid,
            ));
            hasher
        };
        let (mut digest, own_changes) = (start(), self.own_changes());
        match (review.operation, review.subresource) {
            _ if let Some(content) = self.stable_content() => digest.add(&content),
            (Operation::Delete, _) | (Operation::Create, "eviction") => digest.add(&(self.orphans(), self.is_forced())),
            (Operation::Create, "") if self.kind == Kind::Namespace => digest.add(&self.sent_namespace()),
            (Operation::Create, "") if self.manager.fields.exists() => digest.add_owned(self.manager.whole(review.new)),
            (Operation::Create, "") => digest.add(&self.sent_object()),
            (Operation::Create, _) => digest.add(&(review.new.get("spec"), review.new.get("target"))),
            (Operation::Connect, _) => digest.add(&review.new),
            (Operation::Update, _) => own_changes.iter().fold(&mut digest, |digest, &(delta, to)| {
                let value = if delta.is_restart_stamp() { Owned::all(Json::default()) } else { to };
                digest.add_path(&delta.path, delta.to.exists()).add_owned(value)
            }),
        };
        let digest = digest.finish();
        let state = |after: bool| {
            let mut hasher = start();
            for &(delta, to) in &own_changes {
                hasher.add_path(&delta.path, false).add_owned(if after { to } else { Owned::all(delta.from) });
            }
            hasher.finish()
        };
        let mut keys = Keys { attempt: digest.clone(), digest, follows: None, landed: Vec::new() };
        match review.operation {
            _ if review.dry_run => keys.attempt.clear(),
            // An update can only be made again once its first field has been changed back, by whichever route.
            Operation::Update => {
                let first = own_changes.first().map(|(delta, _)| self.mark(uid, &delta.path, delta.to));
                keys.attempt = first.unwrap_or_default() + &state(true);
                keys.follows = Some(state(false));
                keys.landed = self.deltas.iter().map(|delta| self.mark(uid, &delta.path, delta.from)).collect();
            }
            Operation::Create if self.creates() => keys.attempt = start().add(&review.new.at("metadata.uid")).finish(),
            _ => {}
        }
        keys
    }

    /// Stands for one field of one object having this value. The server adds to a nested value, so only its presence counts.
    fn mark(&self, uid: &str, path: &[Step<'_>], value: Json<'_>) -> String {
        let mut hasher = Hasher { key: self.context.digest_key, bytes: Vec::with_capacity(128) };
        hasher.add(&uid).add_path(path, false).add(&(value.exists(), (value.size() == 0).then_some(value)));
        hasher.finish()[..12].to_owned()
    }
}
