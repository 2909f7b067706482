"""Four agents send refused requests as fast as they can, while a fifth goes on working."""

import base64
import itertools
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from .api import RECORDS, Client, objects
from .cluster import Cluster, Daemon, run, until
from .evidence import AGENT

FLOODERS = ["denied-identical", "denied-distinct", "parked-identical", "parked-distinct"]
CONNECTIONS = 4
"""For each of them."""
MOST_OPEN, MOST_DENIALS, COUNT_EVERY = 20, 50, 5
"""The gate's defaults, from which the bounds follow."""
MOST_GROWTH_MB = 32
VALUES = {
    "agents": {"overrides": {"agents/worker": {"budget": {"writes": 1_000_000}}}},
    "policy": {"rules": [{"verdict": "deny", "namespaces": ["flood-denied"], "reason": "locked"}]},
    "spike": {"enabled": False},
}


def send(client: Client, agent: str, serials: range) -> Counter[str]:
    path = objects("flood-denied" if agent.startswith("denied") else "flood-prod") + "?fieldManager=flood"
    answers: Counter[str] = Counter()
    for serial in serials:
        name = f"flood-{serial}" if agent.endswith("distinct") else "flood"
        answer = client.send("POST", path, {"metadata": {"name": name}, "data": {"text": "x" * 500}})
        answers[answer.reason if answer.code == 403 else f"HTTP {answer.code}"] += 1
    return answers


def work(client: Client) -> Iterator[float | None]:
    """The milliseconds that each of an agent's ordinary writes takes, or None if it fails."""
    for serial in itertools.count():
        time.sleep(0.25)
        began, patch = time.monotonic(), {"data": {"n": str(serial)}}
        answer = client.send("PATCH", f"{objects('flood-dev')}/work", patch)
        yield 1000 * (time.monotonic() - began) if answer.ok else None


def latency(samples: list[float | None]) -> dict[str, int]:
    served = sorted(sample for sample in samples if sample is not None) or [0]
    return {"writes": len(samples), "median ms": round(statistics.median(served)), "slowest ms": round(served[-1])}


def flood(cluster: Cluster, requests: int) -> tuple[dict[str, object], list[str]]:
    cluster.install(VALUES)
    admin, daemons = cluster.admin(), [Daemon(cluster.state, name) for name in ("webhook", "controller")]
    for namespace in ("flood-denied", "flood-prod", "flood-dev"):
        cluster.namespace(namespace)
    admin.must("POST", objects("flood-dev"), {"metadata": {"name": "work"}})
    tokens = {agent: cluster.account("agents", agent) for agent in FLOODERS}
    worker = work(cluster.client(cluster.account("agents", "worker")))
    calm = list(itertools.islice(worker, 20))
    before = {daemon.name: daemon.megabytes() for daemon in daemons}

    peak, during, began = dict(before), list[float | None](), time.monotonic()
    with ThreadPoolExecutor(len(FLOODERS) * CONNECTIONS) as pool:
        senders: list[Future[Counter[str]]] = []
        for first, agent in enumerate(FLOODERS * CONNECTIONS):
            serials = range(first, requests, len(FLOODERS) * CONNECTIONS)
            senders.append(pool.submit(send, cluster.client(tokens[agent]), agent, serials))
        while not all(sender.done() for sender in senders):
            during.append(next(worker))
            peak = {daemon.name: max(peak[daemon.name], daemon.megabytes()) for daemon in daemons}
    seconds, answers = time.monotonic() - began, sum((sender.result() for sender in senders), Counter[str]())

    def stored(resource: str) -> list[tuple[int, int]]:
        """The size in etcd of each of the flooders' records, and how often it was written."""
        pairs = json.loads(run(*cluster.etcdctl, "get", "--prefix", f"/registry/blastgate.io/{resource}/"))
        values = ((base64.b64decode(pair["value"]), pair["version"]) for pair in pairs.get("kvs", []))
        return [
            (len(value), writes)
            for value, writes in values
            if any(f"{AGENT}{name}".encode() in value for name in FLOODERS)
        ]

    def counted() -> int:
        runs = admin.items(f"{RECORDS}/agentruns")
        return sum(
            run["status"]["refusedAttempts"] for run in runs if run["spec"]["agent"].removeprefix(AGENT) in FLOODERS
        )

    unrecorded = answers["RateLimited"] + answers["BlastRadiusExhausted"]
    until(f"{unrecorded} attempts to be counted on the runs", lambda: counted() == unrecorded, patience=60)
    entries, approvals, runs = (stored(resource) for resource in ("ledgerentries", "pendingapprovals", "agentruns"))
    run_writes = sum(writes for _, writes in runs)
    refusals = {"DeniedByPolicy", "ApprovalRequired", "BlastRadiusExhausted", "RateLimited"}
    bounds = {
        "every request is refused by the gate": answers.keys() <= refusals,
        "nothing is created": not any(
            item["metadata"]["name"].startswith("flood") for item in admin.items("/api/v1/configmaps")
        ),
        "entries are bounded": len(entries) <= 3 * MOST_DENIALS + MOST_OPEN + 1,
        "the queue is bounded": len(approvals) <= MOST_OPEN + 1,
        # Concurrent repeats of a request whose entry is still being written each renew its ticket.
        "runs are written in batches": run_writes <= len(entries) + len(FLOODERS) * (seconds / COUNT_EVERY + 20),
        "memory is bounded": all(peak[name] - before[name] < MOST_GROWTH_MB for name in peak),
        "another agent is served": None not in calm + during,
    }
    return {
        "requests": answers.total(),
        "seconds": round(seconds),
        "answers": dict(answers),
        "counted on the runs": unrecorded,
        "entries": len(entries),
        "approvals": len(approvals),
        "kB in etcd": round(sum(size for size, _ in entries + approvals + runs) / 1000),
        "writes to etcd": sum(writes for _, writes in entries + approvals + runs),
        "MB of memory before": {name: round(size) for name, size in before.items()},
        "MB of memory at most": {name: round(size) for name, size in peak.items()},
        "another agent, before": latency(calm),
        "another agent, during": latency(during),
    }, [f"it is not so that {bound}" for bound, holds in bounds.items() if not holds]
