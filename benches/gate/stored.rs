//! The fleet as an API server would list it, with all that controllers and kubelets add.

use blastgate::gate::text::sha256_hex;
use serde_json::{Map, Value, json};

use crate::fleet::{App, PODS, apps, namespace_name};

/// The collections that are generated.
pub const RESOURCES: [&str; 14] = [
    "namespaces",
    "nodes",
    "pods",
    "deployments",
    "replicasets",
    "statefulsets",
    "controllerrevisions",
    "services",
    "configmaps",
    "serviceaccounts",
    "poddisruptionbudgets",
    "horizontalpodautoscalers",
    "persistentvolumeclaims",
    "persistentvolumes",
];
const PODS_PER_NODE: usize = 30;
const TIME: &str = "2026-11-03T08:15:42Z";

fn uid(of: &str) -> String {
    let hex = sha256_hex(of.as_bytes());
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-")
}

fn fields(value: &Value) -> Value {
    let set: Map<_, _> = match value {
        Value::Object(object) => object.iter().map(|(name, value)| (format!("f:{name}"), fields(value))).collect(),
        Value::Array(items) => {
            let keyed = |item: &Value| {
                Some((format!("k:{{\"name\":{}}}", item.get("name").or(item.get("type"))?), fields(item)))
            };
            items.iter().filter_map(keyed).collect()
        }
        _ => Map::new(),
    };
    set.into()
}

/// Gives it an identity, an owner and, if `tracked`, the record of who set each field.
fn stored(mut object: Value, owner: Option<&Value>, tracked: bool) -> Value {
    if tracked {
        let entry = json!({"manager": "helm", "operation": "Update", "time": TIME, "fieldsType": "FieldsV1", "fieldsV1": fields(&object)});
        object["metadata"]["managedFields"] = json!([entry]);
    }
    let identity = format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]);
    let metadata = &mut object["metadata"];
    (metadata["uid"], metadata["resourceVersion"]) = (uid(&identity).into(), "48151623".into());
    metadata["creationTimestamp"] = TIME.into();
    if let Some(owner) = owner {
        let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
        metadata["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}]);
    }
    object
}

fn node_name(n: usize) -> String {
    format!("ip-10-{}-{}-17.eu-west-1.compute.internal", n / 250, n % 250)
}

pub fn node(n: usize) -> Value {
    let zone = ["eu-west-1a", "eu-west-1b", "eu-west-1c"][n % 3];
    let labels = json!({
        "kubernetes.io/hostname": node_name(n), "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/instance-type": "m7i.2xlarge",
        "node.kubernetes.io/instance-type": "m7i.2xlarge", "topology.kubernetes.io/region": "eu-west-1",
        "topology.kubernetes.io/zone": zone, "failure-domain.beta.kubernetes.io/region": "eu-west-1",
        "failure-domain.beta.kubernetes.io/zone": zone, "eks.amazonaws.com/nodegroup": "general", "eks.amazonaws.com/capacityType": "ON_DEMAND",
    });
    stored(
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node_name(n), "labels": labels}}),
        None,
        true,
    )
}

impl App {
    pub fn workload(&self) -> Value {
        let mut workload = self.declared(if self.stateful { "statefulsets" } else { "deployments" }).unwrap();
        workload["status"] = json!({"replicas": self.replicas, "readyReplicas": self.replicas});
        stored(workload, None, true)
    }

    fn hash(&self, revision: usize) -> String {
        sha256_hex(format!("{} {revision}", self.name).as_bytes())[..10].to_owned()
    }

    /// Its ReplicaSet or ControllerRevision.
    fn revision(&self, revision: usize, workload: &Value) -> Value {
        let (hash, mut template) = (self.hash(revision), self.template(revision));
        let mut object = self.object("apps/v1", "ReplicaSet", &format!("{}-{hash}", self.name), Value::Null);
        if self.stateful {
            object["metadata"]["labels"]["controller.kubernetes.io/hash"] = hash.into();
            (object["kind"], object["data"]) = ("ControllerRevision".into(), json!({"spec": {"template": template}}));
        } else {
            let (mut selector, replicas) =
                (self.selector(), if revision == self.revisions { self.replicas } else { 0 });
            selector["pod-template-hash"] = hash.as_str().into();
            template["metadata"]["labels"]["pod-template-hash"] = hash.into();
            object["metadata"]["labels"] = template["metadata"]["labels"].clone();
            object["spec"] = json!({"replicas": replicas, "selector": {"matchLabels": selector}, "template": template});
        }
        stored(object, Some(workload), true)
    }

    /// Its pods. They differ only where the text has a `%`, which saves building each.
    fn pods(&self, nodes: usize, tracked: bool) -> Vec<String> {
        let (workload, hash, mut pod) = (self.workload(), self.hash(self.revisions), self.template(self.revisions));
        let (name, labels) = (&self.name, &mut pod["metadata"]["labels"]);
        let mut volumes = vec![json!({"name": "kube-api-access-%suffix", "projected": {"sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
        ]}})];
        let (owner, pod_name) = if self.stateful {
            labels["controller-revision-hash"] = format!("{name}-{hash}").into();
            labels["statefulset.kubernetes.io/pod-name"] = format!("{name}-%index").into();
            labels["apps.kubernetes.io/pod-index"] = "%index".into();
            volumes
                .push(json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}-%index")}}));
            (workload, format!("{name}-%index"))
        } else {
            labels["pod-template-hash"] = hash.as_str().into();
            (self.revision(self.revisions, &workload), format!("{name}-{hash}-%suffix"))
        };
        let toleration =
            |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
        let condition =
            |kind| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": TIME});
        let running = |container: &Value| {
            json!({"name": container["name"], "image": container["image"], "ready": true, "started": true, "restartCount": 0,
                "imageID": format!("registry.example.com/{name}@sha256:{}", sha256_hex(hash.as_bytes())),
                "containerID": "containerd://%container", "state": {"running": {"startedAt": TIME}}, "lastState": {}})
        };
        let containers: Vec<_> = pod["spec"]["containers"].as_array().unwrap().iter().map(running).collect();
        let added = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod_name, "namespace": self.namespace},
            "spec": {
                "nodeName": "%node", "volumes": volumes, "restartPolicy": "Always", "dnsPolicy": "ClusterFirst",
                "terminationGracePeriodSeconds": 30, "schedulerName": "default-scheduler", "priority": 0, "enableServiceLinks": true,
                "tolerations": [toleration("node.kubernetes.io/not-ready"), toleration("node.kubernetes.io/unreachable")],
            },
            "status": {
                "phase": "Running", "qosClass": "Burstable", "startTime": TIME, "hostIP": "10.0.4.17", "podIP": "10.64.9.201",
                "conditions": (["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
                "containerStatuses": containers,
            },
        });
        json_patch::merge(&mut pod, &added);
        let mut pod = stored(pod, Some(&owner), tracked);
        pod["metadata"]["uid"] = "%uid".into();
        let text = pod.to_string();
        let one = |index: usize| {
            let identity = format!("{} {name} {index}", self.namespace);
            let (container, uid) = (sha256_hex(identity.as_bytes()), uid(&identity));
            let node = node_name(usize::from_str_radix(&container[..8], 16).unwrap() % nodes);
            let (suffix, index) = (format!("{}{index:03}", &container[..2]), index.to_string());
            let values =
                [("suffix", &suffix), ("index", &index), ("node", &node), ("uid", &uid), ("container", &container)];
            let mut pieces = text.split('%');
            let first = pieces.next().unwrap().to_owned();
            pieces.fold(first, |pod, piece| {
                let (blank, value) = values.iter().find(|(blank, _)| piece.starts_with(blank)).unwrap();
                pod + value.as_str() + &piece[blank.len()..]
            })
        };
        (0..self.replicas).map(one).collect()
    }

    /// The claim of one of its pods, and that claim's volume.
    fn storage(&self, index: usize) -> [Value; 2] {
        let name = format!("data-{}-{index}", self.name);
        let volume = format!("pvc-{}", uid(&format!("{} {name}", self.namespace)));
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": self.selector()});
        let claim = stored(
            json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"volumeName": volume}}),
            None,
            true,
        );
        let bound = json!({"namespace": self.namespace, "name": name, "uid": claim["metadata"]["uid"]});
        let spec = json!({"claimRef": bound, "persistentVolumeReclaimPolicy": "Delete"});
        [claim, stored(json!({"kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec}), None, true)]
    }

    fn listed(&self, resource: &str) -> Vec<Value> {
        match (resource, self.stateful) {
            ("deployments", false) | ("statefulsets", true) => vec![self.workload()],
            ("replicasets", false) | ("controllerrevisions", true) => {
                let workload = self.workload();
                (1..=self.revisions).map(|revision| self.revision(revision, &workload)).collect()
            }
            ("persistentvolumeclaims" | "persistentvolumes", true) => (0..self.replicas)
                .map(|n| self.storage(n)[usize::from(resource == "persistentvolumes")].take())
                .collect(),
            _ => self.declared(resource).map(|object| stored(object, None, true)).into_iter().collect(),
        }
    }
}

/// The pods of namespace `number`, in a fleet of so many `namespaces`.
pub fn pods(number: usize, namespaces: usize, tracked: bool) -> Vec<String> {
    apps(number).iter().flat_map(|app| app.pods(namespaces * PODS / PODS_PER_NODE, tracked)).collect()
}

/// The share of a collection that goes with namespace `number`.
pub fn list(resource: &str, number: usize, namespaces: usize) -> Vec<String> {
    let objects = match resource {
        "pods" => return pods(number, namespaces, true),
        "namespaces" => {
            vec![stored(json!({"kind": "Namespace", "metadata": {"name": namespace_name(number)}}), None, true)]
        }
        "nodes" => (number * PODS / PODS_PER_NODE..(number + 1) * PODS / PODS_PER_NODE).map(node).collect(),
        _ => apps(number).iter().flat_map(|app| app.listed(resource)).collect(),
    };
    objects.iter().map(Value::to_string).collect()
}
