"""Flags that several commands share."""

import click

from mendloop.cli.output import options

allow = click.option("--allow", multiple=True, metavar="SCOPE", help="Grant a scope, such as `publish`. Repeatable.")
test_command = click.option("--test-command", metavar="CMD", help="How to run the tests. By default it is detected.")
repo_path = click.option("--repo-path", metavar="DIR", help="A clone of the repository. It is only read.")
agent = options(
    click.option("--agent", metavar="NAME", help="claude, codex, grok, opencode, gemini or acp:COMMAND."),
    click.option("--agent-command", metavar="CMD", help="Any command that edits the work tree, as the agent."),
)


def check_agent(agent: str | None, agent_command: str | None) -> None:
    if agent and agent_command:
        raise click.UsageError("Give --agent or --agent-command, not both.")
