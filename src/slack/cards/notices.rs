//! The cards that page: a stopped run and a freeze.

use serde_json::{Value, json};

use super::{Act, Aim, Message, blocks::*};
use crate::{
    advice::program,
    gate::{Freeze, Occasion, Run, SlackNoticeSpec, settings::short_agent},
};

pub fn stop_notice(run: &Run) -> SlackNoticeSpec {
    let cap = run.status.stopped.as_ref().map(|stop| format!(" at its cap of {} {}", stop.cap, stop.meter.as_str()));
    SlackNoticeSpec {
        occasion: Occasion::Stop,
        summary: format!("{} was stopped{}", clean(&short_agent(&run.spec.agent), 80), cap.unwrap_or_default()),
        undo: format!("{} undo --run {}", program(), run.status.id),
    }
}

pub fn freeze_notice(freeze: &Freeze) -> SlackNoticeSpec {
    let spec = &freeze.spec;
    let list = |names: &[String]| first(names, 3, |name| clean(&short_agent(name), 60)).join(", ");
    let agents = if spec.agents.is_empty() { "every agent".into() } else { list(&spec.agents) };
    let places = if spec.scopes.is_empty() { "everywhere".into() } else { format!("in {}", list(&spec.scopes)) };
    // People paste this into a shell.
    let is_one_word = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.:@".contains(c));
    let only = (spec.agents.len() == 1).then(|| agents.clone()).filter(is_one_word);
    SlackNoticeSpec {
        occasion: Occasion::Freeze,
        summary: format!("writes are frozen for {agents}, {places}"),
        undo: format!("{} undo --agent {} --since 1h", program(), only.as_deref().unwrap_or("NAME")),
    }
}

fn undo(notice: &SlackNoticeSpec) -> [Value; 2] {
    [line(vec![text("To take the writes back:")]), code(std::slice::from_ref(&notice.undo))]
}

pub fn meters(run: &Run) -> String {
    let used = |meter: &String| run.status.meters.get(meter).copied().unwrap_or(0);
    let meters: Vec<_> = run.status.caps.iter().map(|(meter, cap)| format!("{}/{cap} {meter}", used(meter))).collect();
    clean(&meters.join(", "), 200)
}

pub fn stop_blocks(run: &Run, cluster: &str) -> Vec<Value> {
    let notice = stop_notice(run);
    let resume = button("Resume", Act::Resume, &Aim::new(cluster, &run.status.id), None);
    fitted(|width| {
        let mut parts = vec![labelled("Cluster", clean(cluster, width)), labelled("Used", meters(run))];
        if !run.status.touched.is_empty() {
            parts.push(labelled("First touched", first(&run.status.touched, 5, |name| clean(name, width)).join(", ")));
        }
        parts.extend(undo(&notice));
        let resume = confirmed(resume.clone(), "Resume this agent?", "It starts a new run, with a full budget.");
        vec![header(&format!("🛑 {}", notice.summary)), rich(parts), actions(vec![resume])]
    })
}

pub fn freeze_blocks(freeze: &Freeze, cluster: &str) -> Vec<Value> {
    let (notice, spec) = (freeze_notice(freeze), &freeze.spec);
    let reason = (!spec.reason.is_empty()).then(|| text(format!(": {}", clean(&spec.reason, 300))));
    let by = line([text("Frozen by "), person(&spec.by)].into_iter().chain(reason).collect());
    let resume = button("Resume", Act::Unfreeze, &Aim::new(cluster, &freeze.name), None);
    let until = spec.until.map_or("Until someone lifts it".into(), |until| format!("Until {}", time(until)));
    vec![
        header(&format!("🧊 {}", notice.summary)),
        rich([labelled("Cluster", clean(cluster, 100)), by].into_iter().chain(undo(&notice)).collect()),
        actions(vec![confirmed(resume, "Lift this freeze?", "The agents can write again at once.")]),
        context(vec![markup(&until), plain(&format!("freeze/{}", freeze.name), 300)]),
    ]
}

fn page(words: &str, mut blocks: Vec<Value>) -> Message {
    let text = format!("<!here> {words}");
    blocks.insert(1, json!({"type": "section", "text": markup(&text)}));
    Message { text, blocks }
}

pub fn stop(run: &Run, cluster: &str) -> Message {
    page("An agent's run is stopped, and stays so until a person resumes it.", stop_blocks(run, cluster))
}

pub fn freeze(freeze: &Freeze, cluster: &str) -> Message {
    page("Agents' writes are paused.", freeze_blocks(freeze, cluster))
}

pub fn over(notice: &SlackNoticeSpec, cluster: &str, by: Option<&str>) -> Message {
    let title = if notice.occasion == Occasion::Stop { "▶️ Resumed" } else { "▶️ Freeze lifted" };
    let mut parts =
        vec![labelled("No longer in force", notice.summary.clone()), labelled("Cluster", clean(cluster, 100))];
    parts.extend(by.map(|by| line(vec![text("Ended by "), person(by)])));
    parts.extend(undo(notice));
    Message { text: title.into(), blocks: vec![header(title), rich(parts)] }
}
