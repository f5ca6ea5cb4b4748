"""Short ways to call the step commands, and to see that one changed nothing."""

import json

from tests.support import cli

ISSUE, PULL = "https://github.com/owner/repo/issues/123", "https://github.com/owner/repo/pull/456"
API_ERROR = {"message": "Not Found", "documentation_url": "https://docs.github.com/rest", "status": "404"}
FIXABLE = ("--reproduction-status", "confirmed", "--reproduction-label", "focused repro", "--scope-class", "bounded")
FIXABLE += ("--validation-label", "focused unit test")


def run(*arguments, status=0):
    """A dictionary is passed as inline JSON."""
    ran = cli.call(*(json.dumps(a) if isinstance(a, dict) else a for a in arguments), "--format", "json")
    assert ran.status == status, f"{ran.err}\n{ran.out}"
    assert len(ran.out) < 2000
    return ran.json


def step(name, *flags, goal="g", status=0):
    return run("issue-fix", name, *flags, "--goal-id", goal, status=status)


def everything(store):
    tables = ("records", "events", "todos", "cases", "blobs", "effects", "grants", "gates")
    return {table: sorted(store.rows(f"SELECT * FROM {table}"), key=repr) for table in tables}


def twice(store, name, *flags):
    """The first answer of a step whose second run changes nothing."""
    first = step(name, *flags)
    before = everything(store)
    assert not step(name, *flags)["changed"]
    assert everything(store) == before
    return first


def refused(store, name, *flags):
    """The message of a step that is refused and changes nothing."""
    before = everything(store)
    message = step(name, *flags, status=2)["error"]
    assert everything(store) == before
    return message
