"""Connecting a host agent: its skill and rules, or the MCP server."""

import asyncio
import shlex
import shutil
from importlib.util import find_spec

import click

from mendloop.cli import table
from mendloop.cli.output import Answer, Command
from mendloop.host import installer
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home

_HOSTS = ("claude", "codex", "grok")


@click.command(cls=Command)
@click.argument("hosts", nargs=-1, type=click.Choice(_HOSTS))
def install(hosts: tuple[str, ...]) -> Answer:
    """Add `/mendloop Fix URL` to your own agent, with rules that keep it from granting.

    With no HOSTS, it goes to each that is on PATH.
    """
    chosen = list(hosts) or [host for host in _HOSTS if shutil.which(host)]
    if not chosen:
        raise click.UsageError(f"None of {', '.join(_HOSTS)} is on PATH; name the one to install for.")
    permissions = installer.Permissions(table.denied_to_hosts(), table.PERSON_ONLY_FLAGS, table.having("routine"))
    done = installer.install(Home.locate(), chosen, permissions)
    loop = installer.prompt("loop").strip()
    lines = [f"{one.host}: type {one.usage}\n" + "".join(f"  {path}\n" for path in one.files) for one in done]
    return Answer({"installed": done, "loop": loop}, "".join(lines) + f"To follow its pull requests: /loop 10m {loop}")


@click.command(cls=Command)
@click.option("--project", metavar="DIR", default=".", type=click.Path(exists=True, file_okay=False), help="The clone.")
def bootstrap_command_pack(project: str) -> Answer:
    """Print what any other host needs in order to drive mendloop."""
    instructions = installer.prompt("fix").split("---\n")[2].strip()
    loop = installer.prompt("loop").strip()
    deny = [f"mendloop {name}" for name in table.denied_to_hosts()]
    following = f'mendloop start-goal --guided --project {shlex.quote(project)} --goal-text "Fix ISSUE_URL"'
    data = {"instructions": instructions, "loop": loop, "deny": deny, "mcp": "mendloop mcp", "next": following}
    parts = [
        instructions,
        f"On a timer: {loop}",
        f"Deny these to the host: {', '.join(deny)}",
        "MCP server: mendloop mcp",
    ]
    return Answer(data, "\n\n".join([*parts, f"Next: {following}"]))


@click.command(cls=Command)
def mcp() -> Answer:
    """Serve the steps to a host over MCP, on standard input and output."""
    if find_spec("mcp") is None:
        raise UsageError("The MCP server is an extra; install mendloop again with `[mcp]`.")
    from mendloop.cli import mcp_server

    asyncio.run(mcp_server.serve())
    raise click.exceptions.Exit(0)
