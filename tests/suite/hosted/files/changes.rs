//! What calls do, what is recorded of them, and when they go stale.

use super::*;

#[test]
fn a_write_replaces_the_file_whole_keeps_its_mode_and_leaves_its_hashes() {
    let site = Site::with(&["run.sh"]);
    site.chmod("run.sh", 0o750);
    let (reader, count) = (fs::File::open(site.root.join("run.sh")).unwrap(), site.picture().len());

    let entry = site.runs("fs_write", json!({"path": "run.sh", "content": "new"}));
    assert_eq!((site.get("run.sh"), site.picture().len()), ("new".into(), count));
    assert_eq!(std::io::read_to_string(reader).unwrap(), "run.sh");
    assert_eq!(site.root.join("run.sh").metadata().unwrap().mode() & 0o7777, 0o750);
    let [old, new] = ["run.sh", "new"].map(|content| text::sha256_hex(content.as_bytes()));
    assert_eq!(
        entry.status.evidence.unwrap().observed["step 01"],
        format!("changed run.sh (sha256:{old} -> sha256:{new})")
    );
}

#[test]
fn edits_and_moves_work_by_path_and_by_pattern() {
    let site = Site::with(&["src/a.txt", "src/deep/b.txt", "src/[id].md", "src/other.rs"]);
    let edited = site.runs("fs_edit", json!({"pattern": "src/**/*.txt", "old": "t", "new": "T", "all": true}));
    assert_eq!(edited.spec.blast_radius.affected.sample, ["src/a.txt", "src/deep/b.txt"]);
    site.runs("fs_move", json!({"pattern": "src/**/*.txt", "to": "texts"}));
    site.runs("fs_move", json!({"path": "src/[id].md", "to": "texts/"}));
    site.runs("fs_move", json!({"path": "src", "to": "old/src"}));
    let listing = site.read("fs_list", json!({"pattern": "{texts,old,src}/**"}));
    let expected = "old/src/\nold/src/deep/\nold/src/other.rs (12 bytes)\ntexts/[id].md (11 bytes)\ntexts/a.txt (9 bytes)\n\
                    texts/deep/\ntexts/deep/b.txt (14 bytes)";
    assert_eq!(listing, expected);
    assert_eq!(site.read("fs_list", json!({})), "etc/\nold/\ntexts/");
    assert_eq!(site.read("fs_read", json!({"path": "texts/deep/b.txt", "offset": 4})), "deep/b.TxT");
}

#[test]
fn a_long_file_is_read_in_pages() {
    let site = Site::with(&[]);
    site.put("long", format!("x{}", "é".repeat(140_000)));
    assert!(
        site.read("fs_read", json!({"path": "long"}))
            .ends_with("é\n[cut at byte 262143 of 280001; go on with offset 262143]")
    );
    assert_eq!(site.read("fs_read", json!({"path": "long", "offset": 262_143})), "é".repeat(8929));
}

#[test]
fn an_approver_sees_the_lines_that_change_and_no_credential() {
    let site = Site::with(&["prod/app.yaml"]);
    let file = |replicas, word: &str| {
        format!(
            "name: api\nreplicas: {replicas}\npassword: {word}\ntoken: |\n  {word}\nenv:\n- name: DB_PASS\n  value: {word}\n"
        )
    };
    site.put("prod/app.yaml", file(3, "hunter2"));
    let parked = site.parks("fs_write", json!({"path": "prod/app.yaml", "content": file(0, "hunter3")}));
    let shown = json!(parked.spec.action.changes);
    assert_eq!(shown[0], json!({"path": "prod/app.yaml:2", "from": "replicas: 3", "to": "replicas: 0"}));
    assert_eq!(shown[1]["to"], "password: [redacted]");
    assert!(!recorded(&ended(site.approve(&parked), Outcome::Executed, "ana")).contains("hunter"));
    assert_eq!(site.get("prod/app.yaml"), file(0, "hunter3"));

    site.runs("fs_write", json!({"path": ".env.local", "content": "STRIPE=hunter2\n"}));
    site.runs("fs_edit", json!({"path": ".env.local", "old": "hunter2", "new": "hunter3"}));
    site.runs("fs_delete", json!({"path": ".env.local"}));
    assert!(site.entries().iter().all(|entry| !recorded(entry).contains("hunter")));

    let long = site.parks("fs_write", json!({"path": "prod/long", "content": "line\n".repeat(500)}));
    assert!(long.spec.action.changes.len() == 60 && long.spec.blast_radius.has("partly-shown"));
}

#[test]
fn an_approved_call_ends_stale_if_anything_that_it_reaches_has_changed() {
    type Change = fn(&Site);
    let changes: [(&str, Change); 5] = [
        ("prod/in/b", |site| site.put("prod/in/b", "prod/in/B")),
        ("prod/in/b", |site| site.chmod("prod/in/b", 0o600)),
        ("prod/in/b", |site| fs::remove_file(site.root.join("prod/in/b")).unwrap()),
        ("prod/in/c", |site| site.put("prod/in/c", "")),
        ("prod/out", |site| site.link("prod/out", "../../outside")),
    ];
    for (path, change) in changes {
        let site = Site::with(&["prod/in/a", "prod/in/b"]);
        let parked = site.parks("fs_move", json!({"path": "prod/in", "to": "prod/out"}));
        change(&site);
        let before = site.picture();
        ended(site.approve(&parked), Outcome::ExecError, &format!("stale: {path} has changed since the proposal"));
        assert_eq!(site.picture(), before);
    }
}

#[test]
fn an_allowed_call_checks_its_files_again_before_it_changes_any() {
    let site = Site::with(&["tmp/a", "tmp/b", "prod/a", "prod/b"]);
    let delete = || site.plan("fs_delete", json!({"path": "tmp"}));
    let stale = |act: Box<dyn blastgate::host::Act>, path: &str| {
        let before = site.picture();
        ended(site.submit(&*act), Outcome::ExecError, &format!("stale: {path} has changed"));
        assert_eq!(site.picture(), before);
    };
    let act = delete();
    site.put("tmp/a", "work");
    stale(act, "tmp/a");

    let act = delete();
    site.put("tmp/new", "work");
    stale(act, "tmp/new");

    let act = site.plan("fs_write", json!({"path": "tmp/c", "content": ""}));
    fs::rename(site.root.join("tmp"), site.root.join("aside")).unwrap();
    site.link("tmp", "prod");
    stale(act, "tmp");
}

#[test]
fn two_approved_writes_may_share_a_new_folder() {
    let site = Site::with(&[]);
    let parked =
        ["a", "b"].map(|name| site.parks("fs_write", json!({"path": format!("prod/{name}"), "content": name})));
    for entry in &parked {
        ended(site.approve(entry), Outcome::Executed, "ana");
    }
    assert_eq!(site.get("prod/a") + &site.get("prod/b"), "ab");
}

#[test]
fn of_edits_that_race_none_is_lost() {
    let site = Site::with(&["list"]);
    let edit = |n| site.plan("fs_edit", json!({"path": "list", "old": "list", "new": format!("list {n}")}));
    let acts: Vec<_> = (0..8).map(edit).collect();
    std::thread::scope(|threads| acts.iter().for_each(|act| drop(threads.spawn(|| site.submit(&**act)))));
    let executed = site.entries().iter().filter(|entry| entry.status.outcome == Some(Outcome::Executed)).count();
    assert_eq!((executed, site.get("list").len()), (1, "list 0".len()));
}
