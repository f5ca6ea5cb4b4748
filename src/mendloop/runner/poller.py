"""The one poller. Its schedule is in the store, so that processes share the polls and all obey a forge's "wait"."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct

from mendloop.fix import availability
from mendloop.forges import outages
from mendloop.kernel import clock
from mendloop.kernel.errors import StoreError, ThrottledError
from mendloop.kernel.progress import Progress
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.runner import awaited, sweep
from mendloop.runner.candidates import Candidates
from mendloop.runner.executor import describe
from mendloop.runner.settings import RunSettings


class _Slot(Struct, frozen=True):
    at: float = 0
    interval: float = 0
    throttled: bool = False

    @property
    def is_over(self) -> bool:
        return clock.is_over(self.at, ThrottledError.LONGEST_WAIT if self.throttled else self.interval)


_SLOTS = Records("poll_slot", _Slot)
_KINDS = ("pulls", "issues")
_OUTAGES = "forges that are down"
_LONGEST_OUTAGE_POLL = 30


class Poller:
    def __init__(
        self,
        store: Store,
        settings: RunSettings,
        progress: Progress,
        candidates: Mapping[str, Candidates],
        only: str | None = None,
    ) -> None:
        """Set up the poller. `candidates` is by lower-case `owner/name`. With `only`, one case is followed."""
        self._store = store
        self._settings = settings
        self._progress = progress
        self._candidates = candidates
        self._only = only
        self._first = True
        self._failures: list[str] = []

    def poke(self, slug: str) -> None:
        """Have this repository polled at the next chance."""
        with self._store.transaction():
            for name in (f"{kind} {self._only or slug.lower()}" for kind in _KINDS):
                if (slot := _SLOTS.get(self._store, name)) and not slot.throttled:
                    _SLOTS.delete(self._store, name)

    def poll(self) -> list[str]:
        """Make the polls that are due, the first time all of them. Return a sentence for each failure."""
        self._failures = []
        for name, look in self._polls().items():
            if self._progress.stopped():
                break
            slot = _SLOTS.get(self._store, name) or _Slot()
            if slot.is_over or (self._first and not slot.throttled):
                self._make(name, slot, look)
            elif self._first:
                self._fail(name, f"The forge has asked us to stay away for {slot.at - time.time():.0f} s more.")
        self._first = False
        return self._failures + [outage.sentence for outage in outages.current(self._store).values()]

    def _polls(self) -> dict[str, Callable[[], int]]:
        """Return the polls by name. Each returns how many changes it found."""
        store = self._store
        polls: dict[str, Callable[[], int]] = {}
        if outages.current(store):
            watched = {candidates.repo.server for candidates in self._candidates.values()}
            polls[_OUTAGES] = partial(availability.recheck, store, watched)
        if self._only:
            return polls | {f"pulls {self._only}": partial(sweep.one_case, store, self._only)}
        for slug in sweep.repositories(store):
            polls[f"pulls {slug}"] = partial(sweep.repository, store, slug)
        for slug, candidates in self._candidates.items():
            polls[f"issues {slug}"] = partial(candidates.take, self._progress, self._fail_case)
        return polls | {"awaited pulls": partial(awaited.look, store)}

    def _make(self, name: str, seen: _Slot, look: Callable[[], int]) -> None:
        store = self._store
        settings = self._settings
        longest = (
            min(settings.longest_interval, _LONGEST_OUTAGE_POLL) if name == _OUTAGES else settings.longest_interval
        )
        interval = min(max(seen.interval * 1.5, settings.interval), longest)
        with store.transaction():
            if (_SLOTS.get(store, name) or _Slot()) != seen:
                return  # Another process is making it.
            _SLOTS.put(store, name, _Slot(time.time() + interval, interval))
        try:
            news = look()
        except StoreError:
            raise
        except Exception as error:  # One repository's trouble must not end the others' polls.
            if isinstance(error, ThrottledError):
                _SLOTS.put(store, name, _Slot(time.time() + error.retry_after, interval, throttled=True))
            self._fail(name, describe(error))
            return
        if name == _OUTAGES and news:
            self._look_everywhere()
        elif name == _OUTAGES:  # Waiting for a forge that hangs may have used the whole interval up.
            _SLOTS.put(store, name, _Slot(time.time() + interval, interval))
        elif news:
            _SLOTS.put(store, name, _Slot(time.time() + settings.interval, settings.interval))

    def _look_everywhere(self) -> None:
        """Make every poll due that is not throttled, since the intervals have grown during the outage."""
        for name, slot in _SLOTS.all(self._store).items():
            if not slot.throttled:
                _SLOTS.delete(self._store, name)

    def _fail(self, poll: str, sentence: str) -> None:
        self._failures.append(f"{poll.removeprefix('pulls ').removeprefix('issues ')}: {sentence}")

    def _fail_case(self, case_id: str, error: Exception) -> None:
        self._failures.append(f"{case_id}: {describe(error)}")
