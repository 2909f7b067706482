//! Damaged shell commands, held to what bash does with them.

use std::{
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use blastgate::domains::coding::{Call, Place, inspect};
use tempfile::TempDir;

use crate::seeded;

/// None has a loop without end, or a program that could do harm.
const SCRIPTS: [&str; 12] = [
    "true && git push origin main || echo failed",
    "\"git\" 'pu'sh",
    "g=git; $g push",
    "A=1 git pu\\\nsh # git status",
    "echo \"$(git push)\" `git status`",
    "if git status; then (git push); fi",
    "for a in b c; do git push; done",
    "eval 'git push'; command git status",
    "case a in a) git {push,x};; esac",
    "echo <<EOF\n$(git push)\nEOF\ngit status",
    "echo 'git push' \"a; git push\" $'b\\n' # git push",
    "echo ${A:-$(git push)} $((1 + 2)) | git status",
];

#[test]
fn whatever_bash_runs_as_a_push_is_flagged() {
    let folder = TempDir::new().unwrap();
    let [bin, cwd, mark] = ["bin", "project", "pushed"].map(|name| folder.path().join(name));
    [&bin, &cwd].iter().for_each(|made| std::fs::create_dir(made).unwrap());
    // The real one refuses a flag that it does not know.
    let git = format!("#!/bin/sh\ncase \"$*\" in *' -'*) ;; *) [ \"$1\" != push ] || : >{mark:?} ;; esac\n");
    std::fs::write(bin.join("git"), git).unwrap();
    std::fs::set_permissions(bin.join("git"), PermissionsExt::from_mode(0o755)).unwrap();
    let (user_home, gate_home) = (folder.path().join("home"), folder.path().join("gate"));
    let place = Place { cwd: cwd.clone(), project: cwd.clone(), user_home, gate_home, agents: &|| None };

    // Restricted, it writes no file and runs nothing but its built-ins and this git.
    let pushes = |script: &str| {
        let mut bash = Command::new("/bin/bash");
        bash.args(["--norc", "-r", "-c", "--", script]).env_clear().env("PATH", &bin).env("FUNCNEST", "3");
        bash.current_dir(&cwd).stdin(Stdio::null()).output().unwrap();
        std::fs::remove_file(&mark).is_ok()
    };
    assert!(pushes("git push") && !pushes("git status"));
    let (mut passed, mut missed) = (0, Vec::new());
    let script = |rng: &mut fastrand::Rng| seeded::text(rng, &SCRIPTS).replace('\0', "");
    seeded::check(1000, script, |script| {
        if inspect(&Call::Shell(script), &place).is_empty() {
            passed += 1;
            missed.extend(pushes(script).then(|| script.clone()));
        }
    });
    assert!(passed > 100 && missed.is_empty(), "{missed:#?}");
}
