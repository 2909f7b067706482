//! Programs that run other programs, scripts or code.

use super::{Command, Shell, arguments::Arguments};
use crate::domains::coding::{UNKNOWN, among, files::Access};

/// Programs whose arguments end in a command: their flags that take a value, and how many operands come first.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("sudo doas", "-u -g -h -p -C -D -R -r -t -T -U --user --group --host --prompt --chdir --role --type", 0),
    ("env", "-u -C -S -P --unset --chdir --split-string", 0),
    ("command builtin nohup setsid busybox coproc unbuffer chronic noglob microk8s k3s corepack", "", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice ionice", "-n -c --adjustment --class --classdata", 0),
    ("stdbuf", "-i -o -e --input --output --error", 0),
    ("caffeinate", "-t -w", 0),
    ("strace ltrace", "-e -o -p -s -u -E -P", 0),
    ("sshpass", "-p -f -d -P", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("flock chroot taskset chrt", "-w -E --timeout", 1),
    ("xargs", "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars", 0),
];

/// The same, for programs that do so under one subcommand.
const LAUNCHERS: [(&str, &str, &str, usize); 5] = [
    ("conda mamba micromamba", "run", "-n -p --name --prefix --cwd", 0),
    ("bundle asdf pyenv rbenv", "exec", "", 0),
    ("mise", "exec x", "", 0),
    ("direnv", "exec", "", 1),
    ("rustup", "run", "", 1),
];

/// Interpreters: the flags that give them code, and their other flags that take a value.
const INTERPRETERS: [(&str, &str, &str); 6] = [
    ("python pypy py", "-c", "-m -W -X"),
    ("node nodejs bun tsx ts-node", "-e -p --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby lua osascript rscript", "-e", "-r -I -l"),
    ("php", "-r", "-d"),
    ("pwsh powershell fish nu", "-c -C -e --command", ""),
];

impl Shell<'_, '_> {
    /// Follows the command into what it runs. Returns false if it is no such program.
    pub(super) fn unwrap(&mut self, command: Command<'_>) -> bool {
        let Command { program, words, input } = command;
        if let Some((_, valued, operands)) = WRAPPERS.iter().find(|(names, ..)| among(program, names)) {
            let (own, rest) = Arguments::leading(words, valued);
            let rest = rest.get(*operands..).unwrap_or_default();
            match program {
                "command" if own.has("-v -V") => {}
                "command" | "builtin" | "time" => self.run(rest, input),
                _ => self.in_subshell(|shell| shell.wrapped(command, &own, rest)),
            }
            return true;
        }
        if let Some((subcommand, words)) = words.split_first()
            && let Some((.., valued, operands)) =
                LAUNCHERS.iter().find(|(names, verbs, ..)| among(program, names) && among(subcommand, verbs))
        {
            let tools = words.iter().position(|word| word == "--").filter(|_| program == "mise").unwrap_or(0);
            let rest = Arguments::leading(&words[tools..], valued).1;
            // Each sets variables of its own, and KUBECONFIG may be one.
            self.identity_changed = true;
            self.in_subshell(|shell| shell.run(rest.get(*operands..).unwrap_or_default(), input));
            return true;
        }
        let language = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if let Some((_, code, valued)) = INTERPRETERS.iter().find(|(names, ..)| among(language, names)) {
            return self.interpreter(command, language, code, valued);
        }
        match program {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" => self.in_subshell(|shell| shell.shell(command)),
            "source" | "." => self.script_file(command, words),
            "eval" => self.inline(program, &words.join(" ")),
            "watch" => self.inline(program, &Arguments::leading(words, "-n --interval").1.join(" ")),
            "trap" => self.script(Arguments::read(words, "").operand(0)),
            "alias" => words.iter().filter_map(|word| word.split_once('=')).for_each(|(_, body)| self.script(body)),
            "su" | "runuser" | "script" => {
                self.identity_changed = true;
                match Arguments::read(words, "-c --command").value("-c --command") {
                    Some(script) => self.inline(program, script),
                    None => self.found.unclear(program, &format!("{program} starts a shell")),
                }
            }
            "parallel" | "tmux" | "screen" | "at" | "batch" | "crontab" | "systemd-run" | "expect" => {
                self.found.unclear(program, &format!("{program} runs commands out of the hook's sight"));
            }
            "find" => self.find(words),
            "fd" | "fdfind" => self.fd(words),
            _ => return false,
        }
        true
    }

    fn wrapped(&mut self, command: Command<'_>, own: &Arguments<'_>, mut rest: &[String]) {
        let program = command.program;
        if among(program, "sudo doas microk8s k3s chroot")
            || (program == "env" && own.has("-i -u --unset --ignore-environment"))
        {
            self.scope.variables.insert("KUBECONFIG".into(), UNKNOWN.into());
        }
        if let Some(directory) = own.value(if program == "env" { "-C --chdir" } else { "-D --chdir" }) {
            self.scope.cwd.push(directory);
        }
        own.values("-a --arg-file").into_iter().for_each(|file| self.touch(file, Access::Read));
        while let Some((name, value)) = rest.first().and_then(|word| word.split_once('=')) {
            self.scope.variables.insert(name.into(), value.into());
            rest = &rest[1..];
        }
        match (program, own.value("-S --split-string"), rest) {
            ("env", Some(line), _) => self.inline(program, &format!("{line} {}", rest.join(" "))),
            ("flock", _, [flag, script]) if flag == "-c" => self.inline(program, script),
            ("sudo" | "doas", _, []) if own.has("-s -i") => self.shell(Command { words: &[], ..command }),
            ("xargs", _, [_, ..]) => {
                let words = match own.value("-I -J").or(own.has("-i --replace").then_some("{}")) {
                    Some(slot) => filled(rest, slot),
                    None => [rest, &[UNKNOWN.into()]].concat(),
                };
                // As with `find`, the list can be a whole tree's files.
                if removes(&words) {
                    self.found.delete_tree(&self.scope.cwd.join(UNKNOWN.to_string()));
                }
                self.run(&words, None);
            }
            _ => self.run(rest, command.input),
        }
    }

    /// Runs text as a script. An unknown part of it could be any command.
    pub(super) fn inline(&mut self, program: &str, script: &str) {
        if script.contains(UNKNOWN) {
            self.found.unclear(program, &format!("{program} is given a script that is put together as it runs"));
        }
        self.script(script);
    }

    fn shell(&mut self, command: Command<'_>) {
        let (own, rest) = Arguments::leading(command.words, "-o -O --rcfile --init-file");
        match rest.first() {
            Some(script) if own.has("-c") => self.inline(command.program, script),
            Some(flag) if flag.starts_with('+') => {
                self.found.unclear(command.program, "a shell is given unusual flags")
            }
            _ if own.has("-n --version --help") => {}
            _ => self.script_file(command, if own.has("-s") { &[] } else { rest }),
        }
    }

    /// A script in a file is a program like any other. One on standard input has to be in sight.
    fn script_file(&mut self, command: Command<'_>, words: &[String]) {
        let program = command.program;
        match (words.first().filter(|file| names_a_file(file)), command.input) {
            (Some(_), _) => words.iter().for_each(|word| self.touch(word, Access::Use)),
            (None, Some(script)) => self.inline(program, script),
            (None, None) => self.found.unclear(program, &format!("{program} reads its script from another command")),
        }
    }

    fn interpreter(&mut self, command: Command<'_>, language: &str, code: &str, valued: &str) -> bool {
        let (words, flags) = (command.words, format!("{code} {valued}"));
        let (own, rest) = Arguments::leading(words, &flags);
        if let Some(module) = own.values("-m").first().filter(|_| valued.contains("-m")) {
            // What follows the module's name is the module's own.
            let after = words.iter().position(|word| word.ends_with(module)).map_or(words.len(), |at| at + 1);
            if *module != "venv" {
                self.run(&[&[module.to_string()], &words[after..]].concat(), command.input);
            }
            return true;
        }
        let reads_input = rest.first().is_none_or(|file| !names_a_file(file));
        if own.has(code) || (reads_input && !own.has("-V -v -h --version --help --test")) {
            self.found.code(language);
        }
        false
    }

    /// It only lists names, unless it is given a command for them.
    fn fd(&mut self, words: &[String]) {
        let Some(at) = words.iter().position(|word| among(word, "-x -X --exec --exec-batch")) else { return };
        self.mentions(&words[..at], Access::Read);
        self.find(&[&["-exec".to_owned()], &words[at + 1..], &["{}".to_owned()]].concat());
    }

    fn find(&mut self, words: &[String]) {
        let words = &words[words.iter().take_while(|word| among(word, "-H -L -P -E")).count()..];
        let (roots, tests) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let (mut deletes, mut runs) = (tests.iter().any(|test| test == "-delete"), false);
        for clause in tests.split(|word| among(word, "; +")) {
            let Some(at) = clause.iter().position(|word| among(word, "-exec -execdir -ok -okdir")) else { continue };
            let inner = filled(&clause[at + 1..], "{}");
            deletes |= removes(&inner);
            runs = true;
            self.in_subshell(|shell| shell.run(&inner, None));
        }
        for (at, pair) in tests.windows(2).enumerate().filter(|_| deletes || runs) {
            if among(&pair[0], "-name -iname") && !(at > 0 && among(&tests[at - 1], "! -not")) {
                self.touch(pair[1].trim_end_matches('*'), Access::Read);
            }
        }
        let here = [".".to_owned()];
        for root in if roots.is_empty() { &here[..] } else { roots } {
            if deletes || runs {
                self.touch(root, if deletes { Access::Use } else { Access::Read });
            }
            if deletes {
                self.found.delete_tree(&self.scope.cwd.join(root));
            }
        }
    }
}

fn removes(command: &[String]) -> bool {
    command.first().is_some_and(|program| among(super::programs::base_name(program), "rm unlink shred"))
}

fn names_a_file(word: &str) -> bool {
    word != "-" && !word.starts_with("/dev/") && !word.starts_with("/proc/") && !word.ends_with(UNKNOWN)
}

fn filled(words: &[String], slot: &str) -> Vec<String> {
    words.iter().map(|word| word.replace(slot, &UNKNOWN.to_string())).collect()
}
