"""How likely each person is to review a change, judged from history alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cache
from itertools import chain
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
    """A commit also counts half once this many like commits follow it, which suits busy and quiet projects alike."""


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
    commits: list[str] = []
    """Their commits that touch `paths`, newest first."""
    folders: set[str] = set()


Work = list[tuple[float, float, tuple[Person, ...]]]
"""For each commit, newest first: how like the change it is, its age in days, and who had the role."""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def assess(
    commits: Sequence[Commit], people: People, paths: set[str], authors: set[Person], now: float
) -> dict[Person, Familiarity]:
    known: dict[Person, Familiarity] = defaultdict(Familiarity)
    work: dict[tuple[Role, Context], Work] = defaultdict(list)
    for commit, shared_paths, shared_folders, likeness in _compare(commits, paths):
        age = max(now - commit.time, 0) / 86400
        wrote = people.humans(commit.authors)
        reviewed = tuple([person for person in people.humans(commit.reviewers) if person not in wrote[:1]])
        if not authors.isdisjoint(wrote):
            likeness |= {"author": 1, "author_nearby": likeness["nearby"]}
        for context, amount in likeness.items():
            if amount and wrote:
                work["wrote", context].append((amount, age, wrote))
            if amount and reviewed:
                work["reviewed", context].append((amount, age, reviewed))
        involved = {*wrote, *reviewed} if shared_folders else set()
        for person in involved:
            known[person].folders |= shared_folders
            if shared_paths:
                known[person].paths |= shared_paths
                known[person].commits.append(commit.id)
    for key, items in work.items():
        for person, count in Counter(chain.from_iterable(item[2] for item in items)).items():
            known[person].counts[key] = count
    for signal in SIGNALS:
        for person, share in _shares(work[signal.role, signal.context], signal).items():
            known[person].score += signal.weight * share
    _weigh_presence(known, work["wrote", "anything"], work["reviewed", "anything"])
    return dict(known)


def _compare(
    commits: Sequence[Commit], paths: set[str]
) -> Iterator[tuple[Commit, set[str], frozenset[str], dict[Context, float]]]:
    """Yield each commit with the changed files and folders that it touched, by present name, and how alike it is."""
    lineage = cache(_lineage)
    folder = cache(folder_of)
    folders = set(map(folder, paths))
    area = set[str]().union(*map(lineage, folders))

    @cache
    def by_folders(theirs: frozenset[str]) -> tuple[frozenset[str], float, float]:
        nearby = _cosine(area, set[str]().union(*map(lineage, theirs)))
        return theirs & folders, _cosine(folders, theirs) ** 2, nearby**2

    present_names: dict[str, str] = {}
    for commit in commits:
        theirs = set(map(present_names.get, commit.paths, commit.paths))
        if commit.renames:
            present_names.update({old: present_names.get(new, new) for old, new in commit.renames})
        shared_folders, same, nearby = by_folders(frozenset(map(folder, theirs)))
        files = _cosine(paths, theirs)
        yield commit, paths & theirs, shared_folders, {"files": files, "folders": same, "nearby": nearby, "anything": 1}


def _lineage(folder: str) -> tuple[str, ...]:
    return (folder, *_lineage(folder_of(folder))) if folder else ()


def _cosine(ours: Set[str], theirs: Set[str]) -> float:
    """Return the overlap of two sets, discounted by size, so that a sweeping commit says little about any one file."""
    shared = len(ours & theirs)
    return shared and shared / sqrt(len(ours) * len(theirs))


def _shares(work: Work, signal: Signal) -> dict[Person, float]:
    sums: dict[Person, float] = defaultdict(float)
    total = _DOUBT
    followed = 0.0
    for likeness, age, people in work:
        weight = likeness * 0.5 ** (age / signal.days + followed / signal.later)
        followed += likeness
        total += weight
        for person in people:
            sums[person] += weight
    return {person: weight / total for person, weight in sums.items()}


def _weigh_presence(known: dict[Person, Familiarity], wrote: Work, reviewed: Work) -> None:
    """Raise the scores of those who were active lately, and who tend to review rather than only to write."""
    writing = _ages(wrote)
    reviewing = _ages(reviewed)
    for person, facts in known.items():
        commits, reviews = (sum([0.5 ** (age / 120) for age in ages[person]]) for ages in (writing, reviewing))
        habit = (reviews + 0.3) / (reviews + commits + 1) if reviewed else 1
        facts.idle_days = min(writing[person] + reviewing[person])
        since_review = min([548, *reviewing[person]])
        facts.score *= habit**0.19 * (1 + facts.idle_days / 7) ** -0.17 * (1 + since_review / 7) ** -0.15


def _ages(work: Work) -> dict[Person, list[float]]:
    ages = defaultdict(list)
    for _, age, people in work:
        for person in people:
            ages[person].append(age)
    return ages
