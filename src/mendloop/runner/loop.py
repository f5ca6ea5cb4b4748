"""The loop of `run`: poll, hand out what is due, send what is queued, sleep."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec import Struct

from mendloop.cases import store as cases
from mendloop.cases.model import Case, Options
from mendloop.forges import address, outages
from mendloop.kernel import pause
from mendloop.kernel.errors import DamagedStoreError, InterruptedWorkError, StoreError
from mendloop.kernel.locks import BusyError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.runner import due, webhooks
from mendloop.runner.candidates import Candidates
from mendloop.runner.executor import FORESEEN, Executor, describe, is_heavy
from mendloop.runner.poller import Poller
from mendloop.runner.settings import RunSettings
from mendloop.runner.threads import Threads

_TICK_SECONDS = 1.0
_JOB_SECONDS = 10.0
# A case that we could not work on is left alone this long, unless it has stored a wait of its own.
_REST_SECONDS = 2.0
_REST_AFTER_FAULT_SECONDS = 600.0


class Orders(Struct, frozen=True, kw_only=True):
    """What the command line adds to the settings."""

    repos: Sequence[str] = ()
    label: str | None = None
    options: Options = Options()
    allow: Sequence[str] = ()
    only: str | None = None
    """Follow this one case, until it ends or needs a person."""


class Runner(Progress):
    """The loop. It is its own `Progress`, so that a stop reaches every agent and test that it has started."""

    def __init__(self, store: Store, orders: Orders, progress: Progress, jobs: Sequence[Callable[[], object]] = ()):
        self._store = store
        self._orders = orders
        self._shown = progress
        self._jobs = jobs
        self._settings = settings = Settings.load(store.home).section("run", RunSettings)
        repos = [] if orders.only else [address.parse(url).repo for url in (*settings.repos, *orders.repos)]
        label = orders.label or settings.label
        candidates = {r.slug.lower(): Candidates(store, r, label, orders.options, orders.allow) for r in repos}
        self._stop = threading.Event()
        self._news = threading.Event()
        self._poller = Poller(store, settings, self, candidates, orders.only)
        self._executor: Executor = Threads(store, settings, orders.options, self, self._news)
        self._resting: dict[str, float] = {}
        self._jobs_at = 0.0
        self._job_thread = ThreadPoolExecutor(1)  # A chat service that hangs must not delay a poll.
        self._running_jobs: Future[None] | None = None
        self.failures: dict[str, None] = {}
        """The last few sentences of failure, as an ordered set."""
        self.advanced = 0

    def say(self, message: str) -> None:
        self._shown.say(message)

    def tick(self, activity: str) -> None:
        self._shown.tick(activity)

    def stopped(self) -> bool:
        return self._stop.is_set() or self._shown.stopped()

    def once(self) -> None:
        """Do all that is due, ignoring our own back-offs."""
        with self._winding_down():
            if pause.reason(self._store):
                return
            self._poll()
            pending = {case.id for case in self._due(eager=True)}
            while not self.stopped() and not pause.reason(self._store):
                pending -= self._collect(rest_for_ever=True)
                ready = self._due(eager=bool(pending))
                self._executor.offer([case for case in ready if case.id in pending or case.awaits in ("step", "turn")])
                if not self._executor.busy:
                    break
                self._sleep()
            self._run_jobs()

    def forever(self) -> None:
        store = self._store
        with self._winding_down(), webhooks.listening(self._settings, self._poke):
            if store.url and not self._orders.only:
                from mendloop.runner.cluster import Cluster

                self._executor = Cluster(store, self._settings, self._orders.options, self, self._news)
            while not self.stopped() and not self._has_arrived():
                try:
                    self.beat()
                except DamagedStoreError:
                    raise
                except StoreError as error:  # A server comes back, and a full disk can be freed.
                    self._fail(str(error))
                self._sleep()

    def beat(self) -> None:
        self._collect()
        if not pause.reason(self._store):
            self._poll()
            self._executor.offer(self._due())
            if time.monotonic() >= self._jobs_at and (self._running_jobs is None or self._running_jobs.done()):
                self._jobs_at = time.monotonic() + _JOB_SECONDS
                self._running_jobs = self._job_thread.submit(self._run_jobs)

    def _due(self, eager: bool = False) -> list[Case]:
        self._resting = {case_id: until for case_id, until in self._resting.items() if until > time.monotonic()}
        found = due.due(self._store, eager, on_damage=lambda error: self._fail(str(error)))
        down = outages.current(self._store)
        return [
            case
            for case in found
            if case.id not in self._resting and self._orders.only in (None, case.id) and not _held_up(case, down)
        ]

    def _poll(self) -> None:
        for sentence in self._poller.poll():
            self._fail(sentence)

    def _collect(self, rest_for_ever: bool = False) -> set[str]:
        ended = self._executor.collect()
        for case_id, ending in ended.items():
            if isinstance(ending, Case):
                self._report(ending)
                continue
            if isinstance(ending, DamagedStoreError):
                raise ending
            if not isinstance(ending, InterruptedWorkError | BusyError):
                self._fail(f"{case_id}: {describe(ending)}")
            rest = _REST_SECONDS if isinstance(ending, FORESEEN) else _REST_AFTER_FAULT_SECONDS
            self._resting[case_id] = math.inf if rest_for_ever else time.monotonic() + rest
        return set(ended)

    def _report(self, case: Case) -> None:
        self.advanced += 1
        if case.finished:
            self.say(f"{case.id}: {case.stage}. {case.detail}")
        elif case.gate and case.wake_at is None:
            self.say(f"{case.id}: gate {case.gate}: {case.detail}")
        elif case.repo and case.pull and 0 <= time.time() - case.pull.head_at < self._settings.interval:
            self._poller.poke(case.repo.slug)  # We have just pushed, so news is near.

    def _run_jobs(self) -> None:
        for job in self._jobs:
            try:
                job()
            except Exception as error:
                self._fail(describe(error))

    def _fail(self, sentence: str) -> None:
        if sentence not in self.failures:
            self.say(sentence)
        self.failures = dict.fromkeys([*list(self.failures)[-19:], sentence])

    def _has_arrived(self) -> bool:
        if self._orders.only is None or self._executor.busy:
            return False
        case = cases.load(self._store, self._orders.only)
        return case.finished or case.awaits == "gate"

    def _poke(self, slug: str) -> None:
        self._poller.poke(slug)
        self._news.set()

    def _sleep(self) -> None:
        self._news.wait(min(_TICK_SECONDS, self._settings.interval))
        self._news.clear()

    @contextlib.contextmanager
    def _winding_down(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._stop.set()
            self._executor.close()
            self._job_thread.shutdown()


def _held_up(case: Case, down: Collection[str]) -> bool:
    """Whether an outage blocks a case. Turns and proofs go on while a forge is down, unless they failed for it."""
    return case.repo is not None and case.repo.server in down and (case.awaits == "retry" or not is_heavy(case))
