import click

from mendloop.cli.output import Answer, Command
from mendloop.cli.pausing import switch


@click.command(cls=Command)
@click.argument("case", required=False)
def command(case: str | None) -> Answer:
    """Stop work at once: on one case, or on everything."""
    return switch(case, paused=True)
