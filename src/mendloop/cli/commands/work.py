"""`fix` and `run`: the commands that start agents."""

import click
from msgspec.structs import replace

from mendloop.agents import registry
from mendloop.agents.settings import AgentSettings
from mendloop.cases.model import Options
from mendloop.cli import background, flags, following
from mendloop.cli.output import Answer, Command, exit_status
from mendloop.cli.terminal import showing_progress
from mendloop.fix import open_case
from mendloop.fix.step_context import StepContext
from mendloop.kernel import grants
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.report import status


@click.command(cls=Command)
@click.argument("issue")
@flags.repo_path
@flags.agent_and_tests
@flags.allow
@click.option("--goal-id", metavar="GOAL", help="The goal that it belongs to. By default, its repository's.")
@click.option("--watch", is_flag=True, help="Follow the pull request until it ends or needs you.")
@click.option("--again", is_flag=True, help="Start a finished case anew, even if someone else has a fix.")
def fix(
    issue: str,
    repo_path: str | None,
    options: Options,
    allow: tuple[str, ...],
    goal_id: str | None,
    watch: bool,
    again: bool,
) -> Answer:
    """Take an issue to a proven pull request.

    ISSUE is a URL, owner/repo#N, #N inside a clone, or a text file. Run it again to resume.
    """
    store = Store.open()
    options = replace(options, repo_path=repo_path)
    case = open_case.begin(store, issue, options, allow=allow, goal=goal_id, again=again)
    if case.stage in ("intake", "baseline"):  # Better to hear of a missing agent now than after the tests have run.
        registry.choose(StepContext(store, case, Progress()).settings.section("agent", AgentSettings))
    return following.follow(store, case, watch=watch)


@click.command(cls=Command)
@click.option("--once", is_flag=True, help="Do all that is due and exit, for cron and CI.")
@click.option("--repo", "repos", multiple=True, metavar="URL", help="Also take up this repository's labelled issues.")
@click.option("--label", help="The label that hands an issue over. By default, `mendloop`.")
@flags.agent_and_tests
@flags.allow
def run(
    once: bool,
    repos: tuple[str, ...],
    label: str | None,
    options: Options,
    allow: tuple[str, ...],
) -> Answer:
    """Follow every open case, and take up labelled issues.

    The agent, test and --allow flags apply to the cases that this run opens.
    """
    from mendloop.runner.loop import Orders, Runner  # `fix` does without the runner.

    store = Store.open()
    orders = Orders(repos=repos, label=label, options=options, allow=grants.expand(allow))
    with showing_progress() as progress:
        runner = Runner(store, orders, progress, background.every(store, eager=once))
        runner.once() if once else runner.forever()
    now = status.status(store, limit=5)
    data = {"advanced": runner.advanced, "errors": list(runner.failures), "status": now}
    return Answer(data, status.as_text(now), exit_status(failed=runner.failures, needs_person=now.gates) if once else 0)
