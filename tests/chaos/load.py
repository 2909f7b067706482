"""Agents, an approver, a person and a controller, each going about its business whatever happens to the gate."""

import itertools
import random
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from .api import RECORDS, Answer, Client, Json, objects
from .cluster import Cluster
from .evidence import AGENT, ALLOWED, APPROVER, ASKED, DENIED, MARK, Evidence, Request, Write

CAPS = {
    "steady": {"writes": 400, "entities": 400, "pods": 200},
    "few-writes": {"writes": 15, "entities": 50, "pods": 200},
    "few-entities": {"writes": 100, "entities": 8, "pods": 200},
    "few-pods": {"writes": 100, "entities": 50, "pods": 5},
    "asker": {"writes": 100, "entities": 50, "pods": 200},
    "erratic": {"writes": 30, "entities": 50, "pods": 200},
}
PLACES = {"asker": [ASKED], "erratic": [ALLOWED, ASKED, DENIED]}
VALUES: Json = {
    "agents": {"overrides": {f"agents/{name}": {"budget": caps} for name, caps in CAPS.items()}},
    "approvers": {"users": [APPROVER]},
    "approval": {"timeout": "20s"},
    "policy": {"rules": [{"verdict": "deny", "namespaces": [DENIED], "reason": "locked"}]},
    # So that pruning runs throughout, and leaves lines to rotate.
    "ledger": {"retention": "1s"},
    # This load is a spike, and a frozen fleet would test nothing.
    "spike": {"enabled": False},
}
THREADS_PER_AGENT = 2
BOARDS = 12
MAKE_AGAIN_AFTER = 3
"""Seconds after which an agent may repeat a patch that a person has taken back."""
LITTER = {"labels": {"litter": "yes"}}
POD = {"containers": [{"name": "app", "image": "localhost/workload:1"}]}
DEPLOYMENTS = "/apis/apps/v1/namespaces/people/deployments"
ENTRY = re.compile(r"(?:pendingapproval/|ledger entry )([a-z0-9-]+)")

Call = tuple[str, str, Json | None]


class Load:
    def __init__(self, cluster: Cluster, evidence: Evidence, seed: int) -> None:
        self.cluster, self.evidence, self.seed = cluster, evidence, seed
        self.agents_stop, self.others_stop = threading.Event(), threading.Event()
        self.sending = {"webhook": threading.Event(), "controller": threading.Event()}
        """Set as a request leaves that will give this workload something to do, so that a kill can be aimed."""
        self.refunds: dict[str, int] = {}
        """By run, as last seen."""
        self._pool = ThreadPoolExecutor(len(CAPS) * THREADS_PER_AGENT + 4)
        self._tasks: list[Future[None]] = []

    def start(self) -> None:
        cluster, admin = self.cluster, self.cluster.admin()
        for namespace in (ALLOWED, ASKED, DENIED, "people"):
            cluster.namespace(namespace)
            for board in range(BOARDS):
                metadata = {"name": f"board-{board}", **LITTER}
                admin.must("POST", objects(namespace), {"metadata": metadata, "data": {"kept": "yes"}})
        labels = {"app": "shop"}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": POD}}
        admin.must("POST", DEPLOYMENTS, {"metadata": {"name": "shop"}, "spec": spec})

        ana, operator = cluster.account("people", "ana"), cluster.account("people", "operator")
        tasks: list[Callable[[], None]] = [
            partial(self._approve, cluster.client(ana)),
            partial(self._take_back, cluster.client(ana)),
            partial(self._scale, cluster.client(ana)),
            partial(self._reconcile, cluster.client(operator)),
        ]
        threads = itertools.count()
        for name in CAPS:
            token = cluster.account("agents", name)
            tasks += [partial(self._act, name, token, next(threads)) for _ in range(THREADS_PER_AGENT)]
        self._tasks = [self._pool.submit(task) for task in tasks]

    def stop(self) -> None:
        self.agents_stop.set()
        self.others_stop.set()
        for task in self._tasks:
            task.result()

    def _send(self, client: Client, role: str, subject: str, method: str, path: str, body: Json | None) -> Answer:
        sent, answer = time.time(), client.send(method, path, body)
        named = ENTRY.search(answer.message)
        request = Request(role, subject, sent, time.time(), answer.code, answer.reason, named[1] if named else "")
        self.evidence.requests.append(request)
        return answer

    def _act(self, agent: str, token: str, thread: int) -> None:
        client, admin = self.cluster.client(token), self.cluster.admin()
        taken_back: list[tuple[float, str, Call]] = []
        for serial in itertools.count(thread * 1_000_000):
            # Seeded by the write, so that the same writes are made however many retries the earlier ones took.
            dice = random.Random(f"{self.seed} {serial}")
            if self.agents_stop.wait(dice.expovariate(3)):
                return
            namespace = dice.choice(PLACES.get(agent, [ALLOWED]))
            resource, kind = ("pods", "d") if agent == "few-pods" else ("configmaps", dice.choice("cpppd"))
            mark, path = f"{kind}{serial:08}x", objects(namespace, resource)
            name = f"board-{dice.randrange(BOARDS)}" if kind == "p" else mark
            self.evidence.writes[mark] = Write(agent, namespace, resource, name)
            call: Call
            if kind == "c":
                call = ("POST", f"{path}?fieldManager=agent", {"metadata": {"name": name, **LITTER}})
            elif kind == "p":
                call = ("PATCH", f"{path}/{name}?fieldManager=m{serial:08}", {"data": {mark: "set"}})
            elif admin.send(
                "POST", path, {"metadata": {"name": name}} | ({"spec": POD} if resource == "pods" else {})
            ).ok:
                call = ("DELETE", f"{path}/{name}", None)
            else:
                continue
            if self._insist(client, mark, call, dice) and kind == "p" and dice.random() < 0.3:
                taken_back.append((time.monotonic() + MAKE_AGAIN_AFTER, mark, call))
            if taken_back and taken_back[0][0] < time.monotonic():
                self._insist(client, *taken_back.pop(0)[1:], dice)

    def _insist(self, client: Client, mark: str, call: Call, dice: random.Random) -> bool:
        """Retries what failed, and now and then what was parked. Returns whether it went through."""
        for _ in range(4):
            self.sending["webhook"].set()
            answer = self._send(client, "agent", mark, *call)
            failed = answer.code in (0, 500) or answer.reason == "GateUnavailable"
            impatient = answer.reason == "ApprovalRequired" and dice.random() < 0.3
            if not (failed or impatient) or self.agents_stop.wait(dice.uniform(0.1, 1)):
                break
        return answer.ok

    def _approve(self, client: Client) -> None:
        """Approves most requests, denies some, lets the rest time out, and resumes stopped runs."""
        while not self.others_stop.wait(0.3):
            waiting = client.send("GET", f"{RECORDS}/pendingapprovals?fieldSelector=status.phase=Pending")
            for approval in waiting.body.get("items", []):
                name, spec = approval["metadata"]["name"], approval["spec"]
                dice = random.Random(f"{self.seed} {MARK.findall(str(spec['action']))[:1]}")
                choice = dice.choices(["Approved", "Denied", ""], [14, 4, 1])[0]
                if choice and not spec.get("decisions"):
                    self.sending["controller"].set()
                    path = f"{RECORDS}/pendingapprovals/{name}"
                    if not self._send(client, choice, name, "PATCH", path, {"spec": {"decision": choice}}).ok:
                        break
            for run in client.send("GET", f"{RECORDS}/agentruns").body.get("items", []):
                self.refunds[run["status"]["id"]] = run["status"]["refundedWrites"]
                if "stopped" in run["status"]:
                    agent, path = (
                        run["spec"]["agent"].removeprefix(AGENT),
                        f"{RECORDS}/agentruns/{run['metadata']['name']}",
                    )
                    self._send(client, "Resume", agent, "PATCH", path, {"spec": {"command": "Resume"}})

    def _take_back(self, client: Client) -> None:
        """A person removes whatever agents create or patch in, so that a write that ran twice would land twice."""
        while not self.others_stop.wait(0.4):
            path = "/api/v1/configmaps?labelSelector=litter"
            for found in self._send(client, "person", path, "GET", path, None).body.get("items", []):
                path = f"{objects(found['metadata']['namespace'])}/{found['metadata']['name']}"
                if MARK.search(path):
                    self._send(client, "person", path, "DELETE", path, None)
                elif marks := [key for key in found["data"] if MARK.match(key)]:
                    self._send(client, "person", path, "PATCH", path, {"data": dict.fromkeys(marks)})

    def _scale(self, client: Client) -> None:
        """A person keeps the cluster's own Deployment and ReplicaSet controllers writing."""
        path = f"{DEPLOYMENTS}/shop"
        for replicas in itertools.cycle([1, 2]):
            if self.others_stop.wait(1):
                return
            self._send(client, "person", path, "PATCH", path, {"spec": {"replicas": replicas}})

    def _reconcile(self, client: Client) -> None:
        """A controller writes to the objects that agents do, so that their writes and replays lose races."""
        dice = random.Random(self.seed)
        while not self.others_stop.wait(0.1):
            path = f"{objects(dice.choice([ALLOWED, ASKED]))}/board-{dice.randrange(BOARDS)}"
            self._send(client, "controller", path, "PATCH", path, {"data": {"seen": str(dice.random())}})
