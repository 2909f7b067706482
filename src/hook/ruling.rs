//! The answer before a call.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use jiff::Timestamp;

use super::{
    block_on, ending,
    notes::{self, Note, Notes},
    protocol::{Decision, Input},
};
use crate::{
    advice,
    domains::coding::{self, AGENT, Call, Concern, Flagged, Place, dependencies},
    engine::{Answer, Disposition, Intake},
    gate::{PASS_WINDOW, Period, Run, TicketKind, redact},
    local::Home,
};

const REGISTRY_PATIENCE: Duration = Duration::from_secs(2);

pub fn rule(input: &Input, gate_home: &Path) -> anyhow::Result<Option<Decision>> {
    let Some(call) = input.call()? else { return Ok(None) };
    let cwd =
        std::path::absolute(input.cwd.as_deref().unwrap_or(Path::new("."))).context("the event's cwd is unusable")?;
    let place = Place {
        project: std::env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| cwd.clone(), |project| cwd.join(project)),
        user_home: std::env::home_dir().unwrap_or_else(|| "/".into()),
        gate_home: gate_home.to_owned(),
        agents: &|| Home::settings_in(gate_home).ok().map(|settings| settings.agents),
        cwd,
    };
    let concerns = coding::inspect(&call, &place);
    if concerns.is_empty() { Ok(None) } else { block_on(propose(input, &call, &place, concerns)) }
}

async fn propose(
    input: &Input,
    call: &Call<'_>,
    place: &Place<'_>,
    mut concerns: Vec<Concern>,
) -> anyhow::Result<Option<Decision>> {
    // Redaction's patterns compile while the store opens and the policy loads.
    tokio::task::spawn_blocking(|| redact::shown("", 0));
    let home = Home::open(Some(&place.gate_home))?;
    home.adopt();
    let (records, rules) = (home.records(), Arc::new(home.rules()?));
    if !concerns.iter().any(|concern| concern.hazard.is_forbidden()) {
        let directory = match call {
            Call::Write { path, .. } | Call::Edit { path, .. } => place.cwd.join(path.parent().unwrap_or(path)),
            _ => place.cwd.clone(),
        };
        dependencies::confirm(&mut concerns, &directory, tokio::time::Instant::now() + REGISTRY_PATIENCE).await;
    }
    let Some(request) = Flagged::new(call, place, &input.tool_use_id, &concerns, &rules) else { return Ok(None) };

    // No other process need be running, so this one takes in what people have decided since the last call.
    let run = records.runs.get(&Run::name_for(AGENT)).await?.unwrap_or_default();
    let questions = run.status.tickets.live(Timestamp::now()).filter(|ticket| ticket.kind == TicketKind::Parked);
    for question in questions {
        ending::advance(&records, &rules.settings, &question.id).await?;
    }

    let answer =
        Intake::start(records, Arc::new(ArcSwap::new(rules))).submit(&request).await.context("its store failed")?;
    // The entry is stored, and any later command would write it to the ledger file too.
    let _ = home.tidy_in_background();
    let note = |asked| {
        let note = Note::new(answer.id.clone().unwrap_or_default(), &input.tool_use_id, asked, input.agent_id.clone());
        notes::write(&Notes::of(home.dir(), &input.session_id).path(&input.tool_use_id), &note)
    };
    // The prompt is one unnamed person, which is not enough for a policy that wants two, or names them.
    let prompt_suffices = input.prompts() && answer.ruling.approvals_needed() == 1 && answer.ruling.approvers.is_none();
    Ok(match answer.disposition {
        Disposition::Allowed => {
            note(false)?;
            answer.warning.as_ref().map(|warning| Decision::Warn(format!("blastgate: {warning}")))
        }
        Disposition::Parked { .. } if prompt_suffices => {
            note(true)?;
            Some(Decision::Ask(question(&answer)))
        }
        Disposition::Parked { expires_at, .. } => Some(Decision::Deny(awaiting(&answer, expires_at))),
        _ => Some(Decision::Deny(advice::refusal(&answer, AGENT).unwrap_or_default())),
    })
}

fn question(answer: &Answer) -> String {
    let untold = answer.radius.findings.iter().filter(|finding| !answer.ruling.reasons.contains(&finding.message));
    let findings: String = untold.map(|finding| format!("\n  - {}", finding.message)).collect();
    let id = answer.id.as_deref().unwrap_or_default();
    format!("blastgate asks first (ledger entry {id}).{findings}\nWhy: {}", answer.ruling.why())
}

fn awaiting(answer: &Answer, expires_at: Timestamp) -> String {
    format!(
        "Not executed, awaiting approval: {}\nThis session's prompt cannot approve it. Ask the person you work for to run this \
         in a terminal of their own:\n  {} approve {}\nThen make this same call again, within {}. Do not try another route.",
        advice::parked(answer, expires_at),
        advice::program(),
        answer.id.as_deref().unwrap_or_default(),
        Period(PASS_WINDOW)
    )
}
