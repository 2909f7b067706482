"""The loopback cluster that scripts/chaos.sh has started, and its processes."""

import json
import os
import re
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from .api import Client, Json, objects

REPO = Path(__file__).resolve().parents[2]
GATE_NAMESPACE = "blastgate-system"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def run(*command: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, check=False, input=stdin, capture_output=True, text=True, env=os.environ | (env or {})
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def blastgate(*words: str, stdin: str) -> str:
    return run(os.environ["BLASTGATE_BIN"], *words, stdin=stdin)


def until(what: str, holds: Callable[[], object], patience: float = 180) -> None:
    end = time.monotonic() + patience
    while not holds():
        if time.monotonic() > end:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)


class Daemon:
    """A process of the cluster. It is killed and started by the cluster's own functions, so `down` still finds it."""

    def __init__(self, state: Path, name: str) -> None:
        self.name, self.pid_file = name, state / f"{name}.pid"
        self.command = Path(f"/proc/{self.pid()}/cmdline").read_text().split("\0")[:-1]
        self.env: dict[str, str] = {}
        self.turn = threading.Lock()
        """Held by whichever fault decides whether it runs."""

    def pid(self) -> int:
        return int(self.pid_file.read_text())

    def _call(self, *words: str) -> str:
        return run("bash", "-c", 'source "$0" && "$@"', REPO / "kind/lib/process.sh", *words, env=self.env)

    def kill(self) -> None:
        try:
            self._call("running", self.name)
        except RuntimeError:
            raise RuntimeError(f"the {self.name} had exited by itself") from None
        self._call("terminate", self.name)

    def start(self) -> None:
        self._call("spawn", self.name, *self.command)

    def flag(self, name: str) -> str:
        return next(word.split("=", 1)[1] for word in self.command if word.startswith(f"--{name}="))

    def page(self, path: str, flag: str = "ops-listen") -> str | None:
        try:
            with urllib.request.urlopen(f"http://{self.flag(flag)}{path}", timeout=5) as response:
                return str(response.read().decode())
        except OSError:
            return None

    def is_ready(self) -> bool:
        return self.page("/readyz") is not None

    def metric(self, name: str) -> float | None:
        found = re.search(rf"^blastgate_{name} (\S+)$", self.page("/metrics") or "", re.MULTILINE)
        return float(found[1]) if found else None

    def megabytes(self) -> float:
        """Resident memory that is not the program's own file."""
        found = re.findall(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{self.pid()}/status").read_text())
        return int(found[0]) * 1024 / 1e6


class Cluster:
    def __init__(self) -> None:
        if os.environ.get("CLUSTER_BACKEND") != "loopback" or "CLUSTER_STATE" not in os.environ:
            raise SystemExit("run this with `make chaos`, which starts a cluster for it")
        self.state = Path(os.environ["CLUSTER_STATE"])
        self.ledger = self.state / "ledger/ledger.jsonl"
        self.api_server = Daemon(self.state, "kube-apiserver")
        self.port = int(self.api_server.flag("secure-port"))
        self.etcdctl = ["etcdctl", f"--endpoints={self.api_server.flag('etcd-servers')}", "--write-out=json"]
        self._anonymous, self._admin = (ssl.create_default_context(cafile=self.state / "pki/ca.crt") for _ in range(2))
        self._admin.load_cert_chain(self.state / "pki/admin.crt", self.state / "pki/admin.key")

    def admin(self) -> Client:
        return Client(self.port, self._admin)

    def client(self, token: str) -> Client:
        return Client(self.port, self._anonymous, token)

    def install(self, values: Json) -> None:
        (self.state / "values.json").write_text(json.dumps(values))
        run(REPO / "kind/cluster.sh", "install", "--values", self.state / "values.json")

    def namespace(self, name: str) -> None:
        admin = self.admin()
        admin.must("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        until(f"an account in {name}", lambda: admin.items(objects(name, "serviceaccounts")))

    def account(self, namespace: str, name: str) -> str:
        """The token of a new service account. Its rights are not the chart's, so they outlast an uninstall."""
        admin, named = self.admin(), {"metadata": {"name": f"{namespace}-{name}"}}
        admin.must("POST", objects(namespace, "serviceaccounts"), {"metadata": {"name": name}})
        rule = {
            "apiGroups": ["", "apps"],
            "resources": ["configmaps", "pods", "deployments"],
            "verbs": ["get", "list", "watch", "create", "patch", "delete"],
        }
        admin.must("POST", f"{RBAC}/clusterroles", {**named, "rules": [rule]})
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": f"{namespace}-{name}"},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        }
        admin.must("POST", f"{RBAC}/clusterrolebindings", named | binding)
        request = {"spec": {"expirationSeconds": 86400}}
        return str(admin.must("POST", objects(namespace, f"serviceaccounts/{name}/token"), request)["status"]["token"])
