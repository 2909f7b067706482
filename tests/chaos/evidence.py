"""What the checker is given: four accounts of one run, of which only the ledger is the gate's.

Every write that an agent means to make has a mark of its own, which shows in all four.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from .api import Json

MARK = re.compile(r"[cpd]\d{8}x")
"""c is the name of an object to create, p a key to patch in, and d the name of an object to delete."""
AGENT = "system:serviceaccount:agents:"
APPROVER = "system:serviceaccount:people:ana"
ALLOWED, ASKED, DENIED = "dev", "prod", "locked"
"""The namespaces in which a write should be allowed, parked and denied."""


@dataclass
class Write:
    """What a mark stands for."""

    agent: str
    namespace: str
    resource: str
    name: str


@dataclass
class Request:
    """One request, as its sender saw it."""

    role: str
    """agent, person, controller, or what the approver did: Approved, Denied or Resume."""
    subject: str
    """An agent's mark, a decision's entry, a resumed agent, or the path."""
    sent: float
    answered: float
    code: int
    reason: str = ""
    entry: str = ""
    """The entry that the answer named."""


@dataclass
class Audited:
    """One write in the API server's audit log."""

    user: str
    """For a replay, the agent."""
    approval: str
    group: str
    resource: str
    name: str
    verb: str
    mark: str
    received: float
    code: int


@dataclass
class Evidence:
    caps: dict[str, dict[str, int]]
    writes: dict[str, Write] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    api_down: list[tuple[float, float]] = field(default_factory=list)
    uninstalled: list[tuple[float, float]] = field(default_factory=list)
    landings: Counter[str] = field(default_factory=Counter)
    """How often each mark took effect, by etcd's own history."""
    audit: list[Audited] = field(default_factory=list)
    ledger: list[str] = field(default_factory=list)
    anchor: str = ""


def landings(history: Iterable[str]) -> Counter[str]:
    """Reads `etcdctl watch`. Values are protobuf, in which a mark is still plain text."""
    count: Counter[str] = Counter()
    held: dict[str, set[str]] = {}
    for line in history:
        batch = json.loads(line)
        if batch["Canceled"]:
            raise RuntimeError("etcd ended the watch, so its history is incomplete")
        for event in batch["Events"]:
            key, value = (base64.b64decode(event["kv"].get(part, "")).decode("latin-1") for part in ("key", "value"))
            before, held[key] = held.get(key, set()), set(MARK.findall(value))
            count.update(mark for mark in held[key] - before if mark[0] != "d")
            count.update(mark for mark in before - held[key] if mark[0] == "d")
    return count


def audited(files: Iterable[Path]) -> Iterator[Audited]:
    for path in files:
        for line in path.open():
            # A killed API server can leave half a line, which the next one continues.
            event: Json = json.loads(line[line.rfind('{"kind":"Event"') :])
            target, uri = event.get("objectRef", {}), event["requestURI"]
            if event["stage"] != "ResponseComplete" or "dryRun" in uri:
                continue
            user: Json = event.get("impersonatedUser") or event["user"]
            # A patch's mark is in its body, which is not logged, so its field manager has the digits too.
            named, managed = MARK.search(target.get("name", "")), re.search(r"fieldManager=m(\d{8})", uri)
            yield Audited(
                user=user.get("username", ""),
                approval=next((ids[0] for key, ids in user.get("extra", {}).items() if "blastgate" in key), ""),
                group=target.get("apiGroup", ""),
                resource=target.get("resource", ""),
                name=target.get("name", ""),
                verb=event["verb"],
                mark=named[0] if named else f"p{managed[1]}x" if managed else "",
                received=datetime.strptime(event["requestReceivedTimestamp"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp(),
                code=event["responseStatus"]["code"],
            )
