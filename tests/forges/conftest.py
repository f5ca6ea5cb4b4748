import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from mendloop.kernel import door, grants


@pytest.fixture
def send(store, monkeypatch):
    """Send an effect through the door, with every grant. The test servers have done their work when they answer."""
    monkeypatch.setattr(door, "SETTLE_SECONDS", 0)
    grants.give(store, "goal", grants.SCOPES)
    return lambda effect: door.send(store, "goal", "case", effect)


@pytest.fixture
def proposed():
    """Create a world's repository with one open pull request by the bot, and return its number and head."""

    def propose(world, body="", **options):
        world.create({"app.py": "one\ntwo\nthree\n"}, **options)
        head = world.push({"app.py": "one\n2\nthree\n"}, "fix/one", by="bot")
        return world.open_pull("fix/one", "Mend it", body, by="bot"), head

    return propose


class _Answering(BaseHTTPRequestHandler):
    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        self.server.seen.append(request)
        if answer := self.server.answer(request):
            status, headers, body = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(OSError):  # the client may have had enough
                self.wfile.writelines([body] if isinstance(body, bytes) else body)

    do_GET = do_POST = handle_any

    def log_message(self, *_):
        pass


@pytest.fixture
def answering():
    """Start a loopback server whose reply is `answer(request)`: (status, headers, body), or None to hang up."""

    def start(answer):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Answering))
        server.answer, server.seen, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with contextlib.ExitStack() as stack:
        yield start
