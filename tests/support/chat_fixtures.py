"""A chat service on loopback, which real Apprise reaches through its `json://` URL."""

import json
import threading

import pytest


@pytest.fixture
def chat():
    """`chat.url` is for Apprise, `chat.heard` holds what arrived, and `chat.answers` scripts the next statuses."""
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.answers.pop(0) if server.answers else 200
            if status in (200, 500, "drop"):
                server.heard.append(body)
            if status != "drop":
                self.send_response(status)
                self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.heard, server.answers = [], []
    server.url = f"json://127.0.0.1:{server.server_port}/hook/k3y0fth3chatr00m9"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
