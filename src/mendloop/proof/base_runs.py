"""The tests on the base commit: which command runs them, with which dependencies, and what already fails."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from mendloop.kernel import files, locks
from mendloop.kernel.home import digest
from mendloop.proof import detection, obstacles, report, scripts, verdict
from mendloop.proof.accounting import Account
from mendloop.proof.command import relocated
from mendloop.proof.commit import Commit
from mendloop.proof.results import WHOLE, CannotRunError, Request, Result, Run, SetupError
from mendloop.proof.settings import TestSettings
from mendloop.proof.setup import cache
from mendloop.proof.setup.model import SetupContext
from mendloop.proof.setup.provide import Sources, provide
from mendloop.proof.shell import Shell
from mendloop.proof.workspace import TestWorkspace


class Tested(Struct, frozen=True):
    """A base commit whose tests have run."""

    project: SetupContext
    run: Run
    account: Account


class BaseRuns:
    def __init__(
        self,
        shell: Shell,
        settings: TestSettings,
        from_repository: TestSettings,
        sources: Sources,
        excused: Sequence[str],
    ) -> None:
        self._shell = shell
        self._settings = settings
        self._from_repository = from_repository
        self._sources = sources
        self._excused = excused
        self._tested: dict[str, Tested] = {}
        self._projects: dict[tuple[str, str], SetupContext] = {}
        self.line = settings.command or ""
        """The command that was chosen, or else the one whose failure was raised."""

    def project(self, base: str) -> SetupContext:
        """The command and the dependencies. No test runs for this, unless the command has to be found."""
        if self._settings.command:
            return self._set_up(Commit(self._shell.mirror, base), self._settings.command)
        return self.tested(base).project

    def tested(self, base: str) -> Tested:
        if base not in self._tested:
            commit = Commit(self._shell.mirror, base)
            given = self._settings.command
            self._tested[base] = self.with_command(commit, given) if given else self._detect(commit)
        return self._tested[base]

    def with_command(self, base: Commit, line: str) -> Tested:
        tested = self._run_whole(base, line)
        self._check(tested)
        return tested

    def run(self, project: SetupContext, focus: frozenset[str] | None) -> Run:
        """Run the base's tests. It is cached, unless something keeps tests from running, which may be mended."""
        settings = self._settings
        home = self._shell.mirror.home
        scope = None if focus is None else sorted(focus)
        entry = cache.entry(home, "base", (project.base.id, self.environment(project), scope))
        with locks.hold(home, entry.name):
            with suppress(OSError, msgspec.DecodeError):
                cached = msgspec.json.decode((entry / "run.json").read_bytes(), type=Run)
                if not self._obstacles(project, cached.failures):
                    return cached
            with TestWorkspace(self._shell, project.base.id, project.command, project.dependencies) as workspace:
                request = Request("base", self._shell.mirror.tree(project.base.id), focus)
                limit = min(settings.budget, settings.timeout) if focus is None else settings.timeout
                run = _usable(workspace.run(request, limit))
                workspace.builds.keep()
            if run.passes or run.timed_out or not run.failed:
                files.write_whole(entry / "run.json", msgspec.json.encode(run))
            return run

    def environment(self, project: SetupContext) -> str:
        """A digest of all but the code that a run depends on."""
        sandbox = self._shell.sandbox
        limits = (self._settings.budget, self._settings.timeout)
        parts = (project.command.line, project.dependencies, sandbox.settings, sandbox.environment(), limits)
        return digest(repr(parts))[:16]

    def remedy(self, project: SetupContext, test: Result, own_modules: Collection[str] = ()) -> str | None:
        """What to do if this machine is the cause of a test's failure."""
        if verdict.is_excused(test, self._excused):
            return None
        dependencies = project.dependencies
        return obstacles.remedy(test.detail, own_modules, dependencies.lfs_pointers, dependencies.empty_submodules)

    def raise_obstacle(self, project: SetupContext, failures: Iterable[Result], own: Collection[str] = ()) -> None:
        if blocked := self._obstacles(project, failures, own):
            first, remedy = blocked[0]
            places = sorted({test.place for test, _ in blocked if not test.is_status})[: report.MOST_NAMES]
            subject = f"The tests in {report.some(places)}" if places else "The tests"
            kind = SetupError if "`[tests]" in remedy else CannotRunError
            raise kind(f"{subject} cannot run here: {remedy}.", first.detail, places)

    def _obstacles(
        self, project: SetupContext, failures: Iterable[Result], own: Collection[str] = ()
    ) -> list[tuple[Result, str]]:
        return [(test, remedy) for test in failures if (remedy := self.remedy(project, test, own))]

    def _detect(self, base: Commit) -> Tested:
        """Try the likely commands until one is convincing, and otherwise take the one under which most tests pass."""
        likely = detection.likely_commands(base)
        if not likely:
            raise SetupError("No test command was found; set `[tests] command`, or give --test-command to `fix`.")
        earlier = detection.remembered(base, likely)
        tried: list[Tested] = []
        errors: dict[str, CannotRunError] = {}
        for line in sorted(likely, key=lambda line: line != earlier):
            if tried or errors:
                self._shell.progress.say(f"Trying the test command `{line}`")
            try:
                tried.append(self._run_whole(base, line))
            except CannotRunError as error:
                errors[line] = error
                continue
            if tried[-1].account.is_convincing or (line == earlier and any(_merit(tried[-1]))):
                break
        if not tried:
            self.line = next(iter(errors))
            raise errors[self.line]
        best = max(tried, key=_merit)
        self._check(best)
        detection.remember(base, likely, best.project.command.line)
        return best

    def _run_whole(self, base: Commit, line: str) -> Tested:
        project = self._set_up(base, line)
        run = self.run(project, None)
        return Tested(project, run, Account(base, run, self._excused))

    def _check(self, tested: Tested) -> None:
        project = tested.project
        run = tested.run
        self.line = project.command.line
        self.raise_obstacle(project, run.failures)
        whole = run.results.get(WHOLE)
        if whole and whole.outcome == "broken" and not run.per_test:
            message = "The tests do not start on the base commit; check `[tests] command`, `setup` and `build`."
            raise SetupError(message, run.output)
        tested.account.check(project.command, detected=not self._settings.command)

    def _set_up(self, base: Commit, line: str) -> SetupContext:
        if (base.id, line) not in self._projects:
            checkout = self._sources.checkout
            command = scripts.follow(relocated(line, checkout, base) if checkout else line, base)
            dependencies = provide(self._shell, base, command, self._settings, self._from_repository, self._sources)
            self._projects[base.id, line] = SetupContext(self._shell, base, command, checkout, dependencies)
        return self._projects[base.id, line]


def _merit(tested: Tested) -> tuple[int, bool]:
    return tested.run.passes, not tested.run.failed


def _usable(run: Run) -> Run:
    """A whole suite that is past its time budget still shows what passes."""
    if not run.timed_out:
        return run
    if run.narrows and run.focus is None:
        return msgspec.structs.replace(run, results={name: test for name, test in run.results.items() if not test.bad})
    message = "The tests did not end on the base commit; raise `[tests] budget` and `timeout`, or run fewer."
    raise CannotRunError(message, run.output)
