"""The executor of several machines: Procrastinate's workers on the store's PostgreSQL.

A job only says "step this case". Cases say what is due, so a lost job is simply made again.
"""

import asyncio
import contextlib
import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Sequence

import procrastinate
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from mendloop.agents import registry
from mendloop.agents.settings import AgentSettings
from mendloop.cases import store as cases
from mendloop.cases.model import Case, Options
from mendloop.cases.stages import STAGES
from mendloop.fix.step_context import StepContext
from mendloop.kernel import locks
from mendloop.kernel.errors import MendloopError, StoreError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.runner.executor import QUICK_LANES, Ending, is_heavy, kind_of, work_on
from mendloop.runner.settings import RunSettings

_TASK = "mendloop.step"
_LOOP = asyncio.SelectorEventLoop


class Cluster:
    busy = False
    """Always False: the jobs are shared by all machines, so nobody waits for them to end."""

    def __init__(
        self, store: Store, settings: RunSettings, options: Options, progress: Progress, news: threading.Event
    ) -> None:
        self._store = store
        self._settings = settings
        self._options = options
        self._progress = progress
        self._news = news
        self._ended: queue.SimpleQueue[tuple[str, Ending]] = queue.SimpleQueue()
        self._done_here: dict[int | None, Job] = {}
        # A lost database or a job that was taken away is expected here, and is told in a sentence of our own.
        for name in ("procrastinate", "psycopg", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=store.url, min_size=1))
        self._app.open()
        with store.transaction():
            if not store.value("SELECT to_regclass('procrastinate_jobs')"):
                self._app.schema_manager.apply_schema()
        wanted = settings.queues or self._queues_here()
        shares = (
            ([name for name in wanted if name == "poll"], QUICK_LANES),
            ([name for name in wanted if name != "poll"], settings.workers),
        )
        self._threads = [threading.Thread(target=self._serve, args=share) for share in shares if share[0]]
        for thread in self._threads:
            thread.start()

    def offer(self, due: Sequence[Case]) -> None:
        try:
            self._defer(due)
        except ConnectorException as error:
            raise StoreError(f"The queue is out of reach ({error}); check the PostgreSQL server.") from None

    def collect(self) -> dict[str, Ending]:
        return dict(self._ended.get() for _ in range(self._ended.qsize()))

    def close(self) -> None:
        for thread in self._threads:
            thread.join()
        self._app.close()

    def _defer(self, due: Sequence[Case]) -> None:
        jobs = self._store.rows("SELECT lock, queue_name FROM procrastinate_jobs WHERE status IN ('todo', 'doing')")
        queued = {case_id for case_id, _ in jobs}
        heavy = Counter(case_id.partition("#")[0] for case_id, name in jobs if name != "poll")
        # Each machine is two of Procrastinate's workers: one for quick work, one for the rest.
        machines = max((self._store.value("SELECT COUNT(*) FROM procrastinate_workers") + 1) // 2, 1)
        for case in (case for case in due if case.id not in queued):
            repository = case.id.partition("#")[0]
            if is_heavy(case) and heavy[repository] >= self._settings.per_repository * machines:
                continue
            heavy[repository] += is_heavy(case)
            job = self._app.configure_task(_TASK, queue=self._queue(case), lock=case.id, queueing_lock=case.id)
            with contextlib.suppress(AlreadyEnqueued):
                job.defer(case_id=case.id)

    def _queue(self, case: Case) -> str:
        """Name a case's queue: `poll`, `proof`, or one for each agent, so a turn goes to a machine that has it."""
        if kind_of(case) != "agent":
            return kind_of(case)
        try:
            agents = StepContext(self._store, case, Progress()).settings.section("agent", AgentSettings)
        except MendloopError:
            return "agent"  # Its step will say what is wrong.
        name = (getattr(agents, STAGES[case.stage].agent_setting) or "").strip().lower()
        return f"agent-{name}" if name in registry.PROGRAMS else "agent"

    def _queues_here(self) -> list[str]:
        installed = [name for name, program in registry.PROGRAMS.items() if program(AgentSettings()).locate()]
        return ["poll", "proof", "agent", *(f"agent-{name}" for name in installed)]

    async def _reap(self, manager: JobManager) -> None:
        """Take away the jobs of workers that fell silent. Their cases are still due, so the jobs are made again."""
        for job in await manager.get_stalled_jobs(seconds_since_heartbeat=self._settings.lease):
            await asyncio.to_thread(self._fence_out, job)
            with contextlib.suppress(ConnectorException):  # Another machine may have been quicker.
                await manager.finish_job(job, Status.FAILED, delete_job=True)

    async def _acknowledge(self, manager: JobManager) -> None:
        """Mark our finished jobs done. Procrastinate tries only once, and a job left unmarked would block its case."""
        for job in list(self._done_here.values()):
            if await asyncio.to_thread(self._is_under_way, job):
                await manager.finish_job(job, Status.SUCCEEDED, delete_job=True)
            self._done_here.pop(job.id, None)

    def _fence_out(self, job: Job) -> None:
        """Take a case from a silent worker. One that was only frozen will find its case changed, and stop."""
        store = self._store
        case_id = str(job.lock)
        with contextlib.suppress(StoreError), store.transaction():
            if self._is_under_way(job):
                locks.evict(store, case_id)
                cases.save(store, cases.load(store, case_id))
                self._progress.say(f"{case_id}: its worker fell silent, so another takes it")

    def _is_under_way(self, job: Job) -> bool:
        return bool(self._store.rows("SELECT 1 FROM procrastinate_jobs WHERE id = ? AND status = 'doing'", job.id))

    def _serve(self, queues: list[str], concurrency: int) -> None:
        """Run a worker, and start a new one when the database restarts or the worker has been taken for dead."""
        while not self._progress.stopped():
            # psycopg cannot use Windows' default kind of loop.
            with contextlib.suppress(ConnectorException, OSError), asyncio.Runner(loop_factory=_LOOP) as runner:
                runner.run(self._work(queues, concurrency))
            time.sleep(0.5)

    async def _work(self, queues: list[str], concurrency: int) -> None:
        connector = procrastinate.PsycopgConnector(conninfo=self._store.url, min_size=1, max_size=3)
        app = procrastinate.App(connector=connector)
        lease = self._settings.lease
        app.task(name=_TASK, pass_context=True)(self._step)
        async with app.open_async():
            worker = asyncio.create_task(
                app.run_worker_async(
                    queues=queues,
                    concurrency=concurrency,
                    install_signal_handlers=False,
                    delete_jobs="always",
                    fetch_job_polling_interval=1,
                    update_heartbeat_interval=lease / 4,
                    stalled_worker_timeout=lease,
                )
            )
            reap_at = time.monotonic() + lease  # After an outage, the others need time to send a heartbeat.
            while not (worker.done() or self._progress.stopped()):
                await asyncio.wait([worker], timeout=0.3)
                if time.monotonic() > reap_at:
                    reap_at = time.monotonic() + lease / 2
                    with contextlib.suppress(ConnectorException, StoreError):
                        await self._reap(app.job_manager)
                        await self._acknowledge(app.job_manager)
            worker.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await worker

    def _step(self, context: procrastinate.JobContext, case_id: str) -> None:
        store = self._store
        job = context.job

        def may_take(case: Case) -> bool:
            return self._is_under_way(job) and self._queue(case) == job.queue and _is_due(case)

        try:
            case = cases.load(store, case_id)
            self._ended.put((case_id, work_on(store, case, self._options, self._progress, may_take)))
        finally:
            self._done_here[job.id] = job
        threading.Timer(0.05, self._news.set).start()  # once the job is gone, so that the next can be made


def _is_due(case: Case) -> bool:
    """Whether a case's wait is over. A job can be older than the wait that its case has since stored."""
    return case.awaits not in ("retry", "time") or not case.seconds_left
