"""Calling mendloop as its users do."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass

COMMAND = (sys.executable, "-m", "mendloop")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def mendloop(*arguments, env=None, **options):
    """Run it as a process of its own."""
    options.setdefault("input", "")
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, encoding="utf-8", **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def call(*arguments):
    """Run it in this process, which is much quicker."""
    from mendloop.cli.main import run

    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    return Ran(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
