"""The step commands that prove a branch."""

import click

from mendloop.cli import flags
from mendloop.cli.output import Answer, Command, bundle
from mendloop.cli.step_support import Where, step_answer, where_options
from mendloop.cli.terminal import showing_progress
from mendloop.kernel.store import Store
from mendloop.stepwise import branch, context


@click.command(cls=Command)
@click.option(
    "--from-git-diff", is_flag=True, expose_value=False, help="Check the branch's commits, as is the default."
)
@click.option("--repo-path", "--project", default=".", metavar="DIR", help="The clone. It is only read.")
@click.option("--base-ref", metavar="REF", help="By default the pull request's base in CI, else origin's main branch.")
@click.option("--head-ref", default="HEAD", metavar="REF", help="The commit to check.")
@click.option("--goal-id", "goal", metavar="GOAL", help="The goal whose grants apply. By default, the repository's.")
@flags.test_command
def premerge(repo_path: str, base_ref: str | None, head_ref: str, goal: str | None, test_command: str | None) -> Answer:
    """Run the proof, the bounds and the content scan. It fails unless all three hold."""
    clone = context.open_clone(repo_path)
    with showing_progress() as progress:
        checked = branch.premerge(
            Store.open(), clone, progress, goal=goal, base_ref=base_ref, head_ref=head_ref, test_command=test_command
        )
    return step_answer(checked, checked.ok)


@click.command(cls=Command)
@where_options
@click.option("--repo-path", default=".", metavar="DIR", help="Your clone.")
@bundle(
    "given",
    branch.BranchFlags,
    click.option("--base-branch", metavar="REF", help="By default, origin's main branch."),
    click.option("--issue-branch", metavar="NAME", help="By default, mendloop/issue-N."),
    click.option("--validation-command", metavar="CMD", help="Run this as the tests. The run is not kept as a proof."),
    click.option("--validation-label", metavar="TEXT", expose_value=False, help="Accepted, and not kept."),
    click.option("--execute", is_flag=True, help="Make the branch, and run the tests. Without it, a preview."),
)
def caller_repo_branch(where: Where, repo_path: str, given: branch.BranchFlags) -> Answer:
    """Make the issue's branch in your clone, or prove the one that is there."""
    store = Store.open()
    clone = context.open_clone(repo_path)
    with showing_progress() as progress:
        checked = branch.claim(store, where.issue(store, repo_path), clone, progress, given)
    return step_answer(checked, checked.ok)


@click.command(cls=Command)
def fixture() -> Answer:
    """Run the demo, and check that its test fails before the patch, passes after, and is left on a branch."""
    from mendloop.stepwise import fixtures  # It loads the whole engine.

    with showing_progress() as progress:
        checked = fixtures.run(progress)
    return step_answer(checked, checked.ok)
