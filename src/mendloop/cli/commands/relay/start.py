import click

from mendloop.cli.commands.relay import _shared, status
from mendloop.cli.output import Answer, Command
from mendloop.kernel.home import Home


@click.command(cls=Command)
def command() -> Answer:
    """Start every installed side in the background. Do so again after the machine restarts."""
    from mendloop.relay import service

    for place in _shared.installed(Home.locate()):
        service.start(place)
    return status.answer()
