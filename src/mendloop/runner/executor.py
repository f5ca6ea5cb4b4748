"""Who takes the steps that are due: the threads of this process, or the workers of several machines."""

from collections.abc import Callable, Sequence
from typing import Protocol

from mendloop.cases.model import Case, Options
from mendloop.cases.stages import STAGES
from mendloop.fix import open_case
from mendloop.fix.advance import advance
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

Ending = Case | Exception
FORESEEN = (MendloopError, OSError)
# Reads and writes on the forge have threads of their own, so that a long turn delays none.
QUICK_LANES = 4


class Executor(Protocol):
    @property
    def busy(self) -> bool: ...

    def offer(self, due: Sequence[Case]) -> None:
        """Start as many of these cases as the limits allow."""

    def collect(self) -> dict[str, Ending]:
        """Return the cases or errors with which work has ended here since the last call."""

    def close(self) -> None: ...


def kind_of(case: Case) -> str:
    """Return the kind of a case's next step: `agent`, `proof`, or `poll` for all that is quick."""
    only_listens = case.gate and not case.errors  # At the gate of its errors, the step itself is tried again.
    return "poll" if only_listens else STAGES[case.stage].queue


def is_heavy(case: Case) -> bool:
    return kind_of(case) != "poll"


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, FORESEEN) else f"A fault in mendloop ({error!r}); please report it."


def work_on(store: Store, case: Case, options: Options, progress: Progress, may_take: Callable[[Case], bool]) -> Ending:
    try:
        if is_heavy(case):
            open_case.lend_options(store, case.id, options)
        return advance(store, case.id, progress, may_take=may_take)
    except Exception as error:  # One case's trouble must not end the others' work.
        return error
