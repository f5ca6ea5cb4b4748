"""`mendloop goal`: list, show and change goals."""

from typing import Any

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, fields_text, goal_options
from mendloop.cli.output import Answer, Command
from mendloop.kernel import goals, grants, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store

command = click.Group("goal", help="Standing objectives, each with its own todos, grants and quota.")


@command.command("list", cls=Command)
def list_goals() -> Answer:
    """List the goals."""
    found = goals.listing(Store.open())
    lines = [f"{goal.id}  {goal.status}  {words.clip(goal.objective, 80)}".rstrip() for goal in found]
    return Answer({"goals": found}, "\n".join(lines) or "There is no goal yet.")


@command.command(cls=Command)
@goal_options
def show(goal_id: str | None, project: str | None) -> Answer:
    """Show one goal."""
    store = Store.open()
    return _shown(store, goals.get(store, chosen_goal(store, goal_id, project).id))


@command.command(cls=Command)
@goal_options
@click.option("--objective", help="What the goal is for.")
@click.option("--acceptance", help="How to tell that it is reached.")
@click.option("--status", type=click.Choice(["active", "paused", "done"]), help="Only an active goal's todos run.")
@click.option("--next-action", help="What should happen next.")
@click.option("--repo", metavar="OWNER/NAME", help="The repository that a bare `#123` means.")
@click.option("--explore-graph/--no-explore-graph", default=None, help="Keep the progress graph.")
@click.option("--explore-harness/--no-explore-harness", default=None, help="Propose todos from it.")
@click.option("--stage-capacity", type=click.IntRange(10, 20), help="The most nodes in a stage of the graph.")
def update(goal_id: str | None, project: str | None, **options: Any) -> Answer:
    """Change a goal, creating it if need be."""
    fields = {name: value for name, value in options.items() if value is not None}
    if not fields:
        raise UsageError("Nothing to change was given; see `mendloop goal update --help`.")
    store = Store.open()
    chosen = chosen_goal(store, goal_id, project)
    with store.transaction():
        goals.ensure(store, chosen.id, repo=chosen.repo)
        return _shown(store, goals.update(store, chosen.id, **fields))


def _shown(store: Store, goal: goals.Goal) -> Answer:
    data = msgspec.structs.asdict(goal) | {"grants": grants.listing(store).get(goal.id, [])}
    return Answer(data, fields_text(data))
