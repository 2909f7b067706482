//! The settings and the policy, read from the home folder.

use std::{
    io::{ErrorKind, Read},
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use arc_swap::ArcSwap;
use serde_json::Value;

use super::{Home, make_private};
use crate::{
    engine::Rules,
    gate::{Mode, Settings, Verdict, settings::StandingRule},
    policy::{self, Module},
};

const SETTINGS: &str = "settings.yaml";
const POLICY: &str = "policy.wasm";
const CACHE: &str = "cache";
const LARGEST_SETTINGS: u64 = 1 << 20;
const LARGEST_POLICY: u64 = 64 << 20;
const POLL: Duration = Duration::from_millis(200);

/// `None` only if nothing has that name: a link that leads nowhere must not pass for "use the defaults".
fn read(path: &Path, largest: u64) -> anyhow::Result<Option<Vec<u8>>> {
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(largest + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= largest, "it is larger than {} MiB", largest >> 20);
    Ok(Some(bytes))
}

/// As in a chart's values, a key with nothing after it keeps its default.
fn drop_empty_keys(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_empty_keys);
    }
}

fn read_settings(path: &Path) -> anyhow::Result<Settings> {
    let Some(bytes) = read(path, LARGEST_SETTINGS)? else { return Ok(Settings::default()) };
    let yaml = String::from_utf8(bytes).context("it is not UTF-8 text")?;
    // The lines around a mistake could hold anything, and agents read this error.
    let options = serde_saphyr::options! { with_snippet: false };
    let parsed: Option<Value> = serde_saphyr::from_str_with_options(yaml.trim_start_matches('\u{feff}'), options)
        .map_err(|error| anyhow!("it is not valid YAML: {error}"))?;
    let Some(mut values) = parsed else { return Ok(Settings::default()) };
    ensure!(values.is_object(), "it must hold keys and values, such as `mode: enforce`");
    drop_empty_keys(&mut values);
    let settings: Settings =
        serde_path_to_error::deserialize(values).map_err(|error| anyhow!("bad setting {error}"))?;
    ensure!(settings.policy.config_map.is_empty(), "policy.configMap needs a cluster: put {POLICY} beside this file");
    ensure!(
        settings.protection == Settings::default().protection,
        "protection is about a cluster's namespaces: here, mark what is protected in mcp.yaml, or add to policy.rules"
    );
    let (slack, approvers) = (&settings.slack, &settings.slack.approvers);
    let is_lacking = slack.channel.is_empty() || (approvers.users.is_empty() && approvers.groups.is_empty());
    ensure!(!(slack.enabled && is_lacking), "slack.enabled needs slack.channel and someone in slack.approvers");
    Ok(settings)
}

/// Rules that deny every write, and say why.
fn closed(last_good: &Settings, cause: &anyhow::Error) -> anyhow::Result<Rules> {
    let mut settings = Settings { mode: Mode::Enforce, ..last_good.clone() };
    settings.agents.overrides.values_mut().for_each(|own| own.mode = None);
    let reason = format!("the gate refuses every write until a person mends its rules: {cause:#}");
    settings.policy.rules = vec![StandingRule { verdict: Verdict::Deny, reason, ..StandingRule::default() }];
    Ok(Rules::new(Arc::new(settings), Module::embedded()?)?)
}

type Fingerprint = [Option<(u64, u64, i64, i64)>; 2];

impl Home {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        Self::settings_in(&self.dir)
    }

    /// The same without opening the folder's records.
    pub fn settings_in(dir: &Path) -> anyhow::Result<Settings> {
        let path = dir.join(SETTINGS);
        read_settings(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    /// The owner's own compiled policy, if there is one.
    pub fn policy(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let path = self.dir.join(POLICY);
        read(&path, LARGEST_POLICY).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The rules as the files have them now. Compiled code is kept on disk, so only a policy's first use is slow.
    pub fn rules(&self) -> anyhow::Result<Rules> {
        let (settings, path, cache) = (Arc::new(self.settings()?), self.dir.join(POLICY), self.dir.join(CACHE));
        make_private(&cache)?;
        policy::cache_in(&cache);
        let module = self.policy()?.map_or_else(Module::embedded, |bytes| Module::compile(&bytes));
        module.and_then(|module| Rules::new(settings, module)).with_context(|| format!("cannot use {}", path.display()))
    }

    /// The rules, kept current. A file that is broken now is an error; while one is broken later, every write is denied.
    pub fn follow_rules(&self) -> anyhow::Result<Arc<ArcSwap<Rules>>> {
        let loaded = self.fingerprint();
        let rules = Arc::new(ArcSwap::from_pointee(self.rules()?));
        let (home, current) = (self.clone(), Arc::downgrade(&rules));
        std::thread::Builder::new().name("rules".into()).spawn(move || home.reload(&current, loaded))?;
        Ok(rules)
    }

    fn fingerprint(&self) -> Fingerprint {
        [SETTINGS, POLICY].map(|name| {
            let path = self.dir.join(name);
            let file = path.metadata().or_else(|_| path.symlink_metadata()).ok()?;
            Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        })
    }

    fn reload(&self, current: &Weak<ArcSwap<Rules>>, mut loaded: Fingerprint) {
        let mut last = loaded;
        loop {
            std::thread::sleep(POLL);
            let Some(current) = current.upgrade() else { return };
            let now = self.fingerprint();
            // An editor may empty or remove a file on its way to saving it, so wait until it holds still.
            if std::mem::replace(&mut last, now) != now || now == loaded {
                continue;
            }
            let rules = self.rules().or_else(|cause| {
                tracing::error!(error = format!("{cause:#}"), "every write is denied until this is mended");
                closed(&current.load().settings, &cause)
            });
            if let Ok(rules) = rules {
                current.store(Arc::new(rules));
                loaded = now;
            }
        }
    }
}
