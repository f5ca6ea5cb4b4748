"""`issue-fix outcome`."""

import re

import click

from mendloop.cli import flags
from mendloop.cli.output import Answer, Command, bundle
from mendloop.cli.step_support import Where, provider_option, step_answer, where_options
from mendloop.kernel.store import Store
from mendloop.stepwise import outcome


@click.command(cls=Command)
@where_options
@bundle(
    "given",
    outcome.OutcomeFlags,
    click.option("--pr-ref", metavar="REF", help="The pull request: `#2` or `pull_2`."),
    click.option("--feasibility-json", metavar="JSON", help="An answer of `feasibility`, for a preview."),
    click.option("--delivery-evidence-json", metavar="JSON", help="What was delivered."),
    click.option("--write-delivery-evidence", is_flag=True, help="Keep that evidence. Without it, a preview."),
    flags.repo_path,
    click.option("--repository-ref", metavar="REF", help="The full ref that holds the commit, as refs/heads/main."),
    provider_option,
    click.option("--write-repository-memory", is_flag=True, help="Leave a card, under the grant `memory_write`."),
    click.option("--agent-id", metavar="AGENT", expose_value=False, help="Accepted, and not kept."),
)
def show(where: Where, given: outcome.OutcomeFlags) -> Answer:
    """Show what became of an issue, and take the evidence of its delivery."""
    store = Store.open()
    names_pull = re.search(r"/pulls?/\d", where.url) if where.url else given.pr_ref and not where.issue_ref
    target = where.pull(store, given.pr_ref, given.repo_path) if names_pull else where.issue(store, given.repo_path)
    return step_answer(outcome.show(store, target, given))
