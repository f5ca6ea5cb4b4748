import click

from mendloop.cli.output import Answer, Command
from mendloop.cli.pausing import switch


@click.command(cls=Command)
@click.argument("case", required=False)
def command(case: str | None) -> Answer:
    """Undo `pause`, and remove the STOP file."""
    return switch(case, paused=False)
