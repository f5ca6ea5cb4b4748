"""The command agent: any command line, with the prompt on standard input and an optional result in a file."""

import os
import re
from pathlib import Path
from string import Template

from mendloop.agents import folders, providers, stand_ins
from mendloop.agents.base import LOG, Health
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import MAX_TEXT, Report
from mendloop.agents.runner import Call, Runner
from mendloop.agents.settings import AgentSettings
from mendloop.kernel import inputs
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.process import child
from mendloop.process.named import programs_in_home
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address

_RESULT = "result.json"


class CommandLine(Runner):
    """An agent that the user names by its command line."""

    configuration = (".",)
    reaches = ("public",)  # we cannot know its provider

    def __init__(self, settings: AgentSettings, command: str) -> None:
        super().__init__(settings)
        self.command = command

    def command_line(self) -> str:
        return self.command

    def shell(self, call: Call) -> list[str]:
        """Return the shell call. In a turn `~` is the agent's own folder, so link the operator's programs into it."""
        for path in programs_in_home(self.command):
            link = call.home / path.relative_to(Path.home())
            if not os.path.lexists(link) and link.parent.resolve().is_relative_to(call.home.resolve()):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
        return child.shell(self.command)

    def providers(self, setup: Setup) -> list[Provider]:
        """List its providers, except those that the command line names: a key might go there past the gateway."""
        described = filter(None, map(setup.described, providers.tables(setup.settings)))
        found = (each for each in (*setup.paired(), *described) if stand_ins.is_endpoint(each.url))
        named = set(addresses.in_text(self.command))
        return [provider for provider in found if named.isdisjoint(addresses.in_text(provider.url))]

    def hosts(self, setup: Setup) -> list[Address]:
        return list(addresses.in_text(Template(self.command).safe_substitute(setup.env)))

    def health(self, home: Home) -> Health:
        """Check only that a program given by path exists. Any other command would have to be run to tell."""
        program = re.match(r"[/~][\w./+-]*(?!\S)", self.command)
        if program and not os.path.exists(os.path.expanduser(program[0])):
            return Health(self.name, installed=True, remedy=f"There is no {program[0]}; correct the command.")
        return Health(self.name, installed=True)


class CommandAgent(CommandLine):
    name = "command"
    result_optional = ("setup", "plan", "fix")
    how_to_answer = "Write your result as one JSON object to the file named by the variable MENDLOOP_RESULT."

    def converse(self, call: Call) -> Report:
        call.env |= {"MENDLOOP_ROLE": call.turn.role, "MENDLOOP_RESULT": str(call.home / _RESULT)}
        finished = call.run(self.shell(call))
        report = Report(text=child.tail(call.turn.folder / LOG, MAX_TEXT).strip(), timed_out=finished.timed_out)
        report.excess = finished.excess
        if finished.status != 0 or finished.overflowed:
            report.cut_short = call.death(finished)
        try:
            report.answer = inputs.decode(folders.read_left(call.home, _RESULT) or b"", "its file").strip() or None
        except (ValueError, UsageError) as error:
            report.flaw = str(error)
        if report.answer is None and call.turn.role not in self.result_optional:
            report.flaw = report.flaw or "it wrote nothing to the file named by MENDLOOP_RESULT"
        return report
