"""`mendloop login`."""

import click

from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
@click.argument("agent")
@click.argument("arguments", nargs=-1)
def command(agent: str, arguments: tuple[str, ...]) -> Answer:
    """Log an agent in, in a folder of its own.

    This runs the agent's own login, with any ARGUMENTS that follow `--`. Your own login is never read or changed.
    """
    from mendloop.agents import registry
    from mendloop.kernel.home import Home

    home = Home.locate()
    folder = registry.login(agent, arguments, home)
    return Answer({"agent": agent, "folder": str(folder)}, f"{agent} is logged in; its folder is {folder}.")
