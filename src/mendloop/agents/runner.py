"""The one way a turn is run, whatever the agent."""

import os
import re
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from mendloop.agents import clouds, folders, providers, results, stand_ins
from mendloop.agents.base import ERROR_LOG, LOG, Health, Outcome, R, Session, Turn, Usage
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report, judge
from mendloop.agents.settings import AgentSettings
from mendloop.kernel import secrets
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import Home
from mendloop.kernel.progress import Progress
from mendloop.process import child, variables
from mendloop.process.network.addresses import Address
from mendloop.process.network.rule import Kind, Reach
from mendloop.process.sandbox import Box, Sandbox, named_paths

_SESSION_ID = re.compile(r"\w[\w.:-]{0,127}")  # it goes back on a command line
_DESKTOP = re.compile(r"(COLOR)?TERM|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|(NO_)?BROWSER|SSH_(TTY|CONNECTION)")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH(?!OR_)|CREDENTIAL", re.IGNORECASE)


class Call(Struct):
    """One start of an agent's program."""

    turn: Turn[Any]
    home: Path
    prompt: Path
    env: dict[str, str]
    box: Box | None
    progress: Progress
    providers: list[Provider]
    resume: str | None = None

    @property
    def edits(self) -> bool:
        return self.turn.role == "fix"

    @property
    def runs_commands(self) -> bool:
        """Whether it may run commands. A turn that only reads may too, if a sandbox keeps the tree read-only."""
        return self.edits or self.box is not None

    def file(self, name: str, content: str) -> str:
        """Write a file where the agent can read it, and return its path."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace"))
        return str(path)

    def run(self, argv: list[str], **options: Any) -> child.Finished:
        turn = self.turn
        return child.run(
            argv,
            cwd=turn.tree,
            env=self.env,
            stdin=self.prompt,
            stdout=turn.folder / LOG,
            log=turn.folder / ERROR_LOG,
            timeout=turn.timeout,
            box=self.box,
            **{"progress": self.progress, **options},
        )

    def death(self, finished: child.Finished) -> str:
        """Say why a program ended before it finished its turn."""
        if finished.overflowed:
            return "it printed too much"
        status = finished.status or 0
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        return f"{how}: {said}" if (said := child.tail(self.turn.folder / ERROR_LOG, 240).strip()) else how


class Runner(ABC):
    """The base of every agent. A subclass sets these fields and implements `converse`. Paths are within its home."""

    name: str
    keys: ClassVar[tuple[str, ...]] = ()
    """Variables that log it in."""
    endpoints: ClassVar[tuple[str, ...]] = ()
    switches: ClassVar[dict[str, str]] = {}
    """Variables that it always gets."""
    logins: ClassVar[tuple[str, ...]] = ()
    """Files that hold its login, which a turn may renew."""
    settings_files: ClassVar[tuple[str, ...]] = ()
    """Its settings files, in which the owner may name a provider."""
    configuration: ClassVar[tuple[str, ...]] = ()
    """Other paths that the owner may put in its persistent folder."""
    reaches: ClassVar[tuple[Kind, ...]] = ()
    """The kinds of address that are open to it, besides those that are named."""
    transcripts: ClassVar[tuple[str, ...]] = ()
    """Patterns for just the files that resume a conversation. Memories and approvals lie near, and must not match."""
    set_aside: ClassVar[tuple[str, ...]] = ()
    """Settings at the top of a repository that it would run and cannot ignore, so they are moved away for the turn."""
    cumulative: ClassVar[tuple[str, ...]] = ()
    """The fields of `Usage` that it counts over the whole conversation."""
    how_to_answer: ClassVar[str | None] = "End your last message with one JSON object, and nothing after it."
    """The instruction on how to give the result. None if the program takes a schema."""
    result_optional: ClassVar[tuple[str, ...]] = ()
    """The roles in which it need not give a result."""

    def __init__(self, settings: AgentSettings) -> None:
        self.settings = settings

    @abstractmethod
    def converse(self, call: Call) -> Report: ...

    @abstractmethod
    def health(self, home: Home) -> Health: ...

    @abstractmethod
    def command_line(self) -> str:
        """Return the agent's command line. The sandbox makes the paths in it readable."""

    @abstractmethod
    def providers(self, setup: Setup) -> list[Provider]:
        """List the agent's model providers. Each that has a key is reached through a gateway."""

    @abstractmethod
    def hosts(self, setup: Setup) -> list[Address]:
        """List the hosts that it must reach, besides the addresses in its variables and settings."""

    def take(self, turn: Turn[R], sandbox: Sandbox, home: Home, progress: Progress) -> Outcome[R]:
        started = time.monotonic()
        session = turn.session if turn.session and turn.session.agent == self.name else None
        folder = home.folder("cache", f"{turn.tree} {self.name} {turn.role}")
        if not any(any(folder.glob(pattern)) for pattern in self.transcripts):
            session = None
        call = self._prepare(turn, folder, sandbox, self._setup(home, sandbox.passed_on()), progress)
        began = call.prompt.stat().st_mtime  # the file system's clock, which can lag behind ours
        with folders.set_aside(turn.tree, self.set_aside, turn.folder / "set-aside"):
            report = self._attempt(call, home, session)
            if session and report.cut_short and not (report.activity or report.excess):
                report = self._attempt(call, home, session := None)  # the conversation is gone or damaged
            if report.excess:  # at once, since its files may be what fills the disk
                folders.clear(folder)
                folders.clear(turn.tree)
        outcome = judge(self.name, report, turn, began=began, optional=turn.role in self.result_optional)
        outcome.usage, total = self._split(outcome.usage, session.total if session else Usage())
        if (session_id := report.session or (session and session.id)) and _SESSION_ID.fullmatch(session_id):
            outcome.session = Session(session_id, self.name, total)
        outcome.seconds = time.monotonic() - started
        return outcome

    def remember_secrets(self, home: Home) -> None:
        setup = self._setup(home)
        for name, value in setup.env.items():
            if _SECRET_NAME.search(name) and name not in clouds.FILES:
                secrets.remember(value)
        for table in providers.tables(setup.settings):
            for key in setup.keys_in(table):
                secrets.remember(key)
        own = home.path("agents", self.name)
        for file in (*(own / name for name in (*self.logins, *clouds.LOGINS)), *map(Path, setup.values(*clouds.FILES))):
            folders.remember_tokens(file)

    def login(self, home: Home, arguments: tuple[str, ...]) -> None:
        """Run a login command on this terminal, with the persistent folder as its home."""
        own = home.folder("agents", self.name)
        desktop = variables.matching(_DESKTOP)  # a browser may have to open
        connection = variables.proxies() | variables.certificates()
        env = variables.basic() | connection | desktop | self.switches | folders.variables(own)
        if status := subprocess.run(arguments, cwd=own, env=env, stdout=2).returncode:
            raise MendloopError(f"The login ended with status {status}; try again.")

    def _variables(self, env: Mapping[str, str]) -> tuple[str, ...]:
        """Name the variables that the agent is given. `env` is the operator's environment."""
        return (*self.keys, *self.endpoints, *self.settings.variables)

    def _setup(self, home: Home, shared: Mapping[str, str] = {}) -> Setup:
        """Gather the agent's variables, settings and logins. `shared` are the variables that every child gets."""
        own = home.path("agents", self.name)
        settings = providers.read_settings(own / name for name in self.settings_files)
        filed = settings.get("env")  # Claude Code's settings can hold variables, which outrank the real ones
        filed = {name: str(value) for name, value in filed.items()} if isinstance(filed, dict) else {}
        passed = {name: os.environ[name] for name in self._variables({**os.environ, **filed}) if os.environ.get(name)}
        logins = [own / name for name in self.logins if (own / name).is_file()]
        accounts = frozenset(providers.read_settings(logins))
        return Setup(variables.vetted({**shared, **passed, **filed}), settings, bool(logins), accounts)

    def _prepare(self, turn: Turn[R], folder: Path, sandbox: Sandbox, setup: Setup, progress: Progress) -> Call:
        turn.folder.mkdir(parents=True, exist_ok=True)
        prompt = turn.folder / "prompt.md"
        asked = results.instruction(turn.result, self.how_to_answer) if self.how_to_answer else ""
        prompt.write_bytes((turn.prompt + asked).encode(errors="replace"))
        credentials = variables.files_named(setup.values(*clouds.FILES))
        readable = [*named_paths(self.command_line()), *credentials, *turn.readable]
        writable = [folder, *turn.writable]
        (writable if turn.role == "fix" else readable).append(turn.tree)
        env = sandbox.environment(turn.env | setup.env | self.switches | folders.variables(folder), network=True)
        reach = Reach("the agent", self.reaches, (*self.hosts(setup), *setup.addresses()))
        box = sandbox.box(writable=writable, readable=readable, network=reach)
        return Call(turn, folder, prompt, env, box, progress, self.providers(setup))

    def _attempt(self, call: Call, home: Home, session: Session | None) -> Report:
        call.resume = session.id if session else None
        folders.clear(call.home, self.transcripts if session else ())
        (call.turn.folder / LOG).write_bytes(b"")
        self.remember_secrets(home)
        own = home.path("agents", self.name)
        lent = (*self.settings_files, *self.configuration, *self.logins)
        settings = [call.home / name for name in self.settings_files]
        try:
            with (
                folders.lend(own, call.home, lent, self.logins),
                stand_ins.in_place(call.providers, call.env, settings) as standing,
            ):
                return self.converse(
                    replace(call, env=standing.env, box=call.box and call.box.opening(standing.gateways))
                )
        finally:
            folders.clear(call.home, self.transcripts)
            self.remember_secrets(home)

    def _split(self, reported: Usage, before: Usage) -> tuple[Usage, Usage]:
        """Return this turn's usage, and the total of the conversation."""
        own = {}
        total = {}
        for field in Usage.__struct_fields__:
            now = getattr(reported, field)
            earlier = getattr(before, field)
            if now is not None and field in self.cumulative and now >= (earlier or 0):
                own[field] = now - (earlier or 0)
                total[field] = now
            elif now is not None:
                own[field] = now
                total[field] = now if field in self.cumulative else now + (earlier or 0)
            else:
                total[field] = earlier
        return Usage(**own), Usage(**total)
