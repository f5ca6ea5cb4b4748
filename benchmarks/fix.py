"""What one issue costs mendloop itself, on real Gitea, and how soon a large repository's work tree is there.

Run it as `python -m benchmarks.fix`, on Linux.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.kernel.home import Home
from tests.support import journey, repos
from tests.support.gitea_world import GiteaWorld

# The whole command, counting its own CPU and that of the git programs that it runs, but no agent's and no test's.
MEASURED = """
import json, resource, sys, time
from mendloop.cli.main import run
from mendloop.git.repo import Repo

def children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

def attempt(*args, inner=Repo.attempt, **options):
    global in_git
    before = children()
    try:
        return inner(*args, **options)
    finally:
        in_git += children() - before

in_git, Repo.attempt = 0, attempt
assert run(sys.argv[1:]) == 0
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.process_time(), in_git, peak / 1024]))
"""


def one_issue(folder):
    agent = journey.ScriptedAgent(folder).does(journey.FIX)
    with GiteaWorld() as world:
        world.create(journey.PROJECT)
        samples = []
        for _ in range(5):
            url = world.issue_url(world.issue(journey.TITLE, journey.BODY))
            command = [sys.executable, "-c", MEASURED, "fix", url, *agent.flags, "--allow", "publish"]
            samples.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1]))
        [proof] = [event["data"] for event in journey.show(url)["timeline"] if event["kind"] == "proof"]
    own, git, megabytes = map(statistics.median, zip(*samples, strict=True))
    print(f"one issue: {own:.2f} s of CPU and {git:.2f} s in git, {megabytes:.0f} MB, {proof['full_runs']} full run")


def large_tree(folder, count=20_000):
    files = {f"pkg{n % 200}/module{n}.py": f"# module {n}\n" + "value = 1\n" * 300 for n in range(count)}
    origin, mirror = Remote(str(repos.make_repo(folder / "large", files))), Mirror(Home.locate(), "large")
    mirror.checkout(mirror.fetch(origin, "refs/heads/main"), folder / "first")
    os.sync()
    began = time.perf_counter()
    mirror.checkout(mirror.fetch(origin, "refs/heads/main"), folder / "second")
    print(f"a second work tree of {count:,} files: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MENDLOOP_HOME"] = f"{scratch}/home"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        one_issue(Path(scratch))
        large_tree(Path(scratch))
