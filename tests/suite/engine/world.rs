//! An engine wired to the toy, with the acts of people and of time.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use blastgate::{engine::*, gate::*, policy::Module};
use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::toy::{BOT, Script, Toy, Write};
use crate::store::{Memory, in_memory};

/// Given a record's kind, says whether the store fails to write it.
type Outage = Arc<Mutex<Box<dyn FnMut(&str) -> bool + Send>>>;

pub struct World {
    pub records: Records,
    pub toy: Arc<Toy>,
    pub settler: Settler,
    outage: Outage,
    rules: Arc<ArcSwap<Rules>>,
    settings: Arc<ArcSwap<Settings>>,
}

fn rules(settings: &Value) -> Arc<Rules> {
    let settings = Arc::new(Settings::parse(&settings.to_string()).unwrap());
    Arc::new(Rules::new(settings, Module::embedded().unwrap()).unwrap())
}

fn table<K: Kind>(outage: &Outage, stamp: fn(&mut Stored<K>)) -> Arc<dyn Store<K>> {
    let outage = outage.clone();
    let admit = move |record: &mut Stored<K>| {
        stamp(record);
        if outage.lock()(K::KIND) { Err(StoreError::Failed("the store is down".into())) } else { Ok(()) }
    };
    Memory::with(Duration::ZERO, Box::new(admit))
}

/// Lets the watches, and any other task that waits for no clock, run their course.
pub async fn catch_up() {
    for _ in 0..50 {
        tokio::task::yield_now().await;
    }
}

pub fn from_now(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

fn aged<T: Serialize + DeserializeOwned>(part: &T, by: SignedDuration) -> T {
    fn shift(value: &mut Value, by: SignedDuration) {
        match value {
            Value::String(text) if let Ok(time) = text.parse::<Timestamp>() => *text = (time - by).to_string(),
            Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
            Value::Object(fields) => fields.values_mut().for_each(|field| shift(field, by)),
            _ => {}
        }
    }
    let mut value = json!(part);
    shift(&mut value, by);
    serde_json::from_value(value).unwrap()
}

async fn age<K: Kind>(store: &dyn Store<K>, by: SignedDuration) {
    for mut record in store.list().await.unwrap() {
        (record.spec, record.status) = (aged(&record.spec, by), aged(&record.status, by));
        store.swap(&mut record).await.unwrap();
    }
}

impl World {
    pub fn new(settings: Value) -> Self {
        let outage: Outage = Arc::new(Mutex::new(Box::new(|_| false)));
        let records = Records {
            entries: table(&outage, |_| ()),
            approvals: table(&outage, |_| ()),
            runs: table(&outage, |_| ()),
            freezes: table(&outage, |_| ()),
            grants: table(&outage, |_| ()),
            undos: table::<UndoSpec>(&outage, |undo| undo.spec.by = "ana".into()),
            ..in_memory()
        };
        let rules = Arc::new(ArcSwap::new(rules(&settings)));
        let settings = Arc::new(ArcSwap::new(rules.load().settings.clone()));
        let toy = Toy::new(Intake::start(records.clone(), rules.clone()));
        let settler = Settler::start(records.clone(), vec![toy.clone()], settings.clone());
        Self { records, toy, settler, outage, rules, settings }
    }

    pub fn plain() -> Self {
        Self::new(json!({}))
    }

    pub fn reconfigure(&self, settings: Value) {
        self.rules.store(rules(&settings));
        self.settings.store(self.rules.load().settings.clone());
    }

    pub fn replica(&self) -> Intake {
        Intake::start(self.records.clone(), self.rules.clone())
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.toy.script.lock()
    }

    pub fn fail_writes(&self, of_kind: impl FnMut(&str) -> bool + Send + 'static) {
        *self.outage.lock() = Box::new(of_kind);
    }

    /// The engine reads the real clock, so time passes by moving every stored moment back.
    pub async fn pass(&self, seconds: i64) {
        let (records, by) = (&self.records, SignedDuration::from_secs(seconds));
        age(&*records.entries, by).await;
        age(&*records.approvals, by).await;
        age(&*records.runs, by).await;
        age(&*records.freezes, by).await;
        age(&*records.grants, by).await;
        self.toy.intake.store(Arc::new(self.replica()));
        catch_up().await;
    }

    pub async fn try_submit(&self, write: &Write) -> Result<Answer, StoreError> {
        self.script().today.insert(write.assessment.action.digest.clone(), write.clone());
        catch_up().await;
        self.toy.intake.load_full().submit(write).await
    }

    pub async fn submit(&self, write: &Write) -> Answer {
        self.try_submit(write).await.unwrap()
    }

    /// Submits `write`, checks how it is answered, and returns its entry's name.
    pub async fn expect(&self, disposition: &str, write: &Write) -> String {
        let answer = self.submit(write).await;
        assert_eq!(answer.disposition.as_str(), disposition, "{answer:?}");
        answer.id.unwrap_or_default()
    }

    /// Submits `write` and returns the reason for which it is denied.
    pub async fn denial(&self, write: &Write) -> String {
        match self.submit(write).await.disposition {
            Disposition::Denied(reason) => reason,
            other => panic!("{} is {other:?}", write.assessment.action.summary),
        }
    }

    pub async fn preview(&self, write: &Write) -> Disposition {
        catch_up().await;
        self.toy.intake.load_full().preview(write).await.unwrap().disposition
    }

    pub async fn entry(&self, id: &str) -> Entry {
        self.records.entries.get(id).await.unwrap().unwrap()
    }

    pub async fn entries(&self) -> Vec<Entry> {
        self.records.entries.list().await.unwrap()
    }

    pub async fn approval(&self, id: &str) -> Approval {
        self.records.approvals.get(id).await.unwrap().unwrap()
    }

    pub async fn run(&self) -> Run {
        self.records.runs.get(&Run::name_for(BOT)).await.unwrap().unwrap()
    }

    pub async fn try_decide(&self, id: &str, username: &str, choice: &str) -> anyhow::Result<()> {
        let mut approval = self.records.approvals.get(id).await?.ok_or(StoreError::Conflict)?;
        let edited = ApprovalSpec { decision: Some(choice.into()), ..approval.spec.clone() };
        let who = Decider { username, groups: &[], authority: Authority::General };
        approval.spec = approval.stamp(edited, &who, Timestamp::now())?;
        Ok(self.records.approvals.swap(&mut approval).await?)
    }

    pub async fn decide(&self, id: &str, username: &str, choice: &str) {
        self.try_decide(id, username, choice).await.unwrap();
    }

    /// Parks `write`, and has ana approve it.
    pub async fn approved(&self, write: &Write) -> String {
        let id = self.expect("parked", write).await;
        self.decide(&id, "ana", "approve").await;
        id
    }

    pub async fn advance(&self, id: &str) -> Option<Timestamp> {
        catch_up().await;
        self.settler.advance(id, None).await.unwrap()
    }

    /// Advances the entry, and tells where that leaves it: its outcome and reason, or else its stage.
    pub async fn fate(&self, id: &str) -> String {
        self.advance(id).await;
        let status = self.entry(id).await.status;
        status
            .outcome
            .map_or(format!("{:?}", status.stage), |outcome| format!("{}: {}", outcome.as_str(), status.reason))
    }

    pub async fn freeze(&self, scope: &str) {
        let spec = FreezeSpec { scopes: vec![scope.into()], by: "ana".into(), ..FreezeSpec::default() };
        self.records.freezes.create(&mut Freeze::new(scope, spec, NoStatus {})).await.unwrap();
    }

    /// Lets the bot make `writes` writes anywhere, for an hour.
    pub async fn grant(&self, writes: u32) {
        let spec = GrantSpec {
            agent: BOT.into(),
            scopes: vec!["*".into()],
            expires_at: from_now(3600),
            writes,
            grantors: vec![Grantor { username: "ana".into(), groups: vec![] }],
            ..GrantSpec::default()
        };
        self.records.grants.create(&mut Grant::new("night", spec, NoStatus {})).await.unwrap();
    }

    /// One round of the steward.
    pub async fn tend(&self) {
        let steward = Steward::start(self.records.clone(), vec![self.toy.clone()], self.settings.clone());
        tokio::select! {
            () = steward.run() => panic!("the steward stopped"),
            () = catch_up() => {}
        }
    }
}
