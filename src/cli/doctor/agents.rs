//! Who is gated, where the gate cannot tell production from the rest, and which rights get round it.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, ResourceExt};

use super::{Level, Report};
use crate::{
    cli::{
        connection::{ClusterSession, whoami},
        program,
    },
    domains::kubernetes::{
        audit,
        index::{Kind, read_kinds},
        protection::Signs,
    },
    gate::{Settings, text::counted},
};

/// How many names one line lists.
const LISTED: usize = 20;

fn some_of(names: &[String]) -> String {
    let listed = names[..names.len().min(LISTED)].join(", ");
    if names.len() > LISTED { format!("{listed} and {} more", names.len() - LISTED) } else { listed }
}

pub async fn identities(report: &mut Report, session: &ClusterSession, settings: &Settings) {
    const CHECK: &str = "agents";
    let agents = &settings.agents;
    let mut anybody = false;
    for namespace in &agents.namespaces {
        let listed = Api::<ServiceAccount>::namespaced(session.client.clone(), namespace)
            .list_metadata(&Default::default())
            .await;
        let what = format!("the service accounts in {namespace}, which are all agents");
        let Some(accounts) = report.read(CHECK, &what, listed) else {
            anybody = true;
            continue;
        };
        let names: Vec<_> = accounts.iter().map(ResourceExt::name_any).filter(|name| name != "default").collect();
        anybody |= !names.is_empty();
        let names = if names.is_empty() { "only default so far".into() } else { some_of(&names) };
        report.add(CHECK, Level::Ok, format!("every service account in {namespace}: {names}"));
    }
    for (sort, names) in
        [("service accounts", &agents.service_accounts), ("users", &agents.users), ("groups", &agents.groups)]
    {
        if !names.is_empty() {
            anybody = true;
            report.add(CHECK, Level::Ok, format!("the {sort} {}", some_of(names)));
        }
    }
    match (anybody, agents.namespaces.is_empty()) {
        (true, _) => {}
        (false, true) => {
            report.add(CHECK, Level::Failed, "nobody is an agent, so nothing is gated; set agents.namespaces")
        }
        (false, false) => {
            report.add(
                CHECK,
                Level::Warning,
                format!("no agent has an identity yet; run `{} kubeconfig NAME`", program()),
            );
        }
    }
}

pub async fn caller(report: &mut Report, session: &ClusterSession, settings: Option<&Settings>) {
    let Some((username, groups)) = report.read("you", "your own identity", whoami(&session.client).await) else {
        return;
    };
    let (level, standing) = match settings.map(|settings| settings.agents.include(&username, &groups)) {
        Some(true) => (Level::Ok, "is an agent: its writes are gated"),
        Some(false) => (Level::Ok, "is not an agent: whatever uses this kubeconfig is not gated"),
        None => (Level::Skipped, "may or may not be an agent: that takes the settings to tell"),
    };
    report.add("you", level, format!("{username} {standing}"));
}

pub async fn namespaces(report: &mut Report, session: &ClusterSession, settings: &Settings) {
    const CHECK: &str = "namespaces";
    let Some(index) = report.read(CHECK, "namespaces", read_kinds(&session.client, &[Kind::Namespace]).await) else {
        return;
    };
    let signs = Signs { settings: &settings.protection, gate_namespace: &session.gate_namespace };
    let mut unknown = audit::unknown_namespaces(&index, signs);
    unknown.sort();
    if unknown.is_empty() {
        return report.add(CHECK, Level::Ok, "each is known to be protected or not");
    }
    let count = counted(unknown.len() as u64, "namespaces");
    for names in unknown.chunks(LISTED) {
        report.add(
            CHECK,
            Level::Warning,
            format!("Unknown, so every write asks ({count} in all): {}", names.join(", ")),
        );
    }
    let marks = signs.settings;
    if let (Some(label), Some(protected), Some(unprotected)) =
        (marks.labels.first(), marks.protected_words.first(), marks.unprotected_words.first())
    {
        report.hint(format!("kubectl label namespace NAME {label}={protected} (or ={unprotected})"));
    }
}

pub async fn rights(report: &mut Report, session: &ClusterSession, settings: &Settings) {
    const CHECK: &str = "rights";
    let Some(index) = report.read(CHECK, "roles and bindings", read_kinds(&session.client, &audit::KINDS).await) else {
        return;
    };
    let risks = audit::risks(&index, &settings.agents);
    if risks.is_empty() {
        report.add(CHECK, Level::Ok, "no binding lets an agent get round the gate");
    }
    let gates_own = format!(" {}/", session.gate_namespace);
    for risk in risks {
        // Helm needs a namespace's Secrets, and whether those hold anything stronger is the operator's to judge.
        let is_local = risk.binding.to_lowercase().starts_with("rolebinding") && !risk.binding.contains(&gates_own);
        report.add(CHECK, if is_local { Level::Warning } else { Level::Failed }, risk.to_string());
    }
}
