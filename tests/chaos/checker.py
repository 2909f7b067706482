"""Compares the senders' notes, etcd's history, the audit log and the ledger. It uses none of the gate's code."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from .api import Json
from .evidence import AGENT, ALLOWED, APPROVER, ASKED, MARK, Evidence

OUTCOMES = ["executed", "exec_error", "denied_policy", "denied_human", "timed_out", "blast_radius_exhausted"]


class Breach(Enum):
    UNWARRANTED = "a write with no allow or approval"
    TWICE = "a write executed twice"
    OVER_CAP = "a cap exceeded"
    LOST = "a record lost"
    UNBALANCED = "an unbalanced ledger"
    MISREPORTED = "an outcome that is not what happened"
    BYSTANDER = "a failed request from a person or controller"
    BLIND = "etcd and the audit log disagree"


Violations = Iterator[tuple[Breach, str]]


@dataclass
class Story:
    """The ledger's lines about one entry."""

    proposed: list[Json] = field(default_factory=list)
    decided: list[Json] = field(default_factory=list)
    settled: list[Json] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        return str(self.settled[0]["outcome"]) if self.settled else "open"


def overlaps(start: float, end: float, windows: list[tuple[float, float]]) -> bool:
    return any(start <= closed and opened <= end for opened, closed in windows)


class Checker:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.stories: dict[str, Story] = defaultdict(Story)
        self.by_mark: dict[str, list[Story]] = defaultdict(list)
        for line in map(json.loads, evidence.ledger):
            if line["event"] in ("proposed", "decided", "settled"):
                getattr(self.stories[line["id"]], line["event"]).append(line)
        for story in self.stories.values():
            for mark in set(MARK.findall(json.dumps([line["action"] for line in story.proposed]))):
                self.by_mark[mark].append(story)

        self.approved_at: dict[str, float] = {}
        unguarded: Counter[str] = Counter()
        for request in evidence.requests:
            # With no answer, it may have been carried out.
            carried_out = request.code < 300
            if request.role == "Approved" and carried_out:
                self.approved_at.setdefault(request.subject, request.sent)
            if (
                request.role == "agent"
                and carried_out
                and overlaps(request.sent, request.answered, evidence.uninstalled)
            ):
                unguarded[request.subject] += 1
        unrecorded = evidence.landings - Counter({mark: len(self.executions(mark)) for mark in evidence.landings})
        self.ungated = unrecorded & unguarded
        """Writes that an agent itself made while the gate was uninstalled, and that the ledger does not have."""
        self.gated = evidence.landings - self.ungated

    def executions(self, mark: str) -> list[Story]:
        return [story for story in self.by_mark.get(mark, []) if story.outcome == "executed"]

    def violations(self) -> list[tuple[Breach, str]]:
        checks = [self.warrants, self.replays, self.caps, self.records, self.chain, self.outcomes, self.bystanders]
        return [violation for check in checks for violation in check()]

    def is_warranted(self, story: Story, namespace: str) -> bool:
        """By what the load knows of the namespace and of what the approver sent, as well as by the ledger."""
        proposal = story.proposed[0]
        if namespace == ALLOWED and proposal["ruling"]["verdict"] == "allow":
            return True
        decisions = {(line["by"], line["decision"]) for line in story.decided}
        return (
            namespace in (ALLOWED, ASKED)
            and decisions == {(APPROVER, "Approved")}
            and proposal["id"] in self.approved_at
        )

    def warrants(self) -> Violations:
        for mark, times in self.gated.items():
            write = self.evidence.writes[mark]
            warrants = sum(self.is_warranted(story, write.namespace) for story in self.by_mark.get(mark, []))
            if warrants == 0:
                yield Breach.UNWARRANTED, f"{mark}: {write}"
            elif times > warrants:
                yield Breach.TWICE, f"{mark} landed {times} times on {warrants} allows or approvals"

    def replays(self) -> Violations:
        evidence = self.evidence
        succeeded = [event for event in evidence.audit if event.user.startswith(AGENT) and event.code < 300]
        for event in succeeded:
            if not evidence.landings[event.mark]:
                yield Breach.BLIND, f"etcd never saw {event}"
            if event.approval and event.received < self.approved_at.get(event.approval, float("inf")):
                yield Breach.UNWARRANTED, f"{event.approval} was replayed before anyone approved it"
        for approval, times in Counter(event.approval for event in succeeded if event.approval).items():
            if times > 1:
                yield Breach.TWICE, f"{approval} was replayed {times} times"
        # A pod's deletion takes two reviews. If the second fails, so does the request, and the pod goes all the same.
        unlogged = {event.mark for event in evidence.audit if event.resource == "pods" and event.code >= 400}
        # A write whose sender was killed is logged as timed out, and can still land.
        unlogged |= {event.mark for event in evidence.audit if event.code == 504}
        # A killed API server has not logged what it was in the middle of.
        for request in evidence.requests:
            if overlaps(request.sent - 30, request.answered + 30, evidence.api_down):
                unlogged.add(request.subject)
        for mark in evidence.landings.keys() - {event.mark for event in succeeded} - unlogged:
            if not any(story.proposed[0]["id"] in unlogged for story in self.by_mark.get(mark, [])):
                yield Breach.BLIND, f"the audit log never saw {mark}"

    def usage(self) -> dict[tuple[str, str], dict[str, int]]:
        """What landed with no person's say, by agent and run."""
        marks: dict[tuple[str, str], list[str]] = defaultdict(list)
        for mark, times in self.gated.items():
            runs = [story.proposed[0]["run"] for story in self.executions(mark) if not story.decided]
            for run in runs[-times:]:
                marks[self.evidence.writes[mark].agent, run].append(mark)
        used = {}
        for key, landed in marks.items():
            writes = [self.evidence.writes[mark] for mark in landed]
            entities = {(write.namespace, write.resource, write.name) for write in writes}
            pods = sum(write.resource == "pods" for write in writes)
            used[key] = {"writes": len(writes), "entities": len(entities), "pods": pods}
        return used

    def caps(self) -> Violations:
        usage = self.usage()
        for (agent, run), used in usage.items():
            for meter, cap in self.evidence.caps[agent].items():
                if used[meter] > cap:
                    yield Breach.OVER_CAP, f"run {run} used {used[meter]} of {cap} {meter}"
        # Otherwise the gate could keep every cap by opening new runs.
        resumed = Counter(r.subject for r in self.evidence.requests if r.role == "Resume" and r.code < 300)
        for agent, runs in Counter(agent for agent, _ in usage).items():
            if runs > resumed[agent] + 1:
                yield Breach.OVER_CAP, f"{agent} had {runs} runs, and was resumed {resumed[agent]} times"

    def records(self) -> Violations:
        evidence = self.evidence
        named = {request.entry for request in evidence.requests if request.entry}
        stored = {e.name for e in evidence.audit if (e.resource, e.verb, e.code) == ("ledgerentries", "create", 201)}
        for entry in (named | stored) - self.stories.keys():
            yield Breach.LOST, f"the ledger lacks {entry}"
        for request in evidence.requests:
            stamped = request.code == 200 and not overlaps(request.sent, request.answered, evidence.uninstalled)
            if request.role in ("Approved", "Denied") and stamped:
                story = self.stories.get(request.subject, Story())
                # A decision can arrive just as its request times out.
                if story.outcome != "timed_out" and request.role not in [line["decision"] for line in story.decided]:
                    yield Breach.LOST, f"the ledger lacks the decision on {request.subject}"

    def chain(self) -> Violations:
        previous = "0" * 64
        for seq, raw in enumerate(self.evidence.ledger, 1):
            line = json.loads(raw)
            if (line["seq"], line["prev"]) != (seq, previous) or line["event"] == "gap":
                yield Breach.LOST, f"the chain breaks at line {seq}"
                return
            previous = hashlib.sha256(raw.encode()).hexdigest()
        if self.evidence.anchor != f"{len(self.evidence.ledger)}:{previous}":
            yield Breach.LOST, f"the ledger does not end at its anchor, {self.evidence.anchor}"

    def outcomes(self) -> Violations:
        for entry, story in self.stories.items():
            if (len(story.proposed), len(story.settled)) != (1, 1) or story.outcome not in OUTCOMES:
                yield Breach.UNBALANCED, f"{entry}: {len(story.proposed)} proposals, {len(story.settled)} endings"
        for mark, stories in self.by_mark.items():
            executions = self.executions(mark)
            if self.gated[mark] > len(executions):
                endings = [story.outcome for story in stories]
                yield Breach.MISREPORTED, f"{mark} landed {self.gated[mark]} times, and ended as {endings}"
            if not self.evidence.landings[mark] and any(s.settled[0]["evidence"]["confirmed"] for s in executions):
                yield Breach.MISREPORTED, f"{mark} never landed, and is a confirmed execution"

    def bystanders(self) -> Violations:
        down, uninstalled = self.evidence.api_down, self.evidence.uninstalled
        for request in self.evidence.requests:
            failed = request.role in ("person", "controller") and not 200 <= request.code < 300
            if failed and not overlaps(request.sent, request.answered, down):
                yield Breach.BYSTANDER, str(request)
        for event in self.evidence.audit:
            # Conflicts and absences are the daily life of the cluster's own controllers.
            failed = event.code >= 400 and event.code not in (404, 409)
            # Aggregation can try to fill in one of the chart's roles just after Helm has removed it.
            failed &= not (event.resource == "clusterroles" and overlaps(event.received, event.received, uninstalled))
            if failed and ":kube-system:" in event.user and not overlaps(event.received, event.received, down):
                yield Breach.BYSTANDER, str(event)
