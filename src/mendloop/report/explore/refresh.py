"""Bringing a goal's sinks up to its graph. A part counts as written only once it has been read back."""

import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from mendloop.kernel import clock, goals, secrets, todos, words
from mendloop.kernel.errors import MendloopError, PersonNeededError, StoreError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.report.explore.model import Graph
from mendloop.report.explore.publishers import Publisher, PublishersFor

_RETRY_SECONDS = 600


class Publication(Struct, kw_only=True):
    name: str
    status: Literal["unchanged", "written", "suppressed", "failed", "needs_person"] = "unchanged"
    written: list[str] = []
    pending: list[str] = []
    detail: str = ""


class Refreshed(Struct, kw_only=True):
    goal: str
    enabled: bool
    changed: bool = False
    digest: str | None = None
    stages: int = 0
    sinks: list[Publication] = []
    sinks_current: bool = False
    """Every sink is written and read back. Only then may anyone say that the outside shows the present state."""
    todo: str | None = None
    """The todo to publish the graph, which stays until the sinks are current."""


class _State(Struct, frozen=True):
    digest: str | None = None
    mark: str = ""
    todo: str | None = None
    at: float = 0


_STATES = Records("explore_state", _State)
_WRITTEN = Records("explore_written", dict[str, str])


def refresh(store: Store, goal: str, publishers_for: PublishersFor, *, suppress: bool = False) -> Refreshed:
    goal = goals.name(goal)
    if not goals.or_default(store, goal).explore_graph:
        _settle(store, goal, _State(), behind=False)
        return Refreshed(goal=goal, enabled=False)
    from mendloop.report.explore.graph import graph

    sinks = publishers_for(store, goal)
    mark = _mark(store, goal, sinks)
    drawn = graph(store, goal)
    synced = [_sync(store, drawn, publisher, suppress) for publisher in sinks]
    behind = any(publisher.pending for publisher in synced)
    before, todo = _settle(store, goal, _State(drawn.digest, mark), behind)
    return Refreshed(
        goal=goal,
        enabled=True,
        changed=before != drawn.digest,
        digest=drawn.digest,
        stages=len(drawn.stages),
        sinks=synced,
        sinks_current=not behind,
        todo=todo,
    )


def refresh_all(store: Store, publishers_for: PublishersFor) -> None:
    """Refresh the goals that are due, as a background job. A publisher that is behind is retried after a while."""
    for goal in goals.listing(store):
        if goal.status == "paused" or not goal.explore_graph:
            continue
        state = _STATES.get(store, goal.id) or _State()
        if state.todo:
            due = clock.is_over(state.at + _RETRY_SECONDS, _RETRY_SECONDS)
        else:
            due = state.mark != _mark(store, goal.id, publishers_for(store, goal.id))
        if due:
            refresh(store, goal.id, publishers_for)


def _mark(store: Store, goal: str, sinks: Sequence[Publisher]) -> str:
    from mendloop.report.explore.graph import mark

    return " ".join([mark(store, goal), *(publisher.name for publisher in sinks)])


def _sync(store: Store, drawn: Graph, publisher: Publisher, suppress: bool) -> Publication:
    key = f"{drawn.goal} {publisher.name}"
    wanted = publisher.digests(drawn)
    there = _WRITTEN.get(store, key) or {}
    result = Publication(
        name=publisher.name, pending=[part for part in {**wanted, **there} if wanted.get(part) != there.get(part)]
    )
    if result.pending:
        result.status = "suppressed" if suppress else "written"
    to_write = () if suppress else tuple(result.pending)
    for part in to_write:
        # A write that fails half-way leaves neither the old content nor the new.
        there[part] = "unknown"
        _WRITTEN.put(store, key, there, drawn.goal)
        try:
            publisher.write(drawn, part)
        except StoreError:
            raise
        except MendloopError as error:
            result.status = "needs_person" if isinstance(error, PersonNeededError) else "failed"
            result.detail = secrets.redact(str(error))
            if isinstance(error, PersonNeededError):  # Nothing was sent, and the next part may be fit to go.
                continue
            break
        del there[part]
        there |= {part: wanted[part]} if part in wanted else {}
        _WRITTEN.put(store, key, there, drawn.goal)
        result.pending.remove(part)
        result.written.append(part)
    return result


def _settle(store: Store, goal: str, now: _State, behind: bool) -> tuple[str | None, str | None]:
    """Keep exactly one todo while a publisher is behind. Return the earlier digest, and that todo."""
    with store.transaction():
        before = _STATES.get(store, goal) or _State()
        todo = None
        if behind:
            command = words.command("refresh-state", "--goal-id", goal)
            text = f"Publish the Explore graph once outside writes are allowed: {command}"
            todo = todos.add(store, goal, text, kind="sync").id
        elif before.todo and (left := todos.get(store, before.todo)).live:
            todos.end(store, left, "done" if now.digest else "cancelled")
        _STATES.put(store, goal, _State(now.digest, now.mark, todo, time.time() if todo else 0), goal)
        return before.digest, todo
