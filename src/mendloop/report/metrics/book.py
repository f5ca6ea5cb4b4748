"""A `Book` holds what happened in one repository for one goal, as named series of times and amounts."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from math import inf

from msgspec import Struct

from mendloop.report.metrics.model import Output


def _series() -> "array[float]":
    """Return an empty series. An array takes a quarter of the memory of a list."""
    return array("d")


class Book:
    def __init__(self, goal: str, repo: str) -> None:
        self.goal = goal
        self.repo = repo
        self.moments: defaultdict[str, array[float]] = defaultdict(_series)
        """For each thing that is only counted, the times at which it happened."""
        self.amounts: defaultdict[str, array[float]] = defaultdict(_series)
        """For each thing that has an amount, pairs of time and amount, flattened and in any order."""
        self.outputs: list[Output] = []
        self._sorted: dict[str, int] = {}

    def sort(self) -> None:
        """Sort the moments. This is nearly free, as only a second machine's clock puts events out of order."""
        for name, moments in self.moments.items():
            if (new := moments[self._sorted.get(name, 0) :].tolist()) != sorted(new):
                moments[:] = array("d", sorted(moments))
            self._sorted[name] = max(len(moments) - 1, 0)


class Period(Struct, frozen=True):
    """The series of some `Book`s, from `since` up to but not including `until`."""

    books: list[Book]
    since: float = -inf
    until: float = inf

    def count(self, name: str) -> int:
        series = (book.moments.get(name, ()) for book in self.books)
        return sum(bisect_left(moments, self.until) - bisect_left(moments, self.since) for moments in series)

    def values(self, name: str) -> list[float]:
        found: list[float] = []
        since = self.since
        until = self.until
        for amounts in (book.amounts.get(name, ()) for book in self.books if since < until):
            if (since, until) == (-inf, inf):
                found += amounts[1::2]
            else:
                found += [value for at, value in zip(amounts[::2], amounts[1::2], strict=True) if since <= at < until]
        return found

    def total(self, name: str) -> float:
        """Count or sum a series. `reached_*` counts what began in the period and reached that point before its end."""
        if name.startswith("reached_"):
            return len([at for at in self.values(name) if at < self.until])
        total = self.count(name) + sum(self.values(name))
        return total if name == "cost" else int(total)

    def ever(self, name: str) -> bool:
        return Period(self.books, until=self.until).count(name) > 0

    def last_news(self) -> float | None:
        series = (moments for book in self.books for moments in book.moments.values())
        return max((moments[end - 1] for moments in series if (end := bisect_left(moments, self.until))), default=None)

    def of(self, repo: str) -> "Period":
        return Period([book for book in self.books if book.repo == repo], self.since, self.until)


class Books(dict[tuple[str, str], Book]):
    def book(self, goal: str, subject: str) -> Book:
        """Return the `Book` for a goal and a subject's repository. A subject such as a todo has no repository."""
        key = goal, subject.rpartition("#")[0].lower()
        return self.get(key) or self.setdefault(key, Book(*key))
