"""How likely each person is to review a change, judged from history alone."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from math import inf, sqrt
from typing import Literal

from msgspec import Struct

from mendloop.reviewers.history import Commit
from mendloop.reviewers.people import People, Person

Role = Literal["reviewed", "wrote"]
Context = Literal["files", "folders", "nearby", "author", "author_nearby", "anything"]


class Signal(Struct, frozen=True):
    """A person's share of one role among the commits that resemble the change in one way."""

    role: Role
    context: Context
    weight: float
    days: float = 500
    """A commit this old counts half."""
    later: float = inf
    """So does one that this many like commits have followed, which suits busy and quiet projects alike."""


# Fitted once for all projects; docs/reviewers.md says on what.
SIGNALS = (
    Signal("reviewed", "files", 0.107, days=120),
    Signal("reviewed", "folders", 0.065, days=30),
    Signal("reviewed", "nearby", 0.044, days=7),
    Signal("reviewed", "nearby", 0.030, later=16),
    Signal("reviewed", "author", 0.103, days=7),
    Signal("reviewed", "author", 0.087, later=4),
    Signal("reviewed", "author_nearby", 0.113, later=4),
    Signal("reviewed", "anything", 0.057, later=3),
    Signal("wrote", "files", 0.106, days=30),
    Signal("wrote", "files", 0.160, later=16),
    Signal("wrote", "nearby", 0.125, later=16),
    Signal("wrote", "anything", 0.001),  # so that a change unlike any other still finds someone
)
_DOUBT = 0.5  # weighs in every share as half a commit by nobody, so that one old commit is not certainty


class Familiarity(Struct):
    score: float = 0
    idle_days: float = inf
    counts: dict[tuple[Role, Context], int] = {}
    paths: set[str] = set()
    """The changed files that they wrote or reviewed."""
    commits: list[Commit] = []
    """Those behind `paths`, newest first."""
    folders: set[str] = set()


class _Past(Struct, gc=False):
    commit: Commit
    age: float
    people: dict[Role, tuple[Person, ...]]
    likeness: dict[Context, float]
    paths: set[str]
    folders: set[str]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def assess(
    commits: Sequence[Commit], people: People, paths: Collection[str], authors: Collection[Person], now: float
) -> dict[Person, Familiarity]:
    past = list(_compare(commits, people, set(paths), set(authors), now))
    known: dict[Person, Familiarity] = defaultdict(Familiarity)
    for signal in SIGNALS:
        for person, share in _shares(past, signal).items():
            known[person].score += signal.weight * share
    for item in past:
        _note(known, item)
    for person, presence in _presence(past).items():
        known[person].score *= presence
    return dict(known)


def _compare(
    commits: Sequence[Commit], people: People, paths: set[str], authors: set[Person], now: float
) -> Iterator[_Past]:
    lineage = cache(_lineage)
    folders = {folder_of(path) for path in paths}
    area = set[str]().union(*map(lineage, folders))
    present_names: dict[str, str] = {}
    for commit in commits:
        its_paths = {present_names.get(path, path) for path in commit.paths}
        present_names.update({old: present_names.get(new, new) for old, new in commit.renames})
        its_folders = set(map(folder_of, its_paths))
        wrote, reviewed = people.all(commit.authors), people.all(commit.reviewers)
        nearby = _cosine(area, set[str]().union(*map(lineage, its_folders))) ** 2
        same_author = not authors.isdisjoint(wrote)
        yield _Past(
            commit,
            max(now - commit.time, 0) / 86400,
            {
                "wrote": tuple([person for person in wrote if not person.bot]),
                "reviewed": tuple([person for person in reviewed if not person.bot and person not in wrote[:1]]),
            },
            {
                "files": _cosine(paths, its_paths),
                "folders": _cosine(folders, its_folders) ** 2,
                "nearby": nearby,
                "author": same_author,
                "author_nearby": same_author * nearby,
                "anything": 1,
            },
            paths & its_paths,
            folders & its_folders,
        )


def _lineage(folder: str) -> tuple[str, ...]:
    return (folder, *_lineage(folder_of(folder))) if folder else ()


def _cosine(ours: set[str], theirs: set[str]) -> float:
    """Overlap, discounted by size, so that a sweeping commit says little about any one file."""
    shared = len(ours & theirs)
    return shared and shared / sqrt(len(ours) * len(theirs))


def _shares(past: Sequence[_Past], signal: Signal) -> dict[Person, float]:
    sums: dict[Person, float] = defaultdict(float)
    total, followed = _DOUBT, 0.0
    for item in past:
        if (likeness := item.likeness[signal.context]) and (people := item.people[signal.role]):
            weight = likeness * 0.5 ** (item.age / signal.days + followed / signal.later)
            followed += likeness
            total += weight
            for person in people:
                sums[person] += weight
    return {person: weight / total for person, weight in sums.items()}


def _presence(past: Sequence[_Past]) -> dict[Person, float]:
    """Favours those who were here lately, and who tend to review rather than only to write."""
    idle: dict[Role, dict[Person, float]] = {"wrote": {}, "reviewed": {}}
    work: dict[Role, dict[Person, float]] = {"wrote": defaultdict(float), "reviewed": defaultdict(float)}
    for item in past:
        for role, people in item.people.items():
            for person in people:
                idle[role][person] = min(item.age, idle[role].get(person, inf))
                work[role][person] += 0.5 ** (item.age / 120)
    presence = {}
    for person in idle["wrote"].keys() | idle["reviewed"].keys():
        since_review = idle["reviewed"].get(person, inf)
        reviews, commits = work["reviewed"][person], work["wrote"][person]
        habit = (reviews + 0.3) / (reviews + commits + 1) if idle["reviewed"] else 1
        since_anything = min(since_review, idle["wrote"].get(person, inf))
        presence[person] = habit**0.19 * (1 + since_anything / 7) ** -0.17 * (1 + min(since_review, 548) / 7) ** -0.15
    return presence


def _note(known: dict[Person, Familiarity], item: _Past) -> None:
    """Keep the facts that explain a score."""
    contexts = [context for context, likeness in item.likeness.items() if likeness]
    for role, people in item.people.items():
        for person in people:
            facts = known[person]
            facts.idle_days = min(facts.idle_days, item.age)
            for context in contexts:
                facts.counts[role, context] = facts.counts.get((role, context), 0) + 1
            facts.folders |= item.folders
            if item.paths:
                facts.paths |= item.paths
                facts.commits.append(item.commit)
