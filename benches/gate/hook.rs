//! The hook from its process's start to its exit, and the scan of a large tree.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use blastgate::local::Home;
use serde_json::{Value, json};

use crate::{
    cluster::blastgate,
    measure::{Timings, table},
};

const REPEATS: usize = 100;
const ENTRIES: usize = 10_000;
const FILES: usize = 10_000;
const SOURCE: &str = include_str!("../../src/engine/intake.rs");

/// Runs the program with `user` as its home and nothing else in its environment.
fn timed(user: &Path, arguments: &[&str], input: &str) -> (Duration, String) {
    let mut command = Command::new(blastgate());
    command.args(arguments).current_dir(user).env_clear().env("HOME", user);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let took = started.elapsed();
    assert!(output.status.success(), "{output:?}");
    (took, String::from_utf8(output.stdout).unwrap())
}

/// Times a call's event before it runs and, unless it is denied, the one after.
fn row(user: &Path, name: &str, tool: &str, input: Value, decision: Option<&str>) {
    let (mut before, mut after) = (Timings::default(), Timings::default());
    for round in 0..=REPEATS {
        let event = |event: &str| {
            let event = json!({
                "hook_event_name": event, "session_id": "bench", "cwd": user, "permission_mode": "default",
                "tool_name": tool, "tool_input": input, "tool_use_id": format!("{name} {round}"),
            });
            timed(user, &["hook"], &event.to_string())
        };
        let (took, output) = event("PreToolUse");
        let output: Value = serde_json::from_str(&output).unwrap_or_default();
        assert_eq!(output["hookSpecificOutput"]["permissionDecision"].as_str(), decision);
        let ending = (decision != Some("deny")).then(|| event("PostToolUse").0);
        // The first call of all compiles the policy.
        if round > 0 {
            before.0.push(took);
            after.0.extend(ending);
        }
    }
    println!("| {name} | {} | {} |", before.cells(), if after.0.is_empty() { " | ".into() } else { after.cells() });
}

pub async fn run() {
    let folder = tempfile::tempdir().unwrap();
    let (user, bash) = (folder.path(), |command: &str| json!({"command": command}));
    let home = user.join(".blastgate");
    fs::create_dir(&home).unwrap();
    fs::write(home.join("settings.yaml"), "budget: {denials: 1000000}\nledger: {maxEntries: 100000}").unwrap();
    let large = SOURCE.repeat((1 << 20) / SOURCE.len() + 1);

    table("The hook", &["Call", "Median", "95th percentile", "Afterwards, median", "95th percentile"]);
    row(user, "Harmless command", "Bash", bash("cargo test --workspace 2>&1 | tail -20"), None);
    row(user, "Harmless write of 1 MiB", "Write", json!({"file_path": "big.rs", "content": large}), None);
    row(user, "Denied", "Bash", bash("cat .env"), Some("deny"));
    row(user, "Asked", "Bash", bash("git push origin main"), Some("ask"));
    fill(&home).await;
    row(user, "Denied, with 10,000 entries", "Bash", bash("cat .env"), Some("deny"));
    row(user, "Asked, with 10,000 entries", "Bash", bash("git push origin main"), Some("ask"));

    for n in 0..FILES {
        let folder = user.join(format!("tree/{}", n / 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{n}.rs")), SOURCE).unwrap();
    }
    let scans = Timings((0..5).map(|_| timed(user, &["scan", "--offline", "tree"], "").0).collect());
    table("The scan", &["Tree", "Median", "95th percentile"]);
    println!("| {FILES} files, {} MiB | {} |", (FILES * SOURCE.len()) >> 20, scans.cells());
}

/// Copies a settled entry until there are enough.
async fn fill(dir: &Path) {
    let entries = Home::open(Some(dir)).unwrap().records().entries;
    let real = entries.list().await.unwrap();
    for n in real.len()..ENTRIES {
        let mut copy = real.iter().find(|entry| !entry.spec.was_parked()).unwrap().clone();
        (copy.name, copy.version) = (format!("copy-{n}"), String::new());
        entries.create(&mut copy).await.unwrap();
    }
}
