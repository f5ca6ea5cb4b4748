"""The commands of a host agent that fixes an issue itself."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

from mendloop.cli import background, flags
from mendloop.cli.goal_support import goal_options
from mendloop.cli.output import Answer, Command
from mendloop.cli.terminal import showing_progress
from mendloop.fix.results import FixResult, Reply
from mendloop.host import driver, testing
from mendloop.host.directions import Directions, as_text
from mendloop.kernel.inputs import read_json
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

agent_id = click.option("--agent-id", "agent", default="host", metavar="ID", help="Which host agent you are.")


@click.group()
def step() -> None:
    """Fix an issue as the agent yourself: start, edit, submit. Each answer ends with the next command."""


@step.command(cls=Command)
@click.argument("issue")
@flags.repo_path
@click.option("--goal-id", metavar="GOAL", help="The goal that it belongs to. By default, its repository's.")
@agent_id
def start(issue: str, repo_path: str | None, goal_id: str | None, agent: str) -> Answer:
    """Open a case, or pick one up, and get its work tree and brief."""
    return directed(lambda store, progress: driver.start(store, issue, agent, progress, repo_path, goal_id))


@step.command(cls=Command)
@click.argument("case")
@click.option("--turn", type=int, required=True, help="The turn that you were given.")
@click.option("--title", callback=flags.unless_placeholder, help="A short imperative title.")
@click.option("--summary", callback=flags.unless_placeholder, help="What you changed, and why that way.")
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
    parts["replies"] = tuple(Reply(*reply) for reply in parts["replies"]) or None
    given = read_json(result_json, FixResult, "--result-json") if result_json else FixResult()
    result = msgspec.structs.replace(given, **{name: value for name, value in parts.items() if value is not None})
    return directed(lambda store, progress: driver.submit(store, case, turn, result, agent, progress))


@step.command("test", cls=Command)
@click.argument("case")
@click.option("--all", "whole", is_flag=True, help="Run the whole suite, not only the test files that you changed.")
def run_tests(case: str, whole: bool) -> Answer:
    """Run the tests on your work tree, in the sandbox. It fails if a test does, and proves nothing."""
    with showing_progress() as progress:
        found = testing.run(Store.open(), case, progress, whole=whole)
    return Answer(found, testing.as_text(found), 0 if found.ok else 1)


@step.command("next", cls=Command)
@click.argument("case", required=False)
@agent_id
def next_step(case: str | None, agent: str) -> Answer:
    """Look at the forge, and get your next turn if one is due."""
    return directed(lambda store, progress: driver.next_step(store, case, agent, progress))


@step.command(cls=Command)
@click.argument("case")
@agent_id
def release(case: str, agent: str) -> Answer:
    """Leave a case to `mendloop run`."""
    return directed(lambda store, _: driver.release(store, case, agent))


@click.command(cls=Command)
@click.option("--goal-text", required=True, metavar="TEXT", help='The objective, such as "Fix ISSUE_URL".')
@click.option(
    "--guided", is_flag=True, expose_value=False, help="Each answer names the next command, with or without it."
)
@goal_options
@agent_id
def start_goal(goal_text: str, goal_id: str | None, project: str | None, agent: str) -> Answer:
    """Record a goal from a sentence, and get the first step."""
    return directed(lambda store, _: driver.start_goal(store, goal_text, goal_id, project, agent))


def directed(act: Callable[[Store, Progress], Directions]) -> Answer:
    store = Store.open()
    with showing_progress() as progress:
        directions = act(store, progress)
        background.run_all(store, progress)
    return Answer(directions, as_text(directions), 3 if directions.gate else 0)
