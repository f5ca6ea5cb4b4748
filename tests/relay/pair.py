"""Two installations with separate homes on one test forge, and the small project between them."""

import contextlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

from mendloop.kernel.home import Home
from mendloop.relay import flow
from mendloop.relay.settings import RelaySettings
from tests.support import cli, journey

BRIEF = "Swap the operator in calc.py, and test the sum."
BRANCH = "codex/issue-1"
GRANTS = {"planner": "comment,label,land", "executor": "comment,label,push"}


class Installation:
    def __init__(self, pair, role, folder):
        (folder / "agent").mkdir(parents=True)
        self.pair, self.role, self.home, self.person = pair, role, Home(folder / "home"), "bot"
        self.home.root.mkdir()
        self.agent = journey.ScriptedAgent(folder / "agent").does(journey.FIX, result={"title": "Make add() add"})
        self.agent.does(role="plan", result={"brief": BRIEF}).does(role="review", result={"verdict": "pass"})
        self.flags = [*self.agent.flags, "--allow", GRANTS[role]]

    @property
    def env(self):
        return self.pair.world.environment(self.person) | {"MENDLOOP_HOME": str(self.home.root)}

    @property
    def where(self):
        return ["--repo", self.pair.world.url, "--role", self.role]

    @property
    def arguments(self):
        return ["relay", "run", "--once", *self.where, "--labels", self.pair.language, *self.flags]

    def call(self, *arguments, status=0):
        with mock.patch.dict(os.environ, self.env):
            return journey.expect(cli.call(*arguments, "--format", "json"), status)

    def tick(self, *flags, status=0):
        return self.call(*self.arguments, *flags, status=status)

    def configure(self, toml):
        journey.configure(self.home, toml)

    def lose_database(self):
        for path in self.home.root.glob("mendloop.db*"):
            path.unlink()

    @property
    def prompts(self):
        return [path.read_text(encoding="utf-8") for path in self.drafts("context-*.md")]

    def drafts(self, pattern):
        return sorted(self.home.root.glob(f"runs/*/round-*/{pattern}"), key=lambda path: path.stat().st_mtime_ns)


class Pair:
    def __init__(self, world, folder, language="en"):
        self.world, self.folder, self.language = world, folder, language
        self.names = flow.names(RelaySettings(labels=language))
        self.planner, self.executor = (Installation(self, role, folder / role) for role in GRANTS)
        world.create(journey.PROJECT)
        self.planner.call("relay", "init", "--repo", world.url, "--labels", language, "--allow", "label")
        self.number = 1
        self.case = f"{world.repo.slug}#1"

    def another(self, role):
        return Installation(self, role, self.folder / f"another-{role}")

    def open(self, *labels, by="owner", body=journey.BODY):
        self.number = self.world.issue(journey.TITLE, body, by=by)
        self.label("pilot", *labels)
        return self

    def label(self, *labels, by="owner"):
        for label in labels:
            self.world.api("POST", f"issues/{self.number}/labels", by, labels=[self.names[label]])

    def swap(self, old, new):
        self.world.unlabel(self.number, self.names[old])
        self.label(new)

    def say(self, body, by="owner"):
        return self.world.comment(self.number, body, by)

    def planned(self, by="bot", **claims):
        """What a planner leaves behind, made by hand. `claims` replace what is true."""
        base = self.world.push({"docs/tasks/brief.md": BRIEF}, "staging", by="bot")
        fields = {"brief": "docs/tasks/brief.md", "branch": BRANCH, "base": base} | claims
        return self.say(marker("claude plan", fields), by)

    def reported(self, files=journey.FIX, by="bot", message="Make add() add", **claims):
        sha = self.world.push(files, BRANCH, by="bot", start="staging", message=message)
        self.say(marker("grok report", {"branch": BRANCH, "sha": sha} | claims), by)
        return sha

    def accepted(self, files=journey.FIX, **claims):
        self.planned()
        sha = self.world.push(files, "staging", by="bot")
        fields = {"sha": sha, "verdict": "pass", "staging": sha, "checklist": "-"} | claims
        self.say(marker("claude review", fields), "bot")
        return sha

    @property
    def labels(self):
        shown = self.world.labels(self.number)
        return {label for label, name in self.names.items() if name in shown} - {"pilot"}

    @property
    def comments(self):
        return [body for _, body in self.world.comments(self.number)]

    @property
    def story(self):
        """The markers so far, a word each."""
        found = (re.match(r"<!-- agent:\w+ (?:review \S+ verdict=)?(\w+)", body) for body in self.comments)
        return [match[1] for match in found if match]

    def field(self, name):
        return [found for body in self.comments for found in re.findall(rf" {name}=(\S+)", body.split("\n")[0])][-1]

    def staging_log(self):
        self.world.file("staging", "README.md")  # fetches
        return self.world._git("owner", "log", "--format=%H %s", "refs/server/staging")


def marker(start, fields):
    return f"<!-- agent:{start} {' '.join(f'{name}={value}' for name, value in fields.items())} -->\nBy hand."


@contextlib.contextmanager
def health_server():
    """It serves its `page` as JSON, and keeps the headers that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(str(self.headers))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(server.page).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.page, server.status, server.heard = {}, 200, []
        server.url = f"http://127.0.0.1:{server.server_port}/api/health"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
