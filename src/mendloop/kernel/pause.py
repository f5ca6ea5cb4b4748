"""Whether work is paused: all of it (in the store, or by this machine's STOP file), or one goal's."""

from mendloop.kernel import goals
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

_SWITCHES = Records("switch", bool)


def turn_on(store: Store) -> None:
    _SWITCHES.put(store, "paused", True)


def turn_off(store: Store) -> None:
    _SWITCHES.delete(store, "paused")
    store.home.stop_file.unlink(missing_ok=True)


def reason(store: Store, goal_id: str | None = None) -> str | None:
    """Say why nothing may run, at all or for this goal, and what undoes that. Return None if work may go on."""
    if store.home.stop_file.exists():
        return "The STOP file holds all work; `mendloop resume` removes it."
    if _SWITCHES.get(store, "paused"):
        return "mendloop is paused; `mendloop resume` lets it go on."
    goal = goals.find(store, goal_id) if goal_id else None
    if goal and goal.status == "paused":
        return "The goal is paused; `mendloop goal update --status active` lets it go on."
    return None
