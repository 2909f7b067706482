//! From a review's bytes to its assessment.

use std::sync::LazyLock;

use blastgate::{
    domains::kubernetes::{
        Context, Review, ReviewError, Write,
        index::{Kind, Lines, Object, Selector, SharedIndex},
        json::{DEEPEST, Document, Json},
        payload::{Payload, Reverse},
    },
    engine::{Assessment, Request},
    gate::{Settings, text::inert},
};
use fastrand::Rng;
use ring::hmac;
use serde_json::{Value, json};

use crate::seeded;

/// An application's objects, as `kubectl get -o json --show-managed-fields` showed them.
pub static OBJECTS: LazyLock<Vec<Value>> =
    LazyLock::new(|| include_str!("objects.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect());

fn with_json<T>(value: &Value, read: impl FnOnce(Json<'_>) -> T) -> T {
    read(Document::parse(&mut value.to_string().into_bytes()).unwrap().root())
}

pub fn indexed(objects: &[Value]) -> SharedIndex {
    let index = SharedIndex::default();
    index.write().current.extend(Kind::KNOWN.iter().filter(|kind| kind.is_core()).cloned());
    for object in objects {
        index.write().put(with_json(object, |json| Object::extract(&Kind::referred_to(json), json)));
    }
    index
}

pub fn review(target: &Value, operation: &str, old: &Value, new: &Value) -> Value {
    let kind = with_json(target, Kind::referred_to);
    let request = json!({
        "uid": "review", "operation": operation, "kind": {"kind": kind.name()},
        "resource": {"group": kind.group(), "version": "v1", "resource": kind.resource().plural},
        "namespace": target["metadata"]["namespace"], "name": target["metadata"]["name"],
        "userInfo": {"username": "system:serviceaccount:agents:bot", "uid": "bot", "groups": ["system:authenticated"]},
        "oldObject": old, "object": new, "options": {"fieldManager": "kubectl"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// Nothing if it is no review, or would change nothing.
pub fn assess(review: &Value, index: &SharedIndex) -> Option<(Assessment, Payload, Reverse)> {
    let (settings, key) = (Settings::default(), hmac::Key::new(hmac::HMAC_SHA256, b"key"));
    let context = Context { settings: &settings, gate_namespace: "blastgate-system", digest_key: &key };
    with_json(review, |root| {
        let write = Write::read(Review::read(root).ok()?, context, index.clone())?;
        let (assessment, stored) = (write.assess(&Default::default()), write.material());
        Some((
            assessment,
            serde_json::from_value(stored.payload).unwrap(),
            serde_json::from_value(stored.reverse).unwrap(),
        ))
    })
}

/// The two parsers round a long fraction differently, and only one of them knows a negative zero.
fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64().unwrap() as f32 + 0.0),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), rounded(field))).collect(),
        other => other.clone(),
    }
}

fn walks_alike(cursor: Json<'_>) {
    let lookup = cursor.lookup();
    assert_eq!(cursor.size(), cursor.fields().count() + cursor.items().count());
    for (key, field) in cursor.fields() {
        // An API server sends no key twice.
        let is_repeated = || cursor.fields().filter(|(other, _)| *other == key).count() > 1;
        assert!([lookup(key), cursor.get(key)].iter().all(|found| found.is(field)) || is_repeated());
        walks_alike(field);
    }
    cursor.items().for_each(walks_alike);
}

#[test]
fn the_cursor_reads_what_serde_json_reads() {
    let mut samples: Vec<_> = OBJECTS.iter().map(Value::to_string).collect();
    samples.extend([r#"[1.5e3,-7,true,null,"\u00e9\n\ud83d\ude00",{"a":[[],{}]}]"#; 18].map(String::from));
    let mut compared = 0;
    seeded::check(
        3000,
        |rng| seeded::bytes(rng, &samples),
        |bytes| {
            let (theirs, mut text) = (serde_json::from_slice::<Value>(bytes), bytes.clone());
            let Ok(document) = Document::parse(&mut text) else {
                // It also refuses an integer past 64 bits, which an API server never sends.
                let has_huge_integer = bytes.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > 18);
                return assert!(theirs.is_err() || has_huge_integer, "{}", String::from_utf8_lossy(bytes));
            };
            walks_alike(document.root());
            if let Ok(theirs) = theirs {
                assert_eq!(rounded(&document.root().to_value()), rounded(&theirs));
                assert_eq!(document.root().fingerprint(&[]), document.root().fingerprint(&["no such key"]));
                compared += 1;
            }
        },
    );
    assert!(compared > 300);
}

#[test]
fn a_review_is_assessed_up_to_the_stated_depth_and_refused_past_it() {
    let (target, index) = (&OBJECTS[2], indexed(&[]));
    let nested = |depth, leaf: u8| (0..depth).fold(json!(leaf), |inner, _| json!({"a": inner}));
    let deepest = review(target, "UPDATE", &nested(DEEPEST - 2, 1), &nested(DEEPEST - 2, 2));
    assert!(assess(&deepest, &index).is_some());
    for mut text in [json!([deepest]).to_string().into_bytes(), vec![b'['; 1 << 20]] {
        assert_eq!(Document::parse(&mut text).err().map(ReviewError::from), Some(ReviewError::TooDeep));
    }
}

/// A review of a damaged object, in a cluster that holds another.
fn damaged(rng: &mut Rng) -> (Value, Value) {
    let (target, bystander) = (rng.choice(&*OBJECTS).unwrap(), rng.choice(&*OBJECTS).unwrap());
    let (null, changed) = (Value::Null, seeded::json(rng, target));
    let mut review = match rng.u8(..5) {
        0 => review(target, "CREATE", &null, &changed),
        1 => review(target, "DELETE", &changed, &null),
        2 => review(target, "UPDATE", &changed, target),
        _ => review(target, "UPDATE", target, &changed),
    };
    if rng.u8(..4) == 0 && target["kind"] != "Secret" {
        review["request"]["subResource"] = json!(rng.choice(["scale", "status", "eviction", "token", "exec"]));
    } else if rng.u8(..8) == 0 && target["kind"] != "Secret" {
        let sound = std::mem::take(&mut review);
        review = seeded::json(rng, &sound);
        // An API server routes only names that it knows.
        for path in
            ["/request/resource/resource", "/request/resource/group", "/request/kind/kind", "/request/namespace"]
        {
            if let Some(name) = review.pointer_mut(path).filter(|name| name.is_string()) {
                name.clone_from(sound.pointer(path).unwrap());
            }
        }
    }
    (review, seeded::json(rng, bystander))
}

#[test]
fn a_damaged_object_is_assessed_alike_every_time_in_words_that_are_safe_to_show() {
    let (mut objects, mut assessed) = (OBJECTS.clone(), 0);
    seeded::check(600, damaged, |(review, bystander)| {
        objects.truncate(OBJECTS.len());
        objects.push(bystander.clone());
        let index = indexed(&objects);
        let Some((Assessment { action, radius, .. }, payload, _)) = assess(review, &index) else { return };
        let (again, same_payload, _) = assess(review, &index).unwrap();
        assert_eq!((&again.action, &again.radius, same_payload), (&action, &radius, payload));

        assert!(action.changes.len() <= 20 && json!([action, radius]).to_string().len() < 32 << 10);
        let changes = action.changes.iter().flat_map(|c| [Some(&c.path), c.from.as_ref(), c.to.as_ref()]).flatten();
        let messages = radius.findings.iter().map(|finding| &finding.message);
        for text in changes.chain(messages).chain(action.details.values()).chain([&action.summary]) {
            assert_eq!(&inert(text, usize::MAX), text);
        }
        let secret =
            ["/request/object", "/request/oldObject"].map(|at| review.pointer(at).map(|o| o["metadata"].to_string()));
        let moved = secret.iter().flatten().any(|metadata| metadata.contains("c2VzYW1l"));
        assert!(moved || !json!([action, radius]).to_string().contains("c2VzYW1l"), "{action:?}");
        assessed += 1;
    });
    assert!(assessed > 400);
}

#[test]
fn a_selector_matches_as_kubernetes_defines() {
    let (keys, values) = (["app", "ap", "app.io/name"], ["", "a", "ab"]);
    let case = |rng: &mut Rng| {
        let mut labels =
            |most| (0..rng.usize(..=most)).map(|_| (keys[rng.usize(..3)], values[rng.usize(..3)])).collect::<Value>();
        let (object, equal) = (labels(3), labels(1));
        let mut expression = |_| {
            let (operator, count) =
                rng.choice([("In", 1), ("In", 2), ("NotIn", 1), ("Exists", 0), ("DoesNotExist", 0)]).unwrap();
            json!({"key": rng.choice(keys), "operator": operator, "values": rng.choose_multiple(values, count)})
        };
        (object, json!({"matchLabels": equal, "matchExpressions": (0..2).map(&mut expression).collect::<Value>()}))
    };
    seeded::check(2000, case, |(labels, selector)| {
        let holds = |expression: &Value| {
            let value = labels.get(expression["key"].as_str().unwrap());
            let listed = value.is_some_and(|value| expression["values"].as_array().unwrap().contains(value));
            match expression["operator"].as_str().unwrap() {
                "In" => listed,
                "NotIn" => !listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        };
        let wanted =
            selector["matchLabels"].as_object().unwrap().iter().all(|(key, value)| labels.get(key) == Some(value))
                && selector["matchExpressions"].as_array().unwrap().iter().all(holds);
        let lines = with_json(labels, Lines::of);
        assert_eq!(with_json(selector, Selector::of).matches(&lines), wanted);
    });
}
