"""What is done to the gate. Each fault fails the run unless it sees that it took hold."""

import base64
import contextlib
import errno
import json
import random
import re
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterator

from .api import Json, objects
from .cluster import GATE_NAMESPACE, Cluster, Daemon, blastgate, run, until
from .evidence import Evidence
from .load import VALUES
from .relay import Relay

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
PAST = "2000-01-01T00:00:00Z"


class Faults:
    NAMES = (
        "restart_api_server",
        "cut_connections",
        "expire_watches",
        "fill_volume",
        "tear_last_line",
        "rotate_authority",
        "webhook_outage",
        "controller_outage",
        "rotate_ledger",
        "upgrade",
        "reinstall",
    )

    def __init__(self, cluster: Cluster, evidence: Evidence, seed: int) -> None:
        self.cluster, self.evidence, self.seed = cluster, evidence, seed
        self.done: Counter[str] = Counter()
        self.values: Json = dict(VALUES)
        self.backup = ""
        """Every part of the ledger that has been exported, joined."""
        self.head = f"0:{'0' * 64}"
        self.relay = Relay(cluster.port)
        cluster.install(self.values)
        self.webhook, self.controller = (Daemon(cluster.state, name) for name in ("webhook", "controller"))
        self._reroute()

    def _reroute(self) -> None:
        """Starts both workloads again, behind the relay."""
        for daemon in (self.webhook, self.controller):
            config = self.cluster.state / f"{daemon.name}.kubeconfig"
            config.write_text(
                config.read_text().replace(f"127.0.0.1:{self.cluster.port}", f"127.0.0.1:{self.relay.port}")
            )
            daemon.env = {"KUBECONFIG": str(config)}
            daemon.kill()
            daemon.start()

    def kill_repeatedly(self, daemon: Daemon, times: int, busy: threading.Event, over: threading.Event) -> None:
        dice = random.Random(f"{self.seed} {daemon.name}")
        for _ in range(times):
            while_starting, lifetime, delay = dice.random() < 0.1, dice.uniform(0.3, 3), dice.uniform(0, 0.06)
            if not while_starting:
                until(f"the {daemon.name}", lambda: daemon.is_ready() or over.is_set())
            if over.wait(lifetime / 5 if while_starting else lifetime):
                return
            with daemon.turn:
                # Most moments are idle ones, so the kill follows a request closely.
                busy.clear()
                busy.wait(1)
                time.sleep(delay)
                daemon.kill()
                daemon.start()
            self.done[f"kill {daemon.name}"] += 1

    @contextlib.contextmanager
    def _undisturbed(self, *daemons: Daemon) -> Iterator[None]:
        with contextlib.ExitStack() as turns:
            for daemon in daemons:
                turns.enter_context(daemon.turn)
                until(f"the {daemon.name}", daemon.is_ready)
            yield

    def _logged(self, pattern: str) -> int:
        logs = (self.cluster.state / f"log/{name}.log" for name in ("webhook", "controller"))
        return sum(len(re.findall(pattern, log.read_text(errors="replace"))) for log in logs)

    def restart_api_server(self) -> None:
        began, admin = time.time(), self.cluster.admin()
        self.cluster.api_server.kill()
        self.cluster.api_server.start()
        until("the API server", lambda: admin.send("GET", "/readyz").ok)
        # A client learns that its connection is dead only when it next uses it.
        time.sleep(1.5)
        self.evidence.api_down.append((began, time.time()))

    def cut_connections(self) -> None:
        with self._undisturbed(self.webhook, self.controller):
            before = self._logged("lost (a|the) watch")
            for _ in range(5):
                self.relay.cut()
                time.sleep(0.8)
            until("a lost watch", lambda: self._logged("lost (a|the) watch") > before)

    def expire_watches(self) -> None:
        """A changed CRD ends its watches and empties their cache, so the version that they resume from is too old."""
        admin, expired = self.cluster.admin(), "too old resource version"

        def expire() -> bool:
            self.relay.flowing.clear()
            for crd in admin.items(f"{CRDS}?labelSelector=app.kubernetes.io/name=blastgate"):
                path, categories = f"{CRDS}/{crd['metadata']['name']}", crd["spec"]["names"].get("categories")
                for changed in (["expired"], categories):
                    admin.must("PATCH", path, {"spec": {"names": {"categories": changed}}})
            time.sleep(3)
            self.relay.flowing.set()
            time.sleep(3)
            return self._logged(expired) > before

        with self._undisturbed(self.webhook, self.controller):
            before = self._logged(expired)
            until("an expired watch", expire)

    def fill_volume(self) -> None:
        ballast, before = self.cluster.ledger.with_name("ballast"), self._logged("No space left")
        try:
            with ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        until("a failed write", lambda: self._logged("No space left") > before)
        time.sleep(15)
        ballast.unlink()

    def tear_last_line(self) -> None:
        """Leaves what a crash in the middle of a write leaves."""
        with self.controller.turn:
            self.controller.kill()
            text = self.cluster.ledger.read_bytes()
            text = text[: text.rindex(b"\n") + 1]
            last = text.splitlines()[-1]
            self.cluster.ledger.write_bytes(text + last[: len(last) // 2])
            self.controller.start()
            repair = f'"offset":{len(text)},'
            until("the repair", lambda: repair in self.cluster.ledger.read_text())

    def rotate_authority(self) -> None:
        """Brings the certificate's renewal forward, and then its expiry, which removes the old authority."""
        admin, path = self.cluster.admin(), f"{objects(GATE_NAMESPACE, 'secrets')}/blastgate-keys"
        registration = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/blastgate"

        def age_oldest(moment: str) -> Json:
            generations = json.loads(base64.b64decode(admin.must("GET", path)["data"]["certificates.json"]))
            generations[0][moment] = PAST
            encoded = base64.b64encode(json.dumps(generations).encode()).decode()
            admin.must("PATCH", path, {"data": {"certificates.json": encoded}})
            return dict(generations[0])

        def serves_another() -> bool:
            with contextlib.suppress(OSError):
                host, port = self.webhook.flag("listen").split(":")
                return (
                    ssl.get_server_certificate((host, int(port)), timeout=5).split() != str(old["certificate"]).split()
                )
            return False

        def trusted() -> str:
            return base64.b64decode(admin.must("GET", registration)["webhooks"][0]["clientConfig"]["caBundle"]).decode()

        old = age_oldest("renewAt")
        until("a new certificate", serves_another)
        age_oldest("expiresAt")
        until("the old authority to go", lambda: old["authority"] not in trusted())

    def _keep_down(self, daemon: Daemon, seconds: int) -> None:
        with self._undisturbed(daemon):
            time.sleep(1)
            daemon.kill()
            time.sleep(seconds)
            daemon.start()

    def webhook_outage(self) -> None:
        """Longer than a charge is held for a retry."""
        self._keep_down(self.webhook, 40)

    def controller_outage(self) -> None:
        """Long enough for writes to land, be taken back and be made again, with nothing to observe them."""
        self._keep_down(self.controller, 20)

    def back_up(self) -> None:
        """As docs/ledger.md says to. There is no pod to forward a port to, so this reads that port itself."""
        with self._undisturbed(self.controller):
            volume = self.controller.page("/ledger.jsonl", "archive-listen") or ""
        blastgate("ledger", "verify", "--file=-", stdin=volume)
        self.backup += blastgate("ledger", "export", "--file=-", f"--after={self.head}", stdin=volume)
        report = blastgate("ledger", "verify", "--file=-", f"--head={self.head}", "--output=json", stdin=self.backup)
        self.head = "{seq}:{hash}".format(**json.loads(report)["head"])

    def rotate_ledger(self) -> None:
        def first_line() -> str:
            with self.cluster.ledger.open() as file:
                return file.readline()

        def rotated() -> bool:
            self.back_up()
            self.values["ledger"] = self.values["ledger"] | {"archivedThrough": self.head}
            with self._undisturbed(self.webhook, self.controller):
                self.cluster.install(self.values)
            time.sleep(5)
            return first_line() != before

        before = first_line()
        until("a shorter file", rotated)

    def upgrade(self) -> None:
        with self._undisturbed(self.webhook, self.controller):
            self.values["clusterName"] = f"upgrade-{self.done['upgrade']}"
            self.cluster.install(self.values)
            until("the new settings", lambda: f'"{self.values["clusterName"]}"' in self.cluster.ledger.read_text())

    def reinstall(self) -> None:
        admin = self.cluster.admin()
        waiting = "/apis/blastgate.io/v1alpha1/pendingapprovals?fieldSelector=status.phase=Pending"
        with self._undisturbed(self.webhook, self.controller):
            until("an open request", lambda: admin.items(waiting))
            began = time.time()
            run("helm", "uninstall", "blastgate", "--namespace", GATE_NAMESPACE)
            # No kubelet does this here.
            self.webhook.kill()
            self.controller.kill()
            time.sleep(3)
            self.cluster.install(self.values)
            self.evidence.uninstalled.append((began, time.time()))
            self._reroute()
