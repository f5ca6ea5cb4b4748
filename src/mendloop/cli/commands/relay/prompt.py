from importlib import resources
from typing import Literal

import click

from mendloop.cli.commands.relay import _shared
from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
@_shared.repo
@_shared.role
def command(url: str, role: Literal["planner", "executor"]) -> Answer:
    """Print the prompt to paste after /loop in an open session of an agent."""
    from mendloop.kernel.store import Store
    from mendloop.relay import side

    template = resources.files("mendloop.relay").joinpath(f"prompts/{role}.md").read_text(encoding="utf-8")
    text = template.format(command=_shared.next_command(side.Side(Store.open(), side.repository(url), role))).strip()
    return Answer({"prompt": text}, text)
