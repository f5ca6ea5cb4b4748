"""The MCP server. Each tool is one of the commands that a host may run, described by and calling that very command."""

import asyncio
from typing import Any

import click
import msgspec
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from mendloop.cli import table
from mendloop.cli.groups import walk
from mendloop.cli.main import program
from mendloop.cli.output import Answer
from mendloop.kernel import secrets
from mendloop.kernel.errors import MendloopError

_INSTRUCTIONS = (
    "To fix an issue, call step_start with its URL. Each answer's `do` says what to do, and its `next` names a "
    "command: call the tool of that name. Gates are the user's to decide."
)
_TYPES = {
    "integer": "integer",
    "integer range": "integer",
    "float": "number",
    "float range": "number",
    "boolean": "boolean",
}


async def serve() -> None:
    commands = {path.replace(" ", "_").replace("-", "_"): found for path, found in walk(program) if table.is_tool(path)}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(name, command) for name, command in commands.items()])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in commands:
                raise click.UsageError(f"There is no tool `{call.name}`.")
            answer = await asyncio.to_thread(_call, commands[call.name], call.arguments or {})
        except (MendloopError, click.ClickException, OSError) as error:
            said = error.format_message() if isinstance(error, click.ClickException) else str(error)
            return types.CallToolResult(content=[types.TextContent(text=secrets.redact(said))], is_error=True)
        text = msgspec.json.encode(answer.data).decode()
        return types.CallToolResult(
            content=[types.TextContent(text=text)], structured_content=msgspec.json.decode(text)
        )

    server: Server[Any] = Server(
        "mendloop", instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def parameters_of(command: click.Command) -> dict[str, click.Parameter]:
    """By the name that the command line has for each. A command to test with is never the host's to give."""
    named = {p.opts[0].lstrip("-").replace("-", "_"): p for p in command.params if p.expose_value}
    withheld = [flag for _, flag in table.PERSON_ONLY_FLAGS]
    return {name: p for name, p in named.items() if not name.endswith("_command") and p.opts[0] not in withheld}


def _describe(name: str, command: click.Command) -> types.Tool:
    parameters = parameters_of(command)
    schema = {
        "type": "object",
        "properties": {key: _schema(parameter) for key, parameter in parameters.items()},
        "required": [key for key, parameter in parameters.items() if parameter.required],
        "additionalProperties": False,
    }
    return types.Tool(name=name, description=" ".join((command.help or "").split()), input_schema=schema)


def _schema(parameter: click.Parameter) -> dict[str, Any]:
    kind = "boolean" if getattr(parameter, "is_flag", False) else _TYPES.get(parameter.type.name, "string")
    schema: dict[str, Any] = {"type": "array", "items": {"type": "string"}} if parameter.nargs != 1 else {"type": kind}
    if isinstance(parameter.type, click.Choice):
        schema["enum"] = list(parameter.type.choices)
    schema = {"type": "array", "items": schema} if parameter.multiple else schema
    return schema | {"description": getattr(parameter, "help", None) or parameter.human_readable_name}


def _call(command: click.Command, arguments: dict[str, Any]) -> Answer:
    parameters = parameters_of(command)
    flags: list[str] = []
    positional: list[str] = []
    if unknown := arguments.keys() - parameters.keys():
        raise click.UsageError(f"This tool takes no `{min(unknown)}`.")
    for key, parameter in parameters.items():
        for value in _values(parameter, arguments.get(key)):
            if isinstance(parameter, click.Argument):
                positional.append(_word(value))
            elif getattr(parameter, "is_flag", False):
                flags += [parameter.opts[0]] if value is True else []
            else:
                words = value if parameter.nargs != 1 and isinstance(value, list) else [value]
                flags += [parameter.opts[0], *map(_word, words)]
    with command.make_context(command.name, [*flags, "--", *positional]) as context:
        answer: Answer = click.Command.invoke(command, context)
        return answer


def _values(parameter: click.Parameter, given: object) -> list[object]:
    if given is None:
        return []
    if parameter.multiple and isinstance(given, list):
        return given
    return [given]


def _word(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
