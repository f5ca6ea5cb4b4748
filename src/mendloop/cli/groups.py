"""Groups that import each of their commands only when it is called."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import click

from mendloop.cli import table


class LazyGroup(click.Group):
    def __init__(self, prefix: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._prefix = prefix

    def list_commands(self, ctx: click.Context) -> list[str]:
        below = (path.removeprefix(self._prefix) for path in table.COMMANDS if path.startswith(self._prefix))
        return sorted({path.partition(" ")[0] for path in below})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        path = self._prefix + cmd_name
        if path in table.GROUPS:
            return LazyGroup(f"{path} ", help=table.GROUPS[path])
        module, name = table.COMMANDS[path][0].split(":")
        command: click.Command = getattr(import_module(f"mendloop.cli.commands.{module}"), name)
        return command


def walk(command: click.Command, path: str = "") -> Iterator[tuple[str, click.Command]]:
    """Every command below a group, by the words that call it. This imports them all."""
    if not isinstance(command, click.Group):
        yield path, command
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        if inner := command.get_command(context, name):
            yield from walk(inner, f"{path} {name}".strip())
