//! What the index keeps of an object: only what a blast radius depends on.

use std::{fmt, hash::BuildHasher, sync::Arc};

use arcstr::ArcStr;

use super::{Kind, Lines, Selector};

/// A UUID in sixteen bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Uid([u64; 2]);

impl Uid {
    /// Kubernetes compares uids as text, so any other spelling of a real one must match nothing real.
    pub fn parse(text: &str) -> Self {
        let canonical = text.bytes().enumerate().try_fold(0u128, |value, (position, byte)| match (position, byte) {
            (8 | 13 | 18 | 23, byte) => (byte == b'-').then_some(value),
            (_, b'0'..=b'9') => Some(value << 4 | u128::from(byte - b'0')),
            (_, b'a'..=b'f') => Some(value << 4 | u128::from(byte - b'a' + 10)),
            _ => None,
        });
        match canonical.filter(|_| text.len() == 36) {
            Some(value) => Self([(value >> 64) as u64, value as u64]),
            None if text.is_empty() => Self::default(),
            None => Self([0, foldhash::quality::FixedState::default().hash_one(text)]),
        }
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [high, low] = self.0;
        write!(
            f,
            "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
            high >> 32,
            high >> 16 & 0xffff,
            high & 0xffff,
            low >> 48,
            low & 0xffff_ffff_ffff
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub uid: Uid,
    pub kind: Kind,
    pub controls: bool,
}

/// What an object has in common with its siblings, such as the other pods of its workload. The index holds it once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    pub kind: Kind,
    pub namespace: ArcStr,
    pub owners: Box<[Owner]>,
    pub terminating: bool,
    /// The GitOps object that applies it, in words.
    pub applied_by: Option<ArcStr>,
    /// The Helm release that would delete it, as `namespace/name`.
    pub release: Option<ArcStr>,
}

/// Its family's fields read as its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub(super) family: Arc<Family>,
    pub name: Box<str>,
    pub uid: Uid,
    pub version: u64,
    pub labels: Lines,
    pub detail: Detail,
}

impl std::ops::Deref for Object {
    type Target = Family;

    fn deref(&self) -> &Family {
        &self.family
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    None,
    Pod(Pod),
    Workload(Box<Workload>),
    /// The fingerprint of an earlier pod template.
    Revision(u64),
    Autoscaler(Box<Autoscaler>),
    Budget(Box<Budget>),
    Service(Box<Selector>),
    /// The Services that an Ingress or route sends traffic to.
    Route(Box<[Reference]>),
    /// The volume that it is bound to, if any.
    Claim(Box<str>),
    Volume(Box<Volume>),
    /// Its release annotation.
    Account(Box<str>),
    Role(Box<Role>),
    Binding(Box<Binding>),
    GitOps(Box<GitOps>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub node: ArcStr,
    pub ready: bool,
    pub finished: bool,
    /// Lines with the keys account, configmap, secret, claim, scratch, image, host and tolerates.
    pub uses: Lines,
}

/// A number of pods, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Amount {
    Count(u64),
    Percent(u64),
}

impl Amount {
    pub fn rounded_up(self, total: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent) / 100,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// How many pods it wants at once. A DaemonSet and a CronJob have no such number.
    pub replicas: Option<u64>,
    pub selector: Selector,
    pub pod_labels: Lines,
    /// As for a pod, without the image.
    pub uses: Lines,
    /// A ReplicaSet's template fingerprint.
    pub template: u64,
    pub(super) conduct: Arc<Conduct>,
}

impl std::ops::Deref for Workload {
    type Target = Conduct;

    fn deref(&self) -> &Conduct {
        &self.conduct
    }
}

/// How a workload treats its pods. Most have the defaults, which the index holds once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conduct {
    pub first_ordinal: u64,
    pub claim_templates: Vec<Box<str>>,
    pub deletes_claims_when_scaled: bool,
    pub deletes_claims_when_deleted: bool,
    pub strategy: Strategy,
    /// How many more of a Job's pods may fail before the whole Job does.
    pub spare_failures: Option<u64>,
    /// The node labels that a DaemonSet asks for. `None` if it has an affinity, which the gate does not evaluate.
    pub node_selector: Option<Lines>,
}

/// How a change of template reaches the pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strategy {
    pub recreates: bool,
    /// Paused, or waiting for each pod to be deleted.
    pub held: bool,
    pub partition: u64,
    pub max_unavailable: Option<Amount>,
    pub max_surge: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    pub target: Reference,
    pub min: u64,
    pub max: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    pub selector: Selector,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    pub expected: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub retained: bool,
    pub claim: Option<(Reference, Uid)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub kind: Kind,
    pub namespace: Box<str>,
    pub name: Box<str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub verbs: Vec<Box<str>>,
    pub groups: Vec<Box<str>>,
    pub resources: Vec<Box<str>>,
    pub names: Vec<Box<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub rules: Vec<Rule>,
    /// The ClusterRoles whose rules it takes in.
    pub aggregates: Vec<Selector>,
}

/// A service account is the user of its own username.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    User(Box<str>),
    Group(Box<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub role: Reference,
    pub subjects: Vec<Subject>,
}

/// An Argo CD Application, or a Flux Kustomization or HelmRelease.
#[derive(Clone, Debug, PartialEq)]
pub struct GitOps {
    pub inventory: Vec<Reference>,
    pub destination: Box<str>,
    /// It applies to another cluster.
    pub remote: bool,
    /// Deleting it deletes what it manages.
    pub prunes: bool,
}

impl Object {
    pub fn pod(&self) -> Option<&Pod> {
        if let Detail::Pod(pod) = &self.detail { Some(pod) } else { None }
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Detail::Workload(workload) = &self.detail { Some(workload) } else { None }
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Detail::Binding(binding) = &self.detail { Some(binding) } else { None }
    }

    pub fn role(&self) -> Option<&Role> {
        if let Detail::Role(role) = &self.detail { Some(role) } else { None }
    }

    /// What a pod, or a workload's pods, use.
    pub fn uses(&self) -> Option<&Lines> {
        self.pod().map(|pod| &pod.uses).or(self.workload().map(|workload| &workload.uses))
    }

    /// Its own labels and, for a workload, those of its pods.
    pub fn label_sets(&self) -> impl Iterator<Item = &Lines> {
        std::iter::once(&self.labels).chain(self.workload().map(|workload| &workload.pod_labels))
    }

    /// A pod that runs or is about to.
    pub fn is_live_pod(&self) -> bool {
        !self.terminating && self.pod().is_some_and(|pod| !pod.finished)
    }

    pub fn is_ready_pod(&self) -> bool {
        self.is_live_pod() && self.pod().is_some_and(|pod| pod.ready)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controls)
    }

    pub fn reference(&self) -> Reference {
        Reference { kind: self.kind.clone(), namespace: (*self.namespace).into(), name: (*self.name).into() }
    }
}

/// `deployment prod/api`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name().to_lowercase(), self.namespace, self.name)
    }
}
