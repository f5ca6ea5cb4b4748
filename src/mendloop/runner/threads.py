"""Working on cases in threads of this process. Quick looks have lanes of their own, so a long turn delays none."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from mendloop.fix import driving, opening
from mendloop.fix.model import Case, Options
from mendloop.kernel.errors import InterruptedWorkError, StoreError
from mendloop.kernel.locks import BusyError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.runner.due import is_heavy
from mendloop.runner.settings import RunSettings

_QUICK_LANES = 4


class Threads:
    def __init__(
        self, store: Store, settings: RunSettings, options: Options, progress: Progress, news: threading.Event
    ) -> None:
        self._store, self._options, self._progress, self._news = store, options, progress, news
        # By whether the work is heavy: how many in all, and how many for one repository.
        self._limits = {True: (settings.workers, settings.per_repository), False: (_QUICK_LANES, 1)}
        self._pool = ThreadPoolExecutor(settings.workers + _QUICK_LANES)
        self._running: dict[str, tuple[Case, Future[Case]]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def offer(self, due: Sequence[Case]) -> None:
        """Start as many of these as the limits allow."""
        lanes = Counter(lane for case, _ in self._running.values() for lane in _lanes(case))
        for case in due:
            limits = zip(_lanes(case), self._limits[is_heavy(case)], strict=True)
            if case.id not in self._running and all(lanes[lane] < limit for lane, limit in limits):
                lanes.update(_lanes(case))
                future = self._pool.submit(self._advance, case)
                self._running[case.id] = (case, future)
                future.add_done_callback(lambda _: self._news.set())

    def collect(self) -> dict[str, Case | Exception]:
        """What has ended since the last call."""
        ended: dict[str, Case | Exception] = {}
        for case_id, (_, future) in list(self._running.items()):
            if future.done():
                del self._running[case_id]
                error = future.exception()
                if isinstance(error, StoreError) or not isinstance(error, Exception | None):
                    raise error
                ended[case_id] = error or future.result()
        return ended

    def close(self) -> None:
        self._pool.shutdown()

    def _advance(self, case: Case) -> Case:
        heavy = is_heavy(case)
        if heavy:
            opening.lend_options(self._store, case.id, self._options)
        return driving.advance(self._store, case.id, self._progress, may_take=lambda now: heavy or not is_heavy(now))


def is_failure(ending: Case | Exception) -> bool:
    """Being paused, or finding that another process has the case, is no failure."""
    return isinstance(ending, Exception) and not isinstance(ending, InterruptedWorkError | BusyError)


def _lanes(case: Case) -> tuple[object, object]:
    return is_heavy(case), (is_heavy(case), case.repo)
