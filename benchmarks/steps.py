"""The CPU time of the quickest step commands as whole processes, and of every outcome card, with 10,000 cases.

Run it as `python benchmarks/steps.py`, on Linux or macOS.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from todos import MENDLOOP, ROUNDS, cpu_seconds

from mendloop.fix import cases
from mendloop.fix.model import Case, Published
from mendloop.forges.model import RepoRef
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.report.outcomes import outcomes

COUNT = 10_000
REPO = RepoRef("github", "https://github.com", "o", "r")
CONTEXT = '{"repository_revision": "abc", "sources": []}'


def commands(round_):
    feasibility = [MENDLOOP, "issue-fix", "feasibility", "--url", f"{REPO.url}/issues/{3 * COUNT + round_}"]
    feasibility += ["--reproduction-status", "confirmed", "--reproduction-label", "a script"]
    feasibility += ["--scope-class", "bounded", "--validation-label", "a unit test"]
    documents = ["--repository-context-json", CONTEXT, "--repository-memory-json", '{"status": "completed"}']
    lifecycle = [MENDLOOP, "issue-fix", "pr-lifecycle", "--url", f"{REPO.url}/pull/{4 * COUNT}"]
    return {
        "python -c pass": [sys.executable, "-c", "pass"],
        "feasibility": feasibility,
        "with context and memory": feasibility + documents,
        "pr-lifecycle, unchanged": [*lifecycle, "--metadata-json", '{"state": "OPEN"}'],
    }


def merged_case(n):
    pull = Published(number=COUNT + n, url=f"{REPO.url}/pull/{COUNT + n}", head="a" * 40, opened_at=1, head_at=1)
    files = [f"src/m{n}.py", f"tests/test_m{n}.py"]
    return Case(id=f"o/r#{n}", goal="o/r", title="A fault", repo=REPO, number=n, stage="merged", files=files, pull=pull)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        store = Store(Home(Path(home)))
        with store.transaction():
            for number in range(1, COUNT + 1):
                cases.save(store, merged_case(number))
        started = time.process_time()
        print(f"{len(outcomes(store)):,} cards: {(time.process_time() - started) * 1000:.0f} ms")
        store.close()
        rounds = [{name: cpu_seconds(line, home) for name, line in commands(n).items()} for n in range(ROUNDS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
    for name, seconds in medians.items():
        print(f"{name:<24} {seconds * 1000:5.1f} ms  {seconds / medians['python -c pass']:4.1f} x")
