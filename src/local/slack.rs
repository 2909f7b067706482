//! The Slack door on a laptop: where its tokens come from, and which process serves it.

use std::{collections::HashMap, fs::File, io::Read, os::unix::fs::PermissionsExt, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use arc_swap::ArcSwap;
use futures::{StreamExt, stream};

use super::{Home, keep::ROUND};
use crate::{
    gate::Settings,
    outbound::Outbound,
    slack::{self, Credentials, Setup},
};

const TOKENS: &str = "slack.yaml";
const LARGEST_TOKENS: u64 = 64 << 10;
/// Apart from the ledger's, since the process that has that one may have no tokens.
const LOCK: &str = "slack.lock";

fn variable(key: &str) -> Option<String> {
    let name = format!("BLASTGATE_SLACK_{}", key.to_uppercase().replace('-', "_"));
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Home {
    /// All from the environment or all from the file, so that a variable cannot send the file's tokens elsewhere.
    pub fn slack_credentials(&self) -> anyhow::Result<Credentials> {
        if variable("bot-token").or_else(|| variable("app-token")).is_some() {
            return Credentials::read(variable).map_err(|why| anyhow!("the BLASTGATE_SLACK_* variables: {why}"));
        }
        let path = self.dir.join(TOKENS);
        let read = || -> anyhow::Result<Credentials> {
            let (file, mut yaml) = (File::open(&path)?, String::new());
            ensure!(
                file.metadata()?.permissions().mode() & 0o077 == 0,
                "others have access to it; run chmod 600 on it"
            );
            file.take(LARGEST_TOKENS).read_to_string(&mut yaml)?;
            // The parser's own error could quote a token.
            let values: HashMap<String, String> = serde_saphyr::from_str(yaml.trim_start_matches('\u{feff}'))
                .map_err(|_| anyhow!("it must be YAML with the keys bot-token and app-token"))?;
            Credentials::read(|key| values.get(key).cloned()).map_err(anyhow::Error::msg)
        };
        read().with_context(|| format!("BLASTGATE_SLACK_BOT_TOKEN is not set, and {} will not do", path.display()))
    }

    /// `None` while Slack is switched off.
    fn slack_setup(&self, settings: &ArcSwap<Settings>) -> anyhow::Result<Option<Setup>> {
        let mut settings = settings.load_full();
        if !settings.slack.enabled {
            return Ok(None);
        }
        if settings.cluster_name.is_empty() {
            Arc::make_mut(&mut settings).cluster_name = super::machine();
        }
        Ok(Some(Setup { settings, credentials: Ok(self.slack_credentials()?) }))
    }

    pub(super) async fn keep_slack(&self, settings: &Arc<ArcSwap<Settings>>) {
        let mut told = String::new();
        loop {
            let trouble = self.serve_slack(settings).await.err().map(|error| format!("{error:#}")).unwrap_or_default();
            if trouble != told && !trouble.is_empty() {
                tracing::warn!(error = trouble, "this process cannot serve Slack");
            }
            told = trouble;
            tokio::time::sleep(4 * ROUND).await;
        }
    }

    /// Returns once this process has no usable setup, or at once if it is another's turn.
    async fn serve_slack(&self, settings: &Arc<ArcSwap<Settings>>) -> anyhow::Result<()> {
        let Some(first) = self.slack_setup(settings)? else { return Ok(()) };
        let Some(_lock) = self.try_lock(LOCK)? else { return Ok(()) };
        let later = stream::unfold((self.clone(), settings.clone()), |(home, settings)| async move {
            tokio::time::sleep(4 * ROUND).await;
            let setup = home.slack_setup(&settings).ok()??;
            Some((setup, (home, settings)))
        });
        slack::run(self.records(), Outbound::new()?, stream::iter([first]).chain(later).boxed()).await;
        Ok(())
    }
}
