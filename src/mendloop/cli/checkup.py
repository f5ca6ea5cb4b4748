"""What `doctor` looks at. Each finding that is not well comes with its remedy."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from mendloop.agents import registry
from mendloop.agents.base import Health
from mendloop.agents.settings import AgentSettings
from mendloop.cases import queries
from mendloop.cli.sections import SECTIONS
from mendloop.forges import address
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef
from mendloop.git.repo import Repo, clone_at
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import REPOSITORY_FILE, Settings
from mendloop.kernel.store import Store
from mendloop.process.sandbox import Sandbox
from mendloop.process.settings import SandboxSettings
from mendloop.report.proof import baseline_sentence
from mendloop.runner.settings import RunSettings
from mendloop.verify.clone import try_tests

State = Literal["ok", "absent", "warning", "problem"]


class Diagnosis(Struct, frozen=True):
    name: str
    state: State
    detail: str


def examine(store: Store, progress: Progress, *, with_tests: bool) -> list[Diagnosis]:
    clone = clone_at(None) if _git().state != "problem" else None
    findings = [_git(), _try("store", lambda: _store(store)), _try("settings", lambda: _settings(store, clone))]
    settings = Settings.load(store.home) if findings[-1].state == "ok" else Settings()
    sandbox = Sandbox(store.home, settings.section("sandbox", SandboxSettings))
    problem = sandbox.problem()
    findings.append(Diagnosis("sandbox", "warning" if problem else "ok", problem or "its self-test holds"))
    for path in sandbox.missing_paths():
        findings.append(Diagnosis("sandbox paths", "warning", f"There is no {path}; create it, or name what is there."))
    if clone and with_tests and not any(finding.state == "problem" for finding in findings):
        baseline = try_tests(store, Repo(clone), progress)
        findings.append(Diagnosis("tests", "warning" if baseline.problem else "ok", baseline_sentence(baseline)))
    return [*findings, *_agents(store, settings), *_forges(settings, clone)]


def _try(name: str, check: Callable[[], str], otherwise: State = "problem") -> Diagnosis:
    try:
        return Diagnosis(name, "ok", check())
    except MendloopError as error:
        return Diagnosis(name, otherwise, str(error))


def _git() -> Diagnosis:
    found = _try("git", lambda: Repo(Path.cwd()).text("version"))
    if found.state == "ok" and [int(part) for part in re.findall(r"\d+", found.detail)[:2]] < [2, 38]:
        return Diagnosis("git", "warning", f"{found.detail} cannot merge a moved base in; install 2.38 or newer.")
    return found


def _store(store: Store) -> str:
    count = sum(queries.count_by_stage(store).values())
    return f"{'PostgreSQL' if store.url else store.home.database}, with {count} cases"


def _settings(store: Store, clone: Path | None) -> str:
    own = clone / REPOSITORY_FILE if clone else None
    content = own.read_bytes() if own and own.exists() else None
    repo = address.origin(clone) if clone else None
    settings = Settings.load(store.home, repo.slug if repo else None).with_repository_file(content)
    for name, shape in SECTIONS.items():
        settings.section(name, shape)
    return str(store.home.settings) if store.home.settings.exists() else "the defaults; `mendloop init` writes a file"


def _agents(store: Store, settings: Settings) -> Iterator[Diagnosis]:
    section = settings.section("agent", AgentSettings)
    chosen = _try("agent", lambda: registry.choose(section).name, "warning")
    yield chosen
    for agent in registry.every(section if chosen.state == "ok" else AgentSettings()):
        health = agent.health(store.home)
        login = {True: "logged in", False: "not logged in", None: ""}[health.logged_in] if health.installed else ""
        yield Diagnosis(
            f"agent {agent.name}", _state(health), "; ".join(filter(None, [health.version, login, health.remedy]))
        )


def _state(health: Health) -> State:
    if not health.installed:
        return "absent"
    return "warning" if health.remedy else "ok"


def _forges(settings: Settings, clone: Path | None) -> Iterator[Diagnosis]:
    """A forge is asked only if it has a token; without one, no request is made."""
    servers = address.servers()
    for kind, server in servers:
        forge = RepoRef(kind, server, "", "")
        yield _try(f"{kind} {server}", lambda: f"logged in as {connect(forge).me()}", "warning")  # noqa: B023
    if not any(kind == "gitea" for kind, _ in servers):
        yield Diagnosis("gitea", "absent", "Set GITEA_URL and GITEA_TOKEN to use one.")
    if clone and (repo := address.origin(clone)):
        yield _try(repo.slug, lambda: _rights(repo))
    for url in settings.section("run", RunSettings).repos:
        yield _try(url, lambda: _rights(address.parse(url).repo))  # noqa: B023


def _rights(repo: RepoRef) -> str:
    forge = connect(repo)
    repository = forge.repository()
    forge.can_write(repo.owner)  # Whom to trust must be readable too.
    return "we may push branches" if repository.can_push else "we may not push, so pull requests go through a fork"
