"""A maker's own program, which prints one JSON event a line."""

import os
import re
import shlex
import shutil
import subprocess
from abc import abstractmethod
from contextlib import suppress
from typing import BinaryIO, ClassVar, Generic, TypeVar

import msgspec

from mendloop.agents import folders
from mendloop.agents.base import ERROR_LOG, LOG, Health
from mendloop.agents.report import MAX_TEXT, Report
from mendloop.agents.runner import Call, Runner
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.inputs import MAX_INPUT_BYTES
from mendloop.kernel.progress import Progress
from mendloop.process import child, variables

E = TypeVar("E")


class Program(Runner, Generic[E]):
    package: ClassVar[str]
    """Its makers' npm package."""
    login_arguments: ClassVar[tuple[str, ...]]
    switches: ClassVar[dict[str, str]] = {}
    """Variables that it always gets."""
    event: type[E]

    @abstractmethod
    def arguments(self, call: Call) -> list[str]:
        """The command line after the program's name. It may add files and variables to `call`."""

    @abstractmethod
    def hear(self, event: E, report: Report) -> None: ...

    def overhear(self, errors: str, report: Report) -> None:
        """The end of standard error, where some programs say what their events leave out."""

    def locate(self) -> str | None:
        return shutil.which(self.name)

    def executable(self) -> str:
        if found := self.locate():
            return found
        raise UsageError(self._not_installed())

    def command_line(self) -> str:
        return shlex.quote(self.executable())

    def converse(self, call: Call) -> Report:
        call.env |= self.switches
        argv = [self.executable(), *self.arguments(call)]
        live, report = Report(), Report()
        with (call.turn.folder / LOG).open("rb") as events:
            progress = _Activity(call.progress, self.name, live)
            finished = call.run(argv, finished=lambda: self._follow(events, live), progress=progress)
            events.seek(0)  # a huge log loses its middle as it grows, so only a fresh reading is sure
            self._follow(events, report)
        self.overhear(child.tail(call.turn.folder / ERROR_LOG, MAX_TEXT), report)
        report.timed_out = finished.timed_out
        if not report.complete and report.error is None:
            report.cut_short = call.death(finished)
        return report

    def _follow(self, events: BinaryIO, report: Report) -> bool:
        """Hear the whole lines that have arrived. One that is too long comes in pieces, which are no events."""
        while line := events.readline(MAX_INPUT_BYTES):
            if not line.endswith(b"\n") and len(line) < MAX_INPUT_BYTES:
                events.seek(-len(line), os.SEEK_CUR)
                break
            if line.startswith(b"{"):
                with suppress(ValueError, RecursionError):  # not an event that we know
                    self.hear(msgspec.json.decode(line, type=self.event), report)
        return report.complete

    def logged_in(self, home: Home) -> bool:
        own = home.path("agents", self.name)
        return any(os.environ.get(name) for name in self.keys) or any((own / name).is_file() for name in self.logins)

    def health(self, home: Home) -> Health:
        if not self.locate():
            return Health(self.name, installed=False, remedy=self._not_installed())
        version, logged_in = self._version(home), self.logged_in(home)
        remedy = None if logged_in else f"Set {self.keys[0]}, or run `mendloop login {self.name}`."
        if version is None:
            remedy = f"`{self.name} --version` fails; install it again with `npm install -g {self.package}`."
        return Health(self.name, True, version, logged_in, remedy)

    def login(self, home: Home, arguments: tuple[str, ...] = ()) -> None:
        """Run the program's own login, on this terminal, against its persistent folder."""
        # A browser may have to open, so the desktop's variables stay. Those that point at the user's login do not.
        theirs = re.compile(rf"{self.name}_|XDG_\w+_HOME", re.IGNORECASE)
        env = {name: value for name, value in os.environ.items() if not theirs.match(name) and name not in self.keys}
        own = home.folder("agents", self.name)
        argv = [self.executable(), *self.login_arguments, *arguments]
        status = subprocess.run(argv, cwd=own, env=env | self.switches | folders.variables(own), stdout=2).returncode
        if status or not any((own / name).is_file() for name in self.logins):
            raise MendloopError(f"{self.name} saved no login in {own}; try again, or set {self.keys[0]}.")

    def _version(self, home: Home) -> str | None:
        own = home.folder("agents", self.name)
        env = variables.basic() | self.switches | folders.variables(own)
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run([self.executable(), "--version"], cwd=own, env=env, capture_output=True, timeout=60)
            if done.returncode == 0 and (found := re.search(rb"\d+(\.\d+)+", done.stdout)):
                return found[0].decode()
        return None

    def _not_installed(self) -> str:
        return f"{self.name} is not on PATH; install it with `npm install -g {self.package}`."


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []


class _Activity(Progress):
    """Shows what the agent is doing, in place of its raw events."""

    def __init__(self, outer: Progress, name: str, report: Report) -> None:
        self._outer, self._name, self._report = outer, name, report

    def tick(self, activity: str) -> None:
        self._outer.tick(f"{self._name}: {self._report.activity or 'starting'}")

    def stopped(self) -> bool:
        return self._outer.stopped()
