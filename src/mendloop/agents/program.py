"""An agent that we know by name: where it comes from, how it logs in, and whether it is ready."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from typing import ClassVar

from mendloop.agents import folders
from mendloop.agents.base import Health
from mendloop.agents.runner import Runner
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import Home
from mendloop.process import variables


class Program(Runner):
    package: ClassVar[str]
    """Its makers' npm package."""
    login_arguments: ClassVar[tuple[str, ...]]

    def locate(self) -> str | None:
        return shutil.which(self.name)

    def executable(self) -> str:
        if found := self.locate():
            return found
        raise UsageError(self._not_installed())

    def command_line(self) -> str:
        return shlex.quote(self.executable())

    def logged_in(self, home: Home) -> bool:
        return any(os.environ.get(name) for name in self.keys) or self._saved_login(home)

    def health(self, home: Home) -> Health:
        if not self.locate():
            return Health(self.name, installed=False, remedy=self._not_installed())
        version, logged_in = self._version(home), self.logged_in(home)
        remedy = None if logged_in else f"Set {self.keys[0]}, or run `mendloop login {self.name}`."
        if version is None:
            remedy = f"`{self.name} --version` fails; install it again with `npm install -g {self.package}`."
        return Health(self.name, True, version, logged_in, remedy)

    def login(self, home: Home, arguments: tuple[str, ...]) -> None:
        super().login(home, (self.executable(), *self.login_arguments, *arguments))
        if not self._saved_login(home):
            raise MendloopError(f"{self.name} saved no login in its folder; try again, or set {self.keys[0]}.")

    def _saved_login(self, home: Home) -> bool:
        return any((home.path("agents", self.name) / name).is_file() for name in self.logins)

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
