//! Sends each command to the rules for its program, and works out which files its arguments name.

use super::{Command, Shell, arguments::Arguments};
use crate::domains::coding::{Hazard, UNKNOWN, among, files::Access};

/// Their arguments are text, or files that they do not open.
const BLIND: &str = "echo printf test [ true false : ls stat du df wc which type basename dirname realpath readlink \
                     mkdir tree tr sleep date seq kill pgrep man virtualenv";
const READERS: &str =
    "cat bat less more head tail nl diff cmp file cut od hexdump strings base64 md5sum sha256sum shasum";
/// Their first operand is a pattern or a program, unless a flag gives one.
const FILTERS: &str = "grep egrep fgrep rg ag jq yq sed gsed awk gawk";
/// Flags whose value is prose, or a file to leave out.
const TEXT_FLAGS: &str = "-m --message --title --body --grep --exclude --exclude-dir --ignore --ignore-pattern";

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Shell<'_, '_> {
    pub(super) fn run(&mut self, words: &[String], input: Option<&str>) {
        let Some((path, words)) = words.split_first() else { return };
        let program = base_name(path).to_lowercase();
        let command = Command { program: program.trim_end_matches(".exe"), words, input };
        self.deeper(4, |shell| shell.dispatch(command));
    }

    fn dispatch(&mut self, command: Command<'_>) {
        let Command { program, words, .. } = command;
        if program.contains(UNKNOWN) {
            self.found.unclear(program, "the program's name is only known once it runs");
        }
        if among(program, BLIND) || self.unwrap(command) {
            return;
        }
        match program {
            "cd" | "pushd" | "popd" => {
                let target = match Arguments::read(words, "").operand(0) {
                    "" if program == "cd" => self.variable("HOME"),
                    "" | "-" => UNKNOWN.into(),
                    target => target.to_owned(),
                };
                self.scope.cwd.push(target);
            }
            "read" | "mapfile" | "readarray" => words.iter().for_each(|name| self.assign(name, UNKNOWN.into())),
            "rm" | "grm" | "rimraf" | "unlink" | "shred" | "trash" => self.remove(command),
            "cp" | "mv" | "ln" | "install" => self.copy(command),
            "tee" => {
                let arguments = Arguments::read(words, "");
                let write = if arguments.has("-a --append") { Access::Append } else { Access::Write };
                arguments
                    .operands
                    .iter()
                    .for_each(|file| self.touch(file, command.input.map_or(Access::Change, write)));
            }
            "git" => self.git(words),
            "blastgate" | "kubectl-blastgate" => self.blastgate(words),
            _ if among(program, FILTERS) => self.filter(command),
            _ => {
                self.mentions(words, if among(program, READERS) { Access::Read } else { Access::Use });
                self.cluster(command);
                self.network(command);
                self.packages(command);
            }
        }
    }

    /// Treats every word that could name a file as one: `.env`, `--env-file=.env`, `@.env`, `HEAD:.env`.
    pub(super) fn mentions(&mut self, words: &[String], access: Access<'_>) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if among(word, TEXT_FLAGS) || word == "-am" {
                words.next();
            } else if !word.split_once('=').is_some_and(|(flag, _)| among(flag, TEXT_FLAGS)) && !word.contains("://") {
                let tail = word.rsplit(['=', '@', ':']).next().filter(|tail| tail.len() < word.len());
                let named = [word.as_str()].into_iter().chain(tail).filter(|file| !file.starts_with('-'));
                named.for_each(|file| self.touch(file.trim_end_matches('*'), access));
            }
        }
    }

    fn remove(&mut self, command: Command<'_>) {
        let arguments = Arguments::read(command.words, "");
        let abbreviates = |(flag, _): &(String, _)| flag.len() > 2 && "--recursive".starts_with(flag.as_str());
        let recursive =
            command.program == "rimraf" || arguments.has("-r -R") || arguments.flags.iter().any(abbreviates);
        let could_be_flag = arguments.has(&format!("-{UNKNOWN}"))
            || (arguments.operands.len() > 1 && arguments.operands.contains(&&*UNKNOWN.to_string()));
        if !recursive && could_be_flag {
            self.found.unclear(command.program, "an argument of rm could make it recursive");
        }
        for target in arguments.operands {
            self.touch(target, Access::Remove);
            if recursive {
                self.found.delete_tree(&self.scope.cwd.join(target));
            }
        }
    }

    fn copy(&mut self, command: Command<'_>) {
        let mut arguments = Arguments::read(command.words, "-t -m -o -g -S --target-directory --mode --suffix");
        let Some(target) = arguments.value("-t --target-directory").or_else(|| arguments.operands.pop()) else {
            return;
        };
        let is_folder = self.scope.cwd.join(target).is_dir();
        let access = match command.program {
            "mv" => Access::Remove,
            "ln" => Access::Use,
            _ => Access::Read,
        };
        for source in arguments.operands {
            self.touch(source, access);
            let within = format!("{target}/{}", base_name(source.trim_end_matches('/')));
            self.touch(if is_folder { &within } else { target }, Access::Change);
        }
    }

    pub(super) fn filter(&mut self, Command { program, words, .. }: Command<'_>) {
        let searches = among(program, "grep egrep fgrep rg ag");
        let valued = match program {
            _ if searches => "-e -f -g -t -m -A -B -C --regexp --file --glob --include --exclude --exclude-dir --type",
            "jq" | "yq" => "-f --from-file",
            "awk" | "gawk" => "-e -f -v -F -i --file",
            _ => "-e -f --expression --file",
        };
        let arguments = Arguments::read(words, valued);
        let has_script =
            arguments.has(if valued.contains("-e") { "-e -f --regexp --expression --file" } else { valued });
        // Before the filter come yq's subcommand, and the name and value of each of jq's variables.
        let variables = arguments.flags.iter().filter(|(flag, _)| among(flag, "--arg --argjson")).count();
        let subcommand = program == "yq" && among(arguments.operand(0), "e eval ea eval-all");
        let files = arguments.operands_from(usize::from(!has_script) + usize::from(subcommand) + 2 * variables);
        let in_place = among(program, "sed gsed yq awk gawk") && arguments.has("-i --in-place --inplace");
        files.iter().for_each(|file| self.touch(file, if in_place { Access::Change } else { Access::Read }));
        for file in arguments.values("-f -g --file --glob --include").iter().filter(|file| !file.starts_with('!')) {
            self.touch(file.trim_matches('*'), Access::Read);
        }
        let script = arguments.operand(0).replace(' ', "").replace("\"|\"", "");
        if program.ends_with("awk") && ["system(", "|getline", "|\""].iter().any(|call| script.contains(call)) {
            self.found.code("awk");
        }
    }

    pub(super) fn blastgate(&mut self, words: &[String]) {
        let arguments = Arguments::read(
            words,
            "--kubeconfig --context --gate-namespace --home -o --output --config --listen --agent",
        );
        let subcommand = arguments.operand(0);
        let name = format!("blastgate {subcommand}");
        match subcommand {
            _ if arguments.has("--help") && words.len() <= 3 => {}
            "runs" if arguments.operand(1) != "close" => {}
            "mcp" if arguments.operand(1) != "accept" => {}
            "approve" | "deny" | "grant" | "resume" | "unfreeze" | "runs" | "mcp" | "ui" => {
                let name =
                    if among(subcommand, "runs mcp") { format!("{name} {}", arguments.operand(1)) } else { name };
                self.found.flag(
                    Hazard::Approve,
                    &name,
                    format!("`{name}` is for people: no agent decides on its own requests"),
                );
            }
            "hook" => {
                self.found.flag(Hazard::Tamper, &name, "`blastgate hook` changes the hook, or speaks for Claude Code")
            }
            "undo" | "kubeconfig" | "freeze" => {
                self.found.flag(Hazard::ClusterWrite, &name, format!("it runs `{name}` under a person's identity"));
            }
            _ if subcommand.contains(UNKNOWN) => {
                self.found.unclear("blastgate", "its subcommand is only known once it runs")
            }
            _ => {}
        }
    }
}
