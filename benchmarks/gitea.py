"""What the Gitea adapter costs, against a real server: `python -m benchmarks.gitea [PULL_REQUESTS]`."""

import statistics
import subprocess
import sys
import time

from mendloop.forges.model import Watch
from tests.support import tools
from tests.support.gitea_world import GiteaWorld

FIRST_REQUEST = """
import sys, time
from mendloop.forges import address, connect
connect.connect(address.parse(sys.argv[1]).repo).repository()
print(time.process_time())
"""


def main(count):
    with GiteaWorld() as world:
        world.create({"a": "1"})
        command = [sys.executable, "-c", FIRST_REQUEST, world.url]
        cold = statistics.median(float(subprocess.check_output(command)) for _ in range(5))
        print(f"start, import and first request: {cold * 1000:.0f} ms of CPU")

        head, watches = world.push({"a": "2"}, "change"), []
        for index in range(count):
            world.api("POST", "branches", new_branch_name=f"fix/{index}", old_ref_name="change")
            watches.append(Watch(world.open_pull(f"fix/{index}", "Change", ""), head, "none", unsettled=False))
        forge = world.forge()
        tools.wait_until(lambda: not forge.sweep(watches, forge.sweep(watches, None).cursor).changed)
        cursor = forge.sweep(watches, None).cursor
        world.requests.clear()
        began = time.thread_time()
        changed = forge.sweep(watches, cursor).changed
        spent = f"{len(world.requests)} request(s), {(time.thread_time() - began) * 1000:.1f} ms of CPU"
        print(f"sweep of {count} pull requests, {len(changed)} changed: {spent}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
