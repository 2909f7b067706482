//! `blastgate ledger`: verify, list and export.

mod selection;
mod source;

use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};

use jiff::Timestamp;

use selection::Ending;
pub use selection::Selection;
pub use source::{Opened, Source};

use super::{
    Connection,
    names::short_agent,
    output::{Output, table_or},
};
use crate::{
    gate::{Outcome, text::counted},
    k8s::anchor::Anchor,
    ledger::{self, Filter, Head, Report, Row},
};

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Check that no line was changed or lost, and that every proposal has one rightful outcome
    Verify {
        #[command(flatten)]
        source: Source,
        /// A head that an earlier run printed, which the ledger must still hold
        #[arg(long, value_name = "SEQ:HASH")]
        head: Option<Head>,
        /// The head of the part before, for a backup that does not start at the first line
        #[arg(long, value_name = "SEQ:HASH")]
        after: Option<Head>,
        #[command(flatten)]
        output: Output,
    },
    /// Show one row for each proposal, oldest first
    List {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        query: Query,
    },
    /// Print the matching lines of the ledger file, as they are
    Export {
        #[command(flatten)]
        query: Query,
        /// Only the lines that follow this head, as the next part of a backup
        #[arg(long, value_name = "SEQ:HASH")]
        after: Option<Head>,
    },
}

#[derive(clap::Args, Debug)]
pub struct Query {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    selection: Selection,
    /// Only this outcome: executed, exec_error, denied_policy, denied_human, timed_out, blast_radius_exhausted or open
    #[arg(long, help_heading = "Filters")]
    outcome: Option<Ending>,
}

impl Query {
    fn filter(&self) -> anyhow::Result<Filter> {
        Ok(Filter { outcome: self.outcome.and_then(|ending| ending.0), ..self.selection.filter()? })
    }
}

impl Command {
    pub async fn run(self, connection: &Connection) -> anyhow::Result<ExitCode> {
        match self {
            Self::Verify { source, head, after, output } => {
                return verify(&source, head, after, output, connection).await;
            }
            Self::List { query, output } => list(&query, output, connection).await?,
            Self::Export { query, after } => export(&query, after, connection).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn verify(
    source: &Source,
    head: Option<Head>,
    after: Option<Head>,
    output: Output,
    connection: &Connection,
) -> anyhow::Result<ExitCode> {
    let mut anchors = Vec::from_iter(head);
    // A copy may be old, and what was open when it was made is not overdue.
    let (opened, now) = if source.file.is_some() {
        (source.open(connection).await?, None)
    } else if connection.local {
        let (file, anchor) = connection.upkeep()?.ledger().await?;
        anchors.extend(anchor);
        (Opened::new(file), Some(Timestamp::now()))
    } else {
        let session = connection.cluster().await?;
        // First, since the file only grows and is then sure to hold it.
        anchors.extend(Anchor::new(&session.client, &session.gate_namespace).read().await?);
        (Opened::archive(&session).await?, Some(Timestamp::now()))
    };
    let report = opened.read_with_damage(|lines| Ok(ledger::verify_after(lines, after, anchors, now)?))?;
    let printed = output.print(&report, || describe(&report));
    // Through `head`, a closed pipe would otherwise count as success.
    if report.problem_count > 0 { Ok(ExitCode::FAILURE) } else { printed.map(|()| ExitCode::SUCCESS) }
}

fn describe(report: &Report) -> String {
    let mut lines = vec![
        report.totals.to_string(),
        format!(
            "unconfirmed={} (executions that were let through, with no result to be seen)",
            report.totals.unconfirmed
        ),
        format!("head={}", report.head),
    ];
    lines.extend(report.after.iter().map(|head| format!("after={head} (the lines up to there are in earlier parts)")));
    lines.extend(report.problems.iter().map(ToString::to_string));
    let reach = match report.anchors.iter().map(|anchor| anchor.seq).max() {
        Some(seq) => format!("The tail was checked up to seq {seq}."),
        None => {
            "Could not check the tail: without a head (--head SEQ:HASH), lines removed from the end do not show.".into()
        }
    };
    lines.push(match (report.problem_count, report.problems.len() as u64) {
        (0, _) => format!("No problems. {reach}"),
        (all, named) if all > named => format!("FAILED: {all} problems, of which {named} are shown. {reach}"),
        (all, _) => format!("FAILED: {}. {reach}", counted(all, "problems")),
    });
    lines.join("\n") + "\n"
}

async fn list(query: &Query, output: Output, connection: &Connection) -> anyhow::Result<()> {
    let filter = query.filter()?;
    query.source.open_or_recent(connection).await?.read(|lines| {
        let mut rows = ledger::rows(lines, &filter)?;
        rows.retain(|row| query.outcome.is_none_or(|ending| ending.0 == row.outcome));
        let headings = ["PROPOSED", "ID", "AGENT", "OUTCOME", "ACTION", "REASON"];
        output.print(&rows, || table_or(headings, rows.iter().map(cells), "No proposals found."))
    })
}

fn cells(row: &Row) -> [String; 6] {
    let agent = short_agent(&row.agent);
    let unconfirmed = row.outcome == Some(Outcome::Executed) && row.confirmed == Some(false);
    let outcome = format!("{}{}", Ending(row.outcome).as_str(), if unconfirmed { " (unconfirmed)" } else { "" });
    [format!("{:.0}", row.proposed_at), row.id.clone(), agent, outcome, row.summary.clone(), row.reason.clone()]
}

async fn export(query: &Query, after: Option<Head>, connection: &Connection) -> anyhow::Result<()> {
    anyhow::ensure!(
        query.outcome != Some(Ending(None)),
        "no line has the outcome open; `ledger list --outcome open` shows the open proposals"
    );
    let filter = query.filter()?;
    query.source.open(connection).await?.read(|lines| {
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let after = after.unwrap_or_default();
        let mut reached = after.seq == 0;
        if reached {
            filter.narrow(lines);
        }
        lines.for_each(|line| {
            // The line itself may have been rotated away, and then the next one names it.
            reached = reached || (line.seq == after.seq && line.head() == after) || line.previous() == after;
            if reached && line.seq > after.seq && filter.passes(line) {
                writeln!(out, "{}", line.raw)?;
            }
            anyhow::Ok(())
        })?;
        anyhow::ensure!(
            reached,
            "this ledger does not carry on from {after}: it never had that line, or no longer has the next"
        );
        Ok(out.flush()?)
    })
}
