//! Claude Code's door. Each event starts one process, which reads it from standard input and answers.

mod ending;
mod install;
mod json;
mod notes;
mod protocol;
mod ruling;

use std::{
    io::{IsTerminal, Read, Write},
    process::ExitCode,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};

use crate::{gate::redact::shown, local::Home};
use protocol::{Decision, Event, Input};

/// Claude Code lets a call through when its hook times out, so the hook gives up first.
const PATIENCE: Duration = Duration::from_secs(15);
const LARGEST_EVENT: u64 = 64 << 20;
const STACK: usize = 32 << 20;
/// The only exit code that stops a call.
const BLOCKING: u8 = 2;

/// Set once the event is known to be no call. There, the blocking code would discard the person's prompt.
static GUARDS_NOTHING: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args, Debug)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand, Debug)]
enum Command {
    /// Add the hook to Claude Code's settings, keeping everything else
    Install(install::Options),
    /// Take the hook out of Claude Code's settings
    Uninstall(install::Options),
}

impl Options {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Some(Command::Install(options)) => options.install()?,
            Some(Command::Uninstall(options)) => options.uninstall()?,
            None => return Ok(serve()),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn serve() -> ExitCode {
    let Err(error) = within_patience(answer).and_then(|decision| Ok(print(decision)?)) else {
        return ExitCode::SUCCESS;
    };
    let cause = shown(&format!("{error:#}"), 600);
    let (message, code) = match GUARDS_NOTHING.load(Ordering::Relaxed) {
        true => (format!("blastgate could not record how a call ended: {cause}"), ExitCode::FAILURE),
        false => (
            format!(
                "Not executed: blastgate refuses what it cannot check and record. Tell the person you work for: {cause}"
            ),
            BLOCKING.into(),
        ),
    };
    let _ = writeln!(std::io::stderr(), "{message}");
    code
}

fn print(decision: Option<Decision>) -> std::io::Result<()> {
    decision.map_or(Ok(()), |decision| writeln!(std::io::stdout(), "{}", decision.to_json()))
}

/// Answers on a thread of its own, so that a panic or a hang there still ends in a refusal.
fn within_patience(answer: fn() -> anyhow::Result<Option<Decision>>) -> anyhow::Result<Option<Decision>> {
    let (done, result) = mpsc::channel();
    std::thread::Builder::new().stack_size(STACK).spawn(move || done.send(answer()).is_ok())?;
    result.recv_timeout(PATIENCE).map_err(|error| match error {
        RecvTimeoutError::Timeout => anyhow!("the hook had no answer within {PATIENCE:?}"),
        RecvTimeoutError::Disconnected => anyhow!("the hook panicked"),
    })?
}

fn answer() -> anyhow::Result<Option<Decision>> {
    ensure!(!std::io::stdin().is_terminal(), "Claude Code runs this command; `blastgate hook install` sets that up");
    let mut bytes = Vec::new();
    std::io::stdin().take(LARGEST_EVENT + 1).read_to_end(&mut bytes).context("cannot read the event")?;
    ensure!(bytes.len() as u64 <= LARGEST_EVENT, "the event is larger than {} MiB", LARGEST_EVENT >> 20);
    let input =
        Input::parse(&bytes).inspect_err(|_| GUARDS_NOTHING.store(protocol::is_no_call(&bytes), Ordering::Relaxed))?;
    GUARDS_NOTHING.store(input.hook_event_name != Event::PreToolUse, Ordering::Relaxed);
    let home = Home::locate(None)?;
    match input.hook_event_name {
        Event::PreToolUse => ruling::rule(&input, &home),
        _ => ending::record(&input, &home).map(|()| None),
    }
}

/// Runs `work` on this thread, and does not wait for what it leaves behind, such as a look-up of a name.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error_and_no_answer() {
        let error = within_patience(|| panic!("a bug")).err().unwrap();
        assert_eq!(error.to_string(), "the hook panicked");
    }
}
