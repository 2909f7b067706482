//! `serve`: the upkeep of this machine's gate, for those who run no other long-lived process.

use super::Connection;
use crate::ops;

#[derive(clap::Args, Debug)]
pub struct Serve {
    /// Settle requests, write the ledger and prune once, and exit
    #[arg(long)]
    once: bool,
}

impl Serve {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let upkeep = connection.upkeep()?;
        if self.once {
            return upkeep.tidy().await.map(drop);
        }
        let slack = upkeep.home.settings()?.slack.enabled;
        if slack {
            upkeep.home.slack_credentials()?;
        }
        ops::start_logging();
        eprintln!(
            "Keeping {}, {} Slack. Ctrl-C stops it.",
            upkeep.home.dir().display(),
            if slack { "with" } else { "without" }
        );
        tokio::select! {
            () = upkeep.keep() => Ok(()),
            stopped = ops::stop_requested() => stopped,
        }
    }
}
