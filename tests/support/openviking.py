"""A real OpenViking server on loopback, and a scripted stand-in for the ways in which one goes wrong.

Only the embedding model is faked for the real one: it hashes words, so texts are near if they share some.
"""

import json
import math
import re
import subprocess
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.support import tools

_DIMENSION = 256


@contextmanager
def serving(answer):
    """The URL of a server that calls `answer(request, path, arguments)`, and sends the status and JSON it returns."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                if answered := answer(self, url.path, json.loads(body) if body else dict(parse_qsl(url.query))):
                    self.send_response(answered[0])
                    self.send_header("Content-Type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps(answered[1]).encode())
            except ConnectionError:
                pass  # the client gave up, as it should

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Scripted:
    """Returns every document under the scope, whatever the query. `before` may answer first, or do something else."""

    def __init__(self):
        self.documents, self.calls, self.keys = {}, [], set()
        self.before = lambda request, path, arguments: None

    def __call__(self, request, path, arguments):
        self.calls.append(path.rpartition("/")[2])
        self.keys.add(request.headers.get("X-API-Key"))
        return self.before(request, path, arguments) or self._answer(self.calls[-1], arguments)

    def _answer(self, call, arguments):
        if call == "health":
            return 200, {"version": "0.5.2"}
        if call == "find":
            found = [{"uri": uri} for uri in self.documents if uri.startswith(arguments["target_uri"])]
            return 200, {"result": {"resources": found}}
        if call == "write":
            self.documents[arguments["uri"]] = arguments["content"]
            return 200, {"result": {}}
        return (200, {"result": self.documents[arguments["uri"]]}) if arguments["uri"] in self.documents else (404, {})


def _embed(request, path, arguments):
    texts = [arguments["input"]] if isinstance(arguments["input"], str) else arguments["input"]
    data = []
    for number, text in enumerate(texts):
        vector = [0.01] * _DIMENSION
        for word in set(re.findall("[a-z]+", text.lower())):
            vector[zlib.crc32(word.encode()) % _DIMENSION] += 1
        length = math.hypot(*vector)
        data.append({"object": "embedding", "index": number, "embedding": [value / length for value in vector]})
    return 200, {"object": "list", "data": data, "model": "words", "usage": {"prompt_tokens": 1, "total_tokens": 1}}


@contextmanager
def real_server(folder):
    """Its URL and process id."""
    program, port = tools.venv("openviking==0.5.2") / "openviking-server", tools.free_port()
    url = f"http://127.0.0.1:{port}"
    with serving(_embed) as model, (folder / "log").open("wb") as log:
        dense = {"provider": "openai", "api_base": model, "api_key": "dummy", "model": "words", "dimension": _DIMENSION}
        config = {
            "storage": {"workspace": str(folder / "data")},
            "server": {"host": "127.0.0.1", "port": port},
            "embedding": {"dense": dense},
        }
        (folder / "ov.conf").write_text(json.dumps(config), encoding="utf-8")
        command = [program, "--config", folder / "ov.conf"]
        process = subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log)

        def up():
            assert process.poll() is None, (folder / "log").read_text(encoding="utf-8")
            try:
                return client.get(f"{url}/health").is_success
            except httpx.TransportError:
                return False

        try:
            with httpx.Client(trust_env=False) as client:
                tools.wait_until(up, 400)
            yield url, process.pid
        finally:
            process.kill()
            process.wait()
