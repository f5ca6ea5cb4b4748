import click

from mendloop.cli.commands.relay import status
from mendloop.cli.output import Answer, Command
from mendloop.kernel.home import Home


@click.command(cls=Command)
def command() -> Answer:
    """Stop every side that is running here."""
    from mendloop.relay import service

    for place in service.every(Home.locate()):
        service.stop(place)
    return status.answer()
