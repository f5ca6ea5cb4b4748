"""How often the embedded memory points at the file that a past fix changed, and how quickly.

    python benchmarks/memory.py recall REPOSITORY... [--fixes 200]
    python benchmarks/memory.py speed REPOSITORY... [--files 20000]

`recall` asks with the message of each of the latest fix commits, with the index as it was at that commit's parent.
`speed` fills one repository with copies of the source files of those given, and asks it the same questions.
"""

import argparse
import itertools
import math
import os
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from mendloop.git.repo import Repo
from mendloop.kernel.home import Home
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.memory import checkout, index, ranking
from mendloop.memory.embedded import Embedded
from mendloop.memory.service import open_memory

# What counts as a source file is decided here, apart from the guess that the ranking makes.
CODE = re.compile(r"\.(c|cc|cpp|h|hpp|go|java|js|jsx|kt|mjs|php|py|rb|rs|swift|ts|tsx)$")
NOT_SOURCE = re.compile(r"(^|/)(tests?|docs?|examples?|benchmarks?)/|[._]test\.|(^|/)test_")
FIX = re.compile(r"\b(fix|fixe[sd]|bugfix)\b", re.IGNORECASE)
NOT_A_BUG = re.compile(r"typo|spelling|lint|mypy|ruff|flake8|\bdocs?\b|docstring|comment|\bmerge\b", re.IGNORECASE)


def is_source(path):
    return bool(CODE.search(path)) and not NOT_SOURCE.search(path)


def fixes(repo, count):
    """Parent, message and changed source files of the latest fixes that changed one to three, oldest first."""
    lines = repo.text("rev-list", "--no-merges", "--min-parents=1", "--parents", "-n", "5000", "HEAD").splitlines()
    parents = dict(line.split() for line in lines)
    found = []
    for name, message, paths in index.log(repo, list(parents)):
        title, sources = message.partition("\n")[0], set(filter(is_source, paths))
        if FIX.search(title) and not NOT_A_BUG.search(title) and 1 <= len(sources) <= 3:
            if changed := sources & checkout.files(repo, parents[name], list(sources)).keys():
                found.append((parents[name], message, changed))
            if len(found) == count:
                break
    return found[::-1]


class PlainBm25:
    """Okapi BM25 (k1 1.2, b 0.75) over each text file's path and content, with words split at all punctuation."""

    def __init__(self, repo):
        self.repo, self.known, self.files = repo, {}, {}

    def move_to(self, revision):
        listed = checkout.listing(self.repo, revision).items()
        new = [entry for entry in listed if entry not in self.known]
        found = checkout.contents(self.repo, [blob for _, blob in new])
        for path, blob in new:
            text = checkout.text(found.get(blob, b""))
            words = self.words(f"{path} {text}") if text else []
            self.known[path, blob] = Counter(words), len(words)
        self.files = {entry[0]: self.known[entry] for entry in listed if self.known[entry][1]}

    def words(self, text):
        return re.findall(r"[^\W_]+", text.lower())

    def rank(self, query, keep):
        files = {path: entry for path, entry in self.files.items() if keep(path)}
        average, scores = statistics.fmean(size for _, size in files.values()), Counter()
        for word, times in Counter(self.words(query)).items():
            having = [(path, counts[word], size) for path, (counts, size) in files.items() if word in counts]
            rarity = times * math.log(1 + (len(files) - len(having) + 0.5) / (len(having) + 0.5))
            for path, often, size in having:
                scores[path] += rarity * often * 2.2 / (often + 1.2 * (0.25 + 0.75 * size / average))
        return [path for path, _ in scores.most_common(5)]


def open_embedded(repo, scratch):
    settings = Settings().with_flags({"memory": {"enabled": True, "timeout_seconds": 60}})
    return lambda subject: open_memory(Store(Home(scratch / "home")), settings, "benchmark", subject, repo, None)


def recall(repo, scratch, options):
    cases, plain, memory = fixes(repo, options.fixes), PlainBm25(repo), open_embedded(repo, scratch)
    first, five = Counter(), Counter()
    for number, (parent, query, changed) in enumerate(cases):
        plain.move_to(parent)
        Embedded(memory("index").scope).refresh(parent, time.monotonic() + 3600)
        hits = memory(f"case {number}").recall("diagnosis", query, parent).hits
        for name, ranked in {
            "plain BM25": plain.rank(query, lambda path: True),
            "BM25, told which files are source": plain.rank(query, is_source),
            "mendloop": [hit.path for hit in hits if hit.kind == "file"],
        }.items():
            first[name] += bool(changed & set(ranked[:1]))
            five[name] += bool(changed & set(ranked[:5]))
    print(f"{repo.path} at {repo.resolve('HEAD')[:10]}: {len(cases)} fixes")
    for name in five:
        shares = f"top 1 {first[name] / len(cases):6.1%}  top 5 {five[name] / len(cases):6.1%}"
        print(f"  {name:34} {shares}  top-5 misses {len(cases) - five[name]}")


def crowd(repos, folder, count):
    """A repository of `count` real source files, with the first repository's history."""
    folder.mkdir()
    big = Repo(folder)
    big.run("init", "--quiet", "--bare")
    stores = [repo.path / repo.text("rev-parse", "--git-path", "objects") for repo in repos]
    (folder / "objects/info/alternates").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in stores))
    files = [entry for repo in repos for entry in checkout.listing(repo, "HEAD").items() if CODE.search(entry[0])]
    entries = (
        f"100644 {blob}\t{f'copy{number // len(files)}/' if number >= len(files) else ''}{path}\n"
        for number, (path, blob) in zip(range(count), itertools.cycle(files))
    )
    big.run("update-index", "--index-info", stdin="".join(entries).encode())
    who = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    return big, big.text(*who, "commit-tree", "-m", "Crowd", "-p", repos[0].resolve("HEAD"), big.text("write-tree"))


def cpu():
    """Of this process and of git. On an idle machine it is close to the time on the clock."""
    return time.process_time() + sum(os.times()[2:4])


def speed(repos, scratch, options):
    big, revision = crowd(repos, scratch / "crowd", options.files)
    memory, started = open_embedded(big, scratch), cpu()
    Embedded(memory("index").scope).refresh(revision, time.monotonic() + 3600)
    (file,) = scratch.rglob(index.FILE)
    print(f"{len(big.files(revision))} files: {cpu() - started:.0f} s to index, {file.stat().st_size >> 20} MB")
    messages = [message for repo in repos for _, message, _ in fixes(repo, 40)]
    reports = ["\n".join(messages[start:] + messages[:start])[:4000] for start in range(0, len(messages), 4)]
    for kind, queries in (("commit messages", messages), ("4,000 characters", reports)):
        times = {"query": [], "whole recall": []}
        for number, query in enumerate(queries):
            started = cpu()
            with index.opened(file.parent, time.monotonic() + 60) as db:
                ranking.rank(db, query)
            ranked = cpu()
            assert memory(f"{kind} {number}").recall("diagnosis", query, revision).status == "completed"
            times["query"].append(1000 * (ranked - started))
            times["whole recall"].append(1000 * (cpu() - ranked))
        for name, taken in times.items():
            print(f"  {kind}, {name}: median {statistics.median(taken):.0f} ms of CPU, slowest {max(taken):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("recall", "speed"))
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--fixes", type=int, default=200)
    parser.add_argument("--files", type=int, default=20_000)
    options = parser.parse_args()
    repos = [Repo(path.resolve()) for path in options.repositories]
    with tempfile.TemporaryDirectory() as scratch:
        if options.what == "speed":
            return speed(repos, Path(scratch), options)
        for repo in repos:
            recall(repo, Path(scratch), options)
    return None


if __name__ == "__main__":
    main()
