"""What one step of a case works with. All that it decides is stored together, by `commit`."""

import contextlib
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from mendloop.cases import agenda
from mendloop.cases import store as cases
from mendloop.cases.events import Finished
from mendloop.cases.gate_kinds import GATE_KINDS, GateName
from mendloop.cases.model import Awaits, Blob, Case, Options, Published, Task
from mendloop.cases.stages import StageName
from mendloop.fix import control, repositories
from mendloop.fix.settings import FixSettings
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.git.repo import legible
from mendloop.kernel import blobs, door, events, faults, files, gates, grants, quota, secrets
from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import Settings, Tables
from mendloop.kernel.store import Store
from mendloop.kernel.words import one_line
from mendloop.verify.project import Project, user_settings

T = TypeVar("T")

_MOST_NOTICES = 50


class StepContext:
    def __init__(self, store: Store, case: Case, progress: Progress) -> None:
        self.store = store
        self.home = store.home
        self.case = case
        self.progress = progress
        self._with_commit: list[Callable[[], object]] = []
        self.reached_forge = False
        self._refusals: list[str] = []

    # Settings and services. Each is made on first use, since most steps need few of them.

    @cached_property
    def options(self) -> Options:
        return self.get(self.case.options, Options) if self.case.options else Options()

    @cached_property
    def settings(self) -> Settings:
        """The operator's settings and the case's flags."""
        return self._user_settings.with_flags(flag_tables(self.options))

    @cached_property
    def _user_settings(self) -> Settings:
        return user_settings(self.store, self.case.repo)

    @cached_property
    def rules(self) -> FixSettings:
        return self.settings.section("fix", FixSettings)

    @cached_property
    def budget(self) -> quota.BudgetSettings:
        return self.settings.section("budget", quota.BudgetSettings)

    @cached_property
    def forge(self) -> Forge:
        forge = repositories.connect_case(self.store, self.case)
        self.reached_forge = True
        return forge

    @property
    def tracker(self) -> Forge:
        return connect(self.case.tracker) if self.case.tracker else self.forge

    @property
    def origin(self) -> Remote:
        if self.case.repo:
            return self.forge.remote()
        if not Path(clone := str(self.options.repo_path)).is_dir():
            raise MendloopError(f"The clone {clone} is gone; put it back, or cancel the case.")
        return Remote(clone)

    @property
    def destination(self) -> Remote:
        """Where our branch lives: the repository, or our fork of it."""
        return self.forge.remote(self.case.head_repo or None)

    @cached_property
    def mirror(self) -> Mirror:
        """The git mirror, filled with every commit that the case names, whichever machine made them."""
        case = self.case
        mirror = Mirror(self.home, case.repo.url if case.repo else str(self.options.repo_path))
        if case.base and not mirror.resolve(case.base):
            mirror.fetch(self.origin, f"refs/heads/{case.base_branch}" if case.repo else case.base)
        if case.pull and not mirror.resolve(case.pull.head):
            mirror.fetch(self.origin, f"refs/pull/{case.pull.number}/head")
        for commit, bundle in case.attempt.bundles.items():
            if not mirror.resolve(commit):
                mirror.unpack(self.get(bundle, bytes))
        return mirror

    @cached_property
    def project(self) -> Project:
        return Project(
            store=self.store,
            mirror=self.mirror,
            base=self.case.base,
            user_settings=self._user_settings,
            flags=flag_tables(self.options),
            goal=self.case.goal,
            subject=self.case.id,
            progress=self.progress,
            clone=Path(self.options.repo_path) if self.options.repo_path else None,
            url=self.case.repo.url if self.case.repo else "",
            accepted=self.case.accepted,
            packages=self.case.packages,
            on_refusal=self._refusals.append,
        )

    @property
    def folder(self) -> Path:
        """The case's folder for logs, which expires."""
        return self.home.folder("runs", self.case.id)

    @property
    def tree(self) -> Path:
        """The agent's disposable clone. Its path never changes, so a conversation can resume in it."""
        return self.home.folder("trees") / self.home.path("trees", self.case.id).name

    @property
    def task(self) -> Task:
        assert self.case.task, f"no change is under way in stage {self.case.stage}"
        return self.case.task

    @property
    def head(self) -> str:
        assert self.case.attempt.head, f"there is no commit in stage {self.case.stage}"
        return self.case.attempt.head

    @property
    def published(self) -> Published:
        assert self.case.pull, f"there is no pull request in stage {self.case.stage}"
        return self.case.pull

    @property
    def public(self) -> list[str]:
        """The commits that the server has already."""
        return [self.case.base, *([self.case.pull.head] if self.case.pull else [])]

    @property
    def owner(self) -> str:
        """The person whom a gate names."""
        login = self.rules.owner or (self.case.repo.owner if self.case.repo else None)
        return f"@{login.lstrip('@')}" if login else "Operator"

    @cached_property
    def trust(self) -> Trust:
        return Trust(self.forge, self.case.login, self.rules.trusted, self.notice)

    # Actions that take effect at once

    def put(self, value: object) -> Blob:
        return blobs.put(self.store, self.case.id, legible(value) if isinstance(value, str) else value)

    def get(self, blob: Blob, shape: type[T]) -> T:
        return blobs.get(self.store, self.case.id, blob, shape)

    def keep(self, commit: str) -> str:
        """Save an unpublished commit in the store, so that it outlives this machine."""
        self.case.attempt.bundles[commit] = self.put(self.mirror.pack(commit, self.public))
        return commit

    def set_head(self, commit: str) -> None:
        self.case.attempt.head = commit
        self.case.attempt.files = [legible(change.path) for change in self.mirror.changes(self.case.base, commit)[:200]]

    def limit(self) -> quota.Limit | None:
        """Return the limit that forbids another turn, if any."""
        return quota.exhausted(self.store, self.case.goal, self.case.id, self.budget)

    def lacks(self, *scopes: str) -> list[str]:
        return grants.missing(self.store, self.case.goal, self.case.id, scopes)

    def send(self, effect: Effect) -> Receipt:
        return door.send(self.store, self.case.goal, self.case.id, effect, self.fence)

    def inspect(self, effect: Effect) -> None:
        """Run the door's scan alone, so that nobody is asked to approve what could not leave."""
        door.inspect(self.store, self.case.goal, self.case.id, effect)

    def fence(self) -> None:
        """Raise if the case was paused, cancelled or taken over since this step loaded it."""
        cases.check_current(self.store, self.case)
        control.check_running(self.store, self.case)

    # Decisions. None of them is stored before `commit`.

    def go(self, stage: StageName) -> None:
        self.case.stage = stage
        self.wait("step", "")

    def wait(self, awaits: Awaits, detail: str, seconds: float | None = None) -> None:
        self.case.awaits = awaits
        self.case.detail = one_line(detail)
        self.case.wake_at = None if seconds is None else time.time() + seconds

    def ask(self, kind: GateName, question: str, *, scopes: tuple[str, ...] = (), about: str = "") -> None:
        """Stop at a gate. Once it is approved, the case goes on in the stage that it is in now."""
        case = self.case
        question = legible(secrets.redact(question))
        approvable = GATE_KINDS[kind].approvable

        def open_gate() -> None:
            case.gate = gates.ask(
                self.store, case.goal, case.id, kind, question, scopes=scopes, about=about, approvable=approvable
            ).id

        case.asked_at = self._forge_time()
        case.setback = kind
        self.wait("gate", question)
        self.later(open_gate)

    def _forge_time(self) -> float:
        """Return the forge's time, or zero if it cannot be asked. A new adapter is used, for a fresh answer."""
        with contextlib.suppress(MendloopError):
            return connect(self.case.repo).now() if self.case.repo else 0
        return 0

    def finish(self, stage: StageName, reason: str) -> None:
        self.case.stage = stage
        self.case.attempt.turn = None
        self.case.gate = None
        self.wait("nothing", reason)
        self.withdraw_approval()
        report = self.case.report
        self.note(Finished(stage=stage, route=self.case.route, issue_closed=report.issue_closed if report else None))

    def withdraw_approval(self) -> None:
        """Take back the grants that came with approving a gate."""
        self.later(lambda: grants.lapse(self.store, self.case.id))

    def note(self, event: Struct, once: str | None = None) -> None:
        """Add one of `cases.events`. With `once`, only the first with that key in the case's life is kept."""
        case = self.case
        key = once and f"{case.id}:{case.life}:{events.kind_of(type(event))}:{once}"
        self.later(lambda: events.add(self.store, case.goal, case.id, event, key))

    def notice(self, sentence: str) -> None:
        """Add a notice to the case, unless it is there already. The oldest notices make room for new ones."""
        line = one_line(legible(sentence))
        if line not in self.case.notices:
            self.case.notices = [*self.case.notices, line][-_MOST_NOTICES:]
            self.progress.say(line)

    def later(self, write: Callable[[], object]) -> None:
        """Make a write to the store part of this step's transaction."""
        self._with_commit.append(write)

    def commit(self) -> Case:
        case = self.case
        for refusal in self._refusals:
            self.notice(refusal)
        faults.point("case.before_commit")
        if case.finished and case.version:  # Clean up first: no step follows a crash after this commit.
            cases.check_current(self.store, case)
            with contextlib.suppress(OSError):  # An agent may still be writing. Its own step clears what is left.
                files.remove_tree(self.tree)
        with self.store.transaction():
            if case.version and self._with_commit:  # The writes may rest on a case that has since changed.
                cases.check_current(self.store, case)
            for write in self._with_commit:
                write()
            if case.gate is None and (outdated := gates.open_for(self.store, case.id)):
                gates.close(self.store, outdated.id, "void")
            agenda.sync(self.store, case)
            cases.save(self.store, case)
            if case.finished and case.repo and not case.attempt.bundles:
                blobs.forget(self.store, case.id)
        faults.point("case.after_commit")
        self._with_commit.clear()
        return case


def flag_tables(options: Options) -> Tables:
    tables: Tables = {}
    if options.agent or options.agent_command:
        tables["agent"] = {"name": options.agent, "command": options.agent_command}
    if options.test_command:
        tables["tests"] = {"command": options.test_command}
    return tables
