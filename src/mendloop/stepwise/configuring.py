"""Setting a goal up. Nothing here grants."""

from typing import Any

from msgspec import Struct

from mendloop.kernel import goals, words
from mendloop.kernel.store import Store
from mendloop.memory import preferences
from mendloop.notify import destinations
from mendloop.stepwise.target import StepResult

_SWITCHES = ("explore_graph", "explore_harness", "stage_capacity")


class GoalFlags(Struct, frozen=True, kw_only=True):
    """The flags that configure a goal. A setting whose flag is None stays as it is."""

    objective: str | None = None
    acceptance: str | None = None
    agent_id: tuple[str, ...] = ()
    explore_graph: bool | None = None
    explore_harness: bool | None = None
    stage_capacity: int | None = None
    reward_memory_config: str | None = None
    reward_memory_agent: tuple[str, ...] = ()
    issue_fix_reviewer_notification_config: str | None = None


class Configured(StepResult, kw_only=True):
    objective: str
    acceptance: str
    agents: tuple[str, ...]
    switches: dict[str, object]
    reward_memory_agents: tuple[str, ...]
    reviewer_notification: bool


def configure(store: Store, goal: str, repo: str | None, given: GoalFlags) -> Configured:
    """Apply the flags to a goal in one transaction: all of them, or none."""
    with store.transaction():
        before = _state(store, goal)
        goal = goals.ensure(store, goal, repo=repo).id
        goals.update(store, goal, **_chosen(given, "objective", "acceptance", *_SWITCHES))
        for agent in given.agent_id:
            goals.register_agent(store, goal, agent)
        if given.reward_memory_config or given.reward_memory_agent:
            preferences.configure(store, goal, given.reward_memory_config, given.reward_memory_agent)
        if given.issue_fix_reviewer_notification_config is not None:
            destinations.register(store, goal, given.issue_fix_reviewer_notification_config or None)
        now = goals.get(store, goal)
        experiment = preferences.experiment(store, goal)
        return Configured(
            goal=goal,
            objective=words.clip(now.objective, 200),
            acceptance=words.clip(now.acceptance, 200),
            agents=now.agents[-10:],
            switches={name: getattr(now, name) for name in _SWITCHES},
            reward_memory_agents=experiment.agents if experiment else (),
            reviewer_notification=destinations.registered(store, goal) is not None,
            changed=_state(store, goal) != before,
            next=words.command("quota", "should-run", "--goal-id", goal),
        )


def _chosen(given: GoalFlags, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(given, name)) is not None}


def _state(store: Store, goal: str) -> list[object]:
    return [read(store, goal) for read in (goals.find, preferences.experiment, destinations.registered)]
