//! The gate's answers as admission replies, with next steps in kubectl's terms.

use jiff::Timestamp;

use super::reply::Reply;
use crate::{
    advice::{self, NO_OTHER_ROUTE},
    engine::{Answer, Disposition},
    gate::{Execution, PASS_WINDOW, Period, Verdict},
};

fn parked(answer: &Answer, expires_at: Timestamp, execution: Execution, approved: bool) -> String {
    let id = answer.id.as_deref().unwrap_or_default();
    // kubectl's flags take hours at most.
    let minutes = (expires_at.duration_since(Timestamp::now()).as_secs().max(0) + 59) / 60;
    let wait = format!(
        "  kubectl wait pa/{id} --for=condition=Settled --timeout={}m -o jsonpath='{{.status.phase}}'",
        minutes.max(1)
    );
    if approved {
        return format!(
            "Not executed by this request: pendingapproval/{id} is approved, and the gate is running it for you.\n{NO_OTHER_ROUTE} This waits, and prints the result:\n{wait}"
        );
    }
    let next = match execution {
        Execution::Replay => format!(
            "If a person approves, the gate runs it for you. {NO_OTHER_ROUTE} This waits, and prints the result:"
        ),
        Execution::Pass => format!(
            "The gate cannot run this for you. If a person approves, you get a pass to run the same command once more, within {}. \
             Do not try another route. This waits; run the command again only if it prints Executing:",
            Period(PASS_WINDOW)
        ),
    };
    format!("Not executed: {}\n{next}\n{wait}", advice::parked(answer, expires_at))
}

pub fn verdict(answer: Answer, agent: &str) -> Reply {
    let (result, refusal) = (answer.disposition.as_str(), advice::refusal(&answer, agent).unwrap_or_default());
    let (reason, message) = match &answer.disposition {
        Disposition::Allowed => return Reply::allow(result).warning(answer.warning),
        Disposition::Parked { expires_at, execution, approved } => {
            ("ApprovalRequired", parked(&answer, *expires_at, *execution, *approved))
        }
        Disposition::Denied(_) | Disposition::Declined(_) => ("DeniedByPolicy", refusal),
        Disposition::Frozen(_) => ("Frozen", refusal),
        Disposition::Exhausted { .. } => ("BlastRadiusExhausted", refusal),
    };
    Reply::refuse(result, reason, format!("\n{message}"))
}

/// A dry run passes wherever the real request could still happen, so that `kubectl diff` works.
pub fn rehearsal(answer: Answer, agent: &str) -> Reply {
    let mut reply = match (&answer.disposition, answer.ruling.verdict) {
        (Disposition::Parked { .. }, _) => Reply::allow("")
            .warning(Some(format!("this would need approval: {}: {}", answer.action.summary, answer.radius))),
        (Disposition::Allowed, Verdict::Deny) => {
            Reply::allow("").warning(Some("outside audit mode, policy would deny this".into()))
        }
        _ => verdict(answer, agent),
    };
    reply.result = "dry_run";
    reply
}

/// For `blastgate explain`. A refusal is the only answer with room for the whole of it.
pub fn explanation(answer: &Answer) -> Reply {
    let why = match &answer.disposition {
        Disposition::Denied(why) | Disposition::Declined(why) | Disposition::Frozen(why) => Some(why),
        _ => None,
    };
    let body = serde_json::json!({
        "action": answer.action,
        "blastRadius": answer.radius,
        "ruling": answer.ruling,
        "result": answer.disposition.as_str(),
        "why": why,
    });
    Reply::refuse("explained", "Explained", body.to_string())
}

pub fn unavailable(why: &str) -> Reply {
    Reply::refuse("error", "GateUnavailable", advice::unavailable(why))
}

pub fn throttled() -> Reply {
    Reply::refuse("throttled", "RateLimited", format!("\n{}", advice::throttled()))
}
