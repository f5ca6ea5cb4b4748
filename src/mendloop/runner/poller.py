"""The one poller. Its schedule is in the store, so that processes share the polls and all obey a forge's "wait"."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct

from mendloop.kernel.errors import MendloopError, StoreError, ThrottledError
from mendloop.kernel.progress import Progress
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.runner import awaited, sweep
from mendloop.runner.candidates import Candidates
from mendloop.runner.settings import RunSettings


class _Slot(Struct, frozen=True):
    at: float = 0
    interval: float = 0
    throttled: bool = False


_SLOTS = Records("poll_slot", _Slot)
_KINDS = ("pulls", "issues")


class Poller:
    def __init__(
        self,
        store: Store,
        settings: RunSettings,
        progress: Progress,
        candidates: Mapping[str, Candidates],
        only: str | None = None,
    ) -> None:
        """`candidates` is by lower-case `owner/name`. With `only`, one case is followed."""
        self._store, self._settings, self._progress = store, settings, progress
        self._candidates, self._only = candidates, only
        self._first = True

    def poke(self, slug: str) -> None:
        """Look at this repository at the next chance."""
        with self._store.transaction():
            for name in (f"{kind} {self._only or slug.lower()}" for kind in _KINDS):
                if (slot := _SLOTS.get(self._store, name)) and not slot.throttled:
                    _SLOTS.delete(self._store, name)

    def poll(self) -> list[str]:
        """Make the polls that are due, the first time all of them. Returns a sentence for each that failed."""
        slots, failures = _SLOTS.all(self._store), []
        for name, look in self._polls().items():
            slot = slots.get(name, _Slot())
            due = slot.at <= time.time() or (self._first and not slot.throttled)
            if due and not self._progress.stopped() and (failure := self._make(name, slot, look)):
                failures.append(failure)
        self._first = False
        return failures

    def _polls(self) -> dict[str, Callable[[], int]]:
        """By name. Each returns how much news it found."""
        store = self._store
        if self._only:
            return {f"pulls {self._only}": partial(sweep.one_case, store, self._only)}
        polls = {f"pulls {slug}": partial(sweep.repository, store, slug) for slug in sweep.repositories(store)}
        polls |= {f"issues {slug}": partial(one.take, self._progress) for slug, one in self._candidates.items()}
        return {**polls, "awaited pulls": partial(awaited.look, store)}

    def _make(self, name: str, seen: _Slot, look: Callable[[], int]) -> str | None:
        store, settings = self._store, self._settings
        interval = min(max(seen.interval * 1.5, settings.interval), settings.longest_interval)
        claim = _Slot(time.time() + interval, interval)
        with store.transaction():
            if (_SLOTS.get(store, name) or _Slot()) != seen:
                return None  # Another process is making it.
            _SLOTS.put(store, name, claim)
        try:
            if look():
                _SLOTS.put(store, name, _Slot(time.time() + settings.interval, settings.interval))
        except StoreError:
            raise
        except MendloopError as error:
            if isinstance(error, ThrottledError):
                _SLOTS.put(store, name, _Slot(time.time() + error.retry_after, interval, throttled=True))
            return f"{name.partition(' ')[2]}: {error}"
        return None
