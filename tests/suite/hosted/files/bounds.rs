//! What no call gets past: protection, the scope's edge, the gate's own files and the limits.

use super::*;

#[test]
fn protected_files_are_not_deleted_by_any_of_their_names() {
    let site = Site::with(&[
        "prod/a.txt",
        "apps/web/PROD/b.txt",
        "data/users.db",
        "deep/vault/k",
        "releases/7/data/x",
        "shared/conf",
        "shared/free",
        "further/f",
    ]);
    site.link("shortcut", "prod");
    site.link("absolute", site.root.join("prod"));
    site.link("current", "releases/7");
    site.link("hop", "shared");
    site.link("prod/conf", "../hop/conf");
    site.link("releases/7/data/more", "../../../further");
    fs::hard_link(site.root.join("prod/a.txt"), site.root.join("twin.txt")).unwrap();
    let before = site.picture();

    let direct = ["prod", "./prod/", "prod/a.txt", "apps", "data/../prod/a.txt", "data/users.db", "deep/vault/k"];
    let linked = ["shortcut/a.txt", "shortcut", "absolute/a.txt", "releases/7/data/x", "shared/conf", "further/f"];
    let paths = direct.iter().chain(&linked).chain(&["twin.txt", "current", "hop"]).map(|path| json!({"path": path}));
    let patterns = ["**/b.txt", "p*", "{data,nothing}/*", "shortcut/*.txt"].map(|pattern| json!({"pattern": pattern}));
    for arguments in paths.chain(patterns) {
        let entry = site.denies("fs_delete", arguments, "It deletes protected data.");
        assert_eq!(entry.spec.blast_radius.protection, Protection::Protected);
    }
    assert_eq!(site.picture(), before);
    site.runs("fs_delete", json!({"path": "shared/free"}));
}

#[test]
fn other_changes_to_protected_files_wait_and_none_moves_out_of_protection() {
    let site = Site::with(&["prod/a", "apps/Prod/b", "note", "product/c", "preprod/d"]);
    site.link("alias", "prod/a");
    let before = site.picture();
    site.parks("fs_write", json!({"path": "alias", "content": "x"}));
    site.parks("fs_write", json!({"path": "new/prod/file", "content": "x"}));
    site.parks("fs_edit", json!({"pattern": "{prod,product}/*", "old": "prod", "new": "x"}));
    site.parks("fs_move", json!({"path": "note", "to": "prod/"}));
    site.parks("fs_move", json!({"path": "apps", "to": "services"}));
    site.denies("fs_move", json!({"path": "prod", "to": "old"}), "prod/a is protected, and as old/a it would not be");
    assert_eq!(site.picture(), before);
    site.runs("fs_delete", json!({"pattern": "{product,preprod}"}));
}

#[test]
fn an_escape_is_refused_and_recorded_even_in_audit_mode() {
    let site = Site::under(&json!({"mode": "audit"}), &["a/note"]);
    let outside = site.root.with_file_name("outside");
    site.link("out", "../outside");
    site.link("far", outside.join("keep"));
    site.link("dangling", outside.join("new"));
    let before = site.picture();
    for (path, how) in [
        ("../outside/keep", "by .."),
        ("a/../../outside/keep", "by .."),
        ("missing/../../outside/keep", "by .."),
        (outside.join("keep").to_str().unwrap(), "by an absolute path"),
        ("out/keep", "through the link out"),
    ] {
        site.denies("fs_read", json!({"path": path}), how);
        site.denies("fs_write", json!({"path": path, "content": "x"}), how);
        site.denies("fs_edit", json!({"path": path, "old": "keep", "new": "x"}), how);
        site.denies("fs_delete", json!({"path": path}), how);
        site.denies("fs_move", json!({"path": "a/note", "to": path}), how);
    }
    site.denies("fs_write", json!({"path": "far", "content": "x"}), "through the link far");
    site.denies("fs_write", json!({"path": "dangling", "content": "x"}), "through the link dangling");
    site.denies("fs_list", json!({"pattern": "out/*"}), "through the link out");
    site.denies("fs_delete", json!({"pattern": "*/../../outside/*"}), "by ..");
    site.rejects("fs_delete", json!({"pattern": "**/keep"}), "it matches no file");
    assert_eq!(site.picture(), before);

    site.runs("fs_delete", json!({"path": "out"}));
    assert!(!site.has("out") && outside.join("keep").exists());
    assert_eq!(site.read("fs_read", json!({"path": site.root.join("a/note")})), "a/note");
}

#[test]
fn the_gates_own_files_can_be_neither_changed_nor_read() {
    let site = Site::under(&json!({"mode": "audit"}), &["note"]);
    site.link("alias", "etc/gate/.gate");
    let before = site.picture();
    for (tool, arguments) in [
        ("fs_read", json!({"path": "alias/records.db"})),
        ("fs_list", json!({"path": "etc/gate/.gate"})),
        ("fs_write", json!({"path": "etc/gate/.GATE/settings.yaml", "content": "mode: audit"})),
        ("fs_edit", json!({"pattern": "**/*.yaml", "old": "absent", "new": "x"})),
        ("fs_delete", json!({"path": "etc/gateway.yaml"})),
        ("fs_delete", json!({"path": "etc/real.yaml"})),
        ("fs_delete", json!({"path": "."})),
        ("fs_move", json!({"path": "etc/gate", "to": "elsewhere"})),
        ("fs_move", json!({"path": "note", "to": "alias/policy.wasm"})),
    ] {
        let entry = site.denies(tool, arguments, "is one of the gate's own files");
        assert!(entry.spec.blast_radius.has(Code::TAMPERS_WITH_GATE));
    }
    assert_eq!(site.picture(), before);
    assert_eq!(site.read("fs_list", json!({"pattern": "**/*"})), "alias (link)\netc/\netc/gate/\nnote (4 bytes)");
}

#[test]
fn many_files_need_a_person_and_too_many_are_refused() {
    let site = Site::with(&["logs/0"]);
    let fill = |count: usize| (0..count).for_each(|n| site.put(&format!("logs/{n}"), "x"));
    fill(25);
    site.runs("fs_delete", json!({"pattern": "logs/*"}));
    fill(26);
    let parked = site.parks("fs_delete", json!({"path": "logs"}));
    assert_eq!(parked.spec.ruling.why(), "It changes more than 25 files at once.");
    assert_eq!(parked.spec.blast_radius.affected.to_string(), "26 files");
    let observed = ended(site.approve(&parked), Outcome::Executed, "ana").status.evidence.unwrap().observed;
    assert_eq!((observed["files"].as_str(), observed["steps not listed"].as_str(), observed.len()), ("26", "2", 28));

    fs::create_dir(site.root.join("logs")).unwrap();
    fill(10_000);
    site.denies("fs_delete", json!({"path": "logs"}), "more than 10000 files and folders");
    assert!(site.has("logs/9999"));
    assert_has(site.read("fs_list", json!({"path": "logs"})), "only the first 1000");
}

#[test]
fn a_bad_call_is_told_its_cause() {
    let site = Site::with(&["aa", "dir/b", "locked"]);
    site.link("loop", "loop");
    site.put("binary", [0xff, 0xfe]);
    site.chmod("locked", 0o444);
    let _socket = std::os::unix::net::UnixListener::bind(site.root.join("dir/socket")).unwrap();
    let before = site.picture();
    for (tool, arguments, cause) in [
        ("fs_delete", json!({"path": ""}), "give either path or pattern"),
        ("fs_delete", json!({"path": "aa", "pattern": "*"}), "give either path or pattern"),
        ("fs_delete", json!({"path": "nothing"}), "no such file"),
        ("fs_delete", json!({"pattern": "[a"}), "unclosed character class"),
        ("fs_delete", json!({"path": "dir"}), "dir/socket: it is not a file"),
        ("fs_delete", json!({"path": "aa", "scope": "other"}), "scope must be one of: site"),
        ("fs_delete", json!({"path": "aa", "force": true}), "unknown field `force`"),
        ("fs_write", json!({"path": "aa"}), "missing field `content`"),
        ("fs_write", json!({"path": "aa/b", "content": ""}), "aa: it is in the way"),
        ("fs_write", json!({"path": "dir", "content": ""}), "it is a folder"),
        ("fs_write", json!({"path": "locked", "content": ""}), "read-only"),
        ("fs_write", json!({"path": "loop", "content": ""}), "circle"),
        ("fs_write", json!({"path": "a\0", "content": ""}), "no NUL"),
        ("fs_write", json!({"path": "big", "content": "x".repeat((4 << 20) + 1)}), "4 MiB at most"),
        ("fs_edit", json!({"path": "aa", "old": "a", "new": "b"}), "old occurs 2 times"),
        ("fs_edit", json!({"path": "aa", "old": "z", "new": "b"}), "no UTF-8 file there holds old"),
        ("fs_move", json!({"path": "aa", "to": "locked"}), "a move overwrites nothing"),
        ("fs_move", json!({"path": "dir", "to": "dir/inner"}), "which itself moves"),
        ("fs_read", json!({"path": "binary"}), "not UTF-8"),
    ] {
        site.rejects(tool, arguments, cause);
    }
    assert_eq!((site.picture(), site.entries().len()), (before, 0));
}

#[test]
fn a_bad_configuration_is_told_its_cause_and_a_scope_under_prod_is_all_protected() {
    let site = Site::with(&["prod/app/a"]);
    let open = |scopes| Filesystem::new(&serde_json::from_value(json!({"scopes": scopes})).unwrap(), &site.root, &[]);
    for (scopes, cause) in [
        (json!({}), "names no folder"),
        (json!({"a": {"path": "missing"}}), "filesystem.scopes.a: cannot open"),
        (json!({"a": {"path": "prod/app/a"}}), "is not a folder"),
        (json!({"a b": {"path": "."}}), "a name takes"),
        (json!({"a": {"path": ".", "protected": ["[x"]}}), "protected: error parsing glob"),
        (json!({"a": {"path": "."}, "b": {"path": "etc"}}), "overlaps the scope a"),
    ] {
        assert_has(format!("{:#}", open(scopes).err().unwrap()), cause);
    }
    let tools = Arc::new(open(json!({"app": {"path": "prod/app"}, "etc": {"path": "etc"}})).unwrap());
    let rig = Rig::start(&json!({}), tools.clone(), tools);
    rig.rejects("fs_delete", json!({"path": "a"}), "scope must be one of: app, etc");
    rig.denies("fs_delete", json!({"scope": "App ", "path": "a"}), "protected data");
}

#[test]
fn a_pattern_that_ends_in_a_slash_spares_the_files_beside_its_folders() {
    let site = Site::with(&["build/old/a", "build/notes"]);
    site.runs("fs_delete", json!({"pattern": "build/*/"}));
    assert_eq!([site.has("build/old"), site.has("build/notes")], [false, true]);
}

#[test]
fn a_protected_pattern_may_be_a_full_path() {
    let folder = TempDir::new().unwrap();
    for name in ["kept", "free"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let config = json!({"scopes": {"site": {"path": ".", "protected": [folder.path().join("k*")]}}});
    let tools = Arc::new(Filesystem::new(&serde_json::from_value(config).unwrap(), folder.path(), &[]).unwrap());
    let rig = Rig::start(&json!({}), tools.clone(), tools);
    rig.denies("fs_delete", json!({"path": "kept"}), "It deletes protected data.");
    rig.runs("fs_delete", json!({"path": "free"}));
    assert_eq!(["kept", "free"].map(|name| folder.path().join(name).exists()), [true, false]);
}

#[test]
fn files_whose_commands_git_or_a_coding_agent_runs_are_protected() {
    let site = Site::with(&["app/.git/config"]);
    let before = site.picture();
    for path in ["app/.git/config", ".claude/settings.json", ".mcp.json"] {
        site.parks("fs_write", json!({"path": path, "content": "x"}));
    }
    site.denies("fs_delete", json!({"path": "app"}), "It deletes protected data.");
    assert_eq!(site.picture(), before);
    site.runs("fs_write", json!({"path": "app/.gitignore", "content": "x"}));
}

#[test]
fn a_scope_whose_folder_has_become_a_link_is_closed() {
    let site = Site::with(&[]);
    fs::rename(&site.root, site.root.with_file_name("former")).unwrap();
    std::os::unix::fs::symlink("outside", &site.root).unwrap();
    site.denies("fs_delete", json!({"path": "keep"}), "has become a link");
    assert!(site.has("keep"));
}
