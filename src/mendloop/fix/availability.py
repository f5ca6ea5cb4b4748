"""Finding out whether a failure is the whole forge's, saying so once, and letting its cases go on when it ends."""

import contextlib
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from msgspec.structs import replace

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.fix.step_context import StepContext
from mendloop.forges import outages
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef
from mendloop.forges.outages import OUTAGES, Outage
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import (
    MaintenanceError,
    MendloopError,
    RefusedError,
    ThrottledError,
    UnavailableError,
    UsageError,
)
from mendloop.kernel.store import Store
from mendloop.kernel.words import one_line
from mendloop.notify import outbox
from mendloop.verify.project import user_settings

T = TypeVar("T")

# A forge that fails again this soon has not recovered, so nobody gets a second message.
_RELAPSE_SECONDS = 900


def is_outage(store: Store, repo: RepoRef, error: Exception) -> bool:
    """Whether this failure comes from an outage, which is recorded if it is new."""
    return _may_be_outage(error) and _probe(store, repo)


def unless_down(store: Store, repo: RepoRef, ask: Callable[[], T]) -> T | None:
    """Run `ask`, whose requests belong to no case. Return None if the forge is known to be down, or turns out to be."""
    if is_down(store, repo):
        return None
    try:
        return ask()
    except MendloopError as error:
        if is_outage(store, repo, error):
            return None
        raise


def is_down(store: Store, repo: RepoRef) -> bool:
    return repo.server in outages.current(store)


def recheck(store: Store, watched: Collection[str]) -> int:
    """Probe each forge that is down, and return how many are back. `watched` are the servers polled for new work."""
    back = 0
    for server, outage in outages.current(store).items():
        if server in watched or _open_cases(store, server):
            back += not _probe(store, outage.repo)
        else:
            _end(store, server)  # Nothing waits for it, and it may be gone for good.
    return back


def note_success(step: StepContext) -> None:
    """Probe a forge that is recorded as down if this step reached it, whichever driver took the step."""
    repo = step.case.repo
    if repo and step.reached_forge and is_down(step.store, repo):
        _probe(step.store, repo)


def _may_be_outage(error: Exception) -> bool:
    """Whether an error could come from an outage. A rate limit is none: it ends at a known time and needs no notice."""
    if isinstance(error, ThrottledError):
        return isinstance(error, MaintenanceError)
    return isinstance(error, UnavailableError | RefusedError)


def _probe(store: Store, repo: RepoRef) -> bool:
    try:
        connect(repo).ping()
    except MendloopError as error:
        if _may_be_outage(error):
            _begin(store, repo, one_line(str(error)))
        return is_down(store, repo)
    _end(store, repo.server)
    return False


def _begin(store: Store, repo: RepoRef, reason: str) -> None:
    with store.transaction():
        last = OUTAGES.get(store, repo.server)
        now = time.time()
        goes_on = last is not None and abs(now - (last.ended_at or now)) < _RELAPSE_SECONDS
        outage = Outage(repo=repo, reason=reason, since=last.since if last and goes_on else now)
        if last is None or last.ended_at is not None:
            _announce(store, outage)
        OUTAGES.put(store, repo.server, outage)


def _end(store: Store, server: str) -> None:
    if server not in outages.current(store):
        return
    with store.transaction():
        if outage := outages.current(store).get(server):
            OUTAGES.put(store, server, replace(outage, ended_at=time.time()))
            outbox.withdraw(store, _message_key(outage))
            for case in _open_cases(store, server):
                if case.awaits == "retry" or (case.gate and case.errors):
                    cases.wake(store, case)


def _announce(store: Store, outage: Outage) -> None:
    """Announce an outage through each goal that may notify. A shared sink gets one message, since the key is shared."""
    repo = outage.repo
    message = outbox.Message(_message_key(outage), f"mendloop cannot use {repo.server}", outage.sentence)
    name = goals.repository_name(store, repo.slug, repo.server, reserve=False).lower()
    holders = [(name, name, repo), *((case.goal, case.id, case.repo) for case in _open_cases(store, repo.server))]
    told = set()
    for goal, subject, its_repo in holders:
        if goal not in told and not grants.missing(store, goal, subject, ["notify"]):
            told.add(goal)
            with contextlib.suppress(UsageError):
                outbox.post(store, user_settings(store, its_repo), goal, subject, message)


def _open_cases(store: Store, server: str) -> list[Case]:
    found = cases.select(store, "awaits NOT IN ('nothing', 'caller')", on_damage=lambda error: None)
    return [case for case in found if case.repo and case.repo.server == server]


def _message_key(outage: Outage) -> str:
    return f"outage {outage.repo.server} {outage.since}"
