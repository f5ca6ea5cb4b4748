"""Small projects with one bug, and a prover for each."""

import json

from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.kernel.progress import Progress
from mendloop.process.sandbox import Sandbox
from mendloop.process.settings import SandboxSettings
from mendloop.proof.prover import Prover
from mendloop.proof.settings import TestSettings
from mendloop.proof.setup.provide import Sources
from tests.support.repos import commit, git, make_repo

UNITTEST = "python -m unittest discover -s tests"
BUGGY = "def add(a, b):\n    return abs(a) + b\n\n\ndef double(a):\n    return 2 * a\n"
FIXED = BUGGY.replace("abs(a)", "a")
UNFIXED = BUGGY + "\n\nUNRELATED = 1\n"
BREAKING = FIXED.replace("2 * a", "3 * a")


def cases(before="", **bodies):
    """A test module for both unittest and pytest, with one test for each body."""
    methods = "".join(f"    def test_{name}(self):\n        {body}\n\n" for name, body in bodies.items())
    return (
        f"import os, subprocess, sys, time, unittest\nimport calc\n{before}\n\nclass T(unittest.TestCase):\n{methods}"
    )


ADDS = "assert calc.add(1, 2) == 3"
DOUBLES = "assert calc.double(2) == 4"
NEGATIVE = "assert calc.add(-1, 2) == 1"
CALC = {"calc.py": BUGGY, "tests/test_add.py": cases(add=ADDS), "tests/test_double.py": cases(double=DOUBLES)}
NEW_TEST = {"tests/test_new.py": cases(negative=NEGATIVE)}
FIX = {"calc.py": FIXED, **NEW_TEST}

JS = "exports.add = (a, b) => Math.abs(a) + b;\nexports.double = (a) => 2 * a;\n"
JS_FIXED = JS.replace("Math.abs(a)", "a")


def package(test, **fields):
    return json.dumps({"name": "calc", "version": "1.0.0", "scripts": {"test": test}, **fields})


class Project:
    def __init__(self, folder, home, files, command, sandbox=None, accepted=(), borrow=False, **settings):
        self.path = make_repo(folder / "repo", files)
        self.home, self.logs = home, folder / "logs"
        self.mirror = Mirror(home, str(self.path))
        self.settings = {"command": command, "repeats": 2, **settings}
        self.sandbox, self.accepted, self.borrow = sandbox or {}, accepted, borrow
        self.packages, self.origin = (), ""
        self.base = self.fetch()

    def fetch(self):
        return self.mirror.fetch(Remote(str(self.path)), "HEAD")

    def prover(self):
        sandbox = Sandbox(self.home, SandboxSettings(**self.sandbox))
        checkout = self.path if self.borrow else None
        options = {"folder": self.logs, "progress": Progress(), "accepted": self.accepted, "packages": self.packages}
        options |= {"sources": Sources(checkout, self.origin), "from_repository": TestSettings()}
        return Prover(self.mirror, TestSettings(**self.settings), sandbox, **options)

    def baseline(self):
        return self.prover().baseline(self.base)

    def patch(self, files):
        """A commit on top of the base. The checkout goes back to the base, as a user's would be."""
        commit(self.path, files)
        head = self.fetch()
        git(self.path, "reset", "-q", "--hard", self.base)
        return head

    def prove(self, files, **options):
        return self.prover().prove(self.base, self.patch(files), **options)

    def expect(self, verdict, files, **options):
        attempt = self.prove(files, **options)
        assert attempt.proof.verdict == verdict, f"{attempt.proof}\n{attempt.excerpt}"
        return attempt.proof

    def rebase(self):
        """Make what has been written in the checkout a part of the base."""
        commit(self.path, {})
        self.base = self.fetch()

    def runs(self):
        """The labels of the logs so far."""
        return [log.stem.split("-", 2)[2] for log in sorted(self.logs.glob("tests-*.log"))]
