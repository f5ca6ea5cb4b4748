"""A small project with a fault, a scripted command agent, and short ways to drive mendloop over them."""

import json
import shlex
import sys
from pathlib import Path

from tests.support import cli

TITLE, BODY = "add() subtracts", "add(2, 3) gives -1, and should give 5."
OLD_TEST = """\
import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(2, 0), 2)
"""
SUM_TEST = "\n    def test_sum(self):\n        self.assertEqual(add(2, 3), 5)\n"
NEW_TEST = OLD_TEST + SUM_TEST
PROJECT = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": OLD_TEST, "README.md": "# calc\n"}
FIX = {"calc.py": "def add(a, b):\n    return a + b\n", "test_calc.py": NEW_TEST}
TEST_COMMAND = f"{shlex.quote(sys.executable)} -m unittest"


class ScriptedAgent:
    def __init__(self, folder):
        self.rules, self.file = [], Path(folder) / "rules.json"
        self.file.write_text("[]", encoding="utf-8")
        program = Path(__file__).with_name("scripted_agent.py")
        self.command = shlex.join([sys.executable, "-I", "-S", str(program), str(self.file)])

    def does(self, files=None, *, when="", result=None, shell=None, role="fix"):
        """Add a rule, which outranks the earlier ones. `$TREE` in the result becomes the work tree's path."""
        self.rules.append({"when": when, "files": files or {}, "result": result, "shell": shell, "role": role})
        self.file.write_text(json.dumps(self.rules), encoding="utf-8")
        return self

    @property
    def flags(self):
        return ["--agent-command", self.command, "--test-command", TEST_COMMAND]


def prompts(home):
    """The prompt of every turn so far, oldest first."""
    logs = sorted(home.root.glob("runs/*/turn-*/agent.log"), key=lambda log: log.stat().st_mtime_ns)
    return [log.read_text(encoding="utf-8") for log in logs]


def fix(issue, agent, *flags, status=0, call=cli.call):
    return expect(call("fix", issue, *agent.flags, *flags, "--format", "json"), status)


def run_once(*flags, status=0, call=cli.call):
    return expect(call("run", "--once", *flags, "--format", "json"), status)


def show(case):
    return expect(cli.call("show", case, "--format", "json"))


def approve(shown, *flags, status=0):
    return expect(cli.call("approve", shown["gate"]["id"], *flags, "--format", "json"), status)


def answer(shown, text, status=0):
    return expect(cli.call("answer", shown["gate"]["id"], text, "--format", "json"), status)


def expect(ran, status=0):
    assert ran.status == status, f"{ran.err}\n{ran.out}"
    return ran.json


def configure(home, toml):
    home.settings.write_text(toml, encoding="utf-8")
