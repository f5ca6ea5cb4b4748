"""Which cases can take a step now."""

import time

from mendloop.fix import cases, driving, gating
from mendloop.fix.model import Case
from mendloop.kernel import gates, goals
from mendloop.kernel.store import Store


def due(store: Store, eager: bool = False) -> list[Case]:
    """Those with a pull request first, then the oldest. `eager` cuts our own back-offs short."""
    now = time.time()
    where = f"""driver = 'fix' AND paused = 0 AND awaits IN ('step', 'turn', 'retry', 'time', 'forge', 'gate')
                AND (wake_at IS NULL OR wake_at <= ? {"OR awaits IN ('retry', 'gate')" if eager else ""})"""
    found = {case.id: case for case in cases.select(store, where, now)}
    for gate in gates.waiting(store):
        if gating.is_granted(store, gate) and (case := cases.find(store, gate.subject)) and case.driver == "fix":
            found[case.id] = case
    resting = {goal for goal in {case.goal for case in found.values()} if _is_paused(store, goal)}
    free = (
        c
        for c in found.values()
        if not (c.paused or c.goal in resting or (c.awaits == "turn" and driving.is_for_host(c)))
    )
    return sorted(free, key=lambda case: (case.pull is None, case.created_at))


def _is_paused(store: Store, goal_id: str) -> bool:
    goal = goals.find(store, goal_id)
    return goal is not None and goal.status == "paused"
