"""Running the sides of a proof at the same time, where the cores and the sandbox allow."""

import os
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from mendloop.kernel.progress import Progress
from mendloop.proof.results import Request, Run
from mendloop.proof.setup.model import Dependencies, SetupContext
from mendloop.proof.shell import Shell
from mendloop.proof.workspace import TestWorkspace

_MOST_LANES = 4


class Lanes(Progress):
    """Use it in a `with` block, which stops the runs that nobody has waited for."""

    def __init__(self, project: SetupContext, dependencies_for: Callable[[str], Dependencies]) -> None:
        """`dependencies_for` takes the name of a side."""
        self._project = project
        self._dependencies_for = dependencies_for
        self._progress = project.shell.progress
        self._closing = threading.Event()
        self._free: queue.SimpleQueue[TestWorkspace] = queue.SimpleQueue()
        self._started: defaultdict[Request, list[Future[Run]]] = defaultdict(list)
        self._cleanup = ExitStack()
        # A compiler uses every core by itself, and a second workspace would build everything again.
        is_parallel = project.shell.sandbox.keeps_children_apart() and not project.dependencies.keeps_builds
        self._count = min(os.cpu_count() or 1, _MOST_LANES) if is_parallel else 1

    def __enter__(self) -> "Lanes":
        project = self._project
        shell = Shell(project.shell.mirror, project.shell.sandbox, project.shell.folder, self)
        for _ in range(self._count):
            workspace = TestWorkspace(shell, project.base.id, project.command, project.dependencies)
            self._free.put(self._cleanup.enter_context(workspace))
        self._pool = ThreadPoolExecutor(self._count)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)
        self._cleanup.close()

    def start(self, request: Request, timeout: float, times: int = 1) -> None:
        """Begin runs that will probably be asked for, until so many are under way. With one lane, do nothing."""
        while self._count > 1 and len(self._started[request]) < times:
            self._started[request].append(self._pool.submit(self._run, request, timeout))

    def run(self, request: Request, timeout: float) -> Run:
        if self._started[request]:
            return self._started[request].pop(0).result()
        return self._pool.submit(self._run, request, timeout).result()

    def tick(self, activity: str) -> None:
        self._progress.tick(activity)

    def stopped(self) -> bool:
        return self._closing.is_set() or self._progress.stopped()

    def _run(self, request: Request, timeout: float) -> Run:
        workspace = self._free.get()
        try:
            return workspace.run(request, timeout, self._dependencies_for(request.side))
        finally:
            self._free.put(workspace)
