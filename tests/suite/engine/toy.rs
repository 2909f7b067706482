//! A domain of numbered things, which does what its script says.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use blastgate::{engine::*, gate::*};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const BOT: &str = "system:serviceaccount:agents:bot";

#[derive(Clone)]
pub struct Write {
    pub actor: Actor,
    pub assessment: Assessment,
    pub replays: Option<String>,
    pub reverse: Value,
    pub secret: bool,
}

/// Sets `scope/name`. The default policy asks about the scope `prod`, and allows any other.
pub fn set(path: &str, value: u64) -> Write {
    let (scope, name) = path.split_once('/').unwrap();
    let action = Action {
        domain: "toy".into(),
        verb: "set".into(),
        scope: scope.into(),
        target: Target { kind: "Thing".into(), namespace: scope.into(), name: name.into(), uid: String::new() },
        summary: format!("set {path} to {value}"),
        digest: format!("{path}={value}"),
        ..Action::default()
    };
    let protection = if scope == "prod" { Protection::Protected } else { Protection::Unprotected };
    let radius = BlastRadius { protection, ..BlastRadius::default() };
    let assessment = Assessment { attempt: format!("{}#1", action.digest), action, radius, ..Assessment::default() };
    let actor = Actor { username: BOT.into(), ..Actor::default() };
    Write { actor, assessment, replays: None, reverse: json!("before"), secret: false }
}

impl Write {
    pub fn with(mut self, change: impl FnOnce(&mut Assessment)) -> Self {
        change(&mut self.assessment);
        self
    }

    pub fn by(self, agent: &str) -> Self {
        Self { actor: Actor { username: agent.into(), ..Actor::default() }, ..self }
    }

    pub fn stopping(self, pods: u64) -> Self {
        let effect =
            Effect { effect: EffectKind::Stopped, count: Some(pods), unit: "pods".into(), ..Effect::default() };
        self.with(|a| (a.radius.affected, a.radius.effects) = (effect.clone(), vec![effect]))
    }

    /// The default policy denies it, and says "It tampers."
    pub fn forbidden(self) -> Self {
        let finding = Finding { code: Code::TAMPERS_WITH_GATE.into(), message: "It tampers.".into() };
        self.with(|a| a.radius.findings.push(finding))
    }

    pub fn by_pass(self) -> Self {
        self.with(|a| a.execution = Execution::Pass)
    }

    pub fn replaying(self, id: &str) -> Self {
        Self { replays: Some(id.into()), ..self }
    }
}

impl Request for Write {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn replays(&self) -> Option<&str> {
        self.replays.as_deref()
    }

    fn assess(&self, in_flight: &InFlight<'_>) -> Assessment {
        let mut assessment = self.assessment.clone();
        assessment.action.details.extend(in_flight.iter().map(|thing| (thing.to_string(), "going down".into())));
        assessment
    }

    fn material(&self) -> Material {
        Material { payload: json!(self.assessment.action.digest), reverse: self.reverse.clone(), secret: self.secret }
    }

    fn meets(&self, terms: &str) -> bool {
        terms == self.assessment.action.digest
    }
}

/// What goes wrong with one replay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    RacedBeforeTheGate,
    RacedAfterTheGate,
    RefusedAfterTheGate,
    CutOffBeforeLanding,
    CutOffAfterLanding,
}

#[derive(Default)]
pub struct Script {
    /// What a replay of each digest would be today.
    pub today: HashMap<String, Write>,
    pub stale: bool,
    pub mishaps: VecDeque<Mishap>,
    pub blind: bool,
    pub unreachable: bool,
    /// The entries whose writes took effect, once for each time.
    pub landed: Vec<String>,
    pub last_looks: Vec<bool>,
    pub closed_jobs: Vec<String>,
}

pub struct Toy {
    pub intake: ArcSwap<Intake>,
    pub script: Mutex<Script>,
}

impl Toy {
    pub fn new(intake: Intake) -> Arc<Self> {
        Arc::new(Self { intake: ArcSwap::from_pointee(intake), script: Mutex::default() })
    }
}

#[async_trait]
impl Domain for Toy {
    fn name(&self) -> &'static str {
        "toy"
    }

    async fn prepare(&self, _: &Entry, _: &Value) -> anyhow::Result<Readiness> {
        Ok(if self.script.lock().stale { Readiness::Stale("it moved".into()) } else { Readiness::Ready("v7".into()) })
    }

    async fn execute(&self, entry: &Entry, payload: &Value) -> anyhow::Result<Sent> {
        assert_eq!(entry.status.checkpoint.as_deref(), Some("v7"));
        let mishap = self.script.lock().mishaps.pop_front();
        if mishap == Some(Mishap::RacedBeforeTheGate) {
            return Ok(Sent::Raced);
        }
        let write = self.script.lock().today[payload.as_str().unwrap()].clone();
        let replay = write.by(&entry.spec.actor.username).replaying(&entry.name);
        if self.intake.load_full().submit(&replay).await?.disposition != Disposition::Allowed {
            return Ok(Sent::Refused("the gate refused it".into()));
        }
        if matches!(mishap, None | Some(Mishap::CutOffAfterLanding)) {
            self.script.lock().landed.push(entry.name.clone());
        }
        match mishap {
            None => Ok(Sent::Done(Evidence::confirmed([("by", "replay")]))),
            Some(Mishap::RacedAfterTheGate) => Ok(Sent::Raced),
            Some(Mishap::RefusedAfterTheGate) => Ok(Sent::Refused("over quota".into())),
            Some(_) => anyhow::bail!("the connection broke"),
        }
    }

    async fn observe(&self, entry: &Entry, _: &Value, last_look: bool) -> anyhow::Result<Observation> {
        let mut script = self.script.lock();
        anyhow::ensure!(!script.unreachable, "the toy is unreachable");
        script.last_looks.push(last_look);
        Ok(match (script.blind, script.landed.contains(&entry.name)) {
            (true, _) => Observation::Unknowable("nothing shows".into()),
            (_, true) => Observation::Landed(Evidence::confirmed([("by", "looking")])),
            _ => Observation::Absent,
        })
    }

    async fn close_job(&self, entry: &Entry, _: &Value) -> anyhow::Result<()> {
        let mut script = self.script.lock();
        anyhow::ensure!(!script.unreachable, "the toy is unreachable");
        script.closed_jobs.push(entry.name.clone());
        Ok(())
    }
}
