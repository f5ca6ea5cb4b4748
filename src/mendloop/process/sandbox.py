"""What agents and tests may see of this machine, and where they may connect."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from mendloop.kernel import secrets
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.process import bubblewrap, indexes, selftest, toolchains, variables
from mendloop.process.box import Box, private_places, real
from mendloop.process.family import SANDBOX_PROGRAM
from mendloop.process.named import named_paths
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address
from mendloop.process.network.rule import Reach
from mendloop.process.settings import SandboxSettings

__all__ = ["Box", "Sandbox", "named_paths"]

_RESOLVER = tuple(Path("/etc", name) for name in ("resolv.conf", "hosts", "nsswitch.conf", "gai.conf"))
_MOST_REFUSALS = 10  # a child chooses the hosts, and must not be able to flood a case

# Only success is remembered, and only by this process: a remedy or a system update takes effect at once.
_trusted: set[tuple[Path, str | None]] = set()


class Sandbox:
    def __init__(
        self, home: Home, settings: SandboxSettings, on_refusal: Callable[[str], None] = lambda sentence: None
    ) -> None:
        """`on_refusal` gets one sentence for each thing that a child was denied, from any thread."""
        self._on_refusal = on_refusal
        self._refusals: set[str] = set()
        self._home = home
        self.settings = settings
        for name in filter(variables.is_ours, settings.variables):
            raise UsageError(f"{name} is mendloop's own credential; remove it from `variables` in [sandbox].")
        for path in _expanded((*settings.readable, *settings.writable)):
            if real(path) in self._hidden or not real(path).name:
                raise UsageError(f"[sandbox] cannot open all of {path}; name a file or folder inside it.")

    def problem(self) -> str | None:
        """None if a self-test shows that the sandbox holds; else the remedy."""
        return self._problem

    def keeps_children_apart(self) -> bool:
        """Whether two children share no port, service or folder, so that they can run at the same time."""
        shares = self.settings.network or self.settings.writable or self._open_to_all()
        return sys.platform == "linux" and not (self._problem or shares)

    def missing_paths(self) -> list[Path]:
        """Those that the settings open, but that do not exist."""
        return [path for path in _expanded((*self.settings.readable, *self.settings.writable)) if not path.exists()]

    def box(
        self, *, writable: Iterable[Path], readable: Iterable[Path] = (), network: bool | Reach = False
    ) -> Box | None:
        """None where no sandbox works: the caller has checked the `unsandboxed` grant.

        `network` is False for tests and True for dependency set-up. An agent says what it may reach.
        """
        if self._problem:
            return None
        readable = (*readable, *_expanded(self.settings.readable))
        writable = (*writable, *_expanded(self.settings.writable))
        needed = self._toolchains | {base for path in readable for base in toolchains.base_interpreter(path)}
        if self._connects(bool(network)):
            needed |= variables.files_named(variables.certificates().values())
        if self.settings.network:
            needed |= set(_RESOLVER)
        else:  # the child gets ours
            readable = tuple(path for path in readable if path not in _RESOLVER)
        tools = self._otherwise_hidden(needed)
        hidden = (self._home.root, *_credentials(tools, readable, writable), *_sockets((*readable, *writable)))
        reach = None if self.settings.network else _reach(network)
        box = Box(writable, (*readable, *tools), hidden, reach, self._refused, self.settings.limits())
        return box.opening(self._open_to_all())

    def environment(self, extra: Mapping[str, str] = {}, network: bool = False) -> dict[str, str]:
        """The emptied environment. With `network`, it says which certificates to trust.

        The operator's proxy is named only to a child that does not get ours.
        """
        connection = variables.certificates() if self._connects(network) else {}
        if self.settings.network or (network and self._problem):
            connection |= variables.proxies()
        return variables.vetted({**variables.basic(), **connection, **self.passed_on(), **extra})

    def passed_on(self) -> dict[str, str]:
        """The variables that the operator has named for every child."""
        return {name: os.environ[name] for name in self.settings.variables if name in os.environ}

    @cached_property
    def _problem(self) -> str | None:
        key = (self._home.root, shutil.which(SANDBOX_PROGRAM))
        if key not in _trusted and (problem := selftest.problem(self._home)):
            return problem
        _trusted.add(key)
        return None

    @cached_property
    def _toolchains(self) -> set[Path]:
        return toolchains.on_path()

    @cached_property
    def _hidden(self) -> set[Path]:
        return {real(path) for path in (*private_places(), self._home.root)}

    def _open_to_all(self) -> tuple[Address, ...]:
        return (*self.settings.addresses(), *addresses.in_variables(variables.vetted(self.passed_on())))

    def _connects(self, network: bool) -> bool:
        return network or self.settings.network or bool(self._open_to_all())

    def _refused(self, sentence: str) -> None:
        if sentence not in self._refusals and len(self._refusals) < _MOST_REFUSALS:
            self._refusals.add(sentence)
            self._on_refusal(secrets.redact(sentence))

    def _otherwise_hidden(self, paths: set[Path]) -> list[Path]:
        """Those that need a rule of their own, and may have one."""
        wide = toolchains.too_wide(self._home.root)
        targets = {path: target for path in paths if (target := real(path)) not in wide and os.path.exists(path)}
        covered = set(targets.values())
        return sorted(path for path, target in targets.items() if path != target or covered.isdisjoint(target.parents))


def _reach(network: bool | Reach) -> Reach:
    if isinstance(network, Reach):
        return network
    if network:  # mirrors are often private
        return Reach("dependency set-up", ("public", "private"), indexes.configured().addresses)
    return Reach("the tests")


def _credentials(tools: list[Path], readable: Iterable[Path], writable: Iterable[Path]) -> Iterator[Path]:
    """Those in and beside the toolchains, but for any that was asked for."""
    beside = {parent for folder in toolchains.search_path() for parent in Path(folder).parents[:2]}
    asked_for = set(map(real, readable))
    open_folders = set(map(real, writable))
    for path in toolchains.credentials_in({*tools, *beside, variables.cargo_home()}):
        if real(path) not in asked_for and open_folders.isdisjoint((real(path), *real(path).parents)):
            yield path


def _sockets(opened: Iterable[Path]) -> list[Path]:
    """A read-only mount does not stop a connection. A socket in or at a path that was opened on purpose stays."""
    on_purpose = set(map(real, opened))
    return [path for path in bubblewrap.sockets() if on_purpose.isdisjoint((path, *path.parents))]


def _expanded(paths: Iterable[str]) -> list[Path]:
    return [Path(os.path.expanduser(path)) for path in paths]
