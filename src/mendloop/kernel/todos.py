"""Units of work for agents and people, and what each waits for. `claims` says who may change one."""

import binascii
import os
import re
import time
from typing import Any, Literal

import msgspec

from mendloop.kernel import events, goals, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store

Role = Literal["agent", "user"]
Ending = Literal["done", "superseded", "cancelled"]

LEASE_SECONDS = 3600
MONITOR = "monitor"
GAP = "capability_gap"


class Todo(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    goal: str
    text: str
    kind: str = "task"
    role: Role = "agent"
    status: Literal["open", "waiting", "blocked"] | Ending = "open"
    priority: int = 2
    """0 comes first."""
    subject: str | None = None
    """The case for which mendloop itself keeps this todo."""
    claimed_by: str | None = None
    lease_until: float | None = None
    fence: int = 0
    """Grows whenever the todo changes hands, so that an earlier holder can be told from the present one."""
    resume_when: str | None = None
    blocker: str | None = None
    blocks: str | None = None
    """The agent that must wait until a person has done this."""
    note: str | None = None
    successor: str | None = None
    supersedes: str | None = None
    gap: str | None = None
    """The todo that first recorded this capability gap."""
    created_at: float = 0
    updated_at: float = 0

    @property
    def live(self) -> bool:
        return self.status in ("open", "waiting", "blocked")


def add(
    store: Store,
    goal: str,
    text: str,
    *,
    key: str | None = None,
    kind: str = "task",
    role: Role = "agent",
    subject: str | None = None,
    priority: int = 2,
    resume_when: str | None = None,
    claimed_by: str | None = None,
    blocks: str | None = None,
    by: str | None = None,
    supersedes: Todo | None = None,
) -> Todo:
    """Add a todo, and its goal if need be. The same key, or with no key the same unfinished work, is added once."""
    if blocks and role != "user":
        raise UsageError("Only a person's todo can block an agent; add `--role user`.")
    with store.transaction():
        if key and (known := first(store, "key = ?", key)):
            return known
        owner = goals.ensure(store, goal)
        todo_id = f"t-{os.urandom(6).hex()}"
        kind = words.name(kind, "A todo's kind", 64).replace("-", "_")
        todo = Todo(
            id=todo_id,
            goal=owner.id,
            text=words.text(text, "The todo's text"),
            kind=kind,
            role=role,
            priority=priority,
            subject=subject,
            resume_when=_condition(owner, resume_when) if resume_when is not None else None,
            blocks=goals.register_agent(store, goal, blocks) if blocks else None,
            supersedes=supersedes.id if supersedes else None,
            gap=((supersedes and supersedes.gap) or todo_id) if kind == GAP else None,
            created_at=time.time(),
        )
        if not key and (twin := _twin(store, todo)):
            return twin
        lease = new_lease(store, todo, claimed_by) if claimed_by else {}
        todo = save(store, todo, "todo_added", by, key=key, status=resting_status(store, todo), **lease)
        note_gap(store, todo, "gap_found")
        return todo


def finish(store: Store, key: str, status: Ending = "done") -> None:
    """End the todo that mendloop added under this key, whoever holds it."""
    with store.transaction():
        todo = first(store, "key = ?", key)
        if todo and todo.live:
            end(store, todo, status)


def announce_merge(store: Store, goal: str, repo: str, number: int) -> bool:
    """Wake the todos, of any goal, that wait for this merge. Return whether the merge was unknown before."""
    pull = f"{repo.lower()}#{number}"
    with store.transaction():
        if not events.record(store, goals.name(goal), pull, "pr_merged", key=f"pr_merged:{pull}"):
            return False
        for todo in select(store, "waits_for = ?", f"pr_merged:{pull}"):
            save(store, todo, "todo_woken", status="open")
        return True


def get(store: Store, todo_id: str) -> Todo:
    todo_id = words.name(todo_id, "A todo's id", 64)
    if todo := first(store, "id = ?", todo_id):
        return todo
    raise UsageError(f"There is no todo `{todo_id}`; `mendloop todo list` shows those that exist.")


def listing(store: Store, goal: str | None = None, *, finished: bool = False, limit: int = 1_000_000) -> list[Todo]:
    """List unfinished todos, the most urgent first; then, if asked for, the finished ones."""
    where, parameters = ("", ()) if goal is None else ("goal = ? AND", (goals.name(goal),))
    sql = f"{where} live = ? ORDER BY priority, position LIMIT ?"
    found = select(store, sql, *parameters, 1, limit)
    return found + (select(store, sql, *parameters, 0, limit - len(found)) if finished else [])


def select(store: Store, where: str, *parameters: Any) -> list[Todo]:
    rows = store.rows(f"SELECT data FROM todos WHERE {where}", *parameters)
    return [msgspec.json.decode(data, type=Todo) for (data,) in rows]


def first(store: Store, where: str, *parameters: Any) -> Todo | None:
    return next(iter(select(store, f"{where} LIMIT 1", *parameters)), None)


def save(store: Store, todo: Todo, event: str, by: str | None = None, *, key: str | None = None, **fields: Any) -> Todo:
    """Save a todo and its event together, in the caller's transaction. Every change of a todo goes through here."""
    todo = msgspec.structs.replace(todo, updated_at=time.time(), **fields)
    changing = {
        "status": todo.status,
        "live": int(todo.live),
        "runnable": int(todo.status == "open" and todo.role == "agent" and todo.kind != MONITOR),
        "claimed_by": todo.claimed_by or "",
        "lease_until": todo.lease_until,
        "waits_for": todo.resume_when if todo.status == "waiting" else None,
        "blocks": todo.blocks if todo.status in ("open", "blocked") else None,
        "data": msgspec.json.encode(todo).decode(),
    }
    sql = f"""INSERT INTO todos (id, key, goal, subject, checksum, priority, {", ".join(changing)})
              VALUES (?, ?, ?, ?, ?, ?{", ?" * len(changing)})
              ON CONFLICT (id) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in changing)}"""
    store.execute(sql, todo.id, key, todo.goal, todo.subject, _checksum(todo), todo.priority, *changing.values())
    facts = {"todo": todo.id, "by": by, "claimed_by": todo.claimed_by, "fence": todo.fence, "successor": todo.successor}
    events.record(store, todo.goal, todo.subject or todo.id, event, None, **facts)
    return todo


def end(store: Store, todo: Todo, status: Ending, by: str | None = None, **fields: Any) -> Todo:
    todo = save(store, todo, f"todo_{status}", by, status=status, lease_until=None, blocker=None, **fields)
    if status == "done":
        note_gap(store, todo, "gap_fixed")
    return todo


def new_lease(store: Store, todo: Todo, agent: str, seconds: float = LEASE_SECONDS) -> dict[str, Any]:
    """Return the fields to set when a todo passes to this agent."""
    holder = goals.register_agent(store, todo.goal, agent)
    return {"claimed_by": holder, "lease_until": time.time() + seconds, "fence": todo.fence + 1}


def resting_status(store: Store, todo: Todo) -> Literal["open", "waiting"]:
    """Return the status of an unfinished todo that has no blocker."""
    return "waiting" if todo.resume_when and not events.happened(store, todo.resume_when) else "open"


def note_gap(store: Store, todo: Todo, moment: str) -> bool:
    """Record, once, that a capability gap was found, fixed or verified."""
    if not todo.gap:
        return False
    key = f"{moment}:{todo.gap}"
    return events.record(store, todo.goal, todo.subject or todo.id, moment, key, gap=todo.gap, todo=todo.id)


def _twin(store: Store, todo: Todo) -> Todo | None:
    alike = select(store, "goal = ? AND checksum = ? AND live = 1", todo.goal, _checksum(todo))
    return next((other for other in alike if _work(other) == _work(todo) and other.id != todo.supersedes), None)


def _work(todo: Todo) -> tuple[str | None, ...]:
    return todo.text, todo.kind, todo.role, todo.subject, todo.resume_when, todo.blocks


def _checksum(todo: Todo) -> int:
    """Return a checksum that narrows the search for a twin. It need not be a digest, whose import is slow."""
    return binascii.crc32(msgspec.json.encode(_work(todo)))


def _condition(goal: goals.Goal, given: str) -> str:
    """Return the key of the event that `resume_when` names."""
    match = re.fullmatch(rf"pr_merged:\s*({goals.REPO})?#0*([1-9][0-9]{{0,17}})", words.name(given, "A condition", 180))
    if not match:
        raise UsageError("A todo can resume when `pr_merged:#123` or `pr_merged:owner/repo#123`; use one of these.")
    repo, number = match.groups()
    if not repo and (not goal.repo or goal.other_repos):
        has = "several repositories" if goal.repo else "no repository"
        raise UsageError(f"#{number} is ambiguous, as goal {goal.id} has {has}; write `pr_merged:owner/repo#{number}`.")
    return f"pr_merged:{repo or goal.repo}#{number}"
