import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel.store import Store
from mendloop.report import status


@click.command(cls=Command)
@click.option("--limit", type=click.IntRange(1), default=5, help="How many gates and cases to list.")
def command(limit: int) -> Answer:
    """Show what needs you, what is moving and what is done."""
    now = status.status(Store.open(), limit)
    return Answer(now, status.as_text(now))
