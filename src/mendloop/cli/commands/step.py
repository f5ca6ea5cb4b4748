from typing import Any

import click

from mendloop.cli import flags
from mendloop.cli.hosting import agent_id, directed, unless_placeholder
from mendloop.cli.output import Answer, Command


@click.group()
def command() -> None:
    """Fix an issue as the agent yourself: start, edit, submit. Each answer ends with the next command."""


@command.command(cls=Command)
@click.argument("issue")
@flags.repo_path
@click.option("--goal-id", metavar="GOAL", help="The goal that it belongs to. By default, its repository's.")
@agent_id
def start(issue: str, repo_path: str | None, goal_id: str | None, agent: str) -> Answer:
    """Open a case, or pick one up, and get its work tree and brief."""
    from mendloop.host import driver

    return directed(lambda store, progress: driver.start(store, issue, agent, progress, repo_path, goal_id))


@command.command(cls=Command)
@click.argument("case")
@click.option("--turn", type=int, required=True, help="The turn that you were given.")
@click.option("--title", callback=unless_placeholder, help="A short imperative title.")
@click.option("--summary", callback=unless_placeholder, help="What you changed, and why that way.")
@click.option("--motivation", help="What was wrong, and its root cause.")
@click.option("--reproduction", help="How a reviewer can see the fault.")
@click.option("--risks", help="What could go wrong.")
@click.option("--not-covered", help="What is left out.")
@click.option("--partial", "complete", flag_value=False, default=None, help="Part of the issue is left unsolved.")
@click.option("--route", type=click.Choice(["fix_pr", "comment_only", "triage_only"]), help="By default, fix_pr.")
@click.option("--comment", help="For comment_only: the comment.")
@click.option("--reason", help="For triage_only: why nothing should be done.")
@click.option("--question", help="Only if you cannot go on without a maintainer.")
@click.option(
    "--reply",
    "replies",
    type=(int, click.Choice(["patch", "question", "needs_permission", "no_change"]), str),
    multiple=True,
    metavar="ITEM OUTCOME TEXT",
    help="Answer one piece of feedback: patch, question, needs_permission or no_change.",
)
@click.option("--result-json", metavar="JSON", help="The whole result, as for the command agent. Flags override it.")
@agent_id
def submit(case: str, turn: int, result_json: str | None, agent: str, **parts: Any) -> Answer:
    """Hand your change back. mendloop proves it and, if granted, publishes it."""
    import msgspec

    from mendloop.fix.results import FixResult, Reply
    from mendloop.host import driver
    from mendloop.kernel.inputs import read_json

    parts["replies"] = tuple(Reply(*reply) for reply in parts["replies"]) or None
    given = read_json(result_json, FixResult, "--result-json") if result_json else FixResult()
    result = msgspec.structs.replace(given, **{name: value for name, value in parts.items() if value is not None})
    return directed(lambda store, progress: driver.submit(store, case, turn, result, agent, progress))


@command.command("next", cls=Command)
@click.argument("case", required=False)
@agent_id
def next_step(case: str | None, agent: str) -> Answer:
    """Look at the forge, and get your next turn if one is due."""
    from mendloop.host import driver

    return directed(lambda store, progress: driver.next_step(store, case, agent, progress))


@command.command(cls=Command)
@click.argument("case")
@agent_id
def release(case: str, agent: str) -> Answer:
    """Leave a case to `mendloop run`."""
    from mendloop.host import driver

    return directed(lambda store, _: driver.release(store, case, agent))
