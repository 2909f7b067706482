//! `blastgate undo`: shows the plan, asks, and takes agents' writes back.

use std::{
    collections::BTreeMap,
    io::{IsTerminal, Write},
    process::ExitCode,
};

use anyhow::ensure;

use super::{
    Session, names,
    output::{Output, table},
};
use crate::{
    engine::undo::{Item, Plan, Report, Selection, Undoer},
    gate::{
        Period, UndoResult,
        text::{counted, inert},
    },
};

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["entries", "run", "agent"]))]
pub struct Undo {
    /// The ledger entries to take back
    #[arg(value_name = "ENTRY", value_parser = names::request_or_entry)]
    entries: Vec<String>,
    /// Take back everything that this run did
    #[arg(long, value_name = "ID", value_parser = names::object)]
    run: Option<String>,
    /// Take back what this agent did
    #[arg(long, value_name = "NAME", requires = "since")]
    agent: Option<String>,
    /// How far back to go for --agent, such as 30m or 2h
    #[arg(long, value_name = "TIME", conflicts_with_all = ["entries", "run"])]
    since: Option<Period>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
}

impl Undo {
    async fn selection(&self, session: &Session) -> anyhow::Result<Selection> {
        Ok(match (&self.run, self.agent.as_ref().zip(self.since)) {
            (Some(id), _) => Selection::Run(id.clone()),
            (_, Some((agent, since))) => Selection::Agent { username: session.agent(agent).await?, since },
            _ => Selection::Entries(self.entries.clone()),
        })
    }

    pub async fn run(self, session: &Session) -> anyhow::Result<ExitCode> {
        let selection = self.selection(session).await?;
        let undoer = Undoer { records: session.records.clone(), reversers: session.reversers.clone() };
        let plan = undoer.plan(&selection).await?;
        let mut shown = describe(&plan);
        if !matches!(selection, Selection::Entries(_)) {
            // The settings only sharpen this sentence, and not everyone who may undo may read them.
            let kept = session.settings().await.map_or_else(
                |_| "ledger.retention".to_owned(),
                |settings| format!("{}, or {} entries", settings.ledger.retention, settings.ledger.max_entries),
            );
            shown += &format!("Writes older than the ledger keeps ({kept}) are not listed, and cannot be undone.\n");
        }
        if self.dry_run {
            self.output.print(&plan, || shown)?;
            return Ok(ExitCode::SUCCESS);
        }
        std::io::stderr().write_all(shown.as_bytes())?;
        if plan.has_work() && !self.yes {
            confirm()?;
        }
        let report = undoer.carry_out(plan, interrupted(), show_progress).await?;
        self.output.print(&report, || conclude(&report))?;
        Ok(if report.left().next().is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn confirm() -> anyhow::Result<()> {
    ensure!(
        std::io::stdin().is_terminal(),
        "nothing was changed: there is no terminal to confirm on; pass --yes to go ahead, or --dry-run only to look"
    );
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed: not confirmed");
    Ok(())
}

async fn interrupted() {
    match crate::ops::stop_requested().await {
        Ok(()) => eprintln!("\nStopping after the objects in hand."),
        // Signals then keep their usual effect, which an undo also survives.
        Err(_) => std::future::pending().await,
    }
}

/// One line that counts up, and elsewhere than on a terminal nothing but the hundreds.
fn show_progress(done: usize, total: usize) {
    let mut stderr = std::io::stderr();
    let end = if stderr.is_terminal() && done < total { '\r' } else { '\n' };
    if end == '\r' || done == total || done.is_multiple_of(100) {
        // Nobody reading is no reason to stop halfway.
        let _ = write!(stderr, "{done}/{total}{end}");
    }
}

fn rows<'a>(heading: &str, items: impl Iterator<Item = &'a Item>, state: fn(&Item) -> &'static str) -> String {
    let row = |item: &Item| {
        let caveats = item.caveats.iter().filter(|_| item.reversal.result == UndoResult::Undone);
        let notes = caveats.chain([&item.reversal.detail]).filter(|note| !note.is_empty());
        let notes = notes.map(String::as_str).collect::<Vec<_>>().join("; ");
        [item.reversal.entry.clone(), item.action.clone(), state(item).into(), notes]
    };
    let rows: Vec<_> = items.map(row).collect();
    if rows.is_empty() { String::new() } else { table(["ENTRY", "THE AGENT DID", heading, "NOTE"], rows) }
}

/// As in `24 undone, 1 conflict`.
fn tally(items: &[Item], undone: &str) -> String {
    let mut counts = BTreeMap::new();
    items.iter().for_each(|item| *counts.entry(item.reversal.result).or_insert(0) += 1);
    let words = counts.into_iter().map(|(result, count)| match result {
        UndoResult::Undone => format!("{count} {undone}"),
        UndoResult::Conflict => counted(count, "conflicts"),
        other => format!("{count} {}", other.as_str()),
    });
    if items.is_empty() { "no writes".into() } else { words.collect::<Vec<_>>().join(", ") }
}

fn describe(plan: &Plan) -> String {
    let step = |item: &Item| match item.reversal.result {
        UndoResult::Undone => item.verb,
        other => other.as_str(),
    };
    let mut text = rows("UNDO", plan.items.iter(), step);
    text += &format!("Plan for {}: {}.\n", inert(&plan.selection, 300), tally(&plan.items, "to undo"));
    if plan.waiting > 0 {
        text += &format!("Not covered: {} that may yet be approved.\n", counted(plan.waiting as u64, "open requests"));
    }
    text
}

fn conclude(report: &Report) -> String {
    let Some(name) = &report.undo else {
        return format!("Nothing was changed: {}.\n", tally(&report.items, "undone"));
    };
    let notable = report.items.iter().filter(|item| match item.reversal.result {
        UndoResult::Undone => !item.reversal.detail.is_empty(),
        other => !other.is_back(),
    });
    let notable = rows("RESULT", notable, |item| item.reversal.result.as_str());
    format!("{notable}Recorded as undo/{name}: {}.\n", tally(&report.items, "undone"))
}
