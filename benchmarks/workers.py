"""How much sooner eight workers finish than one, with agents that only wait, on a real PostgreSQL.

Run it as `python -m benchmarks.workers [SECONDS_A_TURN]`, on Linux.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from tests.support import tools
from tests.support.fleet import Fleet
from tests.support.github.world import GitHubWorld
from tests.support.postgres import Postgres

CASES = 8


def seconds_for(server, workers, turn):
    os.environ["MENDLOOP_DATABASE_URL"] = url = server.create_database()
    with tempfile.TemporaryDirectory() as folder, GitHubWorld() as world:
        store = Store(Home(Path(folder, "operator")), url)
        with Fleet(world, store, Path(folder), workers=1) as fleet:
            for _ in range(workers):
                fleet.start()
            ready = "SELECT COUNT(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND datname = current_database()"
            tools.wait_until(lambda: store.value(ready) == 2 * workers)
            began = time.monotonic()
            fleet.open_cases(CASES, turn)
            tools.wait_until(lambda: fleet.published() == CASES, 3600)
            return time.monotonic() - began


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    turn, server = int(sys.argv[1]) if sys.argv[1:] else 60, Postgres()
    try:
        eight, one = seconds_for(server, 8, turn), seconds_for(server, 1, turn)
    finally:
        server.close()
    print(f"{CASES} cases, {turn} s a turn: one worker {one:.0f} s, eight {eight:.0f} s, {one / eight:.1f} x")
