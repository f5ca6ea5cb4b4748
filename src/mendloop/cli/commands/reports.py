"""`feasibility` and `pr-lifecycle`. Agents call them often, so they load nothing else."""

import click

from mendloop.cli.output import Answer, Command, bundle
from mendloop.cli.step_support import Where, context_options, step_answer, where_options
from mendloop.kernel.store import Store
from mendloop.stepwise import feasibility, lifecycle
from mendloop.stepwise.context import ContextFlags


@click.command(cls=Command)
@where_options
@bundle(
    "given",
    feasibility.FeasibilityFlags,
    click.option(
        "--reproduction-status", required=True, type=click.Choice(["confirmed", "planned", "missing", "blocked"])
    ),
    click.option("--reproduction-label", metavar="TEXT", help="How it is reproduced."),
    click.option("--scope-class", required=True, type=click.Choice(["bounded", "uncertain", "oversized"])),
    click.option("--validation-label", metavar="TEXT", help="How the fix will be validated."),
    click.option("--comment-value", type=click.Choice(["none", "clarification", "diagnosis"]), default="none"),
)
@context_options
def choose_route(where: Where, given: feasibility.FeasibilityFlags, sources: ContextFlags) -> Answer:
    """Choose the issue's route: fix_pr, comment_only or triage_only."""
    store = Store.open()
    return step_answer(feasibility.choose(store, where.issue(store, sources.repo_path), given, sources))


@click.command(cls=Command)
@where_options
@click.option("--pr-ref", metavar="REF", help="The pull request, with --repo: `#2` or `pull_2`.")
@bundle(
    "given",
    lifecycle.LifecycleFlags,
    click.option("--metadata-json", metavar="JSON", help="As from `gh pr view --json`. Only `state` is needed."),
    click.option("--fetch-metadata", is_flag=True, help="Ask the forge, as is done when no JSON is given."),
    click.option("--maintainer-correction-json", metavar="JSON", help="What a maintainer has asked for."),
    click.option("--claimed-by", metavar="AGENT", help="Whose todo it becomes, or who waits for a person."),
    click.option("--execute-transition", is_flag=True, help="Add the todo that the decision calls for."),
)
def pr_lifecycle(where: Where, pr_ref: str | None, given: lifecycle.LifecycleFlags) -> Answer:
    """Decide what a pull request needs next."""
    store = Store.open()
    return step_answer(lifecycle.observe(store, where.pull(store, pr_ref), where.issue_ref, given))
