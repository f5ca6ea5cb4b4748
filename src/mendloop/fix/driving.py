"""Taking steps until a case has to wait. Waiting and locking happen here, never in a step."""

import time
from collections.abc import Callable

from mendloop.fix import cases, steps, turns
from mendloop.fix.model import Case
from mendloop.kernel import locks
from mendloop.kernel.errors import StaleError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store


def advance(
    store: Store,
    case_id: str,
    progress: Progress,
    *,
    stages: steps.Stages = steps.STAGES,
    start_agents: bool = True,
    may_take: Callable[[Case], bool] = lambda case: True,
) -> Case:
    """Step a case for as long as it can go on and `may_take` agrees. Raises `BusyError` if another process has it."""
    with locks.hold(store.home, case_id.lower(), wait=False):
        case = cases.load(store, case_id)
        while not case.finished and may_take(case):
            progress.check()
            try:
                case = steps.step(store, case_id, progress, stages)
                if case.awaits == "turn" and start_agents and case.host_until < time.time() and may_take(case):
                    case = steps.attempt(store, case, progress, turns.perform)
            except StaleError:
                case = cases.load(store, case_id)
                continue
            if case.awaits != "step":
                break
        return case
