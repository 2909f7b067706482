//! `blastgate scan`: the hook's checks for secrets and dependencies, for pre-commit and CI.

mod allowed;
mod files;
mod git;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use serde::Serialize;

use crate::{
    domains::coding::{
        Concern, Hazard,
        dependencies::{self, Existence, Manifest},
        paths::{ALLOW_FILE, is_env_name, name_of},
        secrets,
    },
    gate::{
        redact::shown,
        text::{counted, inert, sha256_hex},
    },
};
use allowed::Allowed;
use git::Repository;

const REGISTRY_PATIENCE: Duration = Duration::from_secs(10);
const FOUND: u8 = 1;
const COULD_NOT_SCAN: u8 = 2;

#[derive(clap::Args, Debug)]
#[command(after_help = "Exits with 0 if nothing is wrong, 1 if something is, and 2 if it could not scan.")]
pub struct Options {
    /// Files and folders to scan whole [default: the current folder]
    #[arg(conflicts_with_all = ["staged", "range"])]
    paths: Vec<PathBuf>,
    /// Scan what the next commit would add
    #[arg(long, conflicts_with = "range")]
    staged: bool,
    /// Scan what a range of commits adds, such as origin/main...HEAD
    #[arg(long)]
    range: Option<String>,
    /// Ask no registry whether a package exists
    #[arg(long)]
    offline: bool,
    /// Also fail on a dependency that is only new or upgraded
    #[arg(long)]
    strict: bool,
    /// Print one JSON object for each finding
    #[arg(long)]
    json: bool,
}

/// One file, with what it is compared with.
struct Change<'a> {
    /// From the repository's root, if it is in one.
    name: &'a Path,
    before: &'a str,
    after: &'a str,
}

#[derive(Serialize)]
struct Finding {
    path: String,
    line: usize,
    level: &'static str,
    message: String,
    /// What to put in the allow file.
    fingerprint: String,
}

/// What one file gave. Its dependencies have yet to be looked up.
#[derive(Default)]
struct Scanned {
    findings: Vec<Finding>,
    dependencies: Vec<(Finding, Concern)>,
}

fn finding(name: &Path, line: usize, message: String, identity: &str) -> Finding {
    let path = name.to_string_lossy().into_owned();
    let fingerprint = sha256_hex(format!("{path}\0{identity}").as_bytes())[..12].to_owned();
    Finding { path, line, level: "error", message, fingerprint }
}

/// `committed` is what a manifest's dependencies are compared with.
fn check(Change { name, before, after }: Change<'_>, committed: impl FnOnce() -> String) -> Scanned {
    let mut scanned = Scanned::default();
    if is_env_name(&name_of(name)) {
        scanned.findings.push(finding(name, 1, "a .env file, which belongs in .gitignore".into(), "env"));
    }
    let (mut line, mut counted_to) = (1, 0);
    for secret in secrets::added(before, after) {
        line += after[counted_to..secret.offset].matches('\n').count();
        counted_to = secret.offset;
        scanned.findings.push(finding(name, line, secret.kind.into(), secret.value));
    }
    match Manifest::at(name).map(|manifest| dependencies::changes(manifest, &committed(), after)) {
        Some(Err(why)) => {
            scanned.findings.push(finding(
                name,
                1,
                shown(&format!("cannot read its dependencies: {why}"), 300),
                "manifest",
            ));
        }
        Some(Ok(concerns)) => {
            for concern in concerns {
                let line = after.lines().position(|line| line.contains(&concern.name)).unwrap_or(0) + 1;
                scanned.dependencies.push((finding(name, line, String::new(), &concern.message), concern));
            }
        }
        None => {}
    }
    scanned
}

impl Options {
    pub async fn run(self) -> ExitCode {
        self.scan().await.unwrap_or_else(|error| {
            eprintln!("error: {}", inert(&format!("{error:#}"), 2000));
            COULD_NOT_SCAN.into()
        })
    }

    async fn scan(&self) -> anyhow::Result<ExitCode> {
        let repository = Repository::around(Path::new("."));
        let root = repository.as_ref().map_or_else(|_| std::env::current_dir(), |found| Ok(found.root.clone()))?;
        let allowed = Allowed::read(&root)?;
        let files = match (&self.range, self.staged) {
            (None, false) => files::scan(&self.paths, &root, repository.ok().as_ref())?,
            (range, _) => repository?.scan(range.as_deref())?,
        };
        let (count, mut findings) = (files.len(), Vec::new());
        let deadline = tokio::time::Instant::now() + REGISTRY_PATIENCE;
        for mut scanned in files {
            scanned.findings.retain(|finding| !allowed.covers(finding));
            scanned.dependencies.retain(|(finding, _)| !allowed.covers(finding));
            findings.append(&mut scanned.findings);
            findings.extend(self.judge(scanned.dependencies, &root, deadline).await);
        }
        self.report(count, &findings)
    }

    async fn judge(
        &self,
        dependencies: Vec<(Finding, Concern)>,
        root: &Path,
        deadline: tokio::time::Instant,
    ) -> Vec<Finding> {
        let (mut findings, mut concerns): (Vec<_>, Vec<_>) = dependencies.into_iter().unzip();
        let answers = match findings.first().filter(|_| !self.offline).map(|first| root.join(&first.path)) {
            Some(manifest) => dependencies::confirm(&mut concerns, manifest.parent().unwrap_or(root), deadline).await,
            None => vec![None; concerns.len()],
        };
        for ((finding, concern), existence) in findings.iter_mut().zip(concerns).zip(answers) {
            let is_wrong =
                concern.hazard == Hazard::UnpinnedDependency || matches!(existence, Some(Existence::Missing(_)));
            finding.level = if is_wrong || self.strict { "error" } else { "note" };
            finding.message = shown(concern.message.trim_start_matches("it "), 300);
        }
        findings
    }

    fn report(&self, files: usize, findings: &[Finding]) -> anyhow::Result<ExitCode> {
        let mut out = std::io::BufWriter::new(std::io::stdout());
        for finding @ Finding { path, line, level, message, fingerprint } in findings {
            match self.json {
                true => writeln!(out, "{}", serde_json::to_string(finding)?)?,
                false => writeln!(out, "{}:{line}: {level}: {message} [{fingerprint}]", inert(path, 1000))?,
            }
        }
        out.flush()?;
        let errors = findings.iter().filter(|finding| finding.level == "error").count();
        eprintln!("Scanned {}: {}.", counted(files as u64, "files"), counted(errors as u64, "errors"));
        if errors == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        eprintln!(
            "Replace any credential that was ever shared. If a match is intended, a person adds its code to {ALLOW_FILE}."
        );
        Ok(FOUND.into())
    }
}
