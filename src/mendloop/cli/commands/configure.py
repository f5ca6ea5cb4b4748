"""`configure-goal`."""

import click

from mendloop.cli.goal_support import chosen_goal, goal_options
from mendloop.cli.output import Answer, Command, bundle
from mendloop.cli.step_support import step_answer
from mendloop.kernel.store import Store
from mendloop.stepwise import configuring


@click.command(cls=Command)
@goal_options
@bundle(
    "given",
    configuring.GoalFlags,
    click.option("--objective", metavar="TEXT", help="What the goal is for."),
    click.option("--acceptance", metavar="TEXT", help="How to tell that it is reached."),
    click.option("--agent-id", multiple=True, metavar="AGENT", help="Register this agent. Repeatable."),
    click.option("--explore-graph/--no-explore-graph", default=None, help="Keep the progress graph."),
    click.option("--explore-harness/--no-explore-harness", default=None, help="Plan workers from it."),
    click.option("--stage-capacity", type=click.IntRange(10, 20), help="The most nodes in a stage of the graph."),
    click.option("--reward-memory-config", metavar="JSON", help="Which preferences are recalled and learned."),
    click.option("--reward-memory-agent", multiple=True, metavar="AGENT", help="For this agent. Repeatable."),
    click.option(
        "--issue-fix-reviewer-notification-config", metavar="JSON", help="Where to tell reviewers; '' for nowhere."
    ),
    click.option("--execute", is_flag=True, expose_value=False, help="Has no effect: nothing is written outside."),
)
def configure_goal(goal_id: str | None, project: str | None, given: configuring.GoalFlags) -> Answer:
    """Set a goal's objective, agents and switches. It never grants."""
    store = Store.open()
    chosen = chosen_goal(store, goal_id, project)
    return step_answer(configuring.configure(store, chosen.id, chosen.repo, given))
