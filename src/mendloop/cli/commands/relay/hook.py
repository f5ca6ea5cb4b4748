import shlex
from typing import Literal

import click

from mendloop.cli.commands.relay import _shared
from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
@_shared.repo
@click.option("--role", type=click.Choice(["planner", "executor", "nightly"]), required=True, help="Whose rules.")
@click.option("--shell", type=click.Choice(["sh", "powershell"]), default="sh", help="The shell that will read it.")
def command(url: str, role: Literal["planner", "executor", "nightly"], shell: str) -> Answer:
    """Print the variables that hold git to the push policy in one shell."""
    import msgspec

    from mendloop.kernel.store import Store
    from mendloop.relay import hook, side

    ours = side.Side(Store.open(), side.repository(url), "planner")
    env = hook.variables(ours.store.home, ours.prefix, msgspec.structs.replace(ours.policy, pusher=role))
    lines = (
        _powershell(*pair) if shell == "powershell" else f"export {shlex.quote('='.join(pair))}" for pair in env.items()
    )
    return Answer({"env": env}, "\n".join(lines))


def _powershell(name: str, value: str) -> str:
    """In ASCII, since Windows PowerShell reads scripts and a program's output in the locale's encoding."""
    units = value.encode("utf-16-le")
    letters = (chr(int.from_bytes(units[at : at + 2], "little")) for at in range(0, len(units), 2))
    text = "".join(c if c.isascii() and c not in '"$`' else f"$([char]{ord(c)})" for c in letters)
    return f'$env:{name} = "{text}"'
