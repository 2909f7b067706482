//! Reads an object's JSON into what the index keeps. Watches, direct reads and reviews all come through here.

use std::borrow::Cow;

use super::{
    Amount, Autoscaler, Binding, Budget, Conduct, Detail, Family, GitOps, Kind, Lines, Object, Owner, Pod, Reference,
    Role, Rule, Selector, Strategy, Subject, Uid, Volume, Workload, uses::uses,
};
use crate::{
    domains::kubernetes::{helm, json::Json},
    gate::settings::service_account_username,
    k8s::names::RELEASE_ANNOTATION,
};

/// Equal for a template and for the copy of it in a ReplicaSet or ControllerRevision.
pub fn template_fingerprint(template: Json<'_>) -> u64 {
    template.fingerprint(&["pod-template-hash", "$patch"])
}

impl Object {
    pub fn extract(kind: &Kind, object: Json<'_>) -> Self {
        let metadata = object.get("metadata");
        let owners = metadata.get("ownerReferences").items().map(|owner| Owner {
            uid: Uid::parse(owner.get("uid").str()),
            kind: Kind::referred_to(owner),
            controls: owner.get("controller").is_true(),
        });
        let namespace = metadata.get("namespace").str();
        let family = Family {
            kind: kind.clone(),
            namespace: namespace.into(),
            owners: owners.collect(),
            terminating: metadata.get("deletionTimestamp").exists(),
            applied_by: applied_by(metadata).map(Into::into),
            release: helm::release_of(metadata).map(Into::into),
        };
        Self {
            family: family.into(),
            name: metadata.get("name").str().into(),
            uid: Uid::parse(metadata.get("uid").str()),
            version: metadata.get("resourceVersion").str().parse().unwrap_or(0),
            labels: Lines::of(metadata.get("labels")),
            detail: detail(kind, namespace, object),
        }
    }
}

impl Amount {
    pub fn of(value: Json<'_>) -> Option<Self> {
        value.count().map(Self::Count).or_else(|| value.str().strip_suffix('%')?.parse().ok().map(Self::Percent))
    }
}

fn reference(kind: Kind, namespace: &str, name: &str) -> Reference {
    Reference { kind, namespace: namespace.into(), name: name.into() }
}

fn applied_by(metadata: Json<'_>) -> Option<String> {
    let tracked = metadata.get("annotations").get("argocd.argoproj.io/tracking-id").as_str();
    let by_label = metadata.get("labels").fields().find_map(|(key, name)| match key {
        "argocd.argoproj.io/instance" => Some(("Argo CD application", name.str())),
        "kustomize.toolkit.fluxcd.io/name" => Some(("Flux kustomization", name.str())),
        "helm.toolkit.fluxcd.io/name" => Some(("Flux helmrelease", name.str())),
        _ => None,
    });
    let (tool, name) = tracked.and_then(|id| Some(("Argo CD application", id.split(':').next()?))).or(by_label)?;
    Some(format!("{tool} {name}"))
}

fn detail(kind: &Kind, namespace: &str, object: Json<'_>) -> Detail {
    let (spec, status) = (object.get("spec"), object.get("status"));
    match kind {
        Kind::Pod => Detail::Pod(Pod {
            node: spec.get("nodeName").str().into(),
            ready: status
                .get("conditions")
                .items()
                .any(|c| c.get("type").str() == "Ready" && c.get("status").str() == "True"),
            finished: ["Succeeded", "Failed"].contains(&status.get("phase").str()),
            uses: uses(spec).chain(first_image(spec)).collect(),
        }),
        _ if kind.is_workload() => Detail::Workload(Box::new(workload(kind, object))),
        Kind::ControllerRevision => Detail::Revision(template_fingerprint(object.at("data.spec.template"))),
        Kind::HorizontalPodAutoscaler => {
            let target = spec.get("scaleTargetRef");
            Detail::Autoscaler(Box::new(Autoscaler {
                target: reference(Kind::referred_to(target), namespace, target.get("name").str()),
                min: spec.get("minReplicas").count().unwrap_or(1),
                max: spec.get("maxReplicas").count().unwrap_or(0),
            }))
        }
        Kind::PodDisruptionBudget => Detail::Budget(Box::new(Budget {
            selector: Selector::of(spec.get("selector")),
            min_available: Amount::of(spec.get("minAvailable")),
            max_unavailable: Amount::of(spec.get("maxUnavailable")),
            expected: status.get("expectedPods").count().unwrap_or(0),
        })),
        Kind::Service if spec.get("type").str() == "ExternalName" => Detail::Service(Box::default()),
        Kind::Service => Detail::Service(Box::new(Selector::of_map(spec.get("selector")))),
        _ if Kind::ROUTES.contains(kind) => Detail::Route(backends(namespace, spec)),
        Kind::PersistentVolumeClaim => Detail::Claim(spec.get("volumeName").str().into()),
        Kind::PersistentVolume => {
            let claim = spec.get("claimRef");
            let named = reference(Kind::PersistentVolumeClaim, claim.get("namespace").str(), claim.get("name").str());
            Detail::Volume(Box::new(Volume {
                retained: spec.get("persistentVolumeReclaimPolicy").str() == "Retain",
                claim: claim.exists().then(|| (named, Uid::parse(claim.get("uid").str()))),
            }))
        }
        Kind::ServiceAccount => object
            .at("metadata.annotations")
            .get(RELEASE_ANNOTATION)
            .as_str()
            .map_or(Detail::None, |r| Detail::Account(r.into())),
        Kind::Role | Kind::ClusterRole => Detail::Role(Box::new(role(object))),
        Kind::RoleBinding | Kind::ClusterRoleBinding => Detail::Binding(Box::new(binding(namespace, object))),
        _ if kind.is_gitops() => Detail::GitOps(Box::new(gitops(kind, namespace, object))),
        _ => Detail::None,
    }
}

/// It names an agent's release. Templates go without, so that a workload's revisions can share what they use.
fn first_image(spec: Json<'_>) -> Option<(&str, Cow<'_, str>)> {
    Some(("image", spec.get("containers").items().next()?.get("image").as_str()?.into()))
}

fn workload(kind: &Kind, object: Json<'_>) -> Workload {
    let (spec, template) = (object.get("spec"), kind.pod_template(object));
    let selector = spec.get("selector");
    Workload {
        replicas: match kind {
            Kind::DaemonSet | Kind::CronJob => None,
            Kind::Job if spec.get("suspend").is_true() => Some(0),
            Kind::Job => Some(
                spec.get("parallelism").count().unwrap_or(1).min(spec.get("completions").count().unwrap_or(u64::MAX)),
            ),
            _ => Some(spec.get("replicas").count().unwrap_or(1)),
        },
        selector: if *kind == Kind::ReplicationController {
            Selector::of_map(selector)
        } else {
            Selector::of(selector)
        },
        pod_labels: Lines::of(template.at("metadata.labels")),
        uses: uses(template.get("spec")).collect(),
        template: if *kind == Kind::ReplicaSet { template_fingerprint(template) } else { 0 },
        conduct: conduct(kind, object).into(),
    }
}

fn conduct(kind: &Kind, object: Json<'_>) -> Conduct {
    let (spec, template) = (object.get("spec"), kind.pod_template(object));
    let retention = spec.get("persistentVolumeClaimRetentionPolicy");
    Conduct {
        first_ordinal: spec.at("ordinals.start").count().unwrap_or(0),
        claim_templates: spec
            .get("volumeClaimTemplates")
            .items()
            .map(|claim| claim.at("metadata.name").str().into())
            .collect(),
        deletes_claims_when_scaled: retention.get("whenScaled").str() == "Delete",
        deletes_claims_when_deleted: retention.get("whenDeleted").str() == "Delete",
        strategy: strategy(spec),
        spare_failures: spec
            .get("backoffLimit")
            .count()
            .map(|limit| limit.saturating_sub(object.at("status.failed").count().unwrap_or(0))),
        node_selector: (*kind == Kind::DaemonSet && !template.at("spec.affinity.nodeAffinity").exists())
            .then(|| Lines::of(template.at("spec.nodeSelector"))),
    }
}

fn strategy(spec: Json<'_>) -> Strategy {
    let strategy = spec.get("strategy").or(spec.get("updateStrategy"));
    let (style, rolling) = (strategy.get("type").str(), strategy.get("rollingUpdate"));
    Strategy {
        recreates: style == "Recreate",
        held: style == "OnDelete" || spec.get("paused").is_true(),
        partition: rolling.get("partition").count().unwrap_or(0),
        max_unavailable: Amount::of(rolling.get("maxUnavailable")),
        max_surge: Amount::of(rolling.get("maxSurge")),
    }
}

fn backends(namespace: &str, spec: Json<'_>) -> Box<[Reference]> {
    let rules = spec.get("rules").items();
    let of_ingress = rules
        .clone()
        .flat_map(|rule| rule.at("http.paths").items())
        .map(|path| path.get("backend"))
        .chain([spec.get("defaultBackend")]);
    let of_route = rules
        .flat_map(|rule| rule.get("backendRefs").items())
        .filter(|to| ["", "Service"].contains(&to.get("kind").str()) && to.get("weight").count() != Some(0));
    let services = of_ingress.map(|backend| backend.get("service")).chain(of_route).filter(|service| service.exists());
    services
        .map(|service| {
            reference(Kind::Service, service.get("namespace").as_str().unwrap_or(namespace), service.get("name").str())
        })
        .collect()
}

fn role(object: Json<'_>) -> Role {
    let rules = object.get("rules").items().map(|rule| {
        let list = |field| rule.get(field).strings().map(Box::from).collect();
        Rule {
            verbs: list("verbs"),
            groups: list("apiGroups"),
            resources: list("resources"),
            names: list("resourceNames"),
        }
    });
    Role {
        rules: rules.collect(),
        aggregates: object.at("aggregationRule.clusterRoleSelectors").items().map(Selector::of).collect(),
    }
}

fn binding(namespace: &str, object: Json<'_>) -> Binding {
    let subjects = object.get("subjects").items().map(|subject| {
        let name = subject.get("name").str();
        let home = subject.get("namespace").as_str().filter(|home| !home.is_empty()).unwrap_or(namespace);
        match subject.get("kind").str() {
            "Group" => Subject::Group(name.into()),
            "ServiceAccount" => Subject::User(service_account_username(home, name).into()),
            _ => Subject::User(name.into()),
        }
    });
    let (kind, home) =
        if object.at("roleRef.kind").str() == "Role" { (Kind::Role, namespace) } else { (Kind::ClusterRole, "") };
    Binding { role: reference(kind, home, object.at("roleRef.name").str()), subjects: subjects.collect() }
}

fn gitops(kind: &Kind, namespace: &str, object: Json<'_>) -> GitOps {
    let (spec, status) = (object.get("spec"), object.get("status"));
    if *kind == Kind::Application {
        let to = spec.get("destination");
        let here = to.get("server").str().starts_with("https://kubernetes.default.svc")
            || to.get("name").str() == "in-cluster";
        let managed = |r: Json<'_>| {
            reference(
                Kind::of(r.get("group").str(), r.get("kind").str()),
                r.get("namespace").str(),
                r.get("name").str(),
            )
        };
        return GitOps {
            inventory: status.get("resources").items().map(managed).collect(),
            destination: to.get("namespace").str().into(),
            remote: !here,
            prunes: object
                .at("metadata.finalizers")
                .strings()
                .any(|name| name.starts_with("resources-finalizer.argocd.argoproj.io")),
        };
    }
    // An id is namespace_name_group_kind, with each colon of an RBAC name written as two underscores.
    let managed = |entry: Json<'_>| {
        let (namespace, rest) = entry.get("id").str().split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(reference(Kind::of(group, kind), namespace, &name.replace("__", ":")))
    };
    let deletes = match spec.get("deletionPolicy").str() {
        "Orphan" => false,
        "Delete" | "WaitForTermination" => true,
        _ => *kind == Kind::HelmRelease || spec.get("prune").is_true(),
    };
    let home = if *kind == Kind::HelmRelease { namespace } else { "" };
    GitOps {
        inventory: status.at("inventory.entries").items().filter_map(managed).collect(),
        destination: spec.get("targetNamespace").as_str().unwrap_or(home).into(),
        remote: spec.get("kubeConfig").exists(),
        prunes: deletes && !spec.get("suspend").is_true(),
    }
}
