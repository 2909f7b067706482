//! Ends a call's entry from what Claude Code reports afterwards.
//!
//! No event says how a prompt was answered. A call that ran was approved; one that did not has its result to say why.

use std::{
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use arc_swap::ArcSwap;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    block_on,
    notes::{self, Note, Notes},
    protocol::{Event as HookEvent, Input, Resolved},
};
use crate::{
    domains::coding::AGENT,
    engine::{Records, Settler, credit},
    gate::{
        Approval, Choice, Decision, Entry, Event, Evidence, Outcome, Progress, Run, Settings, Stage, Via, step,
        text::short_code,
    },
    host::{Elsewhere, Hosted},
    local::Home,
};

/// How Claude Code's result starts when the person says no.
const REFUSAL: &str = "The user doesn't want to proceed with this tool use";
const TRANSCRIPT_TAIL: u64 = 4 << 20;

#[derive(Clone, Copy)]
enum Fate {
    Ran { took: SignedDuration },
    Failed { took: SignedDuration, code: Option<u8> },
    Refused,
    NotRun,
}

impl Fate {
    fn of_result(result: &Value) -> Self {
        let text = result.as_str().or(result[0]["text"].as_str()).unwrap_or_default();
        if text.starts_with(REFUSAL) { Self::Refused } else { Self::NotRun }
    }

    /// How long the call ran, if it did.
    fn took(self) -> Option<SignedDuration> {
        match self {
            Self::Ran { took } | Self::Failed { took, .. } => Some(took),
            Self::Refused | Self::NotRun => None,
        }
    }
}

pub fn record(input: &Input, gate_home: &Path) -> anyhow::Result<()> {
    let (notes, event) = (Notes::of(gate_home, &input.session_id), input.hook_event_name);
    let took = SignedDuration::from_millis(i64::from(input.duration_ms as u32));
    // The rest of an error is the program's output, which could hold anything.
    let code = input.error.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.trim().parse().ok());
    let reported: Vec<(PathBuf, Option<Fate>)> = match event {
        HookEvent::PreToolUse => vec![],
        HookEvent::PostToolUse => vec![(notes.path(&input.tool_use_id), Some(Fate::Ran { took }))],
        HookEvent::PostToolUseFailure => vec![(notes.path(&input.tool_use_id), Some(Fate::Failed { took, code }))],
        HookEvent::PostToolBatch => {
            let fate = |call: &Resolved| {
                let result = call.tool_response.as_ref().and_then(|result| serde_json::from_str(result.get()).ok());
                Fate::of_result(&result.unwrap_or_default())
            };
            input.tool_calls.iter().map(|call| (notes.path(&call.tool_use_id), Some(fate(call)))).collect()
        }
        // A refusal interrupts the turn, and then no batch is reported.
        HookEvent::UserPromptSubmit | HookEvent::SessionEnd => {
            notes.all().into_iter().map(|path| (path, None)).collect()
        }
    };
    for (path, known) in reported {
        let Some(note) = notes::read(&path)? else { continue };
        let is_last_word = known.is_some() || event == HookEvent::SessionEnd;
        // A subagent works on while the person types.
        if !is_last_word && (note.given_up || note.subagent.is_some()) {
            continue;
        }
        let fate =
            known.or_else(|| in_transcript(input.transcript_path.as_deref()?, &note.call)).unwrap_or(Fate::NotRun);
        block_on(end(&Home::open(Some(gate_home))?, &note, fate))?;
        if is_last_word { std::fs::remove_file(&path)? } else { notes::write(&path, &Note { given_up: true, ..note })? }
    }
    Ok(())
}

fn in_transcript(path: &Path, call: &str) -> Option<Fate> {
    let length = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let (mut file, mut tail) = (std::fs::File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(length.saturating_sub(TRANSCRIPT_TAIL)))
        .and_then(|_| file.read_to_end(&mut tail))
        .ok()?;
    String::from_utf8_lossy(&tail).lines().rev().filter(|line| line.contains(call)).find_map(|line| {
        let line: Value = serde_json::from_str(line).ok()?;
        let result = line["message"]["content"].as_array()?.iter().find(|block| block["tool_use_id"] == call)?;
        Some(Fate::of_result(&result["content"]))
    })
}

/// Takes in decisions and timeouts, and brings the entry's approval up to date.
pub async fn advance(records: &Records, settings: &Arc<Settings>, id: &str) -> anyhow::Result<()> {
    let settler = Settler::start(records.clone(), Hosted::all(None, &[]), Arc::new(ArcSwap::new(settings.clone())));
    match settler.advance(id, None).await {
        Err(error) if !error.is::<Elsewhere>() => Err(error),
        _ => Ok(()),
    }
}

async fn end(home: &Home, note: &Note, fate: Fate) -> anyhow::Result<()> {
    // What has happened is recorded even while the settings are broken.
    let (records, settings) = (home.records(), Arc::new(home.settings().unwrap_or_default()));
    let Some(mut entry) = records.entries.get(&note.entry).await? else { return Ok(()) };
    let inbox = records.approvals.get(&note.entry).await?.map(|approval| approval.spec.decisions);

    // First, so that a no in the prompt does not stand: the person may well say yes a minute later.
    let is_denied_elsewhere = inbox.iter().flatten().any(|decision| decision.decision == Choice::Denied);
    let close = |run: &mut Run| {
        if !is_denied_elsewhere {
            run.status.tickets.forget(&note.entry);
        }
        if note.asked && fate.took().is_some() {
            run.count_approved(0);
        }
        true
    };
    records.runs.update(&Run::name_for(AGENT), close).await?;

    let mut has_ended_here = false;
    let settle = |current: &mut Entry| {
        let next = ended(current, note, fate).filter(|_| !is_denied_elsewhere);
        has_ended_here = next.map(|status| current.status = status).is_some();
        entry = current.clone();
        has_ended_here
    };
    records.entries.update(&note.entry, settle).await?;
    if has_ended_here && note.asked {
        let mirror = |approval: &mut Approval| {
            approval.spec.decisions.clone_from(&entry.status.decisions);
            true
        };
        records.approvals.update(&note.entry, mirror).await?;
    }
    if entry.spec.was_parked() {
        advance(&records, &settings, &note.entry).await?;
    }
    if !has_ended_here && fate.took().is_some() && (note.asked || entry.status.outcome != Some(Outcome::Executed)) {
        record_again(&records, entry, note, fate).await?;
    }
    Ok(())
}

/// A prompt waits for ever, so a call can run after its entry has ended otherwise. That run gets an entry of its own.
async fn record_again(records: &Records, ended_entry: Entry, note: &Note, fate: Fate) -> anyhow::Result<()> {
    let name = format!("{}-{}", ended_entry.name, short_code(&note.call, 4));
    let mut entry = Entry::new(name, ended_entry.spec, Progress::default());
    entry.spec.action.details.insert("repeats".into(), ended_entry.name);
    if !note.asked {
        entry.status = Progress { stage: Stage::Admitted, decisions: ended_entry.status.decisions, ..entry.status };
    }
    if let Some(status) = ended(&entry, note, fate) {
        entry.status = status;
        records.entries.ensure(&mut entry).await?;
    }
    Ok(())
}

/// The entry's last state, unless it has ended already.
fn ended(entry: &Entry, note: &Note, fate: Fate) -> Option<Progress> {
    let (mut entry, now) = (entry.clone(), Timestamp::now());
    let answered = (now - fate.took().unwrap_or_default()).max(entry.spec.proposed_at);
    let prompt = |decision| {
        let (by, reason) =
            (whoami::fallible::username().unwrap_or("the person".into()), "in Claude Code's prompt".into());
        let decision = Decision { decision, by, via: Via::Cli, reason, at: answered };
        Event::Decided([entry.status.decisions.clone(), vec![decision]].concat())
    };
    let is_pending = entry.status.stage == Stage::Pending;
    let before = match fate {
        Fate::Refused if note.asked => return step(&entry, prompt(Choice::Denied), now),
        Fate::Ran { .. } | Fate::Failed { .. } if is_pending => vec![prompt(Choice::Approved), Event::Started(None)],
        _ => vec![],
    };
    for event in before {
        entry.status = step(&entry, event, answered)?;
    }
    let last = match fate {
        Fate::Ran { .. } => {
            Event::Ended(Outcome::Executed, credit(&entry), Evidence::confirmed([("reportedBy", "Claude Code")]))
        }
        Fate::Failed { code, .. } => {
            let reason = code.map_or("it ran and failed".into(), |code| format!("it ran and exited with code {code}"));
            // Part of it may have taken effect.
            Event::Ended(Outcome::ExecError, reason, Evidence::default())
        }
        _ if note.asked => Event::Ended(
            Outcome::TimedOut,
            "the prompt got no yes, and no run was reported".into(),
            Evidence::default(),
        ),
        _ => {
            Event::Ended(Outcome::ExecError, "let through, but Claude Code reported no run".into(), Evidence::default())
        }
    };
    step(&entry, last, now)
}
