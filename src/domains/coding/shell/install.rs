//! Package managers' commands. Installing what a manifest already declares is no change.

use super::{Command, Shell, arguments::Arguments};
use crate::domains::coding::{
    Hazard, UNKNOWN, among,
    dependencies::{Dependency, Ecosystem, Manifest, Source},
    paths::real,
    read_text,
};

const CARGO_VALUED: &str = "-F -p -C -Z -j --features --package --rename --registry --index --git --branch --tag --rev \
                            --path --version --vers --precise --manifest-path --target --root --bin --config --color";
const NPM_VALUED: &str = "-w -C -F -p -c --workspace --prefix --dir --cwd --filter --registry --tag --package --call \
                          --omit --include --cache --loglevel";
const PYTHON_VALUED: &str = "-r -c -e -i -f -t -p -G -P -w --requirement --requirements --constraint --editable --index-url \
                             --extra-index-url --find-links --index --default-index --source --target --prefix \
                             --python --group --extra --optional --with --from --spec --directory --project \
                             --package --only-binary --no-binary --upgrade-package --cache-dir --timeout --env-file";
const OWN_REGISTRY: &str = "-i -f --registry --index --index-url --extra-index-url --find-links --default-index --source \
                            --git --config";

impl Shell<'_, '_> {
    pub(super) fn packages(&mut self, command: Command<'_>) {
        match command.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "cargo" => self.cargo(command.words),
            "npm" | "pnpm" | "yarn" | "bun" | "npx" | "pnpx" | "bunx" => self.npm(command),
            "pip" | "pipx" | "uv" | "uvx" | "poetry" | "pdm" | "pipenv" | "rye" | "twine" => self.python(command),
            "pip-compile" => {
                self.python(Command { words: &[&["compile".to_owned()], command.words].concat(), ..command })
            }
            "ncu" | "npm-check-updates" if Arguments::read(command.words, "").has("-u --upgrade") => {
                self.upgrade(Ecosystem::Npm, command.program, &[], &Arguments::default());
            }
            _ => {}
        }
    }

    fn depend(&mut self, mut dependency: Dependency, arguments: &Arguments<'_>, is_upgrade: bool) {
        let redirects = |name: &String| ["REGISTR", "INDEX"].iter().any(|word| name.to_uppercase().contains(word));
        let own = arguments.value(OWN_REGISTRY);
        match (dependency.ecosystem, arguments.value("--registry")) {
            _ if self.scope.variables.keys().any(redirects) => dependency.source = Source::Elsewhere(String::new()),
            (Ecosystem::Cargo, Some(registry)) => dependency.source = Source::Named(registry.into()),
            _ => dependency.source = own.map_or(dependency.source, |own| Source::Elsewhere(own.into())),
        }
        self.found.concerns.push(dependency.concern(is_upgrade));
    }

    fn depend_on(&mut self, ecosystem: Ecosystem, typed: &[&str], arguments: &Arguments<'_>, is_upgrade: bool) {
        for dependency in typed.iter().filter_map(|typed| Dependency::parse(ecosystem, typed)) {
            // An upgrade stays within what the manifest allows.
            let pinned = dependency.pinned || (is_upgrade && dependency.requirement.is_empty());
            self.depend(Dependency { pinned, ..dependency }, arguments, is_upgrade);
        }
    }

    fn upgrade(&mut self, ecosystem: Ecosystem, program: &str, typed: &[&str], arguments: &Arguments<'_>) {
        if typed.is_empty() {
            self.found.flag(Hazard::UpgradeDependency, "(all)", format!("{program} upgrades every dependency"));
        }
        self.depend_on(ecosystem, typed, arguments, true);
    }

    fn unknown_subcommand(&mut self, program: &str, subcommand: &str) {
        if subcommand.contains(UNKNOWN) {
            self.found.unclear(program, &format!("the subcommand of {program} is only known once it runs"));
        }
    }

    fn cargo(&mut self, words: &[String]) {
        let words = &words[usize::from(words.first().is_some_and(|toolchain| toolchain.starts_with('+')))..];
        let arguments = Arguments::read(words, CARGO_VALUED);
        let named = arguments.operands_from(1);
        match arguments.operand(0) {
            _ if arguments.has("--dry-run --help --list") => {}
            "add" | "install" | "binstall" if !arguments.has("--path") => {
                let repository = arguments.value("--git").filter(|_| named.is_empty());
                for typed in named.iter().copied().chain(repository) {
                    let typed = arguments
                        .value("--version --vers")
                        .map_or(typed.into(), |version| format!("{typed}@{version}"));
                    let Some(mut dependency) = Dependency::parse(Ecosystem::Cargo, &typed) else { continue };
                    dependency.pinned |= arguments.has("--rev --tag");
                    self.depend(dependency, &arguments, false);
                }
            }
            "update" | "upgrade" => {
                let named = [named, &arguments.values("-p --package")].concat();
                self.upgrade(Ecosystem::Cargo, "cargo", &named, &arguments);
            }
            "publish" => self.publish("cargo publish"),
            other => self.unknown_subcommand("cargo", other),
        }
    }

    fn npm(&mut self, Command { program, words, input }: Command<'_>) {
        // To pnpm, `-w` is the workspace's root and takes no value.
        let arguments =
            Arguments::read(words, NPM_VALUED.trim_start_matches(if program == "pnpm" { "-w " } else { " " }));
        let skipped = match arguments.operand(0) {
            "global" | "npm" => 1,
            "workspace" => 2,
            _ => 0,
        };
        let (subcommand, named) = (arguments.operand(skipped), arguments.operands_from(skipped + 1));
        match subcommand {
            _ if program.ends_with('x') => self.npx(words, input),
            "exec" | "x" | "dlx" => self.npx(after(words, subcommand), input),
            _ if arguments.has("--dry-run --help") => {}
            _ if among(subcommand, "install i in ins inst isntall add a it install-test") => {
                self.depend_on(Ecosystem::Npm, named, &arguments, false);
            }
            "update" | "up" | "upgrade" | "upgrade-interactive" => {
                self.upgrade(Ecosystem::Npm, program, named, &arguments)
            }
            "audit" if named == ["fix"] => self.upgrade(Ecosystem::Npm, program, &[], &arguments),
            "create" | "init" if !named.is_empty() => {
                let starter =
                    if named[0].starts_with('@') { named[0].to_owned() } else { format!("create-{}", named[0]) };
                self.depend_on(Ecosystem::Npm, &[&starter], &arguments, false);
            }
            "pkg" | "config" | "set" if arguments.operands.contains(&"set") => {
                if named.iter().any(|word| word.contains("ependencies") || word.contains("registry")) {
                    let message = format!("`{program} {subcommand}` changes dependencies, or where they come from");
                    self.found.flag(Hazard::ChangeDependencies, program, message);
                }
            }
            "rimraf" => self.run(&[&[subcommand.to_owned()], after(words, subcommand)].concat(), input),
            "publish" | "unpublish" => self.publish(&format!("{program} {subcommand}")),
            other => self.unknown_subcommand(program, other),
        }
    }

    /// It downloads the program, unless the project has it.
    fn npx(&mut self, words: &[String], input: Option<&str>) {
        let (own, rest) = Arguments::leading(words, NPM_VALUED);
        let mut packages = own.values("-p --package");
        let is_installed = |name: &&String| {
            self.scope.cwd.ancestors().any(|folder| folder.join("node_modules/.bin").join(name).exists())
        };
        if packages.is_empty() && !own.has("--no --no-install") {
            packages.extend(rest.first().filter(|name| !is_installed(name)).map(String::as_str));
        }
        self.depend_on(Ecosystem::Npm, &packages, &own, false);
        own.values("-c --call").into_iter().for_each(|script| self.inline("npx", script));
        self.run(rest, input);
    }

    fn python(&mut self, Command { program, words, input }: Command<'_>) {
        let arguments = Arguments::read(words, PYTHON_VALUED);
        let skipped = usize::from(among(program, "uv poetry pdm") && among(arguments.operand(0), "pip tool self"));
        let (subcommand, named) = (arguments.operand(skipped), arguments.operands_from(skipped + 1));
        let upgrades = arguments.has("-U --upgrade");
        match subcommand {
            _ if program == "uvx" || subcommand == "run" => {
                let (own, rest) =
                    Arguments::leading(if program == "uvx" { words } else { after(words, "run") }, PYTHON_VALUED);
                let downloads = among(program, "uvx pipx") || skipped == 1;
                let tool = own.value("--from --spec").or(rest.first().map(String::as_str)).filter(|_| downloads);
                self.depend_on(
                    Ecosystem::Python,
                    &[own.values("-w --with"), Vec::from_iter(tool)].concat(),
                    &own,
                    false,
                );
                self.run(rest, input);
            }
            _ if arguments.has("--dry-run --help") => {}
            // These take groups and extras, and never a package.
            "install" if among(program, "poetry pdm") => {}
            "sync" if skipped == 1 => named.iter().for_each(|file| self.requirements(file, &arguments, upgrades)),
            "install" | "add" | "download" | "inject" => {
                let typed = [named, &arguments.values("-e --editable")].concat();
                self.depend_on(Ecosystem::Python, &typed, &arguments, upgrades);
                for file in arguments.values("-r --requirement --requirements") {
                    self.requirements(file, &arguments, upgrades);
                }
            }
            "update" | "upgrade" | "upgrade-all" => self.upgrade(Ecosystem::Python, program, named, &arguments),
            "lock" | "sync" | "compile" if upgrades || arguments.has("-P --upgrade-package") => {
                self.upgrade(Ecosystem::Python, program, &arguments.values("-P --upgrade-package"), &arguments);
            }
            "publish" | "upload" => self.publish(&format!("{program} {subcommand}")),
            other => self.unknown_subcommand(program, other),
        }
    }

    /// The hook sees every edit of a manifest, so what one pins is not new. Any other list is.
    fn requirements(&mut self, file: &str, arguments: &Arguments<'_>, upgrades: bool) {
        let path = real(&self.scope.cwd.join(file));
        let text = read_text(&path).filter(|_| !self.found.changed.contains(&path));
        let Some(Ok(listed)) = text.map(|text| Manifest::at(&path).unwrap_or(Manifest::Requirements).read(&text))
        else {
            return self.found.flag(
                Hazard::ChangeDependencies,
                file,
                format!("it installs from {file}, which the gate cannot read"),
            );
        };
        let is_declared = Manifest::at(&path).is_some() && !upgrades && !arguments.has(OWN_REGISTRY);
        for dependency in listed.into_iter().filter(|dependency| !is_declared || !dependency.pinned) {
            self.depend(dependency, arguments, upgrades);
        }
    }
}

fn after<'a>(words: &'a [String], subcommand: &str) -> &'a [String] {
    &words[words.iter().position(|word| word == subcommand).map_or(0, |at| at + 1)..]
}
