"""What a driver does for Lark besides sending messages: drain each goal's inbox and keep its kanban current."""

import time
from collections.abc import Callable

from mendloop.kernel import clock, goals, pause
from mendloop.kernel.errors import MendloopError, StoreError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.lark import kanban
from mendloop.lark.api import configured
from mendloop.lark.feedback import Inbox
from mendloop.lark.local import database

_KANBAN_SECONDS = 60
_RETRY_SECONDS = 300

_DUE = Records("job_due", float)
"""When each job is next due. It is stored, so that a series of short commands keeps to one schedule."""


def run_due_jobs(store: Store) -> None:
    """Run the jobs that are due; call it as often as you like. One goal's error stops no other, and is raised last."""
    active = [goal.id for goal in goals.listing(store) if not pause.reason(store, goal.id)]
    failures = [failure for goal in active for failure in _attend(store, goal) if failure]
    if failures:
        raise failures[0]


def make_all_due(store: Store) -> None:
    schedule = database(store.home)
    for name in _DUE.all(schedule):
        _DUE.delete(schedule, name)


def after_step(store: Store, goal: str | None) -> list[str]:
    """Update the kanban after a step command, which has no driver to do it. Return any warning for its caller."""
    try:
        if goal:
            kanban.keep_current(store, goal)
    except MendloopError as error:
        return [f"The Lark kanban is not current: {error}"]
    return []


def _attend(store: Store, goal: str) -> list[MendloopError | None]:
    poll_seconds = configured(store.home).poll_minutes * 60
    return [
        _run_if_due(store, f"{goal} history", poll_seconds, lambda: Inbox(store, goal).catch_up()),
        _run_if_due(store, f"{goal} feedback", 0, lambda: Inbox(store, goal).act()),
        _run_if_due(store, f"{goal} kanban", _KANBAN_SECONDS, lambda: kanban.keep_current(store, goal)),
    ]


def _run_if_due(store: Store, name: str, interval: float, job: Callable[[], None]) -> MendloopError | None:
    schedule = database(store.home)
    if not clock.is_over(_DUE.get(schedule, name) or 0, max(interval, _RETRY_SECONDS)):
        return None
    try:
        job()
    except StoreError:
        raise
    except MendloopError as error:
        _DUE.put(schedule, name, time.time() + _RETRY_SECONDS)
        return error
    if interval:
        _DUE.put(schedule, name, time.time() + interval)
    return None
