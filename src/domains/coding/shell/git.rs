//! git: pushes, cleaning, and the subcommands that run other commands.

use super::{Command, Shell, arguments::Arguments, network::is_remote};
use crate::domains::coding::{Hazard, UNKNOWN, among, files::Access};

/// They show no file's contents, and change none.
const BLIND: &str = "status check-ignore check-attr ls-files ls-tree branch tag rev-parse rev-list describe shortlog";
const READING: &str =
    "add commit diff log show blame whatchanged cat-file archive annotate diff-tree diff-index diff-files";
/// The rest of git's own subcommands. Any other is an alias or a plug-in, and could do anything.
const OTHERS: &str = "am apply bisect bundle checkout cherry cherry-pick clean clone commit-tree config count-objects \
                      fetch for-each-ref format-patch fsck gc hash-object help init lfs ls-remote maintenance merge \
                      merge-base merge-tree mv name-rev notes prune pull range-diff read-tree rebase reflog remote \
                      repack rerere reset restore revert rm show-branch show-ref sparse-checkout stash submodule \
                      subtree switch symbolic-ref update-index update-ref var verify-commit verify-tag version \
                      worktree write-tree";

impl Shell<'_, '_> {
    pub(super) fn git(&mut self, words: &[String]) {
        let (global, rest) = Arguments::leading(words, "-C -c --git-dir --work-tree --namespace --config-env");
        let Some((subcommand, words)) = rest.split_first() else { return };
        let names_program = |setting: &&str| {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            let runs = ["command", "pager", "editor", "helper", "fsmonitor"]
                .iter()
                .any(|end| key.to_lowercase().ends_with(end));
            runs && !among(value, "cat true false :") && !value.is_empty()
        };
        if global.values("-c").iter().any(names_program) {
            self.found.unclear("git", "git is told to run another program");
        }
        self.in_subshell(|shell| {
            shell.scope.cwd.extend(global.values("-C"));
            shell.git_subcommand(subcommand, words);
        });
    }

    fn git_subcommand(&mut self, subcommand: &str, words: &[String]) {
        let arguments = Arguments::read(words, "-o -e -x --push-option --repo --exclude --exec --receive-pack");
        let first = arguments.operand(0);
        match subcommand {
            _ if among(subcommand, BLIND) || words == ["--help"] => return,
            "push" | "send-pack" | "send-email" => return self.push(&arguments),
            "subtree" | "lfs" if arguments.operands.contains(&"push") => return self.push(&Arguments::default()),
            "grep" => return self.filter(Command { program: "grep", words, input: None }),
            _ if among(subcommand, READING) => return self.mentions(words, Access::Read),
            "rm" if arguments.has("--cached") => return,
            "restore" if arguments.has("-S --staged") && !arguments.has("-W --worktree -p --patch") => return,
            "reset" if !arguments.has("-p --patch") => return,
            "worktree" if first == "remove" && arguments.has("-f --force") => {
                self.found.delete_tree(&self.scope.cwd.join(arguments.operand(1)));
            }
            "clean" => {
                let arguments = Arguments::read(words, "-e --exclude");
                if !arguments.has("-n --dry-run") {
                    let targets = if arguments.operands.is_empty() { vec!["."] } else { arguments.operands };
                    targets.iter().for_each(|target| self.found.delete_tree(&self.scope.cwd.join(target)));
                }
            }
            "rm" if arguments.has("-r") => {
                arguments.operands.iter().for_each(|target| self.found.delete_tree(&self.scope.cwd.join(target)));
            }
            "rebase" => arguments.values("-x --exec").into_iter().for_each(|script| self.inline("git", script)),
            "bisect" if first == "run" => self.run(&words[1..], None),
            "submodule" if first == "foreach" => {
                let after = words.iter().position(|word| word == first).map_or(0, |at| at + 1);
                self.inline("git", &Arguments::leading(&words[after..], "").1.join(" "));
            }
            "clone" | "fetch" | "pull" | "ls-remote" | "submodule" | "remote" => {
                let unknown_source = |word: &str| subcommand == "clone" && word == first && word.starts_with(UNKNOWN);
                for address in arguments.operands.iter().filter(|word| names_host(word) || unknown_source(word)) {
                    self.found.egress("points git at", address);
                }
            }
            _ if among(subcommand, OTHERS) => {}
            _ => self
                .found
                .unclear(&format!("git {subcommand}"), &format!("`git {subcommand}` may be an alias for anything")),
        }
        self.mentions(words, Access::Use);
    }

    fn push(&mut self, arguments: &Arguments<'_>) {
        if arguments.has("-n --dry-run") && !arguments.has("--no-dry-run") {
            return;
        }
        let remote = arguments.operands.first().copied().or(arguments.value("--repo")).unwrap_or("(upstream)");
        let references = arguments.operands_from(1);
        let name = [&[remote], references].concat().join(" ");
        let destroys = arguments.has("-f -d --force --force-with-lease --delete --mirror --prune")
            || references.iter().any(|reference| reference.starts_with(['+', ':']));
        match destroys {
            true => self.found.flag(Hazard::ForcePush, &name, format!("it overwrites or deletes history at {name}")),
            false => self.found.flag(Hazard::Push, &name, format!("it pushes to {name}")),
        }
    }
}

/// Unlike `is_remote`, this leaves out a refspec such as `main:main`.
fn names_host(word: &str) -> bool {
    is_remote(word) && word.split(':').next().is_some_and(|head| head.contains(['@', '.']) || word.contains("://"))
}
