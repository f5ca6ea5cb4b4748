"""Signed webhooks. A delivery only triggers a poll of its repository; nothing else in it is believed."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator

from mendloop.kernel.errors import UsageError
from mendloop.runner.settings import RunSettings

_LARGEST_BODY = 25 * 2**20


@contextlib.contextmanager
def listening(settings: RunSettings, poke: Callable[[str], None]) -> Iterator[None]:
    if settings.webhook_port is None:
        yield
        return
    secret = os.environ.get("MENDLOOP_WEBHOOK_SECRET", "")
    if not secret:
        raise UsageError(
            "[run] webhook_port needs a secret; set MENDLOOP_WEBHOOK_SECRET to the one that the forge has."
        )
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    from mendloop.forges.webhook import verified_repo

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            fits = length.isdecimal() and int(length) <= _LARGEST_BODY
            slug = verified_repo(secret, dict(self.headers), self.rfile.read(int(length))) if fits else None
            if slug:
                poke(slug)
                self.send_response(204)
            else:
                self.send_response(401 if fits else 413)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, since anyone can send a request."""

    with ThreadingHTTPServer((settings.webhook_host, settings.webhook_port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
