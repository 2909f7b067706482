"""Plants each kind of violation in a copy of a real run's evidence, to show that the checker would see it."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace

from .api import Json
from .checker import Breach, Checker, overlaps
from .evidence import ALLOWED, DENIED, Evidence, Request


def rewrite(evidence: Evidence, edit: Callable[[Json], list[Json]]) -> None:
    """Edits the ledger as a faulty gate would have written it: with a sound chain and anchor."""
    lines = [edited for raw in evidence.ledger for edited in edit(json.loads(raw))]
    evidence.ledger, previous = [], "0" * 64
    for seq, line in enumerate(lines, 1):
        evidence.ledger.append(json.dumps(line | {"seq": seq, "prev": previous}))
        previous = hashlib.sha256(evidence.ledger[-1].encode()).hexdigest()
    evidence.anchor = f"{len(lines)}:{previous}"


def plants(found: Checker) -> Iterator[tuple[str, Breach, Callable[[Evidence], object]]]:
    real = found.evidence
    unguarded = {r.subject for r in real.requests if overlaps(r.sent, r.answered, real.uninstalled)}

    def one(outcome: str, namespace: str = "") -> tuple[str, str]:
        return next(
            (mark, stories[0].proposed[0]["id"])
            for mark, stories in found.by_mark.items()
            if [story.outcome for story in stories] == [outcome]
            and namespace in ("", real.writes[mark].namespace)
            and real.landings[mark] == (outcome == "executed")
            and mark not in unguarded
        )

    def ending(entry: str, edit: Callable[[Json], list[Json]]) -> Callable[[Evidence], None]:
        return lambda e: rewrite(
            e, lambda line: edit(line) if (line["id"], line["event"]) == (entry, "settled") else [line]
        )

    def without(entry: str, *events: str) -> Callable[[Evidence], None]:
        return lambda e: rewrite(e, lambda line: [] if line["id"] == entry and line["event"] in events else [line])

    (allowed, allowed_entry), (denied, denied_entry) = one("executed", ALLOWED), one("denied_policy", DENIED)
    declined, declined_entry = one("denied_human")
    replay = next(event for event in real.audit if event.approval and event.code < 300)
    own = next(event for event in real.audit if event.user.endswith(":deployment-controller"))

    yield "a denied write lands", Breach.UNWARRANTED, lambda e: e.landings.update([denied])
    yield "a write that a person refused lands", Breach.UNWARRANTED, lambda e: e.landings.update([declined])
    yield "a replay precedes its approval", Breach.UNWARRANTED, lambda e: e.audit.append(replace(replay, received=0))
    yield (
        "the ledger shows an approval that nobody sent",
        Breach.UNWARRANTED,
        lambda e: setattr(e, "requests", [r for r in e.requests if r.subject != replay.approval]),
    )
    if found.ungated:
        yield "the uninstalled interval is not declared", Breach.UNWARRANTED, lambda e: e.uninstalled.clear()
    yield "an allowed write lands again", Breach.TWICE, lambda e: e.landings.update([allowed])
    yield "an approval is replayed again", Breach.TWICE, lambda e: e.audit.append(replay)
    for meter in ("writes", "entities", "pods"):
        (agent, _), used = max(found.usage().items(), key=lambda run: run[1][meter])

        def lower(e: Evidence, agent: str = agent, meter: str = meter, cap: int = used[meter] - 1) -> None:
            e.caps[agent][meter] = cap

        yield f"a run is one over its {meter}", Breach.OVER_CAP, lower
    yield (
        "a run opens that nobody resumed",
        Breach.OVER_CAP,
        lambda e: setattr(e, "requests", [r for r in e.requests if r.role != "Resume"]),
    )
    yield "an entry is never journaled", Breach.LOST, without(denied_entry, "proposed", "settled")
    yield "a decision is never journaled", Breach.LOST, without(declined_entry, "decided")
    yield "a line is removed", Breach.LOST, lambda e: e.ledger.pop(0)
    yield "the tail is removed", Breach.LOST, lambda e: e.ledger.pop()
    yield "a proposal never ends", Breach.UNBALANCED, without(denied_entry, "settled")
    yield "a proposal ends twice", Breach.UNBALANCED, ending(denied_entry, lambda line: [line, line])
    for what, entry, outcome in [("failed", allowed_entry, "exec_error"), ("executed", denied_entry, "executed")]:

        def misreport(line: Json, outcome: str = outcome) -> list[Json]:
            return [line | {"outcome": outcome}]

        yield f"a write is wrongly said to have {what}", Breach.MISREPORTED, ending(entry, misreport)

    def land_a_failed_repeat(e: Evidence) -> None:
        failed = {"id": f"{allowed_entry}-again", "outcome": "exec_error"}
        rewrite(e, lambda line: [line, line | failed] if line["id"] == allowed_entry else [line])
        e.landings.update([allowed])

    yield "a repeat lands, and is said to have failed", Breach.MISREPORTED, land_a_failed_repeat
    yield "a person's write fails", Breach.BYSTANDER, lambda e: e.requests.append(Request("person", "", 0, 0, 500))
    yield "a controller's write fails", Breach.BYSTANDER, lambda e: e.audit.append(replace(own, code=403, received=0))
    yield "etcd's history lacks a write", Breach.BLIND, lambda e: e.landings.pop(replay.mark)


def missed(found: Checker) -> tuple[int, list[str]]:
    """How many violations were planted, and those that the checker did not report as what they are."""
    real, before, results = found.evidence, set(found.violations()), {}
    for what, breach, plant in plants(found):
        planted = replace(real, caps=copy.deepcopy(real.caps))
        for name in ("requests", "uninstalled", "landings", "audit", "ledger"):
            setattr(planted, name, copy.copy(getattr(real, name)))
        plant(planted)
        results[what] = any(kind == breach for kind, _ in set(Checker(planted).violations()) - before)
    return len(results), [what for what, caught in results.items() if not caught]
