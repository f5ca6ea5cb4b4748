"""The one poller: each repository in turn, less often while nothing changes."""

import time
from collections.abc import Iterable, Mapping

from mendloop.kernel.errors import MendloopError, StoreError, ThrottledError
from mendloop.kernel.progress import Progress
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.runner import awaited, sweep
from mendloop.runner.candidates import Candidates
from mendloop.runner.settings import RunSettings

# In the store, so that a run from cron obeys what the one before it was told.
_QUIET_UNTIL = Records("quiet_until", float)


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
        self._next: dict[str, tuple[float, float]] = {}
        self._awaited_at = 0.0

    def poke(self, slug: str) -> None:
        """Look at this repository at the next chance."""
        self._next.pop(slug.lower(), None)

    def poll(self) -> list[str]:
        """Poll the repositories that are due, and return a sentence for each that failed."""
        failures = []
        if self._only is None and self._awaited_at <= time.monotonic():
            self._awaited_at = time.monotonic() + self._settings.longest_interval
            awaited.look(self._store)
        for slug in self._due():
            interval = self._next.get(slug, (0, 0))[1]
            self._next[slug] = mark = (time.monotonic(), interval)
            try:
                changed = self._poll(slug)
            except StoreError:
                raise
            except MendloopError as error:
                failures.append(f"{slug}: {error}")
                changed = False
                if isinstance(error, ThrottledError):
                    _QUIET_UNTIL.put(self._store, slug, time.time() + error.retry_after)
            settings = self._settings
            interval = settings.interval if changed or not interval else min(interval * 1.5, settings.longest_interval)
            if self._next.get(slug) is mark:  # else it was poked meanwhile
                self._next[slug] = (time.monotonic() + interval, interval)
        return failures

    def _due(self) -> Iterable[str]:
        for slug in dict.fromkeys([*sweep.repositories(self._store), *self._candidates]):
            due = self._next.get(slug, (0, 0))[0] <= time.monotonic() and not self._progress.stopped()
            if due and (_QUIET_UNTIL.get(self._store, slug) or 0) <= time.time():
                yield slug

    def _poll(self, slug: str) -> bool:
        news = 0
        for repo, followed in sweep.followed(self._store, slug).items():
            if watched := [case for case in followed if self._only in (None, case.id)]:
                news += sweep.sweep(self._store, repo, watched, self._only)
        if slug in self._candidates:
            news += self._candidates[slug].take(self._progress)
        return news > 0
