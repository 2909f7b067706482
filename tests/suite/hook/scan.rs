//! `blastgate scan`, on real repositories.

use super::desk::{Desk, token};
use crate::cluster::support::Ran;

#[track_caller]
fn git(desk: &Desk, line: &str) {
    let line = format!("-c user.name=t -c user.email=t@t.test {line}");
    let ran = desk.run("git", &line.split(' ').collect::<Vec<_>>(), b"");
    assert_eq!(ran.code, Some(0), "{ran:?}");
}

fn commit(desk: &Desk) {
    git(desk, "add -A");
    git(desk, "commit -qm step");
}

#[track_caller]
fn exits(ran: Ran, code: i32, text: &str) -> String {
    let all = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.code == Some(code) && all.contains(text) && !all.contains(&token()[4..12]), "{ran:?}");
    ran.stdout
}

fn repository() -> Desk {
    let desk = Desk::new();
    git(&desk, "init -qb main");
    desk
}

#[test]
fn it_reads_what_is_staged_and_not_the_working_tree() {
    let desk = repository();
    desk.put("my app.py", &format!("import os\nKEY = '{}'\n", token()));
    git(&desk, "add -A");
    desk.put("my app.py", "import os\n");
    exits(desk.blastgate("scan --staged"), 1, "my app.py:2: error: a GitHub token [");
    exits(desk.blastgate("scan --staged --json"), 1, r#""path":"my app.py","line":2"#);
    exits(desk.blastgate("scan"), 0, "Scanned 1 file: 0 errors");
}

#[test]
fn a_range_reports_only_what_it_adds() {
    let desk = repository();
    desk.put("old.txt", &token());
    desk.put("package.json", r#"{"dependencies": {"inherited": "*"}}"#);
    commit(&desk);
    git(&desk, "switch -qc work");
    git(&desk, "mv old.txt moved.txt");
    desk.put("package.json", "{\"dependencies\": {\"inherited\": \"*\",\n\"left-pad\": \"^1\"}}");
    commit(&desk);
    exits(
        desk.blastgate("scan --range main..HEAD"),
        0,
        "package.json:2: note: adds the npm package left-pad ^1; it exists",
    );
    exits(desk.blastgate("scan --range main --strict"), 1, "error: adds the npm package left-pad");

    desk.put("requirements.txt", "requests\nmad==1\n");
    desk.put("api/.env", "A=1");
    commit(&desk);
    let found = exits(desk.blastgate("scan --range main...work"), 1, "3 errors");
    for text in [
        "api/.env:1: error",
        "requests, unpinned",
        "requirements.txt:2: error: adds the Python package mad ==1; it does NOT",
    ] {
        assert!(found.contains(text), "{found}");
    }
    desk.registry.asked.lock().clear();
    exits(desk.blastgate("scan --range main --offline"), 1, "2 errors");
    assert!(desk.registry.asked.lock().is_empty());
}

#[test]
fn a_person_can_allow_one_match_or_a_path() {
    let desk = repository();
    desk.put(".gitignore", ".env\n");
    desk.put(".env", &token());
    desk.put("a.txt", &token());
    let found = exits(desk.blastgate("scan"), 1, "1 error");
    let code = found.trim().rsplit(' ').next().unwrap();
    desk.put(".blastgate-allow", &format!("\u{feff}{} # revoked\r\npath: fixtures/**\r\n", code.to_uppercase()));
    desk.put("fixtures/deep/key.txt", &token());
    exits(desk.blastgate("scan"), 0, "0 errors");
    desk.put("b.txt", &token());
    exits(desk.blastgate("scan a.txt b.txt"), 1, "b.txt:1");
    desk.write("fixtures/new.txt", &token()).is("deny", "a GitHub token");
}

#[test]
fn what_cannot_be_scanned_is_no_pass() {
    let desk = Desk::new();
    exits(desk.blastgate("scan --staged"), 2, "not a git repository");
    exits(desk.blastgate("scan missing.txt"), 2, "cannot scan missing.txt");
    desk.put("deep/package.json", "{");
    exits(desk.blastgate("scan"), 1, "deep/package.json:1: error: cannot read its dependencies");
    git(&desk, "init -q");
    exits(desk.blastgate("scan --range nowhere"), 2, "nowhere");
    exits(desk.blastgate("scan --range ...HEAD"), 2, "the range has no start");
    exits(desk.blastgate("scan --range="), 2, "the range has no start");
    desk.put(".blastgate-allow", "everything");
    exits(desk.blastgate("scan"), 2, "line 1 of .blastgate-allow");
}

#[test]
fn this_repository_is_clean() {
    let script = format!("cd \"$0\" && '{}' scan --offline", env!("CARGO_BIN_EXE_blastgate"));
    exits(Desk::new().run("sh", &["-c", &script, env!("CARGO_MANIFEST_DIR")], b""), 0, "0 errors");
}

#[test]
fn what_the_other_side_has_since_removed_is_not_added() {
    let desk = repository();
    desk.put("old.txt", &token());
    commit(&desk);
    git(&desk, "branch work");
    desk.put("old.txt", "gone");
    commit(&desk);
    exits(desk.blastgate("scan --range main..work"), 0, "Scanned 0 files");
}

#[test]
fn a_files_name_cannot_drive_the_terminal() {
    let desk = repository();
    desk.put("a\u{1b}[2J.txt", &token());
    assert!(!exits(desk.blastgate("scan"), 1, "a GitHub token").contains('\u{1b}'));
}
