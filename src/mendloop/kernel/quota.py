"""Budgets of turns, time, tokens and money, for each case and for each goal's day."""

import time
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from mendloop.kernel import events, goals
from mendloop.kernel.records import Records
from mendloop.kernel.settings import Section
from mendloop.kernel.store import Store

Period = Literal["case", "day"]
N = TypeVar("N", int, float)

_DAY = 86400
# The last turn that was spent before a person allowed one more budget. Counting starts again after it.
_FRESH_STARTS = Records("budget_start", int)


class BudgetSettings(Section, frozen=True):
    case_turns: Annotated[int, Meta(ge=1, description="Agent turns for one case.")] = 20
    case_seconds: Annotated[float, Meta(gt=0, description="Seconds of agent time for one case.")] = 4 * 3600
    case_tokens: Annotated[int, Meta(ge=1, description="Tokens for one case.")] = 50_000_000
    case_cost: Annotated[float, Meta(gt=0, description="US dollars for one case.")] = 20
    day_turns: Annotated[int, Meta(ge=1, description="Agent turns for one goal in a UTC day.")] = 200
    day_seconds: Annotated[float, Meta(gt=0, description="Seconds of agent time for one goal in a UTC day.")] = _DAY
    day_tokens: Annotated[int, Meta(ge=1, description="Tokens for one goal in a UTC day.")] = 250_000_000
    day_cost: Annotated[float, Meta(gt=0, description="US dollars for one goal in a UTC day.")] = 100


class Spent(Struct, frozen=True):
    turns: int
    seconds: float
    tokens: int | None
    """None, like the cost, where no turn reported it."""
    cost: float | None


class Limit(Struct, frozen=True):
    period: Period
    sentence: str


def spend(
    store: Store, goal: str, subject: str, key: str, *, seconds: float, tokens: int | None, cost: float | None
) -> None:
    """Count one turn, once for each key."""
    tokens = _plausible(tokens)
    cost = _plausible(cost)
    sql = """INSERT INTO spending (key, goal, subject, at, seconds, tokens, cost) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING"""
    goal = goals.name(goal)
    with store.transaction():
        if store.execute(sql, f"{subject} {key}", goal, subject, time.time(), max(seconds, 0), tokens, cost):
            events.record(store, goal, subject, "spent", seconds=seconds, tokens=tokens, cost=cost)


def spent(store: Store, subject: str) -> Spent:
    return _total(store, "subject = ?", subject)


def exhausted(store: Store, goal: str, subject: str, budget: BudgetSettings) -> Limit | None:
    """Return the limit that forbids another turn, if any."""
    return _reached(store, "case", subject, budget) or exhausted_today(store, goal, budget)


def exhausted_today(store: Store, goal: str, budget: BudgetSettings) -> Limit | None:
    return _reached(store, "day", goals.name(goal), budget)


def extend(store: Store, goal: str, subject: str, limit: Limit) -> None:
    """Allow one more whole budget of the limit's period, counted from now."""
    goal = goals.name(goal)
    column, holder = ("subject", subject) if limit.period == "case" else ("goal", goal)
    with store.transaction():
        last = store.value(f"SELECT MAX(position) FROM spending WHERE {column} = ?", holder) or 0
        if _FRESH_STARTS.put(store, f"{limit.period} {holder}", last, goal):
            events.record(store, goal, subject, "budget_extended", period=limit.period)


def remaining_cost(store: Store, goal: str, subject: str, budget: BudgetSettings) -> float:
    case = _counted(store, "case", subject)
    day = _counted(store, "day", goals.name(goal))
    return max(min(budget.case_cost - (case.cost or 0), budget.day_cost - (day.cost or 0)), 0.0)


def _plausible(reported: N | None) -> N | None:
    """Cap an agent's own figure, or drop it if negative. Nonsense must neither refund a budget nor overflow a sum."""
    return min(reported, 10**12) if reported is not None and reported >= 0 else None


def _reached(store: Store, period: Period, holder: str, budget: BudgetSettings) -> Limit | None:
    used = _counted(store, period, holder)
    for measure in Spent.__struct_fields__:
        allowed = getattr(budget, f"{period}_{measure}")
        if (getattr(used, measure) or 0) >= allowed:
            amount = f"${allowed:,.2f}" if measure == "cost" else f"{allowed:,.0f} {measure}"
            whose = "This case's" if period == "case" else "Today's"
            return Limit(period, f"{whose} budget of {amount} is used up (`{period}_{measure}` under [budget]).")
    return None


def _counted(store: Store, period: Period, holder: str) -> Spent:
    start = _FRESH_STARTS.get(store, f"{period} {holder}") or 0
    if period == "case":
        return _total(store, "subject = ? AND position > ?", holder, start)
    return _total(store, "goal = ? AND at >= ? AND position > ?", holder, time.time() // _DAY * _DAY, start)


def _total(store: Store, where: str, *parameters: str | float) -> Spent:
    sql = f"SELECT COUNT(*), COALESCE(SUM(seconds), 0), SUM(tokens), SUM(cost) FROM spending WHERE {where}"
    return Spent(*store.rows(sql, *parameters)[0])
