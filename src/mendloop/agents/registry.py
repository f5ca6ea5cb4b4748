"""Choosing the agent for a turn."""

from pathlib import Path

from msgspec.structs import replace

from mendloop.agents.acp import AcpAgent
from mendloop.agents.base import Agent, Role
from mendloop.agents.claude import Claude
from mendloop.agents.codex import Codex
from mendloop.agents.command import CommandAgent
from mendloop.agents.gemini import Gemini
from mendloop.agents.grok import Grok
from mendloop.agents.opencode import OpenCode
from mendloop.agents.program import Program
from mendloop.agents.settings import AgentSettings
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home

PROGRAMS: dict[str, type[Program]] = {program.name: program for program in (Claude, Codex, Grok, OpenCode, Gemini)}


def choose(settings: AgentSettings, role: Role = "fix") -> Agent:
    """Return the agent for a role. The fixer is the named agent, else the command, else the first that is ready."""
    fixer = (settings.name or "").strip() or ("command" if settings.command else None)
    wanted = {"plan": settings.planner, "review": settings.reviewer}.get(role)
    if not wanted or wanted == fixer:
        agent = _named(fixer, settings) if fixer else _installed(settings)
    else:
        agent = _named(wanted.strip(), replace(settings, model=None))  # the model setting is for the fixer only
    if isinstance(agent, Program):
        agent.executable()
    return agent


def every(settings: AgentSettings) -> list[Agent]:
    """List the programs that we know, installed or not, and any other agent that the settings name."""
    names = [*PROGRAMS, settings.name, settings.planner, settings.reviewer, settings.command and "command"]
    return [_named(name, settings) for name in dict.fromkeys(name.strip() for name in names if name)]


def login(name: str, arguments: tuple[str, ...], home: Home) -> Path:
    """Run an agent's login, and return the folder that keeps it. For `acp` and `command`, run `arguments` instead."""
    if name in PROGRAMS:
        PROGRAMS[name](AgentSettings()).login(home, arguments)
    elif name in ("acp", "command") and arguments:
        (AcpAgent if name == "acp" else CommandAgent)(AgentSettings(), "").login(home, arguments)
    else:
        raise UsageError(f"Name one of {', '.join(PROGRAMS)}; or acp or command, then `--` and its login command.")
    return home.path("agents", name)


def _named(name: str, settings: AgentSettings) -> Agent:
    if name.lower() in PROGRAMS:
        return PROGRAMS[name.lower()](settings)
    if name.startswith("acp:") and (command := name.removeprefix("acp:").strip()):
        return AcpAgent(settings, command)
    if name == "command":
        if not (settings.command or "").strip():
            raise UsageError("The command agent has no command line; pass --agent-command, or set [agent] command.")
        return CommandAgent(settings, settings.command or "")
    raise UsageError(f"There is no agent `{name}`; choose {', '.join(PROGRAMS)}, `acp:COMMAND LINE` or command.")


def _installed(settings: AgentSettings) -> Agent:
    found = [agent for program in PROGRAMS.values() if (agent := program(settings)).locate()]
    if not found:
        raise UsageError(f"No coding agent is on PATH; install one of {', '.join(PROGRAMS)}, or pass --agent-command.")
    home = Home.locate()
    return next((agent for agent in found if agent.logged_in(home)), found[0])
