//! The commands that read the ledger file, small and large, beside `jq`.

use std::{
    io::{BufWriter, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use blastgate::{
    gate::{Entry, Proposal},
    ledger::Scribe,
    store::cluster::decode,
};
use http::Method;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, blastgate},
    measure::{peak, random, size, table},
    objects,
};

const AGENTS: usize = 20;

/// How long it ran, and the most memory that it was seen to have held.
fn measure(program: &str, args: &[&str]) -> (Duration, f64) {
    let started = Instant::now();
    let child = Command::new(program).args(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    let watcher = std::thread::spawn(move || {
        let readings = std::iter::from_fn(|| peak(pid)).inspect(|_| std::thread::sleep(Duration::from_millis(2)));
        readings.last().unwrap_or_default()
    });
    let (ran, took) = (child.wait_with_output().unwrap(), started.elapsed());
    assert!(ran.status.success(), "{program} {args:?}: {}", String::from_utf8_lossy(&ran.stderr));
    (took, watcher.join().unwrap())
}

/// Real entries: an allowed create, update and delete, a denial by policy, and one approved and one denied by a person.
async fn samples(cluster: &Cluster) -> Vec<Entry> {
    let (admin, agent) = (&cluster.admin, &cluster.agent);
    let [dev, prod] = ["dev", "prod"].map(|word| format!("/apis/apps/v1/namespaces/ledger-{word}/deployments"));
    let listed = |word: &str| {
        format!("/apis/blastgate.io/v1alpha1/ledgerentries?fieldSelector=spec.action.scope%3Dledger-{word}")
    };
    let ended = async |word: &str| {
        let all_ended =
            |list: &Value| list["items"].as_array().unwrap().iter().all(|e| e["status"]["outcome"].is_string());
        admin.wait(&listed(word), all_ended).await["items"].as_array().unwrap().clone()
    };
    for (namespace, path, who) in [("ledger-dev", &dev, agent), ("ledger-prod", &prod, admin)] {
        cluster.namespace(namespace).await;
        who.create(path, &objects::deployment("api", 3)).await;
        admin.wait(&format!("{path}/api"), |deployment| deployment["status"]["replicas"] == 3).await;
    }
    let (dev, prod) = (dev + "/api", prod + "/api");
    agent.patch(&dev, &json!({"spec": {"replicas": 2}})).await;
    ended("dev").await;
    agent.delete(&dev).await;
    agent.send(Method::DELETE, &prod, &Value::Null).await.unwrap_err();
    for (replicas, decision) in [(0, "Denied"), (2, "Approved")] {
        let id = agent.park(&prod, &json!({"spec": {"replicas": replicas}})).await;
        admin
            .patch(
                &format!("/apis/blastgate.io/v1alpha1/pendingapprovals/{id}"),
                &json!({"spec": {"decision": decision}}),
            )
            .await;
    }
    let entries = [ended("dev").await, ended("prod").await].concat();
    entries.iter().map(|entry| decode::<Proposal>(&entry.to_string()).unwrap()).collect()
}

/// A seeded mix of `samples` under other names, agents and times, spread over ten days.
fn generate(samples: &[Entry], events: usize) -> tempfile::NamedTempFile {
    let (file, mut scribe, mut random) = (tempfile::NamedTempFile::new().unwrap(), Scribe::default(), random("ledger"));
    let (mut out, mut written) = (BufWriter::new(file.reopen().unwrap()), 0);
    while written < events {
        let (mut entry, bot) = (random.choice(samples).unwrap().clone(), random.usize(..AGENTS));
        let earlier = SignedDuration::from_hours(240).mul_f64(1.0 - written as f64 / events as f64);
        entry.name = format!("{}-api-{written}", entry.spec.action.verb);
        entry.spec.actor.username = format!("system:serviceaccount:agents:bot-{bot}");
        entry.spec.run = format!("bot-{bot}-{}", written / 2000);
        let (spec, status) = (&mut entry.spec, &mut entry.status);
        let times = [Some(&mut spec.proposed_at), spec.expires_at.as_mut(), status.settled_at.as_mut()];
        times.into_iter().flatten().chain(status.decisions.iter_mut().map(|d| &mut d.at)).for_each(|at| *at -= earlier);
        scribe.entry(&entry);
        scribe.entry_gone(&entry.name, entry.spec.proposed_at);
        let lines = scribe.take_unwritten();
        written += memchr::memchr_iter(b'\n', &lines).count();
        out.write_all(&lines).unwrap();
    }
    out.flush().unwrap();
    file
}

pub async fn run(cluster: &Cluster) {
    let samples = samples(cluster).await;
    let files = [1000, 1_000_000].map(|events| generate(&samples, events));
    let large = size(files[1].as_file().metadata().unwrap().len() as usize);
    table(
        &format!("Reading a ledger of a million events, {large} (target: 5 times faster than jq, in bounded memory)"),
        &["Command", "Time", "Times faster", "Peak memory", "1,000 events: time", "Peak memory"],
    );
    let both = |program: &str, args: &[&str]| {
        files.each_ref().map(|file| measure(program, &[args, &[file.path().to_str().unwrap()]].concat()))
    };
    let jq = both("jq", &["-c", "."]);
    let row = |name: &str, [small, large]: [(Duration, f64); 2]| {
        let faster = jq[1].0.div_duration_f64(large.0);
        println!(
            "| `{name}` | {:.2?} | {faster:.1} | {:.0} MB | {:.0?} | {:.0} MB |",
            large.0, large.1, small.0, small.1
        );
    };
    row("jq -c .", jq);
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/policy/default.wasm");
    // No text marks a range of time, so that filter has to parse every line.
    for line in
        ["ledger verify", "ledger export --agent agents/bot-7", "ledger export --since 1d", "suggest", "policy test"]
    {
        let mut args: Vec<_> = line.split(' ').collect();
        args.extend(if line == "policy test" { vec!["--module", module, "--file"] } else { vec!["--file"] });
        row(line, both(&blastgate(), &args));
    }
}
