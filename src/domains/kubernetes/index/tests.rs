use serde_json::{Value, json};

use super::*;
use crate::{
    domains::kubernetes::testing::{Scene, extracted, merged, object, owned_by, with_json},
    engine::Change,
};

fn names<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<String> {
    let mut names: Vec<_> = objects.map(|object| object.name.to_string()).collect();
    names.sort();
    names
}

fn pod(name: &str, labels: Value) -> Value {
    object("Pod", &format!("dev/{name}"), json!({"metadata": {"labels": labels}, "spec": {"nodeName": "node-0"}}))
}

#[test]
fn removing_everything_leaves_nothing_behind() {
    let scene = Scene::default();
    let api = scene.run("Deployment", "prod/api", 3, json!({}));
    let widget = scene.add("Widget.example.com", "prod/w", json!({}));
    scene.put(merged(
        &api.pods[0],
        json!({"metadata": {"labels": {"app": "other"}}, "spec": {"nodeName": "elsewhere"}}),
    ));
    scene.put(merged(&api.top, owned_by(&[&widget, &widget])));
    scene.add("Ingress", "prod/web", json!({"spec": {"defaultBackend": {"service": {"name": "api"}}}}));
    let subjects = json!([{"kind": "ServiceAccount", "name": "a"}, {"kind": "ServiceAccount", "name": "b"}]);
    scene.add("RoleBinding", "prod/b", json!({"roleRef": {"kind": "Role", "name": "r"}, "subjects": subjects}));
    scene.add(
        "Kustomization",
        "dev/k",
        json!({"status": {"inventory": {"entries": [{"id": "prod_api_apps_Deployment"}]}}}),
    );

    let mut index = scene.index.write();
    for uid in index.everything().map(|object| object.uid).collect::<Vec<_>>() {
        index.remove(uid);
    }
    assert_eq!((index.size(), index.spaces.len(), index.linked.len()), (0, 0, 0));
}

#[test]
fn churn_does_not_grow_the_index() {
    let mut index = Index::default();
    for n in 0..5000 {
        index.put(extracted(&pod("same-name", json!({"run": n.to_string()}))));
    }
    let space = &index.spaces["dev"];
    assert_eq!((index.size(), space.pods.size()), (1, (1, 1)));
    assert_eq!(index.pods_on("node-0").count(), 1);
    assert!(index.texts.values.len() < 1100, "{} texts", index.texts.values.len());
}

#[test]
fn a_relist_drops_what_went_meanwhile_and_is_stale_until_it_ends() {
    let index = SharedIndex::default();
    index.write().put(extracted(&object("ConfigMap", "dev/other-kind", json!({}))));
    let mut feed = Feed::new(index.clone(), Kind::Pod);
    let [kept, lost, new] = ["kept", "lost", "new"].map(|name| extracted(&pod(name, json!({"app": name}))));
    let is_current = || (index.read().current.contains(&Kind::Pod), !index.read().stale.contains(&Kind::Pod));
    for change in [Change::Relisting, Change::Put(kept.clone()), Change::Put(lost), Change::Synced] {
        assert_eq!(is_current(), (false, false));
        feed.apply(change);
    }
    assert_eq!(is_current(), (true, true));
    for change in [Change::Lost("gone".into()), Change::Relisting, Change::Put(kept), Change::Put(new.clone())] {
        feed.apply(change);
        assert_eq!(is_current(), (false, false));
    }
    feed.apply(Change::Synced);
    assert_eq!(names(index.read().in_namespace("dev")), ["kept", "new", "other-kind"]);
    feed.apply(Change::Removed(new));
    assert_eq!(names(index.read().pods_on("node-0")), ["kept"]);
}

#[test]
fn selectors_match_as_kubernetes_does() {
    let mut index = Index::default();
    for (name, labels) in [
        ("a", json!({"app": "x", "tier": "web", "helm.sh/chart": "x-1"})),
        ("b", json!({"app": "x"})),
        ("c", json!({})),
    ] {
        index.put(extracted(&pod(name, labels)));
    }
    let expression = |operator, values: Value| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
    for (selector, expected) in [
        (json!(null), ""),
        (json!({}), "abc"),
        (json!({"matchLabels": {"app": "x"}}), "ab"),
        (json!({"matchLabels": {"app": "x", "tier": "web"}}), "a"),
        (json!({"matchLabels": {"app": "x", "tier": "db"}}), ""),
        (json!({"matchLabels": {"helm.sh/chart": "x-1"}}), "a"),
        (json!({"matchLabels": {"app": "x", "helm.sh/chart": "x-2"}}), ""),
        (expression("In", json!(["web", "db"])), "a"),
        (expression("NotIn", json!(["web"])), "bc"),
        (expression("Exists", json!(null)), "a"),
        (expression("DoesNotExist", json!(null)), "bc"),
    ] {
        assert_eq!(names(index.selected("dev", &with_json(&selector, Selector::of))).concat(), expected, "{selector}");
    }
}

#[test]
fn a_uid_equals_only_its_own_spelling() {
    let real = "0b1f6c52-7a0e-4d0b-9c3e-5f2a8d917e44";
    assert_eq!(Uid::parse(real).to_string(), real);
    for other in [real.to_uppercase(), real.replace('-', ""), format!("{real} "), format!("0{real}")] {
        assert_ne!(Uid::parse(&other), Uid::parse(real), "{other}");
    }
}

#[tokio::test]
async fn a_large_cluster_is_not_listed_a_second_time_during_its_relist() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let config = kube::Config::new(format!("http://{}", server.local_addr().unwrap()).parse().unwrap());
    let (index, [direct_reads, lists]) = (SharedIndex::default(), [1, 1].map(tokio::sync::Semaphore::new));
    let cluster = Cluster { client: config.try_into().unwrap(), direct_reads, lists, index: index.clone() };
    let (mut feed, first) = (Feed::new(index.clone(), Kind::Pod), extracted(&pod("p", json!({}))));
    for name in (0..=direct::LARGEST_REREAD).map(|n| n.to_string()) {
        feed.apply(Change::Put(Object { uid: Uid::parse(&name), name: name.into(), ..first.clone() }));
    }
    // A write in one namespace needs all the nodes too.
    for (stale, kind, namespace) in [(Kind::Pod, &Kind::Node, ""), (Kind::Node, &Kind::ConfigMap, "dev")] {
        index.write().stale.insert(stale.clone());
        let lookup =
            Lookup { kind, namespace, name: "a", exists: true, version: 0, pods: 0, deletes: false, defines: None };

        let view = cluster.view(&lookup).await;
        assert!(view.read().stale.contains(&stale), "the radius must be marked as unknown");
        assert_eq!(view.read().pods_on("node-0").count(), direct::LARGEST_REREAD + 1);
        assert!(server.accept().is_err(), "it asked the API server");
    }
}
