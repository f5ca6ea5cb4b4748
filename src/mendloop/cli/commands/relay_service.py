"""Running a relay's sides in the background."""

import sys
from pathlib import Path
from typing import Literal

import click
from msgspec.structs import asdict

from mendloop.cases import queries
from mendloop.cases.model import Options
from mendloop.cli import relay_flags
from mendloop.cli.output import Answer, Command
from mendloop.kernel import grants, pause
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.relay import service, side


@click.command(cls=Command)
@relay_flags.running
@click.option("--at-login", is_flag=True, help="Also start it now, and at each login, as a service of yours.")
@click.option("--uninstall", is_flag=True, help="Stop it and remove it.")
def install(
    url: str,
    role: Literal["planner", "executor"],
    labels: str | None,
    peer: str | None,
    options: Options,
    allow: tuple[str, ...],
    token_file: Path | None,
    at_login: bool,
    uninstall: bool,
) -> Answer:
    """Save the flags of `relay run` for `relay start`. On Windows, also schedule a tick every 15 minutes."""
    if at_login and not token_file:
        raise UsageError("A service does not get your variables; give --token-file with --at-login.")
    home = Home.locate()
    repo = side.repository(url)
    folder = service.folder(home, repo, role)
    if uninstall:
        service.uninstall(home, folder)
        return Answer({"installed": False}, "Removed.")
    if token_file:
        service.use_token(repo, token_file := token_file.expanduser().absolute())
    given = {"repo": repo.url, "role": role, "labels": labels, "peer": peer, "token_file": token_file}
    given |= asdict(options) | {"allow": ",".join(grants.expand(allow))}
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in given.items() if value]
    service.install(home, folder, ["relay", "run", *arguments])
    then = "Next: mendloop relay start"
    if sys.platform == "win32":
        then = f"It ticks every {service.TASK_MINUTES} minutes."
    elif at_login:
        service.start_at_login(home, folder)
        then = "It is running, and starts at each login."
    return Answer(service.describe(folder), f"Installed the {role} of {repo.slug}.\n{then}")


@click.command(cls=Command)
def start() -> Answer:
    """Start every installed side in the background."""
    installed = [folder for folder in service.every(Home.locate()) if service.describe(folder).installed]
    if not installed:
        raise UsageError("No relay is installed here; run `mendloop relay install` with the flags of `relay run`.")
    for folder in installed:
        service.start(folder)
    return _state()


@click.command(cls=Command)
def stop() -> Answer:
    """Stop every side that is running here."""
    for folder in service.every(Home.locate()):
        service.stop(folder)
    return _state()


@click.command(cls=Command)
def status() -> Answer:
    """Show which sides are running here, and what the relay's cases wait for."""
    return _state()


def _state() -> Answer:
    store = Store.open()
    sides = [service.describe(folder) for folder in service.every(store.home)]
    paused = pause.reason(store) is not None
    cases = [
        {"case": case.id, "stage": case.stage, "awaits": case.awaits, "detail": case.detail}
        for case in queries.open_in_relay(store)
    ]
    lines = ["Paused."] if paused else []
    lines += [f"{s.name}: {f'running as process {s.pid}' if s.pid else 'stopped'}; its log is {s.log}" for s in sides]
    lines += [f"{case['case']}  {case['stage']}  {case['detail']}" for case in cases]
    return Answer({"paused": paused, "sides": sides, "cases": cases}, "\n".join(lines) or "No relay is running here.")
