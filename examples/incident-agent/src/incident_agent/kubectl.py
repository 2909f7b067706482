"""kubectl, under one named kubeconfig and no other identity."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import Stop

SECONDS = 60
# kubectl finds other clusters through the first two, and its credential plugins have no use for the rest.
WITHHELD = ("KUBECONFIG", "KUBERNETES_", "SLACK_", "ANTHROPIC_", "GEMINI_", "GOOGLE_API_KEY", "OPENAI_")


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool


class Kubectl:
    def __init__(self, kubeconfig: Path) -> None:
        if not kubeconfig.is_file():
            raise Stop(f"the kubeconfig {kubeconfig} is not a file")
        default = Path.home() / ".kube" / "config"
        if default.exists() and kubeconfig.samefile(default):
            raise Stop(f"{kubeconfig} is your default kubeconfig; make the agent its own with `blastgate kubeconfig`")
        self._kubeconfig = kubeconfig.absolute()
        # Given no server, kubectl would try localhost. This reads the file and connects to nothing.
        config = self.json(f"read the kubeconfig {kubeconfig}", "config", "view", "--minify")
        if not config["clusters"][0]["cluster"].get("server"):
            raise Stop(f"the kubeconfig {kubeconfig} names no server")

    def _spawn(self, args: tuple[str, ...], stdin: str = "", waits: int = 0) -> subprocess.CompletedProcess[str]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)}
        command = ["kubectl", f"--kubeconfig={self._kubeconfig}", *args]
        try:
            return subprocess.run(
                command,
                input=stdin,
                # A person's kuberc can add flags to any command.
                env=environment | {"KUBERC": "off"},
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS + waits,
                check=False,
            )
        except subprocess.TimeoutExpired:
            late = f"kubectl gave no answer in {SECONDS + waits} seconds. A change may or may not have been made."
            return subprocess.CompletedProcess(command, 1, "", late)
        except OSError as error:
            raise Stop(f"cannot run kubectl: {error.strerror}") from error

    def run(self, *args: str, waits: int = 0) -> Result:
        """All that kubectl printed, as it printed it. `waits` is how long the command is meant to block."""
        done = self._spawn(args, waits=waits)
        return Result(done.stdout + done.stderr, failed=done.returncode != 0)

    def json(self, purpose: str, *args: str) -> Any:
        return json.loads(self._output(purpose, (*args, "--output=json")))

    def review(self, kind: str, specs: list[dict[str, Any]]) -> list[Any]:
        """Asks the API server about this identity's own rights, and returns a status for each spec."""
        items = [{"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec} for spec in specs]
        args = ("create", "--filename=-", "--validate=false", '--output=jsonpath={.status}{"\\n"}')
        answer = self._output("check the agent's rights", args, "".join(map(json.dumps, items)))
        return [json.loads(line) for line in answer.splitlines()]

    def _output(self, purpose: str, args: tuple[str, ...], stdin: str = "") -> str:
        done = self._spawn(args, stdin)
        if done.returncode != 0:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise Stop(f"cannot {purpose}: {cause}")
        return done.stdout
