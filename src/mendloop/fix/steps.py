"""`step`: load a case, do one thing, commit. Every driver advances a case through here."""

import traceback
from collections.abc import Callable, Mapping

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.cases.stages import StageName
from mendloop.fix import (
    availability,
    closeout,
    control,
    decisions,
    discovery,
    intake,
    monitor,
    proving,
    publishing,
    recovery,
    remedies,
    replies,
    routes,
    setting_up,
    turns,
)
from mendloop.fix.step_context import StepContext
from mendloop.kernel import errors, files, gates, secrets
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

Stages = Mapping[StageName, Callable[[StepContext], None]]

STAGES: Stages = {
    "intake": intake.take_in,
    "baseline": remedies.on_newest_base(proving.run_baseline),
    "setting_up": setting_up.take_turn,
    "planning": remedies.on_newest_base(turns.stage("plan", routes.after_plan)),
    "fixing": closeout.unless_ended(remedies.on_newest_base(turns.stage("fix", routes.after_fix))),
    "proving": remedies.on_newest_base(proving.prove),
    "reviewing": turns.stage("review", proving.after_review),
    "publishing": publishing.publish,
    "commenting": publishing.comment,
    "answering": replies.answer,
    "promoting": discovery.promote,
    "monitoring": monitor.look,
}


def step(store: Store, case_id: str, progress: Progress, stages: Stages = STAGES) -> Case:
    """Take the next step and return the case, whose `awaits` says what it needs now.

    An error is raised only after the case has stored when to try again.
    """
    case = cases.load(store, case_id)
    if case.finished:
        return case
    if case.gate:
        return attempt(store, case, progress, lambda step: _attend(step, stages))
    return attempt(store, case, progress, stages[case.stage])


def attempt(store: Store, case: Case, progress: Progress, act: Callable[[StepContext], None]) -> Case:
    control.check_running(store, case)
    step = StepContext(store, case, control.StoppableProgress(progress, store, case))
    try:
        _act(step, act)
    except (errors.StaleError, errors.InterruptedWorkError):
        if cases.load(store, case.id).finished:  # Its agent may have written on after the cancellation.
            files.remove_tree(step.tree)
        raise
    except (errors.MendloopError, OSError) as error:
        freed = recovery.free_full_disk(step)
        if isinstance(error, errors.StoreError) and not (freed or isinstance(error, errors.DamagedRecordError)):
            raise
        # What the step had half decided is dropped: the failure is recorded on the case as it was loaded.
        step = StepContext(store, cases.load(store, case.id), step.progress)
        cases.check_current(store, case)
        if step.case.finished:
            raise
        still_an_error = recovery.recover(step, error)
        step.commit()
        if still_an_error:
            raise
    else:
        availability.note_success(step)
    decisions.announce(step)
    return step.case


def _attend(step: StepContext, stages: Stages) -> None:
    """Take a gate's step. Errors can end by themselves, so at their gate retry the stage, unless that costs a turn."""
    case = step.case
    gate_id = str(step.case.gate)
    decisions.attend(step)
    unanswered = case.gate == gate_id and case.awaits == "gate"
    if unanswered and case.attempt.turn is None and gates.get(step.store, gate_id).kind == "errors":
        decisions.leave(step)
        stages[case.stage](step)


def _act(step: StepContext, act: Callable[[StepContext], None]) -> None:
    try:
        act(step)
        if step.case.awaits != "turn":  # Handing a turn out proves nothing about being able to run it.
            step.case.errors = step.case.throttles = 0
        step.commit()
    except (errors.MendloopError, OSError):
        raise
    except Exception as error:  # A bug counts as any other error, so that it too ends at a gate.
        log = step.folder / "fault.log"
        log.write_text(secrets.redact(traceback.format_exc()), encoding="utf-8", errors="replace")
        raise errors.MendloopError(
            f"mendloop met a fault of its own ({type(error).__name__}); please report it with {log}."
        ) from error
