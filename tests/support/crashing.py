"""Running a command again and again, killing it with SIGKILL at each fault point in turn, until it gets through."""

import contextlib
import io
import multiprocessing
import os
import signal
import sqlite3
from collections import Counter

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "mendloop.cli.following",
        "mendloop.runner.loop",
        "mendloop.proof.prover",
        "mendloop.forges.github.forge",
        "jinja2",
    ]
)
_STATE = "SELECT stage, awaits, data ->> 'turns', data ->> '$.attempt.head', data ->> 'head_repo' FROM cases"


def through_every_point(seen, *arguments):
    """`seen` is a file that collects the points. A point is new for each state of a case that it is passed in."""
    while True:
        process = _processes.Process(target=_run, args=(str(seen), dict(os.environ), [*map(str, arguments)]))
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            return process.exitcode


def _run(seen, env, arguments):
    from mendloop.cli.main import run
    from mendloop.kernel import door, faults

    os.environ.clear()
    os.environ.update(env)
    passes = Counter()

    def point(name):
        with contextlib.closing(sqlite3.connect(os.path.join(env["MENDLOOP_HOME"], "mendloop.db"))) as store:
            state = store.execute(_STATE).fetchone()
        passes[name, state] += 1
        line = f"{name} {state} {passes[name, state]}\n"
        with open(seen, "a+", encoding="utf-8") as file:
            file.seek(0)
            if line in file.readlines():
                return
            file.write(line)
        os.kill(os.getpid(), signal.SIGKILL)

    # The test's servers finish a write before they answer, so there is nothing to wait for.
    faults.point, door.SETTLE_SECONDS = point, 0
    with contextlib.redirect_stdout(io.StringIO()):
        os._exit(run(arguments))
