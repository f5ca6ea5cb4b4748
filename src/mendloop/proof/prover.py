"""Running the base's tests, preparing an agent's checkout, and proving a patch."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from mendloop.git.mirror import Mirror
from mendloop.kernel import files, locks
from mendloop.kernel.paths import is_document, is_test
from mendloop.kernel.progress import Progress
from mendloop.process import child
from mendloop.process.sandbox import Sandbox
from mendloop.proof import obstacles, report, scripts, verdict
from mendloop.proof.command import Command, relocated
from mendloop.proof.commit import Commit, name_of
from mendloop.proof.excerpt import around_failure
from mendloop.proof.languages.registry import detect_command, is_manifest
from mendloop.proof.model import Baseline, Equipment, Proof, ProofResult, Verdict
from mendloop.proof.patch import Patch
from mendloop.proof.results import WHOLE, CannotRunError, Result, Run
from mendloop.proof.schedule import Focus, RunScheduler
from mendloop.proof.settings import TestSettings
from mendloop.proof.setup import cache, untracked
from mendloop.proof.setup.model import Dependencies
from mendloop.proof.setup.provide import prepare_tree, provide
from mendloop.proof.shell import Shell
from mendloop.proof.verdict import Observations
from mendloop.proof.workspace import TestWorkspace

_ACTIVITIES = {
    "base": "the old tests on the old code",
    "red": "the new tests on the old code",
    "green": "the new tests on the new code",
    "old": "the old tests on the new code",
}


class _Project(msgspec.Struct, frozen=True):
    base: Commit
    command: Command
    dependencies: Dependencies


class Prover:
    def __init__(
        self,
        mirror: Mirror,
        settings: TestSettings,
        sandbox: Sandbox,
        *,
        folder: Path,
        checkout: Path | None,
        progress: Progress,
        accepted: Sequence[str] = (),
        settings_commit: str | None = None,
    ) -> None:
        """Logs go in `folder`. `checkout` is the user's clone, which is only read. `accepted` files need not run.

        `settings_commit` is where the repository's part of `settings` was read, if not at the base of the proof.
        """
        self._settings_commit = settings_commit
        self._mirror = mirror
        self._settings = settings
        self._checkout = checkout
        self._shell = Shell(mirror, sandbox, folder, progress)
        self._excused = (*accepted, *settings.known_failing.here())
        self._projects: dict[str, _Project] = {}
        self._command: Command | None = None

    def baseline(self, base: str) -> Baseline:
        """Whether the tests run here at all, and what already fails."""
        try:
            run = self._base_run(self._project(base), None)
        except CannotRunError as error:
            return Baseline(self._command.line if self._command else None, str(error), error.files)
        failing = [test.name for test in run.failures][: report.MOST_NAMES]
        return Baseline(self._project(base).command.line, failing=failing)

    def equip(self, tree: Path, base: str) -> Equipment:
        """Let a fresh checkout test its own code. Nothing that it can write is ever used by a proof."""
        try:
            project = self._project(base)
        except CannotRunError:
            return Equipment()
        dependencies = project.dependencies
        tree = tree.resolve()
        before = untracked.find(tree, project.base)  # the checkout may be of a later commit
        env = prepare_tree(tree, tree / ".git" / "builds", dependencies)
        if dependencies.build:
            prepared = untracked.find(tree, project.base)
            argv = child.shell(dependencies.build)
            timeout = self._settings.timeout
            finished, _ = self._shell.call(
                "build", argv, cwd=tree, env=env, timeout=timeout, writable=[tree], readable=dependencies.readable
            )
            if finished.excess:  # the agent can work without, but not on a full disk
                untracked.remove(tree, untracked.find(tree, project.base) - prepared)
        added = untracked.find(tree, project.base) - before
        return Equipment(env, dependencies.readable, untracked=sorted(added))

    def prove(self, base: str, head: str, *, must_hold: Sequence[str] = ()) -> ProofResult:
        """`must_hold` names tests of an earlier proof that must still be red on `base` and green on `head`."""
        try:
            return self._prove(self._project(base), head, must_hold)
        except CannotRunError as error:
            proof = Proof("environment", base, head, self._public_command(), str(error), not_running=error.files)
            return ProofResult(proof, around_failure(error.output, report.EXCERPT))

    def _prove(self, project: _Project, head: str, must_hold: Sequence[str]) -> ProofResult:
        base = project.base
        before = self._base_run(project, None)
        patch = Patch(base, Commit(self._mirror, head), project.command, before)
        if not patch.paths:
            return self._untried("not_reproduced", base.id, head, "The patch changes nothing.")
        if all(is_document(path) and not is_test(path) for path in patch.paths):
            return self._untried("unprovable", base.id, head, "Only documents changed, so no test can tell.")
        if set(patch.paths) & {*base.submodules, *patch.head.submodules}:
            raise CannotRunError("The patch moves a submodule, which cannot be tested here; test it by hand.")
        if before.timed_out:
            before = self._base_run(project, patch.affected())
        observed = Observations(
            [before],
            repeats=self._settings.repeats,
            excused=self._excused,
            must_hold=must_hold,
            runner_changes=patch.runner_changes,
            changed_tests=sorted({*patch.tests, *patch.modules}),
            new_files=patch.new_files,
            source_readers=patch.source_readers(),
            changes_behaviour=patch.changes_behaviour(),
            adds_an_exit=not before.per_test and patch.adds_an_exit(),
        )
        with self._workspace(project) as workspace:
            scheduler = RunScheduler(patch, observed, partial(self._run, workspace))
            scheduler.run_all()
        notes = list(project.dependencies.notes)
        if manifests := [path for path in patch.code if is_manifest(path)]:
            notes.append(f"The patch changes {report.some(manifests)}; the tests ran with the base's dependencies.")
        self._check_sides(project, patch, observed, bool(manifests))
        judgement = verdict.judge(observed)
        proof = report.write(observed, judgement, base.id, head, project.command.public, notes)
        return ProofResult(proof, report.excerpt(observed, judgement), scheduler.full_runs)

    def _project(self, base: str) -> _Project:
        if base not in self._projects:
            commit = Commit(self._mirror, base)
            line = self._settings.command or detect_command(commit)
            if line is None:
                raise CannotRunError("No test command was found; give one with --test-command or `[tests] command`.")
            line = relocated(line, self._checkout, commit) if self._checkout else line
            self._command = scripts.follow(line, commit)
            dependencies = provide(
                self._shell, commit, self._command, self._settings, self._checkout, self._settings_commit or base
            )
            self._projects[base] = _Project(commit, self._command, dependencies)
        return self._projects[base]

    def _base_run(self, project: _Project, focus: Focus) -> Run:
        """Cached, unless something keeps tests from running: that may be mended by the next time."""
        settings = self._settings
        home = self._mirror.home
        sandbox = (self._shell.sandbox.settings, self._shell.sandbox.environment())
        scope = None if focus is None else sorted(focus)
        key = (
            project.base.id,
            project.command.line,
            project.dependencies,
            sandbox,
            settings.budget,
            settings.timeout,
            scope,
        )
        entry = cache.entry(home, "base", key)
        with locks.hold(home, entry.name):
            with suppress(OSError, msgspec.DecodeError, CannotRunError):
                return self._checked(project, msgspec.json.decode((entry / "run.json").read_bytes(), type=Run))
            with self._workspace(project) as workspace:
                tree = self._mirror.tree(project.base.id)
                limit = settings.budget if focus is None else settings.timeout
                run = self._checked(project, self._run(workspace, "base", tree, focus, limit))
                workspace.keep_builds()
            files.write_whole(entry / "run.json", msgspec.json.encode(run))
            return run

    def _checked(self, project: _Project, run: Run) -> Run:
        if run.timed_out:
            if run.narrows and run.focus is None:
                not_failed = {name: test for name, test in run.results.items() if not test.bad}
                return msgspec.structs.replace(run, results=not_failed)
            message = "The tests did not end on the base commit; raise `[tests] budget` and `timeout`, or run fewer."
            raise CannotRunError(message, run.output)
        self._raise_obstacle(project, run.failures)
        if WHOLE in run.results and run.results[WHOLE].outcome == "broken" and not run.per_test:
            message = "The tests do not start on the base commit; check `[tests] command`, `setup` and `build`."
            raise CannotRunError(message, run.output)
        return run

    def _check_sides(self, project: _Project, patch: Patch, observed: Observations, new_dependencies: bool) -> None:
        """A failure with the patch is this machine's fault if it has the same cause without the patch."""
        commits = (patch.base, patch.head)
        paths = (path for commit in commits for path in (*commit.files, *commit.folders))
        own = {name_of(path).partition(".")[0] for path in paths}
        without = [test for run in (*observed.reds, *observed.bases[1:]) for test in run.failures]
        causes = {self._remedy(project, test, own) for test in without}
        failures = [test for test in observed.greens[-1].failures if self._remedy(project, test, own)]
        shared = [test for test in failures if new_dependencies or self._remedy(project, test, own) in causes]
        self._raise_obstacle(project, shared, own)

    def _raise_obstacle(self, project: _Project, failures: Iterable[Result], own: Collection[str] = ()) -> None:
        blocked = [(test, remedy) for test in failures if (remedy := self._remedy(project, test, own))]
        if blocked:
            first, remedy = blocked[0]
            places = sorted({test.place for test, _ in blocked} - {WHOLE})[: report.MOST_NAMES]
            subject = f"The tests in {report.some(places)}" if places else "The tests"
            raise CannotRunError(f"{subject} cannot run here: {remedy}.", first.detail, places)

    def _remedy(self, project: _Project, test: Result, own: Collection[str]) -> str | None:
        if verdict.is_excused(test, self._excused):
            return None
        dependencies = project.dependencies
        return obstacles.remedy(test.detail, own, dependencies.lfs_pointers, dependencies.empty_submodules)

    def _workspace(self, project: _Project) -> TestWorkspace:
        return TestWorkspace(self._shell, project.base.id, project.command, project.dependencies)

    def _run(self, workspace: TestWorkspace, side: str, tree: str, focus: Focus, timeout: float) -> Run:
        self._shell.progress.tick(f"Running {_ACTIVITIES[side]}")
        return workspace.run(side, tree, focus, min(timeout, self._settings.timeout))

    def _untried(self, outcome: Verdict, base: str, head: str, summary: str) -> ProofResult:
        return ProofResult(Proof(outcome, base, head, self._public_command(), summary))

    def _public_command(self) -> str:
        return self._command.public if self._command else ""
