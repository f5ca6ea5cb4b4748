"""`mendloop semantic-preference`: what maintainers prefer, for an agent that writes to them."""

from typing import get_args

import click
import msgspec

from mendloop.cli.output import Answer, Command
from mendloop.cli.work import chosen_goal, fields_text, goal_options
from mendloop.kernel.store import Store
from mendloop.memory import preferences
from mendloop.memory.signals import Surface

command = click.Group("semantic-preference", help="How maintainers like to be written to, and when.")


@command.command(cls=Command)
@goal_options
@click.option("--agent-id", metavar="ID", default="mendloop", show_default=True, help="The agent that asks.")
@click.option("--surface", type=click.Choice(get_args(Surface)), default="issue_fix.pr_description", show_default=True)
def recall(goal_id: str | None, project: str | None, agent_id: str, surface: Surface) -> Answer:
    """Show the preference for one surface, and its receipt. Nothing is written."""
    store = Store.open()
    found = preferences.recall(store, chosen_goal(store, goal_id, project).id, agent_id, surface)
    shown = {"status": found.status} | msgspec.to_builtins(found.preference or {}) | {"receipt": found.receipt}
    if found.preference and (window := found.preference.window):
        shown["window"] = f"{window.start}-{window.end} {window.timezone or 'local time'}"
    return Answer(found, fields_text(shown))
