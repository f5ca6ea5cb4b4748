"""How often the ranking names a real reviewer, and how long it takes, on any repository with review trailers.

    python benchmarks/reviewers.py REPOSITORY [--last 1000] [--every 10] [--skip 0]
    python benchmarks/reviewers.py REPOSITORY --speed

Each sampled commit is ranked by the product's own code, with its parent as the base, so nothing later can count.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from mendloop.git.repo import Repo
from mendloop.kernel.home import Home
from mendloop.reviewers import history, plan
from mendloop.reviewers.people import People, fold, mailmap, signatures_in

MOST_FILES = 20
BUSY_HALF_LIFE = 90 * 86400


def accuracy(repo, home, options):
    ids = repo.text("rev-list", "--first-parent", "HEAD").split()
    commits = list(history.log(repo, ids).values())
    signatures = signatures_in(commits)
    judge = People(signatures, mailmap(repo, ids[0], signatures), {})  # for marking only
    by_name = defaultdict(set)
    for signature in signatures:
        by_name[fold(signature.partition("<")[0])].add(judge.find(signature))
        by_name[fold(judge.find(signature).name)].add(judge.find(signature))

    def reviewers(commit):
        return {*judge.humans(commit.reviewers)} - {*judge.humans(commit.authors[:1])}

    def ranked(proposal):
        candidates = plan.make(home, proposal, plan.Hints()).candidates
        return [{judge.find(f"@{c.handle}")} if c.handle else by_name[fold(c.name)] for c in candidates]

    eligible = [n for n, c in enumerate(commits[:-1]) if c.authors and reviewers(c) and len(c.paths) <= MOST_FILES]
    sample = eligible[options.skip : options.skip + options.last][::-1][:: options.every]
    if not sample:
        sys.exit("No commit in that range has a review trailer.")
    ranks = defaultdict(list)
    for n in sample:
        authors, earlier = set(judge.humans(commits[n].authors)), commits[n + 1 : n + 1 + history.DEPTH]
        busy = Counter()
        for commit in earlier:
            for person in sorted(reviewers(commit) - authors, key=lambda person: person.label):
                busy[person] += 0.5 ** (max(earlier[0].time - commit.time, 0) / BUSY_HALF_LIFE)
        proposal = plan.propose(repo, ids[n + 1], ids[n])
        blind = ranked(replace(proposal, authors=()))
        answers = {
            "mendloop": ranked(proposal),
            "mendloop, author unknown": blind,
            "the same, author struck out": [people for people in blind if not people & authors],
            "busiest recent reviewer": [{person} for person, _ in busy.most_common(plan.SHOWN)],
        }
        for method, answer in answers.items():
            ranks[method].append(next((k for k, people in enumerate(answer, 1) if people & reviewers(commits[n])), 0))
    print(f"{f'{len(sample)} commits':30} top-1  top-3   MRR")
    for method, found in ranks.items():
        first, three = (100 * statistics.mean(0 < rank <= k for rank in found) for k in (1, 3))
        print(f"{method:30} {first:5.1f}  {three:5.1f}  {statistics.mean(rank and 1 / rank for rank in found):.2f}")


def speed(repo, scratch):
    """Time the whole command on a change to 200 files, in a clone that borrows the repository's objects."""
    repo.run("clone", "--quiet", "--bare", "--shared", ".", scratch / "clone")
    identity = {f"GIT_{role}_{key}": "benchmark" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    clone = Repo(scratch / "clone", identity)
    files, blob = clone.files("HEAD"), clone.text("hash-object", "-w", "--stdin", stdin=b"changed")
    chosen = files[:: max(len(files) // 200, 1)][:200]
    clone.run("read-tree", "HEAD")
    clone.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(f"100644 {blob}\t{p}\0" for p in chosen)))
    clone.run("update-ref", "HEAD", clone.text("commit-tree", "-p", "HEAD", "-m", "Change", clone.text("write-tree")))
    command = [sys.executable, "-m", "mendloop", "issue-fix", "reviewer-plan", "--repo-path", clone.path]
    print(f"{clone.text('rev-list', '--count', 'HEAD')} commits, {len(chosen)} changed files; the median of 5 runs")
    for state in ("cold", "warm"):
        walls, cpus = [], []
        for run in range(5):
            env = os.environ | {"MENDLOOP_HOME": str(scratch / f"home{run}")}
            started, used = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run([*command, "--base-ref", "HEAD~1", "--offline"], env=env, check=True, capture_output=True)
            walls.append(time.perf_counter() - started)
            cpus.append(sum(os.times()[2:4]) - used)
        print(f"{state}: {statistics.median(walls):.2f} s, of CPU {statistics.median(cpus):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--last", type=int, default=1000, help="how many reviewed commits the period has")
    parser.add_argument("--skip", type=int, default=0, help="end the period this many reviewed commits earlier")
    parser.add_argument("--every", type=int, default=10, help="rank one commit in this many")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.speed:
            speed(Repo(options.repository), Path(scratch))
        else:
            accuracy(Repo(options.repository), Home(Path(scratch)), options)


if __name__ == "__main__":
    main()
