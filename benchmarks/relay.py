"""What a tick of the relay costs, against a real Gitea: `python -m benchmarks.relay [PILOT_ISSUES]`."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.relay.pair import Pair
from tests.support import cli
from tests.support.gitea_world import GiteaWorld


def tick(side):
    """Requests, and seconds of CPU with its children, of one `relay run --once`."""
    side.pair.world.requests.clear()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*cli.COMMAND, *side.arguments], env=os.environ | side.env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return len(side.pair.world.requests), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def show(what, ticks):
    requests, seconds = zip(*ticks, strict=True)
    print(f"{what}: {max(requests)} request(s), {statistics.median(seconds):.2f} s of CPU")


def main(count):
    with GiteaWorld() as world, tempfile.TemporaryDirectory() as folder:
        pair = Pair(world, Path(folder)).open("to_plan")
        for what, side in (("plan", pair.planner), ("implement", pair.executor), ("accept", pair.planner)):
            show(what, [tick(side)])
        show("idle, 1 pilot issue", [tick(pair.planner) for _ in range(5)])
        for _ in range(count - 1):
            pair.open("to_try")
        for _ in range(2):  # These two are not idle: they read the new issues.
            tick(pair.planner)
            time.sleep(1.1)
        show(f"idle, {count} pilot issues", [tick(pair.planner) for _ in range(5)])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
