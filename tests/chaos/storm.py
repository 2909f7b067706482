"""One run of load and faults, from start to verdict."""

import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from . import plants
from .api import RECORDS, objects
from .checker import OUTCOMES, Breach, Checker, overlaps
from .cluster import GATE_NAMESPACE, Cluster, until
from .evidence import Evidence, audited, landings
from .faults import Faults
from .load import CAPS, Load

Figures = dict[str, object]


def strike(faults: Faults, load: Load, kills: int, rounds: int, only: list[str]) -> None:
    """The kills go on in the background while the other faults come one after another."""
    dice, over = random.Random(faults.seed), threading.Event()
    shares = {faults.webhook: kills // 2, faults.controller: kills - kills // 2}
    chosen = [getattr(faults, name) for name in only or Faults.NAMES]
    with ThreadPoolExecutor() as pool:
        killers = [
            pool.submit(faults.kill_repeatedly, who, n, load.sending[who.name], over) for who, n in shares.items()
        ]
        try:
            for fault in (fault for _ in range(rounds) for fault in dice.sample(chosen, len(chosen))):
                time.sleep(dice.uniform(3, 6))
                print(f"{time.strftime('%T')} {fault.__name__}", flush=True)
                fault()
                faults.done[fault.__name__] += 1
            for killer in killers:
                killer.result()
        finally:
            over.set()
    # The load must be seen to be served after the last fault too.
    recovered, requests = time.time(), faults.evidence.requests
    until("an agent's write", lambda: any(r.role == "agent" and r.code == 200 and r.sent > recovered for r in requests))


def settle(cluster: Cluster, faults: Faults) -> str:
    """Waits until every entry has ended and the file says so. Returns the anchor."""
    admin = cluster.admin()

    def anchor() -> str:
        return "{seq}:{hash}".format(**admin.must("GET", f"{objects(GATE_NAMESPACE)}/blastgate-ledger-head")["data"])

    def is_quiet() -> bool:
        before = anchor()
        time.sleep(3)
        ended = all("outcome" in entry["status"] for entry in admin.items(f"{RECORDS}/ledgerentries"))
        return ended and faults.controller.metric("journal_lag_seconds") == 0 and anchor() == before

    until("every entry to end", is_quiet)
    return anchor()


def figures(found: Checker, faults: Faults, refunds: dict[str, int]) -> Figures:
    evidence, stories = found.evidence, found.stories.values()
    outcomes, roles = Counter(story.outcome for story in stories), Counter(r.role for r in evidence.requests)
    unconfirmed = [s for s in stories if s.outcome == "executed" and not s.settled[0]["evidence"]["confirmed"]]
    failed = Counter(r.role for r in evidence.requests if not 200 <= r.code < 300)
    at_cap = [run for (agent, run), used in found.usage().items() if used.items() & evidence.caps[agent].items()]
    decisions = [r for r in evidence.requests if r.role in ("Approved", "Denied", "Resume")]
    spans = {"API server down": evidence.api_down, "uninstalled": evidence.uninstalled}
    return {
        "faults": dict(faults.done),
        "seconds": {what: round(sum(end - start for start, end in windows)) for what, windows in spans.items()},
        "agents' requests": roles["agent"],
        "of which met no gate or API server": sum(r.role == "agent" and r.code in (0, 500) for r in evidence.requests),
        "proposals": {"all": len(stories)} | {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "unconfirmed executions": len(unconfirmed),
        "writes that landed through the gate": found.gated.total(),
        "of which replayed approvals": sum(s.outcome == "executed" and bool(s.decided) for s in stories),
        "writes that landed while it was uninstalled": dict(
            Counter(evidence.writes[mark].namespace for mark in found.ungated.elements())
        ),
        "runs": {"all": len(found.usage()), "exactly at a cap": len(at_cap)},
        "requests by a person and a controller": roles["person"] + roles["controller"],
        "of which failed while the API server was down": failed["person"] + failed["controller"],
        "writes by the cluster's controllers": sum(":kube-system:" in event.user for event in evidence.audit),
        "decisions and resumes": {
            "all": len(decisions),
            "refused while the webhook was away": sum(
                r.code == 500 and not overlaps(r.sent, r.answered, evidence.api_down) for r in decisions
            ),
        },
        "charges given back": sum(refunds.values()),
        "ledger lines": len(evidence.ledger),
    }


def storm(cluster: Cluster, seed: int, kills: int, rounds: int, only: list[str]) -> tuple[Figures, list[str]]:
    evidence, history = Evidence(CAPS), cluster.state / "history.jsonl"
    faults, load = Faults(cluster, evidence, seed), Load(cluster, evidence, seed)
    watches = [
        subprocess.Popen(
            [*cluster.etcdctl, "watch", "--prefix", f"/registry/{resource}/"],
            stdout=history.with_stem(resource).open("w"),
        )
        for resource in ("configmaps", "pods")
    ]
    try:
        load.start()
        strike(faults, load, kills, rounds, only)
        load.agents_stop.set()
        time.sleep(3)
        load.stop()
        evidence.anchor = settle(cluster, faults)
    finally:
        load.stop()
        for watch in watches:
            watch.terminate()
            watch.wait()
    for resource in ("configmaps", "pods"):
        evidence.landings += landings(history.with_stem(resource).open())
    evidence.audit = list(audited(sorted(cluster.state.glob("audit*.log"))))
    faults.back_up()
    evidence.ledger = faults.backup.split("\n")[:-1]

    found = Checker(evidence)
    violations = found.violations()
    problems = [f"{breach.value}: {detail}" for breach, detail in violations]
    planted, missed = plants.missed(found)
    problems += [f"the checker missed a planted violation: {what}" for what in missed]
    counts = Counter(breach for breach, _ in violations)
    return figures(found, faults, load.refunds) | {
        "violations": {breach.value: counts[breach] for breach in Breach},
        "planted violations": {"all": planted, "caught": planted - len(missed)},
    }, problems
