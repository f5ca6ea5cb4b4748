from typing import Any

import click

from mendloop.cli.commands.lark_inbox import drained, inbox_options, open_inbox
from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
@inbox_options
@click.option("--execute", is_flag=True, help="Act on each message and acknowledge it. Without it, only list them.")
def command(execute: bool, **where: Any) -> Answer:
    """Turn what reviewers told the Lark bot into answers, corrections and todos."""
    return drained(open_inbox(**where), act=execute)
