"""What is too slow to work out for every page: it is made in the background and kept while it is current."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent import futures
from typing import Any, TypeVar

T = TypeVar("T")

_KEPT = 24
_LASTS = 60  # seconds, for what changes without a new version: the month, or a forge that is back
_PATIENCE = 0.06  # seconds for which a newer answer is awaited, if there is an older one to show


class _Entry:
    version: Hashable = None
    made_at = 0.0
    making: "futures.Future[Any] | None" = None
    last: "futures.Future[Any] | None" = None


class Memo:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, version: Hashable, make: Callable[[], T], *, wait: float | None = None) -> T:
        """Return the newest answer that there is. Raise `TimeoutError` if the first one takes longer than `wait`."""
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _Entry())
            if len(self._entries) > _KEPT:
                del self._entries[next(iter(self._entries))]
            outdated = entry.version != version or time.monotonic() - entry.made_at > _LASTS
            if entry.making is None or (entry.making.done() and outdated):
                entry.last = entry.making
                entry.making = _in_background(make)
                entry.version = version
                entry.made_at = time.monotonic()
            making = entry.making
            last = entry.last
        futures.wait([making], _PATIENCE if last else wait)
        answer: T = (last if last and not making.done() else making).result(0)
        return answer


def _in_background(make: Callable[[], T]) -> "futures.Future[T]":
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(make())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # A pool's threads would hold up Ctrl-C.
    return future
