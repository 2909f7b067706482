//! The operating-system user as the gate's person. No API server stamps their changes, so this does.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;

use super::Upkeep;
use crate::{
    engine::{Change, Records, Store, StoreError},
    gate::{
        Approval, ApprovalSpec, Authority, Choice, Decider, Freeze, FreezeSpec, Grant, GrantSpec, Grantor, Kind, Run,
        RunCommand, Stored, Undo, UndoSpec, Via,
    },
    store::{
        person::{Person, named_freeze, named_grant},
        sqlite::NOTICED_WITHIN,
    },
};

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct User {
    pub username: String,
    /// The records as this person reaches them.
    pub records: Records,
    via: Via,
    upkeep: Arc<Upkeep>,
}

fn missing<K: Kind>(name: &str) -> anyhow::Error {
    anyhow!("there is no {} {name}", K::KIND.to_lowercase())
}

/// Stores what `change` makes of the current record, unless it refuses.
async fn edit<K: Kind>(
    store: &Arc<dyn Store<K>>,
    name: &str,
    change: impl Fn(&mut Stored<K>) -> anyhow::Result<()> + Send + Sync,
) -> anyhow::Result<Stored<K>> {
    let mut result = Err(missing::<K>(name));
    let attempt = |record: &mut Stored<K>| {
        result = change(record).map(|()| record.clone());
        result.is_ok()
    };
    store.update(name, attempt).await?;
    result
}

impl User {
    pub fn new(upkeep: Arc<Upkeep>, via: Via) -> anyhow::Result<Self> {
        let username = whoami::fallible::username().context("cannot tell which user you are")?;
        let mut records = upkeep.home.records();
        records.undos = Arc::new(OwnUndos { store: records.undos.clone(), by: username.clone() });
        Ok(Self { username, records, via, upkeep })
    }

    /// Agents here have no credentials of their own, so a note or a withdrawal is taken to come from the one that asked.
    async fn stamp(&self, name: &str, fields: Fields<'_>) -> anyhow::Result<Approval> {
        let change = |request: &mut Approval| {
            let who = match fields.choice {
                Some(Choice::Approved | Choice::Denied) => {
                    Decider { username: &self.username, groups: &[], authority: Authority::General }
                }
                _ => Decider { username: &request.spec.actor.username, groups: &[], authority: Authority::Agent },
            };
            let edited = ApprovalSpec {
                decision: fields.choice.map(|choice| format!("{choice:?}")),
                reason: fields.reason.map(String::from),
                via: Some(self.via),
                note: fields.note.map(String::from).or_else(|| request.spec.note.clone()),
                ..request.spec.clone()
            };
            request.spec = request.stamp(edited, &who, Timestamp::now())?;
            anyhow::Ok(())
        };
        edit::<ApprovalSpec>(&self.records.approvals, name, change).await
    }

    fn stamped_grant(&self, spec: GrantSpec) -> anyhow::Result<Grant> {
        let by = Grantor { username: self.username.clone(), groups: vec![] };
        Ok(named_grant(spec.stamped(by, Timestamp::now()).map_err(anyhow::Error::msg)?))
    }

    /// Trouble with the ledger file must not stand between a person and the controls.
    async fn tidy(&self) {
        if let Err(error) = self.upkeep.tidy().await {
            eprintln!("warning: the ledger file is behind: {error:#}");
        }
    }

    /// Returns once a change is in force in the other processes too, and in the ledger.
    async fn publish(&self) {
        tokio::time::sleep(NOTICED_WITHIN).await;
        self.tidy().await;
    }

    async fn remove<K: Kind>(&self, store: &Arc<dyn Store<K>>, name: &str) -> anyhow::Result<()> {
        store.get(name).await?.ok_or_else(|| missing::<K>(name))?;
        store.delete(name).await?;
        self.publish().await;
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Fields<'a> {
    choice: Option<Choice>,
    reason: Option<&'a str>,
    note: Option<&'a str>,
}

#[async_trait]
impl Person for User {
    async fn decide(&self, name: &str, choice: Choice, reason: Option<&str>) -> anyhow::Result<Approval> {
        let decided = self.stamp(name, Fields { choice: Some(choice), reason, note: None }).await?;
        if choice != Choice::Approved {
            self.upkeep.advance(name).await;
        }
        Ok(decided)
    }

    async fn note(&self, name: &str, text: &str) -> anyhow::Result<Approval> {
        self.stamp(name, Fields { note: Some(text), ..Fields::default() }).await
    }

    /// Does the settling itself, since no other process need be running. It never leaves an act half done.
    async fn settled(&self, request: Approval, patience: Duration) -> anyhow::Result<Approval> {
        let (name, started) = (&request.name, tokio::time::Instant::now());
        loop {
            self.upkeep.advance(name).await;
            let found = self.records.approvals.get(name).await?;
            let current = found.with_context(|| format!("pendingapproval/{name} was removed"))?;
            if current.status.is_settled() || started.elapsed() >= patience {
                return Ok(current);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn command(&self, agent: &str, command: RunCommand) -> anyhow::Result<Run> {
        // A stop that no process has journaled would leave no trace once it is lifted.
        self.tidy().await;
        let obey = |run: &mut Run| run.obey(command, &self.username).map_err(anyhow::Error::msg);
        let run = edit::<crate::gate::RunSpec>(&self.records.runs, &Run::name_for(agent), obey).await?;
        self.publish().await;
        Ok(run)
    }

    async fn freeze(&self, spec: FreezeSpec) -> anyhow::Result<Freeze> {
        let mut freeze = named_freeze(spec.stamped(&self.username));
        self.records.freezes.create(&mut freeze).await?;
        self.publish().await;
        Ok(freeze)
    }

    async fn unfreeze(&self, name: &str) -> anyhow::Result<()> {
        self.remove(&self.records.freezes, name).await
    }

    async fn grant(&self, spec: GrantSpec) -> anyhow::Result<Grant> {
        let mut grant = self.stamped_grant(spec)?;
        self.records.grants.create(&mut grant).await?;
        self.publish().await;
        Ok(grant)
    }

    async fn rehearse_grant(&self, spec: GrantSpec) -> anyhow::Result<()> {
        self.stamped_grant(spec).map(drop)
    }

    async fn revoke(&self, name: &str) -> anyhow::Result<()> {
        self.remove(&self.records.grants, name).await
    }
}

/// The records of undos, stamped as they are written.
struct OwnUndos {
    store: Arc<dyn Store<UndoSpec>>,
    by: String,
}

#[async_trait]
impl Store<UndoSpec> for OwnUndos {
    async fn get(&self, name: &str) -> Result<Option<Undo>, StoreError> {
        self.store.get(name).await
    }

    async fn create(&self, undo: &mut Undo) -> Result<(), StoreError> {
        *undo = undo.clone().begun(&self.by, Timestamp::now()).map_err(StoreError::Failed)?;
        self.store.create(undo).await
    }

    async fn swap(&self, undo: &mut Undo) -> Result<(), StoreError> {
        let stored = self.store.get(&undo.name).await?.filter(|stored| stored.version == undo.version);
        let status = stored.ok_or(StoreError::Conflict)?.continued(undo.clone(), &self.by, Timestamp::now());
        undo.status = status.map_err(StoreError::Failed)?;
        self.store.swap(undo).await
    }

    async fn list(&self) -> Result<Vec<Undo>, StoreError> {
        self.store.list().await
    }

    async fn list_where(&self, field: &str, value: &str) -> Result<Vec<Undo>, StoreError> {
        self.store.list_where(field, value).await
    }

    fn watch(&self) -> BoxStream<'static, Change<Undo>> {
        self.store.watch()
    }

    async fn delete(&self, _: &str) -> Result<(), StoreError> {
        Err(StoreError::Failed("the gate removes the record of an undo itself".into()))
    }
}
