import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from incident_agent.kubectl import WITHHELD


@pytest.fixture(autouse=True)
def nothing_of_the_developers(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(WITHHELD) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def serve():
    """Serves `answer(path, headers, body) -> (status, body)` on loopback, and returns the address."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status, body = answer(self.path, self.headers, request)
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            def log_message(self, *_):
                pass

        servers.append(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
