"""The CPU time and memory of metrics and the graph, with many cases.

Run it as `python benchmarks/metrics.py [CASES]`, on Linux.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mendloop.kernel import events, goals
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.report.explore.graph import graph
from mendloop.report.explore.refresh import refresh_all
from mendloop.report.metrics.impact import impact, monthly

ROUNDS = 5
GOAL = "acme/web"
MENDLOOP = Path(sys.executable).with_name("mendloop")


def whole_process(command, home):
    process = subprocess.Popen(command, env={"MENDLOOP_HOME": home}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def call(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def measure(home):
    for name, command in {
        "python -c pass": [sys.executable, "-c", "pass"],
        "issue-fix metrics": [MENDLOOP, "issue-fix", "metrics", "--format", "json"],
    }.items():
        seconds, megabytes = map(
            statistics.median, zip(*(whole_process(command, home) for _ in range(ROUNDS)), strict=True)
        )
        print(f"{name:<40} {seconds * 1000:6.1f} ms  {megabytes:3.0f} MB")
    store = Store(Home(Path(home)))
    goals.update(store, GOAL, explore_graph=True)
    for name, function in {
        "impact, after one more event": lambda: (events.record(store, GOAL, f"{GOAL}#1", "paused"), impact(store)),
        "monthly": lambda: monthly(store),
        "the graph of a fifth of the cases": lambda: graph(store, GOAL),
        "the graph's chore, with nothing new": lambda: refresh_all(store, lambda *_: ()),
    }.items():
        print(f"{name:<40} {statistics.median(call(function) for _ in range(ROUNDS)) * 1000:6.1f} ms")
    store.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, or a child's peak memory would start from ours.
        count = sys.argv[1] if sys.argv[1:] else "10000"
        subprocess.run([sys.executable, Path(__file__).with_name("seed.py"), folder, count], check=True)
        measure(folder)
