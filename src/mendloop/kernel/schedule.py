"""Whether an agent should work now, and on what. Asking writes nothing."""

import time
from typing import Literal

from msgspec import Struct

from mendloop.kernel import goals, pause, quota, todos
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.kernel.todos import Todo


class Advice(Struct, frozen=True):
    decision: Literal["run", "wait", "repair", "skip"]
    reason: str
    todo: Todo | None = None


def should_run(store: Store, goal_id: str, agent: str) -> Advice:
    goal = goals.find(store, goal_id)
    if goal is None or goal.status == "done":
        return Advice("skip", "The goal is done." if goal else "There is no such goal yet.")
    if paused := pause.reason(store, goal.id):
        return Advice("wait", paused)
    if question := todos.first(store, "goal = ? AND blocks = ?", goal.id, agent):
        return Advice("wait", "A person must do this first.", question)
    advice = _work(store, goal.id, agent)
    if advice is None:
        return _idle(store, goal.id)
    budget = Settings.load(store.home, goal.repo).section("budget", quota.BudgetSettings)
    limit = quota.exhausted_today(store, goal.id, budget)
    return Advice("wait", limit.sentence, advice.todo) if limit else advice


def _work(store: Store, goal: str, agent: str) -> Advice | None:
    """Choose a todo: the agent's own, else one whose lease has lapsed, else the most urgent that is free."""
    held_by = "goal = ? AND runnable = 1 AND claimed_by = ? ORDER BY priority, position"
    if own := todos.first(store, held_by, goal, agent):
        return Advice("run", "You have claimed this todo.", own)
    lapsed = "goal = ? AND runnable = 1 AND lease_until <= ? ORDER BY lease_until"
    if dropped := todos.first(store, lapsed, goal, time.time()):
        return Advice("repair", "Another agent's lease has lapsed; take over, and check what it left.", dropped)
    if free := todos.first(store, held_by, goal, ""):
        return Advice("run", "This is the most urgent todo that is free.", free)
    return None


def _idle(store: Store, goal: str) -> Advice:
    todo = next(iter(todos.listing(store, goal, limit=1)), None)
    if todo is None:
        return Advice("skip", "No todo is left.")
    if todo.status == "waiting":
        why = "waits for a merge"
    elif todo.status == "blocked":
        why = "is blocked"
    elif todo.role == "user":
        why = "is for a person"
    else:
        why = "is a monitor" if todo.kind == todos.MONITOR else "is claimed by another agent"
    return Advice("wait", f"Nothing can run now: the most urgent todo {why}.", todo)
