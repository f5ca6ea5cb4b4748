"""The commands on what maintainers prefer."""

from typing import get_args

import click
import msgspec

from mendloop.cases.model import OWN_AGENT
from mendloop.cli.goal_support import chosen_goal, fields_text, goal_options
from mendloop.cli.output import Answer, Command
from mendloop.kernel.store import Store
from mendloop.memory import preferences
from mendloop.memory.signals import Surface

reward_memory = click.Group("reward-memory", help="Preferences that are learned from maintainers. Off by default.")


@reward_memory.command("experiment-status", cls=Command)
@goal_options
@click.option("--agent-id", metavar="ID", help="Say whether it is on for this agent.")
def experiment_status(goal_id: str | None, project: str | None, agent_id: str | None) -> Answer:
    """Show for which agents and surfaces it is on."""
    store = Store.open()
    goal = chosen_goal(store, goal_id, project).id
    found = preferences.experiment(store, goal)
    enabled = preferences.config_for(store, goal, agent_id) if agent_id else found
    data: dict[str, object] = {"goal": goal, "enabled": bool(enabled)}
    if found:
        data |= {"agents": found.agents, "surfaces": [route.surface_id for route in found.config.surfaces]}
        data |= msgspec.structs.asdict(found.config.automation)
    return Answer(data, fields_text(data))


@reward_memory.command(cls=Command)
@goal_options
def off(goal_id: str | None, project: str | None) -> Answer:
    """Switch it off for a goal. What was learned is kept."""
    store = Store.open()
    goal = chosen_goal(store, goal_id, project).id
    preferences.switch_off(store, goal)
    return Answer({"goal": goal, "enabled": False}, f"Reward memory is off for {goal}.")


@reward_memory.command(cls=Command)
@goal_options
def forget(goal_id: str | None, project: str | None) -> Answer:
    """Drop the preferences that were learned for a goal."""
    store = Store.open()
    goal = chosen_goal(store, goal_id, project).id
    preferences.forget(store, goal)
    return Answer({"goal": goal}, f"Only the stated preferences are left for {goal}.")


semantic_preference = click.Group("semantic-preference", help="How maintainers like to be written to, and when.")


@semantic_preference.command(cls=Command)
@goal_options
@click.option("--agent-id", metavar="ID", default=OWN_AGENT, show_default=True, help="The agent that asks.")
@click.option("--surface", type=click.Choice(get_args(Surface)), default="issue_fix.pr_description", show_default=True)
@click.option("--config", metavar="JSON", help="Which surfaces are on, in place of the agent's switch.")
@click.option("--context", multiple=True, metavar="KEY=VALUE", help="`repository=owner/repo` names the goal.")
@click.option("--execute", is_flag=True, expose_value=False, help="Has no effect: this command only reads.")
def recall(
    goal_id: str | None,
    project: str | None,
    agent_id: str,
    surface: Surface,
    config: str | None,
    context: tuple[str, ...],
) -> Answer:
    """Show the preference for one surface, and its receipt. Nothing is written."""
    if not all("=" in pair for pair in context):
        raise click.UsageError("--context takes KEY=VALUE, as in repository=owner/repo.")
    store = Store.open()
    repository = dict(pair.split("=", 1) for pair in context).get("repository")
    goal = chosen_goal(store, goal_id or repository, project).id
    if config:
        found = preferences.recall_by_file(store, goal, agent_id, surface, config)
    else:
        found = preferences.recall(store, goal, agent_id, surface)
    shown = {"status": found.status} | msgspec.to_builtins(found.preference or {}) | {"receipt": found.receipt}
    if found.preference and (window := found.preference.window):
        shown["window"] = f"{window.start}-{window.end} {window.timezone or 'local time'}"
    return Answer(found, fields_text(shown))
