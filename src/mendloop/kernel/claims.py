"""What an agent or a person does with a todo. A claim is a lease, and nobody acts under another's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from mendloop.kernel import goals, todos, words
from mendloop.kernel.errors import StaleError, UsageError
from mendloop.kernel.store import Store
from mendloop.kernel.todos import Ending, Todo


class Actor(msgspec.Struct, frozen=True):
    agent: str = goals.ANONYMOUS
    fence: int | None = None
    """The number that its claim returned. It also tells apart two processes that share an id."""


def claim(store: Store, todo_id: str, actor: Actor, seconds: float = todos.LEASE_SECONDS) -> Todo:
    """Take a todo that is free or whose lease has lapsed, or renew one's own lease."""
    with _acting(store, todo_id, actor, take_over=True) as (todo, agent):
        if todo.status != "open":
            raise UsageError(f"Todo {todo.id} is {todo.status}; `mendloop todo show {todo.id}` says why.")
        left = (todo.lease_until or 0) - time.time()
        if left <= 0:
            return todos.save(store, todo, "todo_claimed", agent, **todos.new_lease(store, todo, agent, seconds))
        if agent == goals.ANONYMOUS and actor.fence is None:
            raise StaleError(f"Todo {todo.id} is claimed already; take another, or renew with `--fence`.")
        if left > seconds * 0.9:
            return todo
        return todos.save(store, todo, "todo_renewed", agent, lease_until=time.time() + seconds)


def release(store: Store, todo_id: str, actor: Actor) -> Todo:
    with _acting(store, todo_id, actor, take_over=True) as (todo, agent):
        if not todo.claimed_by:
            return todo
        return todos.save(store, todo, "todo_released", agent, claimed_by=None, lease_until=None)


def hand_off(store: Store, todo_id: str, actor: Actor, to: str, note: str | None = None) -> Todo:
    with store.transaction():
        todo = todos.get(store, todo_id)
        arrived = todo.claimed_by == goals.agent_name(to) and (todo.lease_until or 0) > time.time()
        if arrived and _note(todo, note) == todo.note:
            return todo
        with _acting(store, todo_id, actor) as (todo, agent):
            lease = todos.new_lease(store, todo, to)
            return todos.save(store, todo, "todo_handed_off", agent, note=_note(todo, note), **lease)


def block(store: Store, todo_id: str, actor: Actor, reason: str) -> Todo:
    reason = words.text(reason, "The reason")
    with _acting(store, todo_id, actor) as (todo, agent):
        if todo.blocker == reason:
            return todo
        # Whoever removes the obstacle unblocks it, so the claim is given up.
        free = {"claimed_by": None, "lease_until": None}
        return todos.save(store, todo, "todo_blocked", agent, status="blocked", blocker=reason, **free)


def unblock(store: Store, todo_id: str, actor: Actor) -> Todo:
    with _acting(store, todo_id, actor) as (todo, agent):
        if todo.status != "blocked":
            return todo
        return todos.save(store, todo, "todo_unblocked", agent, status=todos.resting_status(store, todo), blocker=None)


def complete(store: Store, todo_id: str, actor: Actor, note: str | None = None, successor: str | None = None) -> Todo:
    with _acting(store, todo_id, actor, ending="done") as (todo, agent):
        if not todo.live:
            return _ended(store, todo, successor, note)
        todo = todos.end(store, todo, "done", agent, note=_note(todo, note))
        if successor is None:
            return todo
        following = todos.add(store, todo.goal, successor, priority=todo.priority, by=agent)
        return todos.save(store, todo, "todo_succeeded", agent, successor=following.id)


def cancel(store: Store, todo_id: str, actor: Actor, note: str | None = None) -> Todo:
    with _acting(store, todo_id, actor, ending="cancelled") as (todo, agent):
        if not todo.live:
            return _ended(store, todo, None, note)
        return todos.end(store, todo, "cancelled", agent, note=_note(todo, note))


def supersede(store: Store, todo_id: str, actor: Actor, text: str, priority: int | None = None) -> Todo:
    """End a todo in favour of a new one, which keeps its kind, role, holder and what it waits for."""
    with _acting(store, todo_id, actor, ending="superseded") as (todo, agent):
        if not todo.live:
            return _ended(store, todo, text)
        kept = {
            name: getattr(todo, name) for name in ("kind", "role", "subject", "resume_when", "claimed_by", "blocks")
        }
        priority = todo.priority if priority is None else priority
        new = todos.add(store, todo.goal, text, priority=priority, by=agent, supersedes=todo, **kept)
        return todos.end(store, todo, "superseded", agent, successor=new.id)


def verify_gap(store: Store, todo_id: str, note: str) -> Todo:
    """Record that the fix of a capability gap has worked in real use."""
    with store.transaction():
        todo = todos.get(store, todo_id)
        if not todo.gap or todo.status != "done":
            raise UsageError(f"Only a completed todo of kind {todos.GAP} can be verified; check {todo.id}.")
        if not todos.note_gap(store, todo, "gap_verified") and _note(todo, note) == todo.note:
            return todo
        return todos.save(store, todo, "todo_noted", note=_note(todo, note))


@contextmanager
def _acting(
    store: Store, todo_id: str, actor: Actor, *, take_over: bool = False, ending: Ending | None = None
) -> Iterator[tuple[Todo, str]]:
    """Open a transaction on a todo. Raise unless this actor may change it, or it has come to `ending` already."""
    with store.transaction():
        todo = todos.get(store, todo_id)
        agent = goals.register_agent(store, todo.goal, actor.agent)
        if actor.fence not in (None, todo.fence):
            raise StaleError(f"Fence {actor.fence} of todo {todo.id} is stale, so nothing changed; claim it again.")
        if not todo.live and todo.status != ending:
            raise UsageError(f"Todo {todo.id} is already {todo.status}; `mendloop todo list` shows what is left.")
        lapsed = todo.live and (todo.lease_until or 0) <= time.time()
        if todo.claimed_by not in (None, agent) and not (lapsed and take_over):
            remedy = "its lease has lapsed, so claim or release it first" if lapsed else "take another"
            raise StaleError(f"Todo {todo.id} is claimed by {todo.claimed_by}; {remedy}.")
        yield todo, agent


def _ended(store: Store, todo: Todo, successor: str | None, note: str | None = None) -> Todo:
    """Return an ended todo for a repeated ending. Raise if that brings a new successor or note, which would be lost."""
    recorded = todos.get(store, todo.successor).text if todo.successor else None
    if _note(todo, note) != todo.note or (successor is not None and words.text(successor, "The text") != recorded):
        raise UsageError(f"Todo {todo.id} is already {todo.status}; put anything new in `mendloop todo add`.")
    return todo


def _note(todo: Todo, note: str | None) -> str | None:
    return todo.note if note is None else words.text(note, "The note")
