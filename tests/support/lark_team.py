"""A team that uses Lark: its settings, its sinks file, and short ways to call the commands."""

import json
import multiprocessing
import os
import signal

from mendloop.kernel import door, goals, grants
from mendloop.notify import destinations
from tests.support import cli, journey
from tests.support.lark_state import APP, BASE, BOT_NAME, CHAT, SECRET

GOAL = "owner/calc"


def configure(home, lark, more=""):
    secret = home.folder("secrets") / "lark"
    secret.write_text(f"{SECRET}\n", encoding="utf-8")
    secret.chmod(0o600)
    bot = f'app_id = "{APP}"\ndomain = "{lark.url}"\nsecret_file = "secrets/lark"'
    journey.configure(home, f"[lark.bots.calc]\n{bot}\n{more}")


def join(store, goal=GOAL, login=str, **changes):
    """Give the goal the group as its sink, and the grant to write there."""
    people = {f"@{login(role)}": {"member_id": f"ou_{role}"} for role in ("owner", "reviewer", "reader")}
    sink = {"sink_kind": "lark_chat", "sink_instance_key": "team", "destination_id": CHAT, "sender_profile": "calc"}
    sink |= {"bot_display_name": BOT_NAME, "reviewer_identities": people, "audiences": ["reviewer", "gate"]}
    file = store.home.root / "sinks.json"
    file.write_text(json.dumps({"sinks": [sink | changes]}), encoding="utf-8")
    destinations.register(store, goals.ensure(store, goal).id, str(file))
    grants.give(store, goal, ["notify"])


def call(*arguments, goal=GOAL, status=0):
    return journey.expect(cli.call(*arguments, "--goal-id", goal, "--format", "json"), status)


def set_up_kanban(goal=GOAL, status=0):
    return call("lark-kanban", "setup", "--bot", "calc", "--base-token", BASE, "--execute", goal=goal, status=status)


def everything_in(store):
    tables = ("records", "events", "effects", "todos", "gates", "cases")
    return str([store.rows(f"SELECT * FROM {table}") for table in tables])


def killed_at(point, *arguments):
    """Run a command in a process of its own, and say whether it got to the point and died there."""
    environment = dict(os.environ, MENDLOOP_FAULT=point)
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(environment, arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _run(environment, arguments):
    os.environ.clear()
    os.environ.update(environment)
    door.SETTLE_SECONDS = 0
    os._exit(cli.call(*arguments).status)
