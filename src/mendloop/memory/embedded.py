"""The provider that needs nothing installed: a local index that follows the commit it is asked about."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from mendloop.kernel.errors import UnavailableError
from mendloop.memory import checkout, index, ranking, terms
from mendloop.memory.base import Claim, Scope
from mendloop.memory.cards import Card

T = TypeVar("T")

_COMMITS = 2
_SHARED_TERMS = 3  # with fewer in common, a card must also cite one of the likeliest files
_LIKELIEST = 3


class Embedded:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._repo = scope.repo
        self._limit = scope.settings.max_results

    def search(self, query: str, revision: str, cards: list[Card], deadline: float) -> list[Claim]:
        def look(db: sqlite3.Connection) -> ranking.Ranking:
            # Half of the time at most, so that a first look at a huge repository still gets an answer.
            index.update(db, self._repo, revision, (time.monotonic() + deadline) / 2)
            return ranking.rank(db, query)

        ranked = self._using(look, deadline)
        paths = ranked.files[: self._limit]
        tests = [path for path in ranked.files if terms.role(path) == "test"][:1]
        copies = checkout.files(self._repo, revision, paths + tests)
        return [
            *(Claim("card", card.id) for card in _like(cards, query, set(paths[:_LIKELIEST]))),
            *(Claim("file" if path in paths else "test", path, checkout.text(copy)) for path, copy in copies.items()),
            *(Claim("commit", name) for name in ranked.commits[:_COMMITS]),
        ]

    def refresh(self, revision: str, deadline: float) -> tuple[int, bool]:
        return self._using(lambda db: index.update(db, self._repo, revision, deadline), deadline)

    def _using(self, work: Callable[[sqlite3.Connection], T], deadline: float, rebuild: bool = True) -> T:
        folder = self._scope.store.home.folder("cache", f"memory {self._scope.repository}")
        try:
            with index.opened(folder, deadline) as db:
                return work(db)
        except sqlite3.DatabaseError as error:
            if not (rebuild and error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))):
                raise UnavailableError(f"The memory index failed ({error}); check the disk of {folder}.") from error
        (folder / index.FILE).unlink(missing_ok=True)
        return self._using(work, deadline, rebuild=False)


def _like(cards: list[Card], query: str, likeliest: set[str]) -> list[Card]:
    """Rank the cards that share the query's words. One that words the symptom differently is found by its files."""
    shared = [0] * len(cards)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE cards USING fts5(terms, tokenize = porter)")
        for number, card in enumerate(cards):
            words = " ".join(text for _, text in card.lesson.statements()) if card.lesson else ""
            db.execute("INSERT INTO cards (rowid, terms) VALUES (?, ?)", (number, terms.document(words)))
        weights = [0.0] * len(cards)
        for term in terms.of_query(query):
            rows = db.execute("SELECT rowid FROM cards WHERE cards MATCH ?", (terms.any_of([term]),)).fetchall()
            for (number,) in rows:
                shared[number] += 1
                weights[number] += len(rows) ** -0.5
    near = [not likeliest.isdisjoint(card.digests) for card in cards]
    chosen = [number for number in range(len(cards)) if near[number] or shared[number] >= _SHARED_TERMS]
    return [cards[number] for number in sorted(chosen, key=lambda n: -weights[n] - _SHARED_TERMS * near[n])]
