"""An agent that we know by name: where it comes from, how it logs in, and whether it is ready."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar

from mendloop.agents import clouds, folders, providers
from mendloop.agents.base import Health
from mendloop.agents.clouds import Cloud
from mendloop.agents.providers import Setup
from mendloop.agents.runner import Runner
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import Home
from mendloop.process import variables
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address


class Program(Runner):
    package: ClassVar[str]
    """Its makers' npm package."""
    login_arguments: ClassVar[tuple[str, ...]]
    login_hosts: ClassVar[tuple[str, ...]] = ()
    """The hosts at which a saved login is used and renewed."""
    cloud_switches: ClassVar[dict[str, Cloud]] = {}
    """The variables that make it get its model from a cloud."""

    def locate(self) -> str | None:
        return shutil.which(self.name)

    def executable(self) -> str:
        if found := self.locate():
            return found
        raise UsageError(self._not_installed())

    def command_line(self) -> str:
        return shlex.quote(self.executable())

    def logged_in(self, home: Home) -> bool:
        setup = self._setup(home)
        if cloud := self.cloud(setup.env):
            return bool(setup.values(*cloud.credentials)) or (home.path("agents", self.name) / cloud.login).exists()
        return bool(setup.values(*self.keys)) or setup.has_login

    def cloud(self, env: Mapping[str, str]) -> Cloud | None:
        return clouds.chosen(self.cloud_switches, env)

    def hosts(self, setup: Setup) -> list[Address]:
        cloud = self.cloud(setup.env)
        own = [address for provider in self.providers(setup) for address in addresses.in_text(provider.url)]
        own += providers.https(*(self.login_hosts if setup.has_login else ()))
        return own + providers.https(*(cloud.hosts_for(setup.env) if cloud else ()))

    def health(self, home: Home) -> Health:
        if not self.locate():
            return Health(self.name, installed=False, remedy=self._not_installed())
        version = self._version(home)
        logged_in = self.logged_in(home)
        remedy = None if logged_in else self._how_to_log_in(home)
        if version is None:
            remedy = f"`{self.name} --version` fails; install it again with `npm install -g {self.package}`."
        return Health(self.name, True, version, logged_in, remedy)

    def login(self, home: Home, arguments: tuple[str, ...]) -> None:
        super().login(home, (self.executable(), *self.login_arguments, *arguments))
        if not self._setup(home).has_login:
            raise MendloopError(f"{self.name} saved no login in its folder; try again, or set {self.keys[0]}.")

    def _variables(self, env: Mapping[str, str]) -> tuple[str, ...]:
        """Name the variables to pass on. A cloud's credentials open far more than a model, so go only if it is used."""
        cloud = self.cloud(env)
        return (*super()._variables(env), *self.cloud_switches, *(cloud.names() if cloud else ()))

    def _how_to_log_in(self, home: Home) -> str:
        if cloud := self.cloud(self._setup(home).env):
            return f"Set {cloud.credentials[0]}, or put credentials in {home.path('agents', self.name) / cloud.login}."
        return f"Set {self.keys[0]}, or run `mendloop login {self.name}`."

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
