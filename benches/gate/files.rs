//! The filesystem domain on the embedded store: from a tool's call to its recorded result, and its undo.

use std::{fs, sync::Arc, time::Instant};

use blastgate::{
    domains::filesystem::Filesystem,
    engine::undo::{Opened, Reverser, Successors},
    gate::{Actor, Sealed, UndoResult},
    host::{Host, ToolCall, Toolbox},
    local::Home,
};
use serde_json::json;

use crate::measure::{Timings, table};

const SETTINGS: &str = "budget: {writes: 1000000}\npolicy: {rules: [{verdict: allow, despite: [bulk-change]}]}\n";

pub async fn run() {
    table("Files of 1 KiB", &["Call", "Files", "Others in the scope", "Median", "p95", "Undo median", "Undo p95"]);
    for (tool, files, others, rounds) in [
        ("fs_edit", 1, 0, 200),
        ("fs_edit", 1, 50_000, 20),
        ("fs_delete", 1, 0, 200),
        ("fs_edit", 5000, 0, 5),
        ("fs_move", 5000, 0, 5),
        ("fs_delete", 5000, 0, 5),
    ] {
        let (calls, undos) = measure(tool, files, others, rounds).await;
        println!("| `{tool}` | {files} | {others} | {} | {} |", calls.cells(), undos.cells());
    }
}

async fn measure(tool: &str, files: usize, others: usize, rounds: usize) -> (Timings, Timings) {
    let folder = tempfile::tempdir().unwrap();
    for (place, n) in (0..files).map(|n| ("work", n)).chain((0..others).map(|n| ("rest", n))) {
        let parent = folder.path().join(format!("site/{place}/{}", n / 50));
        fs::create_dir_all(&parent).unwrap();
        fs::write(parent.join(format!("{n}.txt")), format!("old\n{}", format!("{n:>50}\n").repeat(20))).unwrap();
    }
    let home = Home::open(Some(&folder.path().join("home"))).unwrap();
    fs::write(home.dir().join("settings.yaml"), SETTINGS).unwrap();
    let (records, config) = (home.records(), json!({"scopes": {"site": {"path": "site"}}}));
    let host = Host::start(records.clone(), home.follow_rules().unwrap());
    let tools = Arc::new(Filesystem::new(&serde_json::from_value(config).unwrap(), folder.path(), &[]).unwrap());
    let actor = Actor { username: "bench".into(), ..Actor::default() };
    let arguments = match tool {
        "fs_edit" => json!({"pattern": "work/**/*.txt", "old": "old", "new": "new"}),
        "fs_move" => json!({"path": "work", "to": "moved"}),
        _ => json!({"pattern": "work/**/*.txt"}),
    };

    let (mut calls, mut undos) = (Timings::default(), Timings::default());
    for _ in 0..rounds {
        let started = Instant::now();
        let called = tools.call(&actor, tool, arguments.as_object().unwrap().clone()).await.unwrap();
        let ToolCall::Proposed(act) = called else { panic!("{tool} is a write") };
        let reply = host.call(&*act, std::future::ready(())).await;
        calls.0.push(started.elapsed());
        assert!(reply.executed(), "{}", reply.text);

        let (entry, started) = (reply.ended.unwrap(), Instant::now());
        assert_eq!(entry.spec.blast_radius.affected.count, Some(files as u64));
        let open = async |sealed: &Option<Sealed>| records.vault.unseal(sealed.as_ref().unwrap()).await.unwrap();
        let (payload, reverse) = (open(&entry.spec.payload).await, open(&entry.spec.reverse).await);
        let undone = tools.reverse(&[Opened { entry, payload, reverse }], &Successors::default(), false).await;
        undos.0.push(started.elapsed());
        assert_eq!(undone[0].result, UndoResult::Undone);
    }
    (calls, undos)
}
