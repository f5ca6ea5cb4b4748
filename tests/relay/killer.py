"""Run a mendloop command again and again, with `kill -9` at each fault point that it has not yet died at.

It prints a line for each death, which begins with the name of the point.
Forking spares each run the imports.
"""

import contextlib
import os
import sqlite3
import sys
import tempfile
from collections import Counter
from pathlib import Path

import mendloop.relay.tick  # noqa: F401
from mendloop.cli.main import run
from mendloop.kernel import door, faults
from mendloop.kernel.home import Home

PROGRESS = """SELECT stage, awaits, json_extract(data, '$.turns'),
              (SELECT COUNT(*) FROM effects) FROM cases"""


def die_once_at_each(graves):
    passes = Counter()

    def point(name):
        if name.startswith("store."):  # The transaction is rolled back, which leaves what the point before it left.
            return
        with contextlib.closing(sqlite3.connect(Home.locate().database)) as database:
            step = f"{name} {database.execute(PROGRESS).fetchall()}"
        passes[step] += 1
        graves.seek(0)
        if (grave := f"{step} {passes[step]}\n") not in graves.readlines():
            graves.write(grave)
            graves.flush()
            os.kill(os.getpid(), 9)

    faults.point = point
    door.SETTLE_SECONDS = 0  # No write is in flight at a fault point.


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graves")
        for _ in range(200):
            if (child := os.fork()) == 0:
                with path.open("a+", encoding="utf-8") as graves, contextlib.redirect_stdout(sys.stderr):
                    die_once_at_each(graves)
                    os._exit(run(sys.argv[1:]))
            if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -9:
                print(path.read_text(encoding="utf-8"), end="")
                return status
    return "It never came to an end."


if __name__ == "__main__":
    sys.exit(main())
