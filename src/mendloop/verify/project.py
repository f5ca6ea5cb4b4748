"""A repository at one base commit, with all that checking a change to it needs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mendloop.forges.model import RepoRef
from mendloop.git.mirror import Mirror
from mendloop.git.repo import Repo
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import REPOSITORY_FILE, Settings, Tables
from mendloop.kernel.store import Store
from mendloop.proof.bounds import BoundsSettings
from mendloop.verify.proposals import APPROVED, Proposal, project_name

if TYPE_CHECKING:
    from mendloop.process.sandbox import Sandbox
    from mendloop.proof.prover import Prover


class NoSandboxError(MendloopError):
    pass


@dataclass(kw_only=True)
class Project:
    store: Store
    mirror: Mirror
    base: str
    """The commit whose `mendloop.toml` counts."""
    user_settings: Settings
    flags: Tables
    goal: str
    subject: str
    """With `goal`, whose grants apply. It also names the folder for logs."""
    progress: Progress
    clone: Path | None = None
    """The user's own, which is only read."""
    url: str = ""
    """The repository's, if it is on a forge."""
    proposal: Proposal | None = None
    """Test settings to try in place of any that are approved."""
    packages: Sequence[str] = ()
    """What may be installed if a patch adds it."""
    accepted: Sequence[str] = ()
    """Test files that need not run."""
    on_refusal: Callable[[str], None]
    """Gets a sentence for each connection that the sandbox refuses."""

    @cached_property
    def settings(self) -> Settings:
        """The operator's, then the base commit's file, then the flags."""
        return self._with_repository(self.user_settings).with_flags(self.flags)

    @property
    def logs(self) -> Path:
        return self.store.home.folder("runs", self.subject)

    @property
    def name(self) -> str:
        return project_name(self.url, self.clone)

    @cached_property
    def proposed(self) -> Proposal | None:
        """The agent's test settings, unless someone has set a command."""
        given = self.user_settings.with_repository_file(self._file).with_flags(self.flags)
        return None if "command" in given.table("tests") else self.proposal or APPROVED.get(self.store, self.name)

    @property
    def bounds(self) -> BoundsSettings:
        return self.settings.section("bounds", BoundsSettings)

    @cached_property
    def sandbox(self) -> "Sandbox":
        from mendloop.process.sandbox import Sandbox
        from mendloop.process.settings import SandboxSettings

        sandbox = Sandbox(self.store.home, self.user_settings.section("sandbox", SandboxSettings), self.on_refusal)
        problem = sandbox.problem()
        if problem and grants.missing(self.store, self.goal, self.subject, ["unsandboxed"]):
            raise NoSandboxError(problem)
        return sandbox

    @cached_property
    def prover(self) -> "Prover":
        from mendloop.proof.prover import Prover
        from mendloop.proof.settings import TestSettings
        from mendloop.proof.setup.provide import Sources

        return Prover(
            self.mirror,
            self.settings.section("tests", TestSettings),
            self.sandbox,
            folder=self.logs,
            sources=Sources(self.clone, self.url or _remote_url(self.clone)),
            progress=self.progress,
            accepted=self.accepted,
            packages=self.packages,
            from_repository=self._with_repository(Settings()).section("tests", TestSettings),
        )

    @cached_property
    def _file(self) -> bytes | None:
        return self.mirror.read(self.base, REPOSITORY_FILE)

    def _with_repository(self, settings: Settings) -> Settings:
        """An agent's words open no more of the sandbox than the repository's do."""
        settings = settings.with_repository_file(self._file)
        return (
            settings.with_defaults("the agent's proposal", {"tests": self.proposed.table()})
            if self.proposed
            else settings
        )


def user_settings(store: Store, repo: RepoRef | None) -> Settings:
    """The operator's settings for a repository, under the name that it first had here and under its present one."""
    if repo is None:
        return Settings.load(store.home)
    first_name = goals.repository_name(store, repo.slug, repo.server, reserve=False)
    return Settings.load(store.home, first_name, repo.slug)


def _remote_url(clone: Path | None) -> str:
    """Return the web address of a clone's origin, without any login in it."""
    said = Repo(clone).attempt("config", "remote.origin.url").stdout.decode(errors="replace").strip() if clone else ""
    found = re.fullmatch(r"(https?://)(?:[^/]*@)?(.+)", said)
    return found[1] + found[2] if found else ""
