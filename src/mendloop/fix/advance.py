"""Taking steps until a case has to wait. Waiting and locking happen here, never in a step."""

from collections.abc import Callable, Collection

from mendloop.agents.base import Role
from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.fix import steps, turns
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
    for_host: Collection[Role] = (),
    may_take: Callable[[Case], bool] = lambda case: True,
) -> Case:
    """Step a case for as long as it can go on and `may_take` agrees. Raises `BusyError` if another process has it.

    Turns in the roles `for_host` are handed out but not run.
    """
    with locks.alone(store, case_id):
        case = cases.load(store, case_id)
        while case.awaits not in ("nothing", "caller") and may_take(case):
            progress.check()
            try:
                case = steps.step(store, case_id, progress, stages)
                if case.awaits == "turn" and not is_for_host(case, for_host) and may_take(case):
                    case = steps.attempt(store, case, progress, turns.perform)
            except StaleError:
                case = cases.load(store, case_id)
                continue
            if case.awaits != "step":
                break
        return case


def is_for_host(case: Case, roles: Collection[Role] = ()) -> bool:
    """Whether the pending turn is a host agent's to take. A host that has reserved a case never reviews its own fix."""
    return case.attempt.turn is not None and (
        case.attempt.turn.role in roles or (case.held_by_host and case.attempt.turn.role == "fix")
    )
