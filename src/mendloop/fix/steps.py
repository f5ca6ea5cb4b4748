"""`step`: load a case, do one thing, commit. Every driver advances a case through here."""

from collections.abc import Callable, Mapping

from mendloop.fix import (
    cases,
    closeout,
    control,
    discovery,
    gating,
    intake,
    monitor,
    proving,
    publishing,
    replies,
    routes,
    turns,
)
from mendloop.fix.model import Case
from mendloop.fix.work import NoSandboxError, Work
from mendloop.kernel import errors
from mendloop.kernel.door import LeakError
from mendloop.kernel.grants import GrantMissingError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

Stages = Mapping[str, Callable[[Work], None]]

STAGES: Stages = {
    "intake": intake.take_in,
    "baseline": proving.run_baseline,
    "planning": turns.stage("plan", routes.after_plan),
    "fixing": closeout.unless_ended(turns.stage("fix", routes.after_fix)),
    "proving": proving.prove,
    "reviewing": turns.stage("review", proving.after_review),
    "publishing": publishing.publish,
    "commenting": publishing.comment,
    "answering": replies.answer,
    "promoting": discovery.promote,
    "monitoring": monitor.look,
}

# Seconds to wait after the first and the second error in a row. The third asks a person.
BACK_OFF = (2, 600)


def step(store: Store, case_id: str, progress: Progress, stages: Stages = STAGES) -> Case:
    """Take the next step and return the case, whose `awaits` says what it needs now.

    An error is raised only after the case has stored when to try again.
    """
    case = cases.load(store, case_id)
    if case.finished:
        return case
    return attempt(store, case, progress, gating.attend if case.gate else stages[case.stage])


def attempt(store: Store, case: Case, progress: Progress, act: Callable[[Work], None]) -> Case:
    control.check_running(store, case)
    work = Work(store, case, control.Watchful(progress, store, case))
    try:
        act(work)
    except (errors.StaleError, errors.StoreError, errors.InterruptedWorkError):
        raise
    except (errors.MendloopError, OSError) as error:
        # What the step had half decided is dropped: the failure is recorded on the case as it was loaded.
        work = Work(store, cases.load(store, case.id), work.progress)
        cases.check_current(store, case)
        _recover(work, error)
        if work.commit().awaits == "retry" or work.case.gate == case.gate is not None:
            raise
    else:
        if case.awaits != "turn":  # Handing a turn out proves nothing about being able to run it.
            case.errors = 0
        work.commit()
    gating.announce(work)
    return work.case


def _recover(work: Work, error: Exception) -> None:
    case = work.case
    if case.gate:  # It only looked for an answer, and goes on waiting.
        work.wait("gate", case.detail, BACK_OFF[-1])
    elif isinstance(error, GrantMissingError):
        work.ask(
            "grant", f"May mendloop use the grant {' and '.join(error.scopes)} for {case.id}?", scopes=error.scopes
        )
    elif isinstance(error, NoSandboxError):
        work.ask("sandbox", gating.UNSANDBOXED.format(problem=error), scopes=("unsandboxed",))
    elif isinstance(error, LeakError):
        work.ask("leak", f"{error} An answer sends it back to the agent.", approvable=False)
    elif isinstance(error, errors.ThrottledError):
        work.wait("time", str(error), error.retry_after)
    elif case.errors < len(BACK_OFF):
        work.wait("retry", str(error), BACK_OFF[case.errors])
        work.note("error", stage=case.stage, type=type(error).__name__)
        case.errors += 1
    else:
        work.ask("errors", f"{work.owner}, this failed three times in a row: {error} Approve to try again.")
