//! `blastgate mcp check` and `accept`: compare the servers' definitions with the pinned ones, and pin them.

use std::{collections::BTreeSet, io::Write, process::ExitCode, sync::Arc};

use anyhow::ensure;
use futures::future::join_all;
use serde_json::Value;
use tokio::sync::broadcast;

use super::Config;
use crate::{
    domains::mcp::{Definition, Lock, Upstream},
    gate::text::inert,
};

#[derive(clap::Subcommand, Debug)]
pub enum Review {
    /// Show how the servers' tools differ from the accepted ones, and fail if they do
    Check,
    /// Accept the described tools as their servers now define them, in a lock file beside the configuration
    Accept {
        /// Only these, each as SERVER or SERVER/TOOL
        #[arg(value_name = "NAME")]
        only: Vec<String>,
        /// Print the lock file instead of writing it
        #[arg(long)]
        print: bool,
    },
}

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    differences: usize,
    faults: usize,
}

impl Report {
    fn fault(&mut self, text: String) {
        self.lines.push(format!("error: {text}"));
        self.faults += 1;
    }

    /// Each part of a definition that differs, in full.
    fn compare(&mut self, name: &str, was: Option<&Value>, now: &Value) {
        self.differences += 1;
        self.lines.push(format!("{name}: {}", if was.is_some() { "changed" } else { "new" }));
        let Some(was) = was else {
            return self.lines.extend(now["description"].as_str().map(|text| format!("  {text}")));
        };
        let parts: BTreeSet<_> = [was, now].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        for part in parts.into_iter().filter(|part| was[part] != now[part]) {
            self.lines.extend([format!("  - {part}: {}", was[part]), format!("  + {part}: {}", now[part])]);
        }
    }
}

/// An argument that the description relies on and the tool does not take, most likely by a slip of the pen.
fn stray_argument<'a>(upstream: &'a Upstream, definition: &Definition) -> Option<&'a str> {
    let taken = definition.tool.input_schema.get("properties")?.as_object()?;
    upstream.server.tools.get(&*definition.tool.name)?.arguments().find(|name| !taken.contains_key(*name))
}

async fn review(upstream: &Arc<Upstream>, only: &[String], lock: &mut Lock, report: &mut Report) {
    let (server, described) = (&upstream.name, upstream.server.described());
    let is_chosen =
        |tool: &&&str| only.is_empty() || only.contains(server) || only.contains(&format!("{server}/{tool}"));
    let chosen: Vec<_> = described.iter().filter(is_chosen).collect();
    if chosen.is_empty() && !only.is_empty() {
        return;
    }
    let tools = match upstream.tools(None).await {
        Ok(tools) => tools,
        Err(trouble) => return report.fault(trouble.to_string()),
    };
    let pinned = lock.servers.entry(server.clone()).or_default();
    pinned.retain(|tool, _| described.contains(tool.as_str()));
    for tool in chosen {
        let Some(definition) = tools.get(*tool) else {
            report.fault(format!("{server} has no tool {tool}"));
            continue;
        };
        if let Some(argument) = stray_argument(upstream, definition) {
            report.fault(format!("{server}/{tool} takes no argument {argument}"));
        } else if pinned.get(*tool) != Some(&definition.pinned) {
            report.compare(&format!("{server}/{tool}"), pinned.get(*tool), &definition.pinned);
            pinned.insert((*tool).to_owned(), definition.pinned.clone());
        }
    }
    let asking: Vec<_> = tools.keys().map(String::as_str).filter(|tool| !described.contains(tool)).collect();
    if !asking.is_empty() {
        report.lines.push(format!("{server}: not described, so every call asks: {}", asking.join(", ")));
    }
}

impl Review {
    pub async fn run(&self, config: &Config) -> anyhow::Result<ExitCode> {
        let only: Vec<_> = match self {
            Self::Accept { only, .. } => only.iter().map(|name| name.trim().to_owned()).collect(),
            Self::Check => Vec::new(),
        };
        for name in &only {
            let (server, tool) = name.split_once('/').map_or((&**name, None), |(server, tool)| (server, Some(tool)));
            let known =
                config.servers.get(server).is_some_and(|it| tool.is_none_or(|tool| it.described().contains(tool)));
            ensure!(known, "the configuration does not describe {name:?}");
        }
        let (upstreams, path) = (config.upstreams(&broadcast::Sender::new(1))?, config.lock());
        let (mut lock, mut report) = (Lock::read(&path)?, Report::default());
        lock.servers.retain(|server, _| config.servers.contains_key(server));
        for upstream in &upstreams {
            review(upstream, &only, &mut lock, &mut report).await;
        }
        join_all(upstreams.iter().map(|upstream| upstream.close())).await;

        let mut text: String = report.lines.iter().map(|line| inert(line, usize::MAX).into_owned() + "\n").collect();
        let mut failed = report.faults > 0;
        match self {
            Self::Check if report.differences > 0 => {
                text += "These have no description in force until a person runs `blastgate mcp accept`.\n";
                failed = true;
            }
            Self::Check if failed => {}
            Self::Check => text += "Every described tool is as it was accepted.\n",
            Self::Accept { print: true, .. } => {
                std::io::stderr().write_all(std::mem::replace(&mut text, lock.text()?).as_bytes())?
            }
            Self::Accept { .. } => {
                lock.write(&path)?;
                text += &format!("Accepted {} in {}.\n", report.differences, path.display());
            }
        }
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
