"""The executor of one machine: threads of this process."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from mendloop.cases.model import Case, Options
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.runner.executor import QUICK_LANES, Ending, is_heavy, work_on
from mendloop.runner.settings import RunSettings


class Threads:
    def __init__(
        self, store: Store, settings: RunSettings, options: Options, progress: Progress, news: threading.Event
    ) -> None:
        self._store = store
        self._options = options
        self._progress = progress
        self._news = news
        # By whether the work is heavy: how many in all, and how many for one repository.
        self._limits = {True: (settings.workers, settings.per_repository), False: (QUICK_LANES, 1)}
        self._pool = ThreadPoolExecutor(settings.workers + QUICK_LANES)
        self._running: dict[str, tuple[Case, Future[Ending]]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def offer(self, due: Sequence[Case]) -> None:
        lanes = Counter(lane for case, _ in self._running.values() for lane in _lanes(case))
        for case in due:
            limits = zip(_lanes(case), self._limits[is_heavy(case)], strict=True)
            if case.id not in self._running and all(lanes[lane] < limit for lane, limit in limits):
                lanes.update(_lanes(case))
                future = self._pool.submit(self._work_on, case)
                self._running[case.id] = (case, future)
                future.add_done_callback(lambda _: self._news.set())

    def collect(self) -> dict[str, Ending]:
        done = [case_id for case_id, (_, future) in self._running.items() if future.done()]
        return {case_id: self._running.pop(case_id)[1].result() for case_id in done}

    def close(self) -> None:
        self._pool.shutdown()

    def _work_on(self, case: Case) -> Ending:
        heavy = is_heavy(case)
        return work_on(self._store, case, self._options, self._progress, lambda now: heavy or not is_heavy(now))


def _lanes(case: Case) -> tuple[object, object]:
    return is_heavy(case), (is_heavy(case), case.repo)
