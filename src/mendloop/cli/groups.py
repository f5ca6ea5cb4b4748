"""A group whose commands are the modules of a package, each imported only when it is called."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import click


class PackageGroup(click.Group):
    def __init__(self, package: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = os.listdir(import_module(self._package).__path__[0])
        return sorted(name.removesuffix(".py").replace("_", "-") for name in modules if name[0].isalpha())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{self._package}.{cmd_name.replace('-', '_')}").command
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
