//! Reviews posted straight to the webhook.

use serde_json::{Value, json};

use super::support::*;

/// Posts as a stranger would, who checks no certificate.
pub fn post(path: &str, body: &str) -> Ran {
    let server = cluster_sh(&["webhook-url"]);
    let args = [
        "--kubeconfig=/dev/null",
        "--token=none",
        "--server",
        server.trim(),
        "--insecure-skip-tls-verify",
        "create",
        "--raw",
        path,
        "-f",
        "-",
    ];
    Person::admin().run("kubectl", &args, body)
}

/// What the gate would say to a new ConfigMap in `namespace`.
pub fn explained(who: &Person, namespace: &str) -> Value {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}});
    let answer = who
        .send(&format!("create --raw /api/v1/namespaces/{namespace}/configmaps?dryRun=All&dryRun=All"), &map)
        .refused("(Explained)");
    serde_json::from_str(answer.split_once("denied the request: ").unwrap().1).unwrap()
}

pub fn secret_path() -> String {
    let config = &Person::admin().get("validatingwebhookconfiguration/blastgate")["webhooks"][0]["clientConfig"];
    let address = config["url"].as_str().or(config["service"]["path"].as_str()).unwrap();
    address[address.find("/gate/").unwrap()..].to_owned()
}

fn review(agent: &Person, namespace: &str) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "namespace": namespace, "name": "forged", "userInfo": {"username": agent.username},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "object": {"metadata": {"name": "forged", "namespace": namespace}},
    }})
}

#[test]
fn a_review_without_the_api_servers_proof_creates_no_record() {
    let world = World::shared();
    let (agent, prod) = (world.agent(), world.namespace("prod"));
    let (body, path) = (review(&agent, &prod).to_string(), secret_path());
    for guess in
        ["/", "/gate/", &path[..path.len() - 1], &path.replace("/gate/", "/stamp/"), &path.replacen("/1", "/2", 1)]
    {
        post(guess, &body).refused("only the API server may post reviews");
    }
    assert_eq!(world.entries(&agent), Vec::<Value>::new());

    assert_has(post(&secret_path(), &body).ok(), "ApprovalRequired");
    assert_eq!(world.entries(&agent).len(), 1, "the same review counts once it has the proof");
}

#[test]
fn a_malformed_oversized_or_unexpected_review_is_refused_by_name() {
    let world = World::shared();
    let (agent, dev) = (world.agent(), world.namespace("dev"));
    for (body, cause) in [
        ("{\"request\": ".to_owned(), "not valid JSON"),
        ("[]".to_owned(), "not an admission.k8s.io/v1 AdmissionReview"),
        ("[".repeat(5000) + &"]".repeat(5000), "nested more than"),
        (" ".repeat((8 << 20) + 1), "8 MiB at most"),
    ] {
        post(&secret_path(), &body).refused(cause);
    }
    for (field, value, cause) in [
        ("/request/operation", json!("PURGE"), "operation is not CREATE"),
        ("/request/operation", json!("DELETE"), "has no oldObject"),
        ("/request/object", json!("text"), "has no object"),
        ("/request/userInfo", json!(7), "has no userInfo.username"),
        ("/apiVersion", json!("admission.k8s.io/v1beta1"), "not an admission.k8s.io/v1"),
    ] {
        let mut body = review(&agent, &dev);
        *body.pointer_mut(field).unwrap() = value;
        let response = post(&secret_path(), &body.to_string()).json()["response"].take();
        assert_eq!(response["allowed"], false);
        assert_has(response["status"]["message"].as_str().unwrap(), cause);
    }
    assert_eq!(world.entries(&agent), Vec::<Value>::new());
}

#[test]
fn an_index_that_is_behind_is_read_directly_and_what_cannot_be_read_is_unknown() {
    let world = World::alone();
    let (agent, dev) = (world.agent(), world.namespace_with_api("dev", 3));
    let old = world.admin.get(&format!("-n {dev} deployment/api"));
    let mut body = review(&agent, &dev);
    let request = &mut body["request"];
    request["operation"] = "UPDATE".into();
    request["name"] = "api".into();
    request["resource"] = json!({"group": "apps", "version": "v1", "resource": "deployments"});
    (request["dryRun"], request["options"]) = (json!(true), json!({"dryRun": ["All", "All"]}));
    (request["object"], request["oldObject"]) = (old.clone(), old);
    request["object"]["spec"]["replicas"] = 0.into();
    // A version that no watch has delivered.
    request["oldObject"]["metadata"]["resourceVersion"] = u64::MAX.to_string().into();
    let explained = || -> Value {
        let answer = post(&secret_path(), &body.to_string()).json();
        serde_json::from_str(answer["response"]["status"]["message"].as_str().unwrap()).unwrap()
    };
    let read = explained();
    assert_eq!((&read["blastRadius"]["affected"]["count"], &read["result"]), (&json!(3), &json!("allowed")));

    // The watches stay open, but a new list is refused.
    world.install(&json!({}));
    world.admin.kubectl("delete clusterrolebinding blastgate-webhook-read").ok();
    let blind = eventually("the read to fail", || Some(explained()).filter(|told| told["result"] == "parked"));
    let radius = &blind["blastRadius"];
    assert_eq!((&radius["protection"], &radius["affected"]["unknown"]), (&json!("Unknown"), &json!(true)));
    assert_has(radius["findings"].to_string(), "the gate could not read");
}
