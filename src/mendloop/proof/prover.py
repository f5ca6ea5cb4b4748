"""Running the base's tests, preparing an agent's checkout, and proving a patch."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mendloop.git.mirror import Mirror
from mendloop.kernel.home import digest
from mendloop.kernel.paths import is_document, is_test
from mendloop.kernel.progress import Progress
from mendloop.process.sandbox import Sandbox
from mendloop.proof import detection, equipment, report, verdict
from mendloop.proof.base_runs import BaseRuns, Tested
from mendloop.proof.command import public
from mendloop.proof.commit import Commit
from mendloop.proof.excerpt import around_failure
from mendloop.proof.model import Baseline, Equipment, Proof, ProofResult, Verdict
from mendloop.proof.patch import Patch
from mendloop.proof.results import CannotRunError, Request, Run, SetupError
from mendloop.proof.settings import TestSettings
from mendloop.proof.setup.model import Dependencies, SetupContext
from mendloop.proof.setup.provide import Sources, declared_packages, with_packages
from mendloop.proof.shell import Shell
from mendloop.proof.trial import NeverRanError, Trial, is_allowed
from mendloop.proof.workspace import TestWorkspace


class Prover:
    def __init__(
        self,
        mirror: Mirror,
        settings: TestSettings,
        sandbox: Sandbox,
        *,
        folder: Path,
        progress: Progress,
        sources: Sources,
        from_repository: TestSettings,
        accepted: Sequence[str] = (),
        packages: Sequence[str] = (),
    ) -> None:
        """Logs go in `folder`. `from_repository` is the part of `settings` that the operator did not write.

        `accepted` files need not run, and `packages` may be installed if a patch adds them.
        """
        self._mirror = mirror
        self._settings = settings
        self._shell = Shell(mirror, sandbox, folder, progress)
        self._excused = (*accepted, *settings.known_failing.here())
        self._packages = packages
        self._bases = BaseRuns(self._shell, settings, from_repository, sources, self._excused)

    def baseline(self, base: str) -> Baseline:
        """Find out whether the tests run here at all, and what already fails."""
        try:
            run = self._bases.tested(base).run
        except CannotRunError as error:
            return Baseline(
                self._bases.line or None,
                str(error),
                error.files,
                output=around_failure(error.output, report.EXCERPT),
                settings_may_help=isinstance(error, SetupError) and not self._settings.command,
            )
        failing = [test.name for test in run.failures][: report.MOST_NAMES]
        return Baseline(self._bases.line, failing=failing, passing=run.passes)

    def equip(self, tree: Path, base: str, commit: str) -> Equipment:
        """Let a fresh checkout of `commit` test its own code."""
        checked_out = Commit(self._mirror, commit)
        try:
            dependencies = self._dependencies(self._bases.project(base), checked_out)
        except CannotRunError:
            return Equipment()
        return equipment.equip(self._shell, tree, checked_out, dependencies, self._settings.timeout)

    def environment(self, base: str) -> str:
        """A digest of what a proof on this base would run with. Empty if none can run."""
        try:
            return self._environment(self._bases.project(base))
        except CannotRunError:
            return ""

    def try_out(self, base: str, tree: str, *, whole: bool) -> Run:
        """Run the test files that a tree has changed, or all, as a proof's green run would. It proves nothing."""
        tested = self._bases.tested(base)
        project = tested.project
        patch = Patch(project.base, Commit(self._mirror, tree), project.command, tested.run)
        changed = patch.modules.intersection(patch.head.files)
        focus = changed if changed and tested.run.narrows and not (whole or patch.support) else None
        with TestWorkspace(self._shell, base, project.command, project.dependencies) as workspace:
            request = Request("try", patch.green(), focus)
            return workspace.run(request, self._settings.timeout, self._dependencies(project, patch.head))

    def prove(self, base: str, head: str, *, must_hold: Sequence[str] = ()) -> ProofResult:
        """`must_hold` names tests of an earlier proof that must still be red on `base` and green on `head`."""
        try:
            tested = self._bases.tested(base)
            try:
                result = self._prove(tested, head, must_hold)
            except NeverRanError as error:
                result = self._prove(self._with_their_command(tested, error), head, must_hold)
        except CannotRunError as error:
            proof = Proof("environment", base, head, public(self._bases.line), str(error), not_running=error.files)
            return ProofResult(proof, around_failure(error.output, report.EXCERPT))
        return replace(result, proof=replace(result.proof, environment=self._environment(tested.project)))

    def _prove(self, tested: Tested, head: str, must_hold: Sequence[str]) -> ProofResult:
        project = tested.project
        base = project.base
        patch = Patch(base, Commit(self._mirror, head), project.command, tested.run)
        if not patch.paths:
            return _untried("not_reproduced", project, head, "The patch changes nothing.")
        if all(is_document(path) and not is_test(path) for path in patch.paths):
            return _untried("unprovable", project, head, "Only documents changed, so no test can tell.")
        if set(patch.paths) & {*base.submodules, *patch.head.submodules}:
            raise CannotRunError("The patch moves a submodule, which cannot be tested here; test it by hand.")
        observed = verdict.Observations(
            [self._bases.run(project, patch.affected()) if tested.run.timed_out else tested.run],
            repeats=self._settings.repeats,
            excused=self._excused,
            must_hold=must_hold,
            runner_changes=patch.runner_changes,
            changed_tests=sorted({*patch.tests, *patch.modules}),
            new_files=patch.new_files,
            source_readers=patch.source_readers(),
            changes_behaviour=patch.changes_behaviour(),
            adds_an_exit=not tested.run.per_test and patch.adds_an_exit(),
        )
        self._bases.raise_obstacle(project, observed.bases[0].failures)
        return Trial(self._bases, tested, patch, observed, self._settings.timeout).hold(self._packages)

    def _with_their_command(self, tested: Tested, error: NeverRanError) -> Tested:
        """Add the commands of the projects whose tests never ran, as in a repository that holds several."""
        project = tested.project
        theirs = [detection.command_for(project.base, path) for path in error.paths]
        lines = list(dict.fromkeys([project.command.line, *filter(None, theirs)]))
        if self._settings.command or None in theirs or len(lines) == 1:
            raise error
        return self._bases.with_command(project.base, detection.together(lines))

    def _dependencies(self, project: SetupContext, commit: Commit) -> Dependencies:
        declared = declared_packages(commit, project.command) if self._packages else {}
        allowed = {package: language for package, language in declared.items() if is_allowed(package, self._packages)}
        return with_packages(project, allowed, self._settings.timeout)

    def _environment(self, project: SetupContext) -> str:
        return digest(repr((self._bases.environment(project), self._excused, self._packages)))[:16]


def _untried(outcome: Verdict, project: SetupContext, head: str, summary: str) -> ProofResult:
    return ProofResult(Proof(outcome, project.base.id, head, project.command.public, summary))
