"""A Kubernetes client that never retries, so that every failure is seen."""

import http.client
import json
import ssl
import time
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
RECORDS = "/apis/blastgate.io/v1alpha1"
LONGEST_IDLE = 60
"""The API server closes a connection after 90 idle seconds."""


@dataclass
class Answer:
    code: int
    """0 if no answer came, in which case the request may or may not have been carried out."""
    body: Json

    @property
    def ok(self) -> bool:
        return 200 <= self.code < 300

    @property
    def reason(self) -> str:
        return "" if self.ok else str(self.body.get("reason", ""))

    @property
    def message(self) -> str:
        return "" if self.ok else str(self.body.get("message", ""))


class Client:
    """One connection, for one thread."""

    def __init__(self, port: int, tls: ssl.SSLContext, token: str = "") -> None:
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=45)
        self.identity = {"Authorization": f"Bearer {token}"} if token else {}
        self.used = time.monotonic()

    def send(self, method: str, path: str, body: Json | None = None) -> Answer:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        idle, self.used = time.monotonic() - self.used, time.monotonic()
        if idle > LONGEST_IDLE:
            self.connection.close()
        try:
            sent = None if body is None else json.dumps(body).encode()
            self.connection.request(method, path, sent, {"Content-Type": content, **self.identity})
            response = self.connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return Answer(0, {"message": repr(error)})
        return Answer(response.status, json.loads(text) if text.startswith("{") else {"message": text})

    def must(self, method: str, path: str, body: Json | None = None) -> Json:
        answer = self.send(method, path, body)
        if not answer.ok:
            raise RuntimeError(f"{method} {path}: {answer.code} {answer.message}")
        return answer.body

    def items(self, path: str) -> list[Json]:
        return list(self.must("GET", path)["items"])


def objects(namespace: str, resource: str = "configmaps") -> str:
    return f"/api/v1/namespaces/{namespace}/{resource}"
