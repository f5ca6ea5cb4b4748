"""The event log, summed up into a `Book` of series for each goal and repository. A process reads each event once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import msgspec

from mendloop.kernel.errors import StoreError
from mendloop.kernel.store import Store
from mendloop.report.metrics import checkpoint
from mendloop.report.metrics.story import READERS, Story

_PAGE = 1000
WORTH_KEEPING = 200_000  # fewer events than this are read again about as quickly as they are kept


class Ledger:
    """The metrics of the events read so far. `stories` are by subject, in lower case."""

    def __init__(self, store: Store) -> None:
        self.books, self.stories, self.read_to = checkpoint.load(store)
        self._kept_to = self.read_to

    def catch_up(self, store: Store) -> None:
        """Read the new events. Both databases allow one writer at a time, so none appears behind one already read."""
        last = store.value("SELECT MAX(id) FROM events") or 0
        if last == self.read_to:
            return
        # `kind || ''` keeps the index out of it: one pass in order is quicker than a look-up for each row.
        sql = f"""SELECT goal, subject, kind, at, data FROM events
                  WHERE id > ? AND id <= ? AND kind || '' IN ('{"', '".join(READERS)}') ORDER BY id"""
        for start in range(self.read_to, last, _PAGE):
            for goal, subject, kind, at, data in store.rows(sql, start, min(start + _PAGE, last)):
                story = self.stories.get(subject)
                if story is None or story.book.goal != goal:
                    story = self._story(goal, subject)
                decode, add = READERS[kind]
                add(story, at, decode(data))
        self.read_to = last
        for book in self.books.values():
            book.sort()
        if last - self._kept_to >= WORTH_KEEPING:
            checkpoint.save(store, self.books, self.stories, last)
            self._kept_to = last

    def _story(self, goal: str, subject: str) -> Story:
        book = self.books.book(goal, subject)
        story = self.stories.setdefault(subject.lower(), Story(subject, book))
        story.book = book
        return story


_LEDGERS: WeakKeyDictionary[Store, Ledger] = WeakKeyDictionary()
_LOCK = threading.RLock()


@contextmanager
def reading(store: Store) -> Iterator[Ledger]:
    """Lock the ledger for this thread, bring it up to date, and yield it."""
    with _LOCK:
        ledger = _LEDGERS.pop(store, None) or Ledger(store)  # One that fails half-way is not kept.
        try:
            ledger.catch_up(store)
        except msgspec.DecodeError as error:
            raise StoreError(f"An event in the database is damaged ({error}); restore it from a backup.") from None
        _LEDGERS[store] = ledger
        yield ledger
