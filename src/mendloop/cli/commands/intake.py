"""The step commands that come before a fix."""

from pathlib import Path

import click

from mendloop.cli.goal_support import chosen_goal, goal_options
from mendloop.cli.output import Answer, Command, bundle
from mendloop.cli.step_support import Where, context_options, step_answer, where_options
from mendloop.kernel.store import Store
from mendloop.stepwise import plan, promotion
from mendloop.stepwise.context import ContextFlags


@click.command(cls=Command)
@where_options
@context_options
@bundle(
    "given",
    plan.PlanFlags,
    click.option("--fetch-candidate-evidence", "--fetch-metadata", "fetch", is_flag=True, help="Ask the forge."),
    click.option("--metadata-json", metavar="JSON", help="The issue's state, title and labels."),
    click.option("--candidate-preflight-json", metavar="JSON", help="Your own search for other work on it."),
    click.option("--candidate-resolution-json", metavar="JSON", help="Your outcome for each that is pending."),
    click.option("--validation-label", metavar="TEXT", help="How the fix will be validated."),
)
def workflow_plan(where: Where, given: plan.PlanFlags, sources: ContextFlags) -> Answer:
    """Look whether an issue may be fixed, and what its way to a PR needs."""
    store = Store.open()
    return step_answer(plan.plan(store, where.issue(store, sources.repo_path), given, sources))


@click.command(cls=Command)
@where_options
@click.option("--metadata-json", metavar="JSON", help="The issue's state, title and labels.")
@click.option("--fetch-metadata", is_flag=True, expose_value=False, help="Ask the forge, as is done with no JSON.")
def preview(where: Where, metadata_json: str | None) -> Answer:
    """Show an issue's title, state and labels."""
    store = Store.open()
    return step_answer(plan.metadata(store, where.issue(store), metadata_json))


@click.command(cls=Command)
@goal_options
@click.option("--promotion-json", metavar="JSON", help="The defect. Without it, those that wait in the goal.")
@click.option("--execute", is_flag=True, help="Search, then publish under the grant `issue`. Without it, a preview.")
def promote(goal_id: str | None, project: str | None, promotion_json: str | None, execute: bool) -> Answer:
    """Turn a defect found along the way into exactly one public issue."""
    store = Store.open()
    if promotion_json is None:
        return step_answer(promotion.promote_waiting(store, chosen_goal(store, goal_id, project).id, execute))
    goal = None if goal_id is None else chosen_goal(store, goal_id, None).id
    return step_answer(promotion.promote(store, promotion_json, goal, Path(project or ".").expanduser(), execute))
