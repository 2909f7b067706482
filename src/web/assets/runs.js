// Each agent's run, with its meters. Every button here asks first, and names the agent.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { badge, blank, button, fedPanel, fill, h } from "./dom.js";
import { SteadyList } from "./list.js";
import { offerUndo } from "./undo.js";
import { agentName, counted, number, relative } from "./words.js";

/** @param {Run} run @param {Run["meters"][0]} meter */
function gauge(run, { name, used, cap }) {
  const tone = run.stopped?.meter === name || used >= cap ? "bad" : used * 5 >= cap * 4 ? "warn" : "info";
  const reading = h("span", "", h("strong", "", number(used)), ` / ${number(cap)}`);
  const bar = h("progress", { value: used, max: Math.max(cap, 1), "aria-label": `${name}: ${used} of ${cap}` });
  return h("div", `gauge ${tone}`, h("span", "label", name), reading, bar);
}

/** @param {Run} run @returns {[Child, Child]} */
function state({ stopped, open, closedBy, lastActiveAt }) {
  if (stopped)
    return [badge("Stopped", "bad"), [`hit its cap of ${counted(stopped.cap, stopped.meter)} `, relative(stopped.at)]];
  if (open) return [badge("Open", "good"), ["last write ", relative(lastActiveAt)]];
  return [badge("Ended", "plain"), `${closedBy ? `closed by ${closedBy}; ` : ""}the next write opens a new run`];
}

/** @param {Run} first */
function card(first) {
  let run = first;
  const agent = agentName(run.agent);
  const [title, gauges, notes] = [h("div", "title"), h("div", "gauges"), h("p", "muted touched")];
  const entries = h("a", "button", "Entries");
  const undo = button("Undo run…", () => offerUndo({ run: run.id }, `run ${run.id}`));
  const content = h(
    "p",
    "",
    "Its next write opens a new run with fresh meters. What the stopped run did stays as it is.",
  );
  const submit = () => call("resume", { name: run.name });
  const resume = button("Resume…", () => ask({ title: `Resume ${agent}`, content, verb: "Resume", submit }), "primary");
  const header = h("header", "", title, h("div", "actions", resume, entries, undo));
  const element = h("section", { class: "card run", "aria-label": agent }, header, gauges, notes);

  /** @param {Run} latest */
  function draw(latest) {
    run = latest;
    const [mark, words] = state(run);
    fill(title, h("h2", "", agent, mark), h("p", "muted", `${run.id} · `, words));
    fill(
      gauges,
      run.meters.map((meter) => gauge(run, meter)),
    );
    const lines = [
      run.approvedWrites > 0 && `${counted(run.approvedWrites, "writes")} approved or granted, outside the caps.`,
      run.refusedAttempts > 0 && `${counted(run.refusedAttempts, "attempts")} refused with no ledger entry.`,
      run.touched.length > 0 &&
        `Touched ${run.touched.join(", ")}${run.unnamed > 0 ? ` and ${run.unnamed} more` : ""}.`,
    ];
    fill(notes, lines.filter(Boolean).join(" ") || "It has changed nothing.");
    entries.href = `#/ledger/${encodeURIComponent(run.id)}`;
    resume.hidden = !run.stopped;
    element.classList.toggle("stopped", !!run.stopped);
  }
  return { element, draw };
}

/** @returns {View} */
export function runsView() {
  const list = new SteadyList(h("div", "stack"), card);
  const empty = blank(
    "No agent has written yet",
    "A run opens with an agent's first write, and meters all that follows.",
  );
  const panel = fedPanel("runs", h("div", "", list.element, empty));
  async function refresh() {
    const runs = panel.accept(await call("runs", null));
    if (runs) list.update(runs);
    empty.hidden = list.rows.size > 0;
  }
  return { element: h("div", "page", h("header", "", h("h1", "", "Runs")), panel.element), refresh };
}
