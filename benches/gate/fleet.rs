//! A seeded cluster, as its teams declare it: each namespace has 20 workloads of uneven size and 300 pods.

use serde_json::{Value, json};

use crate::{
    measure::random,
    objects::{self, word},
};

pub const WORKLOADS: usize = 20;
pub const PODS: usize = 300;

pub fn namespace_name(number: usize) -> String {
    format!("fleet-{number}-{}", ["prod", "staging", "dev"][number % 3])
}

/// One workload, with the objects that come with it.
pub struct App {
    pub namespace: String,
    pub name: String,
    pub replicas: usize,
    /// A StatefulSet, each of whose pods has labels and a claim of its own.
    pub stateful: bool,
    /// How many revisions are kept, the current one included.
    pub revisions: usize,
}

pub fn apps(number: usize) -> Vec<App> {
    let namespace = namespace_name(number);
    let mut random = random(&namespace);
    let mut sizes = [1; WORKLOADS];
    (WORKLOADS..PODS).for_each(|_| sizes[(random.f64().powi(2) * WORKLOADS as f64) as usize] += 1);
    let app = |(n, replicas)| App {
        namespace: namespace.clone(),
        name: format!("{}-{}{n}", word(&mut random, 4..12), word(&mut random, 3..9)),
        replicas,
        stateful: n > 0 && random.u8(0..8) == 0,
        revisions: random.usize(1..=7),
    };
    sizes.into_iter().enumerate().map(app).collect()
}

impl App {
    pub fn selector(&self) -> Value {
        json!({"app.kubernetes.io/name": self.name, "app.kubernetes.io/instance": self.namespace})
    }

    pub fn labels(&self, revision: usize) -> Value {
        let mut labels = self.selector();
        labels["app.kubernetes.io/version"] = format!("1.{revision}.0").into();
        labels["app.kubernetes.io/managed-by"] = "Helm".into();
        labels["helm.sh/chart"] = format!("{}-0.{revision}.2", self.name).into();
        labels["team"] = self.name[..4].into();
        labels
    }

    pub fn object(&self, api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
        let annotations =
            json!({"meta.helm.sh/release-name": self.name, "meta.helm.sh/release-namespace": self.namespace});
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": self.labels(self.revisions), "annotations": annotations});
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        if !spec.is_null() {
            object["spec"] = spec;
        }
        object
    }

    pub fn template(&self, revision: usize) -> Value {
        let (name, mut spec) = (&self.name, objects::pod_spec(&self.name));
        let password = json!({"secretKeyRef": {"name": format!("{name}-database"), "key": "password"}});
        let containers = spec["containers"].as_array_mut().unwrap();
        containers[0]["image"] = format!("registry.example.com/{}/{name}:1.{revision}.0", self.namespace).into();
        containers[0]["env"].as_array_mut().unwrap().push(json!({"name": "DATABASE_PASSWORD", "valueFrom": password}));
        containers.push(json!({
            "name": "proxy", "image": "registry.example.com/mesh/proxy:2.19.4",
            "args": ["proxy", "sidecar", "--log-level=warning"], "ports": [{"name": "metrics", "containerPort": 15090}],
            "resources": {"requests": {"cpu": "10m", "memory": "40Mi"}},
            "securityContext": {"runAsNonRoot": true, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        }));
        spec["serviceAccountName"] = name.as_str().into();
        let annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/port": "15090"});
        json!({"metadata": {"labels": self.labels(revision), "annotations": annotations}, "spec": spec})
    }

    /// Its object in the collection `resource`, if it has one.
    pub fn declared(&self, resource: &str) -> Option<Value> {
        let (name, selector) = (self.name.as_str(), json!({"matchLabels": self.selector()}));
        let workload =
            || json!({"replicas": self.replicas, "selector": selector, "template": self.template(self.revisions)});
        Some(match resource {
            "serviceaccounts" => self.object("v1", "ServiceAccount", name, Value::Null),
            "configmaps" => self.object("v1", "ConfigMap", &format!("{name}-settings"), Value::Null),
            "services" => {
                self.object("v1", "Service", name, json!({"selector": self.selector(), "ports": [{"port": 80}]}))
            }
            "deployments" if !self.stateful => self.object("apps/v1", "Deployment", name, workload()),
            "statefulsets" if self.stateful => {
                let mut set = self.object("apps/v1", "StatefulSet", name, workload());
                set["spec"]["podManagementPolicy"] = "Parallel".into();
                set
            }
            "poddisruptionbudgets" if self.replicas > 10 => self.object(
                "policy/v1",
                "PodDisruptionBudget",
                name,
                json!({"selector": selector, "maxUnavailable": 1}),
            ),
            "horizontalpodautoscalers" if self.replicas > 20 && !self.stateful => {
                let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
                self.object(
                    "autoscaling/v2",
                    "HorizontalPodAutoscaler",
                    name,
                    json!({"scaleTargetRef": target, "maxReplicas": 200}),
                )
            }
            _ => return None,
        })
    }
}
