"""What follows a step that failed: a wait where time can mend it, and a gate where only a person can."""

import shutil

from mendloop.cases import events
from mendloop.cases.model import OWN_AGENT, Case
from mendloop.fix import availability, decisions
from mendloop.fix.step_context import StepContext
from mendloop.kernel import clock, files, gates
from mendloop.kernel.door import InFlightError, LeakError
from mendloop.kernel.errors import ThrottledError, UsageError
from mendloop.kernel.grants import GrantMissingError
from mendloop.verify.project import NoSandboxError

# Seconds to wait after the first and the second error in a row. The third asks a person.
BACK_OFF = (2, 600)
# Each time a forge says "later" the wait doubles, and after about two hours a person is asked.
MOST_THROTTLES = 14

_OUTAGE_SECONDS = 600  # unless the end of the outage is noticed sooner
_FULL_DISK_BYTES = 16 * 2**20
_GOES_ON = "It is tried again from time to time; approve to try now."


def recover(step: StepContext, error: Exception) -> bool:
    """Decide what the case waits for after an error, and return whether the error should still be raised."""
    case = step.case
    outage = case.repo is not None and availability.is_outage(step.store, case.repo, error)
    gate = gates.get(step.store, case.gate) if case.gate else None
    was_at_work = gate is None or gate.kind == "errors"
    if was_at_work and _ask_for_what_is_missing(step, error):
        return False
    needs_correction = isinstance(error, UsageError) and not outage
    if was_at_work and needs_correction and case.errors:  # Waiting longer cannot mend a wrong setting.
        step.ask("errors", f"{step.owner}, {error} {_offer(case)}")
        if gate:
            step.wait("gate", case.detail, decisions.patience(gate))
        return False
    if gate:  # It only looked for an answer or tried again, and goes on waiting.
        step.wait("gate", gate.question, max(decisions.patience(gate), getattr(error, "retry_after", 0)))
        return gate.kind != "errors"
    if isinstance(error, InFlightError):
        step.wait("retry", str(error), error.retry_after)
        return False
    if isinstance(error, ThrottledError) and not outage:
        _wait_as_told(step, error)
        return False
    if outage and case.errors:
        step.wait("retry", str(error), _OUTAGE_SECONDS)
        return True
    if case.errors < len(BACK_OFF):
        step.wait("retry", str(error), BACK_OFF[case.errors])
        step.note(events.Failed(stage=case.stage, type=type(error).__name__))
        case.errors = case.errors + 1
        case.setback = case.setback or "errors"
        return True
    step.ask("errors", f"{step.owner}, this failed three times in a row: {error} {_offer(case)}")
    return False


def free_full_disk(step: StepContext) -> bool:
    """Remove our turn's work tree if the disk is full, so that the failure can be recorded. Return whether it did."""
    case = step.case
    if (
        not (case.attempt.turn and case.agent_id == OWN_AGENT)
        or shutil.disk_usage(step.home.root).free > _FULL_DISK_BYTES
    ):
        return False
    files.remove_tree(step.tree)
    return True


def _offer(case: Case) -> str:
    return "Approve to try again." if case.attempt.turn else _GOES_ON


def _ask_for_what_is_missing(step: StepContext, error: Exception) -> bool:
    if isinstance(error, GrantMissingError):
        scopes = " and ".join(error.scopes)
        question = f"May mendloop use the grant {scopes} for {step.case.id}, until that case ends or starts over?"
        step.ask("grant", question, scopes=error.scopes)
    elif isinstance(error, NoSandboxError):
        step.ask("sandbox", decisions.UNSANDBOXED.format(problem=error), scopes=("unsandboxed",))
    elif isinstance(error, LeakError):
        step.ask("leak", f"{error} An answer sends it back to the agent.")
    return isinstance(error, GrantMissingError | NoSandboxError | LeakError)


def _wait_as_told(step: StepContext, error: ThrottledError) -> None:
    case = step.case
    case.throttles += 1
    if case.throttles > MOST_THROTTLES:
        step.ask("errors", f"{step.owner}, the forge keeps putting this off: {error} {_GOES_ON}")
    else:
        step.wait("time", str(error), max(error.retry_after, clock.back_off(case.throttles, first=0.25)))
