"""Which cases can take a step now."""

import time
from collections.abc import Callable

from mendloop.cases import store as cases
from mendloop.cases.model import LONGEST_WAIT, Case
from mendloop.fix import decisions
from mendloop.fix.advance import is_for_host
from mendloop.kernel import clock, gates, pause
from mendloop.kernel.errors import DamagedRecordError
from mendloop.kernel.store import Store


def due(store: Store, eager: bool = False, on_damage: Callable[[DamagedRecordError], None] | None = None) -> list[Case]:
    """List the cases that are due: those with a pull request first, then the oldest. `eager` cuts back-offs short."""
    now = time.time()
    # The last two are waits that a wrong clock has set, as in `Case.seconds_left`.
    over = "wake_at IS NULL OR wake_at <= ? OR wake_at > ? OR updated_at > ?"
    bounds = (now, now + LONGEST_WAIT + clock.SLACK_SECONDS, now + clock.SLACK_SECONDS)
    where = f"""driver = 'fix' AND paused = 0 AND awaits IN ('step', 'turn', 'retry', 'time', 'forge', 'gate')
                AND ({over} {"OR awaits IN ('retry', 'gate')" if eager else ""})"""
    found = {case.id: case for case in cases.select(store, where, *bounds, on_damage=on_damage)}
    for gate in gates.waiting(store):
        if decisions.is_granted(store, gate):
            granted = cases.select(store, "key = ? AND driver = 'fix'", gate.subject.lower(), on_damage=on_damage)
            found |= {case.id: case for case in granted}
    paused_goals = {goal for goal in {case.goal for case in found.values()} if pause.reason(store, goal)}
    running = [case for case in found.values() if not case.paused and case.goal not in paused_goals]
    ours = [case for case in running if not (case.awaits == "turn" and is_for_host(case))]
    return sorted(ours, key=lambda case: (case.pull is None, case.created_at))
