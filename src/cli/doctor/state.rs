//! The gate's workloads, storage, settings and policy.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{ConfigMap, PersistentVolumeClaim},
};

use super::{Level, Report};
use crate::{
    cli::{connection::ClusterSession, freeze, session::waiting},
    gate::{GROUP, Mode, PASS_WINDOW, Settings, VERSION, text::counted},
    k8s::{
        self,
        names::{ACTIVE_POLICY_MAP, CONTROLLER, LEDGER_HEAD_MAP, SETTINGS_MAP, WEBHOOK},
    },
    store::cluster::definitions,
};

/// A working controller ends an expired request well within this.
const LAG: SignedDuration = SignedDuration::from_secs(30);
const OUTSIDE: &str = "the gate is registered at a URL, so it runs outside the cluster";

/// Returns the webhook's Deployment.
pub async fn workloads(report: &mut Report, session: &ClusterSession, outside: bool) -> Option<Deployment> {
    let judge = |report: &mut Report, name: &str, ready: Option<i32>, wanted: Option<i32>| {
        let (ready, wanted) = (ready.unwrap_or(0), wanted.unwrap_or(1));
        let (level, hint) = match ready {
            _ if outside => return report.add("workloads", Level::Skipped, format!("{name}: {OUTSIDE}")),
            0 => (Level::Failed, format!("; see kubectl -n {} describe pods", session.gate_namespace)),
            _ => (if ready < wanted { Level::Warning } else { Level::Ok }, String::new()),
        };
        report.add("workloads", level, format!("{name} has {ready} of {wanted} pods ready{hint}"));
    };
    let webhook = report.get::<Deployment>("workloads", session.in_gate_namespace(), WEBHOOK).await;
    if let Some(Deployment { spec: Some(spec), status: Some(status), .. }) = &webhook {
        judge(report, WEBHOOK, status.ready_replicas, spec.replicas);
    }
    let controller = report.get::<StatefulSet>("workloads", session.in_gate_namespace(), CONTROLLER).await;
    if let Some(StatefulSet { spec: Some(spec), status: Some(status), .. }) = controller {
        judge(report, CONTROLLER, status.ready_replicas, spec.replicas);
    }
    requests(report, session).await;
    webhook
}

/// The controller, by what it does.
async fn requests(report: &mut Report, session: &ClusterSession) {
    let open = match waiting(&session.records).await {
        Ok(open) => open,
        Err(error) => return report.add("requests", Level::Skipped, format!("cannot list them: {error}")),
    };
    let overdue = open.iter().filter(|request| {
        let held_until = request.spec.decisions.last().map(|approved| approved.at + PASS_WINDOW);
        Some(Timestamp::now() - LAG) > held_until.max(Some(request.spec.expires_at))
    });
    match overdue.count() as u64 {
        0 => report.add("requests", Level::Ok, format!("{} waiting, none overdue", open.len())),
        late => report.add(
            "requests",
            Level::Failed,
            format!("the controller has left {} open past expiry", counted(late, "requests")),
        ),
    }
    // Only approvers can list freezes, and having none is nothing to report.
    for found in session.records.freezes.list().await.iter().flatten().filter(|found| freeze::in_force(found)) {
        report.add("requests", Level::Warning, freeze::describe(found));
    }
}

pub async fn storage(report: &mut Report, session: &ClusterSession, outside: bool) {
    const CHECK: &str = "storage";
    let api = format!("{GROUP}/{VERSION}");
    let served = session.client.list_api_group_resources(&api).await;
    if let Some(served) = report.read(CHECK, &format!("the API {api}"), served) {
        let plurals = definitions().map(|(plural, _)| plural);
        let missing: Vec<_> =
            plurals.into_iter().filter(|plural| served.resources.iter().all(|found| found.name != *plural)).collect();
        if missing.is_empty() {
            report.add(CHECK, Level::Ok, format!("all {} CRDs are served", plurals.len()));
        } else {
            report.add(CHECK, Level::Failed, format!("there is no CRD for {}; run helm upgrade", missing.join(", ")));
        }
    }
    let name = format!("ledger-{CONTROLLER}-0");
    if outside {
        report.add(CHECK, Level::Skipped, format!("the ledger's volume: {OUTSIDE}"));
    } else if let Some(claim) = report.get::<PersistentVolumeClaim>(CHECK, session.in_gate_namespace(), &name).await {
        match claim.status.and_then(|status| status.phase).as_deref().unwrap_or("Pending") {
            "Bound" => report.add(CHECK, Level::Ok, "the ledger's volume is bound"),
            phase => report.add(
                CHECK,
                Level::Failed,
                format!(
                    "the claim {name} is {phase}, and without it no approval runs; check controller.storage.className"
                ),
            ),
        }
    }
    if let Some(map) = report.get::<ConfigMap>(CHECK, session.in_gate_namespace(), LEDGER_HEAD_MAP).await {
        match map.data.unwrap_or_default().get("seq") {
            Some(line) => report.add(CHECK, Level::Ok, format!("the ledger's head is anchored at line {line}")),
            None => report.add(CHECK, Level::Warning, "the controller has not anchored the ledger's head yet"),
        }
    }
}

pub async fn settings(report: &mut Report, session: &ClusterSession) -> Option<Settings> {
    const CHECK: &str = "settings";
    let map = report.get::<ConfigMap>(CHECK, session.in_gate_namespace(), SETTINGS_MAP).await?;
    let refused = |error: &String| report.add(CHECK, Level::Failed, format!("the gate refuses them: {error}"));
    let settings = k8s::settings::parse(Some(&map)).inspect_err(refused).ok()?;
    match settings.mode {
        Mode::Enforce => report.add(CHECK, Level::Ok, "valid, in enforce mode"),
        Mode::Audit => {
            report.add(CHECK, Level::Warning, "audit mode: verdicts are recorded, and every write goes through")
        }
    }
    for (agent, _) in settings.agents.overrides.iter().filter(|(_, own)| own.mode == Some(Mode::Audit)) {
        report.add(CHECK, Level::Warning, format!("{agent} is in audit mode, so its writes all go through"));
    }
    Some(settings)
}

pub async fn policy(report: &mut Report, session: &ClusterSession, settings: &Settings) {
    const CHECK: &str = "policy";
    let Some(map) = report.get::<ConfigMap>(CHECK, session.in_gate_namespace(), ACTIVE_POLICY_MAP).await else {
        return;
    };
    let data = map.data.unwrap_or_default();
    let source = match settings.policy.config_map.as_str() {
        "" => "the default policy".into(),
        name => format!("the module in ConfigMap {name}"),
    };
    let (level, message) = match (data.get("hash"), data.get("error")) {
        (None, _) => (Level::Failed, "the webhook has not loaded any".into()),
        (Some(hash), None) => (Level::Ok, format!("{source} is in force ({hash})")),
        (Some(hash), Some(error)) => {
            (Level::Failed, format!("{source} was refused: {error}; the last good one stays ({hash})"))
        }
    };
    report.add(CHECK, level, message);
}
