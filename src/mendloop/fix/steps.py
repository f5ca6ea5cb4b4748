"""`step`: load a case, do one thing, commit. Every driver advances a case through here."""

import traceback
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
from mendloop.kernel import errors, secrets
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
# A forge that keeps saying "later" is given twice as long each time, and after about two hours a person is asked.
MOST_THROTTLES = 14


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
        _act(work, act)
    except (errors.StaleError, errors.InterruptedWorkError):
        raise
    except errors.StoreError:
        if cases.load(store, case.id).finished:  # What is missing may only have gone with a cancellation.
            cases.check_current(store, case)
        raise
    except (errors.MendloopError, OSError) as error:
        # What the step had half decided is dropped: the failure is recorded on the case as it was loaded.
        work = Work(store, cases.load(store, case.id), work.progress)
        cases.check_current(store, case)
        if work.case.finished:
            raise
        _recover(work, error)
        if work.commit().awaits == "retry" or work.case.gate == case.gate is not None:
            raise
    gating.announce(work)
    return work.case


def _act(work: Work, act: Callable[[Work], None]) -> None:
    try:
        act(work)
        if work.case.awaits != "turn":  # Handing a turn out proves nothing about being able to run it.
            work.case.errors = work.case.throttles = 0
        work.commit()
    except (errors.MendloopError, OSError):
        raise
    except Exception as error:  # It counts as any other error, so that it too ends at a person.
        log = work.folder / "fault.log"
        log.write_text(secrets.redact(traceback.format_exc()), encoding="utf-8", errors="replace")
        raise errors.MendloopError(
            f"mendloop met a fault of its own ({type(error).__name__}); please report it with {log}."
        ) from error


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
        case.throttles += 1
        if case.throttles > MOST_THROTTLES:
            work.ask("errors", f"{work.owner}, the forge keeps putting this off: {error} Approve to try again.")
        else:
            work.wait("time", str(error), max(error.retry_after, 2**case.throttles / 4))
    elif case.errors < len(BACK_OFF):
        work.wait("retry", str(error), BACK_OFF[case.errors])
        work.note("error", stage=case.stage, type=type(error).__name__)
        case.errors += 1
    else:
        work.ask("errors", f"{work.owner}, this failed three times in a row: {error} Approve to try again.")
