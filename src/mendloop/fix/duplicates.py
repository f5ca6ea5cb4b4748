"""Removing a comment that the forge stored late, after we had given it up for lost and sent it again."""

import contextlib

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.fix import feedback
from mendloop.fix.step_context import StepContext
from mendloop.kernel import clock, door
from mendloop.kernel.errors import PersonNeededError, RefusedError, StaleError, UnavailableError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

_WATCH_SECONDS = 3600


def remove_late_ones(store: Store) -> None:
    """Remove the duplicates of resent comments. This costs no request unless a write was repeated in the last hour."""
    for subject, repeated_at in door.REPEATED.all(store).items():
        case = cases.find(store, subject)
        try:
            with contextlib.suppress(RefusedError, PersonNeededError):
                if case and case.repo:
                    _remove(store, case)
        except (UnavailableError, StaleError):
            continue
        if clock.is_over(repeated_at + _WATCH_SECONDS, _WATCH_SECONDS):
            door.REPEATED.delete(store, subject)


def _remove(store: Store, case: Case) -> None:
    step = StepContext(store, case, Progress())
    ours = feedback.own_comments(store, case)
    removals = step.tracker.duplicates(case.number, ours)
    if case.pull:
        removals += step.forge.duplicates(case.pull.number, ours)
        removals += step.forge.duplicates(case.pull.number, ours, in_threads=True)
    for removal in removals:
        door.send(store, case.goal, case.id, removal)
