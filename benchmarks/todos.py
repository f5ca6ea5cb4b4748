"""The CPU time of the commands that agents call most, as whole processes, with few todos and with many.

Run it as `python benchmarks/todos.py`, on Linux or macOS.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from mendloop.kernel import todos
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store

ROUNDS = 21
MENDLOOP = Path(sys.executable).with_name("mendloop")
SHAPES = [{}, {"claimed_by": "busy"}, {"kind": "monitor"}, {"role": "user"}, {"resume_when": "pr_merged:#1"}]


def cpu_seconds(command, home):
    env = {"MENDLOOP_HOME": home}  # nothing else, so that bytecode is cached
    process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE)
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


def commands(round_):
    return {
        "python -c pass": [sys.executable, "-c", "pass"],
        "the three libraries": [sys.executable, "-c", "import click, msgspec, sqlite3"],
        "todo add": [MENDLOOP, "todo", "add", "--goal-id", "o/r", "--text", f"new {round_}"],
        "quota should-run": [MENDLOOP, "quota", "should-run", "--goal-id", "o/r"],
        "todo list": [MENDLOOP, "todo", "list", "--goal-id", "o/r"],
    }


def measure(count):
    with tempfile.TemporaryDirectory() as home:
        store = Store(Home(Path(home)))
        with store.transaction():
            for n in range(count):
                todos.add(store, "o/r", f"work {n}", **SHAPES[n % len(SHAPES)])
        store.close()
        rounds = [{name: cpu_seconds(line, home) for name, line in commands(n).items()} for n in range(ROUNDS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
    for name, seconds in medians.items():
        print(f"{count:>7,} todos  {name:<20} {seconds * 1000:5.1f} ms  {seconds / medians['python -c pass']:4.1f} x")


if __name__ == "__main__":
    measure(10)
    measure(100_000)
