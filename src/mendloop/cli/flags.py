"""Flags that several commands share."""

import click

from mendloop.cases.model import Options
from mendloop.cli.output import bundle


def _as_options(agent: str | None, agent_command: str | None, test_command: str | None) -> Options:
    if agent and agent_command:
        raise click.UsageError("Give --agent or --agent-command, not both.")
    return Options(agent, agent_command, test_command)


allow = click.option("--allow", multiple=True, metavar="SCOPE", help="Grant a scope, such as `publish`. Repeatable.")
test_command = click.option("--test-command", metavar="CMD", help="How to run the tests. By default it is detected.")
repo_path = click.option("--repo-path", metavar="DIR", help="A clone of the repository. It is only read.")
agent_and_tests = bundle(
    "options",
    _as_options,
    click.option("--agent", metavar="NAME", help="claude, codex, grok, opencode, gemini or acp:COMMAND."),
    click.option("--agent-command", metavar="CMD", help="Any command that edits the work tree, as the agent."),
    test_command,
)


def unless_placeholder(_: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """A host may run the next command just as we printed it, and `TITLE` is no title."""
    return None if value == str(option.name).upper() else value
