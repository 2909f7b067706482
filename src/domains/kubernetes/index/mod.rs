//! A compact copy of the cluster, arranged so that a question costs what its answer holds.
//!
//! Objects are found by uid, by name, and through links: to an owner, a node, a subject or a role.

mod compact;
mod direct;
mod extract;
mod feed;
mod kind;
mod labels;
mod object;
mod pods;
mod uses;

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

pub use direct::{Lookup, read_kinds};
pub use extract::template_fingerprint;
pub use feed::{Cluster, Feed};
pub use kind::{Kind, Source};
pub use labels::{Lines, Selector};
pub use object::*;

use self::{
    compact::{ByName, ByUid, Members, Pool, leave},
    pods::Pods,
};
use crate::gate::settings::service_account;

pub type SharedIndex = Arc<parking_lot::RwLock<Index>>;

/// Nearly all are owners and nodes, so the larger ones are boxed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Link {
    Owner(Uid),
    Node(ArcStr),
    Subject(Box<Subject>),
    /// Bindings of any service account in this namespace.
    AccountsOf(Box<str>),
    /// The role that a binding grants, or the Service behind a route.
    Names(Box<Reference>),
    /// The namespace and name of the Flux HelmRelease that installed it.
    FluxRelease(ArcStr, ArcStr),
    /// An entry in a GitOps object's inventory.
    Manages(Box<Reference>),
    /// The custom kind that it is, or that owns it.
    Custom(Kind),
}

fn links(object: &Object) -> Vec<Link> {
    let mut links: Vec<_> = object.owners.iter().map(|owner| Link::Owner(owner.uid)).collect();
    let kinds = object.owners.iter().map(|owner| &owner.kind).chain([&object.kind]);
    links.extend(kinds.filter(|kind| !kind.is_core()).cloned().map(Link::Custom));
    match &object.detail {
        Detail::GitOps(gitops) if !gitops.remote => {
            links.extend(gitops.inventory.iter().cloned().map(Box::new).map(Link::Manages))
        }
        Detail::Pod(pod) => links.extend((!pod.node.is_empty()).then(|| Link::Node(pod.node.clone()))),
        Detail::Route(services) => links.extend(services.iter().cloned().map(Box::new).map(Link::Names)),
        Detail::Autoscaler(autoscaler) => links.push(Link::Names(autoscaler.target.clone().into())),
        Detail::Binding(binding) => {
            links.push(Link::Names(binding.role.clone().into()));
            for subject in &binding.subjects {
                let home = match subject {
                    Subject::User(name) => service_account(name).map(|(namespace, _)| namespace),
                    Subject::Group(name) => name.strip_prefix("system:serviceaccounts:"),
                };
                links.extend(home.map(|namespace| Link::AccountsOf(namespace.into())));
                links.push(Link::Subject(subject.clone().into()));
            }
        }
        _ => {}
    }
    if object.applied_by.is_some() {
        let release =
            object.labels.get("helm.toolkit.fluxcd.io/namespace").zip(object.labels.get("helm.toolkit.fluxcd.io/name"));
        links.extend(release.map(|(namespace, name)| Link::FluxRelease(namespace.into(), name.into())));
    }
    links
}

/// One namespace, or under the empty name, the cluster scope.
#[derive(Default)]
struct Space {
    kinds: BTreeMap<Kind, BTreeSet<ByName>>,
    pods: Pods,
}

#[derive(Default)]
pub struct Index {
    spaces: HashMap<ArcStr, Space>,
    by_uid: HashSet<ByUid>,
    linked: HashMap<Link, Members>,
    texts: Pool<ArcStr>,
    families: Pool<Arc<Family>>,
    conducts: Pool<Arc<Conduct>>,
    rights_version: u64,
    /// Kinds that are held, but may be missing objects.
    pub stale: HashSet<Kind>,
    /// Kinds that are held and complete.
    pub current: HashSet<Kind>,
}

impl Index {
    fn share(&mut self, object: &mut Object) {
        let texts = &mut self.texts;
        if !self.families.values.contains(&object.family) {
            let Family { namespace, applied_by, release, .. } = Arc::make_mut(&mut object.family);
            applied_by.iter_mut().chain(release).chain([namespace]).for_each(|text| texts.share(text));
        }
        self.families.share(&mut object.family);
        let repeated: &mut [&mut ArcStr] = match &mut object.detail {
            Detail::Pod(pod) => &mut [&mut pod.node, &mut pod.uses.0],
            Detail::Workload(set) => {
                self.conducts.share(&mut set.conduct);
                &mut [&mut set.pod_labels.0, &mut set.uses.0, &mut set.selector.equal.0]
            }
            Detail::Service(selector) => &mut [&mut selector.equal.0],
            Detail::Budget(budget) => &mut [&mut budget.selector.equal.0],
            _ => &mut [],
        };
        repeated.iter_mut().for_each(|text| texts.share(text));
        texts.share(&mut object.labels.0);
    }

    pub fn put(&mut self, mut object: Object) {
        match self.get(&object.kind, &object.namespace, &object.name) {
            // As most are in a relist. Replacing them would leave the heap full of holes.
            Some(earlier) if **earlier == object => return,
            Some(earlier) => self.remove(earlier.uid),
            None => {}
        }
        self.share(&mut object);
        self.insert(Arc::new(object));
    }

    /// For an object whose name is not taken.
    fn insert(&mut self, object: Arc<Object>) {
        self.remove(object.uid);
        self.rights_version += u64::from(Kind::RBAC.contains(&object.kind));
        for link in links(&object) {
            self.linked.entry(link).or_default().insert(&object);
        }
        let space = self.spaces.entry(object.namespace.clone()).or_default();
        space.pods.insert(&object);
        space.kinds.entry(object.kind.clone()).or_default().insert(ByName(object.clone()));
        self.by_uid.insert(ByUid(object));
    }

    pub fn remove(&mut self, uid: Uid) {
        let Some(ByUid(object)) = self.by_uid.take(&uid) else { return };
        self.rights_version += u64::from(Kind::RBAC.contains(&object.kind));
        for link in links(&object) {
            leave(&mut self.linked, &link, uid);
        }
        let Some(space) = self.spaces.get_mut(&object.namespace) else { return };
        space.pods.remove(&object);
        if space.kinds.get_mut(&object.kind).is_some_and(|named| named.remove(&*object.name) && named.is_empty()) {
            space.kinds.remove(&object.kind);
        }
        if space.kinds.is_empty() {
            self.spaces.remove(&object.namespace);
        }
    }

    /// Changes whenever a role or a binding does.
    pub fn rights_version(&self) -> u64 {
        self.rights_version
    }

    pub fn size(&self) -> usize {
        self.by_uid.len()
    }

    pub fn by_uid(&self, uid: Uid) -> Option<&Object> {
        self.by_uid.get(&uid).map(|found| &*found.0)
    }

    pub fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.spaces.get(namespace)?.kinds.get(kind)?.get(name).map(|found| &found.0)
    }

    pub fn resolve(&self, reference: &Reference) -> Option<&Object> {
        self.get(&reference.kind, &reference.namespace, &reference.name).map(Arc::as_ref)
    }

    fn held<'a>(&'a self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.spaces.get(namespace).and_then(|space| space.kinds.get(kind)).into_iter().flatten().map(|held| &held.0)
    }

    /// In order of name.
    pub fn of_kind<'a>(&'a self, kind: &Kind, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.held(kind, namespace).map(Arc::as_ref)
    }

    pub fn named_with<'a, 'p>(
        &'a self,
        kind: &Kind,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = &'a Object> + use<'a, 'p> {
        let named = self.spaces.get(namespace).and_then(|space| space.kinds.get(kind));
        let onwards =
            named.into_iter().flat_map(move |named| named.range::<str, _>((Bound::Included(prefix), Bound::Unbounded)));
        onwards.map(|held| &*held.0).take_while(move |object| object.name.starts_with(prefix))
    }

    pub fn everywhere<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Object> {
        self.spaces.keys().flat_map(move |namespace| self.of_kind(kind, namespace))
    }

    pub fn everything(&self) -> impl Iterator<Item = &Object> {
        self.by_uid.iter().map(|held| &*held.0)
    }

    pub fn in_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.spaces.get(namespace).into_iter().flat_map(|space| space.kinds.values()).flatten().map(|held| &*held.0)
    }

    fn members<'a>(&'a self, link: &Link) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.linked.get(link).into_iter().flat_map(Members::objects)
    }

    pub fn children(&self, owner: Uid) -> impl Iterator<Item = &Object> {
        self.members(&Link::Owner(owner))
    }

    pub fn pods_on<'a>(&'a self, node: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::Node(node.into()))
    }

    pub fn bindings_of<'a>(&'a self, subject: Subject) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::Subject(subject.into()))
    }

    pub fn bindings_of_accounts_in<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::AccountsOf(namespace.into()))
    }

    /// The bindings of a role, the routes to a Service, or the autoscalers of a workload.
    pub fn naming<'a>(&'a self, target: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::Names(target.reference().into()))
    }

    pub fn installed_by<'a>(&'a self, release: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::FluxRelease(release.namespace.clone(), (*release.name).into()))
    }

    /// The GitOps objects that list `object` in their inventory.
    pub fn managers_of<'a>(&'a self, object: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::Manages(object.reference().into()))
    }

    /// The instances of a custom kind, and whatever names one as its owner.
    pub fn involving<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members(&Link::Custom(kind.clone()))
    }

    /// The pods that `selector` matches, in groups that share their labels.
    pub fn selected<'a, 's>(
        &'a self,
        namespace: &str,
        selector: &'s Selector,
    ) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        let space = self.spaces.get(namespace).filter(|_| selector.is_present());
        space.into_iter().flat_map(move |space| space.pods.selected(selector))
    }

    /// The pods that have `name` under `key` among what they use.
    pub fn pods_using<'a>(
        &'a self,
        namespace: &str,
        key: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.spaces.get(namespace).into_iter().flat_map(move |space| space.pods.using(key, name))
    }

    /// Every pod that `owner` controls, directly or through one ReplicaSet or Job.
    pub fn pods_of(&self, owner: Uid) -> impl Iterator<Item = &Object> {
        let through = |child: &'_ Object| child.kind.is_workload().then_some(child.uid);
        let grandchildren = self.children(owner).filter_map(through).flat_map(|uid| self.children(uid));
        self.children(owner).chain(grandchildren).filter(|object| object.kind == Kind::Pod)
    }

    /// The workload that people know a pod by: its Deployment, not its ReplicaSet. A bare pod is its own.
    pub fn workload_of<'a>(&'a self, pod: &'a Object) -> &'a Object {
        let parent = |object: &Object| self.by_uid(object.controller()?.uid);
        let Some(controller) = parent(pod) else { return pod };
        parent(controller).filter(|top| top.kind.is_workload()).unwrap_or(controller)
    }
}
