"""The flags that the relay's commands share."""

from pathlib import Path

import click

from mendloop.cli import flags
from mendloop.cli.output import options

repo = click.option("--repo", "url", required=True, metavar="URL", help="The repository.")
role = click.option("--role", type=click.Choice(["planner", "executor"]), required=True, help="Which side this is.")
labels = click.option("--labels", type=click.Choice(["en", "zh"]), help="The set of label names. It is remembered.")
peer = click.option("--peer", metavar="LOGIN", help="The other side's login, to trust no other. It is remembered.")
token_file = click.option("--token-file", type=Path, metavar="FILE", help="Read the forge's token from this file.")
running = options(repo, role, labels, peer, flags.agent_and_tests, flags.allow, token_file)
