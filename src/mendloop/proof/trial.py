"""One patch on trial: its runs, the checks that they can be trusted, and the proof."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec.structs import replace

from mendloop.kernel.paths import is_test_module
from mendloop.proof import accounting, report, verdict
from mendloop.proof.base_runs import BaseRuns, Tested
from mendloop.proof.commit import folder_of, name_of
from mendloop.proof.lanes import Lanes
from mendloop.proof.languages.base import Language
from mendloop.proof.languages.registry import is_manifest, language_of
from mendloop.proof.model import Expectation, Proof, ProofResult
from mendloop.proof.patch import Patch
from mendloop.proof.results import Request, Result, SetupError
from mendloop.proof.schedule import RunScheduler
from mendloop.proof.setup.provide import declared_packages, with_packages
from mendloop.proof.verdict import Observations

ANY_PACKAGE = "*"
_MOST_EXPECTATIONS = 5


class NeverRanError(SetupError):
    """The test command does not reach test files that the patch has changed."""

    def __init__(self, paths: Sequence[str], command: str) -> None:
        cause = f"`{command}` does not reach them; set `[tests] command`, or have them put where it looks"
        super().__init__(f"The changed tests in {report.some(paths)} never ran: {cause}.", files=paths)
        self.paths = paths


class Trial:
    def __init__(self, bases: BaseRuns, tested: Tested, patch: Patch, observed: Observations, timeout: float) -> None:
        self._bases = bases
        self._project = tested.project
        self._not_run = tested.account.not_run
        self._patch = patch
        self._observed = observed
        self._timeout = timeout
        self._manifests = [path for path in patch.paths if is_manifest(path)]

    def hold(self, allowed_packages: Collection[str]) -> ProofResult:
        """Run the sides and judge them. Nothing runs until each package that the patch adds is allowed."""
        project = self._project
        observed = self._observed
        added = self._added_packages()
        if waiting := sorted(package for package in added if not is_allowed(package, allowed_packages)):
            return ProofResult(self._asking_for(waiting))
        extended = with_packages(project, added, self._timeout)
        # The old code keeps its old dependencies, since a newer version may be the very fix.
        sides = {"base": project.dependencies, "red": extended if self._tests_use(added) else project.dependencies}
        with Lanes(project, lambda side: sides.get(side, extended)) as lanes:
            scheduler = RunScheduler(self._patch, observed, lanes, self._timeout)
            scheduler.run_all()
            judgement = verdict.judge(observed)
            self._check_sides(has_new_needs=bool(self._manifests and not added))
            self._check_changed_tests_load()
            if judgement.verdict in ("proven", "not_reproduced"):
                self._check_changed_tests_ran(lanes, unnamed_too=judgement.verdict != "proven")
        head = self._patch.head.id
        proof = report.write(observed, judgement, project.base.id, head, project.command.public, self._notes(added))
        if judgement.verdict == "tests_changed":
            proof = replace(proof, corrected=self._expectations())
        return ProofResult(proof, report.excerpt(observed, judgement), scheduler.full_runs)

    def _added_packages(self) -> dict[str, Language]:
        if not self._manifests:
            return {}
        after = declared_packages(self._patch.head, self._project.command)
        return {package: language for package, language in after.items() if package not in self._old_packages}

    @cached_property
    def _old_packages(self) -> dict[str, Language]:
        return declared_packages(self._patch.base, self._project.command)

    def _tests_use(self, packages: Collection[str]) -> bool:
        """Whether the changed tests name one of these packages, and the base does not have it in any version."""
        if not packages:
            return False
        old = set(map(_bare, self._old_packages))
        text = "\n".join(map(self._patch.head.text, self._patch.tests)).lower().replace("-", "_")
        return any(name in text for name in map(_bare, packages) if name not in old)

    def _asking_for(self, packages: list[str]) -> Proof:
        summary = f"The patch adds {report.some(packages)}, which is installed only once a person allows it."
        base = self._patch.base.id
        command = self._project.command.public
        return Proof("environment", base, self._patch.head.id, command, summary, new_packages=packages)

    def _check_sides(self, has_new_needs: bool) -> None:
        """A failure with the patch is this machine's fault if it has the same cause without the patch."""
        observed = self._observed
        commits = (self._patch.base, self._patch.head)
        own = {name_of(path).partition(".")[0] for commit in commits for path in (*commit.files, *commit.folders)}

        def remedy(test: Result) -> str | None:
            return self._bases.remedy(self._project, test, own)

        causes = {remedy(test) for run in (*observed.reds, *observed.bases[1:]) for test in run.failures}
        failures = filter(remedy, verdict.widest(observed.greens).failures)
        shared = [test for test in failures if has_new_needs or remedy(test) in causes]
        self._bases.raise_obstacle(self._project, shared, own)

    def _check_changed_tests_load(self) -> None:
        """A changed test file that loads neither on the base nor with the patch says nothing of the patch."""
        observed = self._observed
        before = {test.file for test in observed.bases[0].failures if test.outcome == "broken"}
        after = (test for test in verdict.widest(observed.greens).failures if test.outcome == "broken")
        stuck = [test for test in after if test.file in before & self._patch.modules and not observed.excuses(test)]
        if stuck:
            raise accounting.do_not_load(stuck)

    def _check_changed_tests_ran(self, lanes: Lanes, unnamed_too: bool) -> None:
        """A file that no result names may still be used. If the tests do not mind it being garbage, it is not."""
        observed = self._observed
        patch = self._patch
        ran = accounting.files_run([*observed.bases, *observed.reds, *observed.greens])
        unseen = [path for path in patch.tests if path in patch.head.files and path not in ran and language_of(path)]
        unseen = [path for path in unseen if not observed.excuses(Result(path, "skipped", path))]
        unseen = [path for path in unseen if not self._is_misnamed(path, ran)]
        if ran and unseen:
            unseen = sorted(accounting.test_files(patch.head, among=unseen))
        if not unseen or not (ran or unnamed_too):
            return
        green = verdict.widest(observed.greens)
        spoiled = lanes.run(Request("spoiled", patch.spoiled(unseen), green.focus), self._timeout)
        if (spoiled.failed, spoiled.passes) == (green.failed, green.passes):
            raise NeverRanError(unseen, self._project.command.public)

    def _is_misnamed(self, path: str, ran: Collection[str]) -> bool:
        """Whether the patch put a file beside tests that run, under a name that no runner takes for a test's."""
        is_beside = folder_of(path) in map(folder_of, ran)
        return is_beside and path not in self._patch.base.files and not is_test_module(path)

    def _expectations(self) -> list[Expectation]:
        tests = verdict.corrected(self._observed)
        if not tests:
            return []
        changed = self._observed.changed_tests
        own_files = [path for path in changed if any(test.file == path for test in tests)]
        found = self._patch.expectations(own_files) or self._patch.expectations(changed)
        return found[:_MOST_EXPECTATIONS]

    def _notes(self, installed: Collection[str]) -> list[str]:
        notes = list(self._project.dependencies.notes)
        ran = accounting.files_run(self._observed.greens)
        added = (
            accounting.test_files(self._patch.head, among=self._patch.support) if ran and self._patch.support else ()
        )
        expected = sorted({*self._not_run, *added})
        if not_run := [path for path in expected if path not in ran and path in self._patch.head.files]:
            notes.append(f"Test files that did not run here: {report.some(not_run)}.")
        if installed:
            notes.append(f"With the patch, {report.some(sorted(installed))} was installed too.")
        elif changed := [path for path in self._manifests if path in self._patch.code]:
            notes.append(f"The patch changes {report.some(changed)}; the tests ran with the base's dependencies.")
        return notes


def is_allowed(package: str, allowed: Collection[str]) -> bool:
    """A name with no version allows any."""
    return not {package, _name(package), ANY_PACKAGE}.isdisjoint(allowed)


def _name(package: str) -> str:
    return re.split(r"(?<=.)[@<>=!~;\[ ]", package)[0]


def _bare(package: str) -> str:
    """A package's name, spelled as an import would have it."""
    return _name(package).lower().replace("-", "_")
