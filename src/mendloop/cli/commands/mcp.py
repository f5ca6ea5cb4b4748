import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel.errors import UsageError


@click.command(cls=Command)
def command() -> Answer:
    """Serve the steps to a host over MCP, on standard input and output."""
    import asyncio
    from importlib.util import find_spec

    if find_spec("mcp") is None:
        raise UsageError("The MCP server is an extra; install mendloop again with `[mcp]`.")
    from mendloop.cli import mcp_server

    asyncio.run(mcp_server.serve())
    raise click.exceptions.Exit(0)
