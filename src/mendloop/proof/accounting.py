"""Accounting for the tests: whether a run is plausible for the test files that the project has."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from mendloop.kernel.paths import is_example, is_test
from mendloop.proof import report, steps, verdict
from mendloop.proof.command import Command
from mendloop.proof.commit import VENDORED, Commit
from mendloop.proof.languages.registry import LANGUAGES, language_of
from mendloop.proof.results import Result, Run, SetupError

_NOT_THE_PROJECTS = re.compile(rf"(^|/)({VENDORED}|vendor|third[_-]?party|testdata|templates?|bench(marks?)?|docs?)/")
_ASSERTION = re.compile(r"(?i:assertion|\bexpected|expect\()|^E +assert|--- FAIL|not ok|\*\*\*\w|operator: ", re.M)
_READ_RUNNERS = "pytest|jest|vitest|mocha|ava|rspec"
_LEAST_SHARE = 1 / 3
"""Of the test files that a command must run if nobody has named it."""
_GOOD_SHARE = 0.8


def test_files(commit: Commit, among: Collection[str] | None = None) -> set[str]:
    """The files that look as if they define tests."""
    found = set()
    for language in LANGUAGES:
        suffixes = language.suffixes
        if language.test_definition and any(path.endswith(suffixes) for path in among or commit.files):
            found |= set(commit.containing(language.test_definition, *(f"*{suffix}" for suffix in suffixes)))
    own = {path for path in found if is_test(path) and not (is_example(path) or _NOT_THE_PROJECTS.search(path))}
    return own if among is None else own.intersection(among)


def files_run(runs: Iterable[Run]) -> set[str]:
    return {test.file for run in runs for test in run.tests if test.file}


class Account:
    """The base run, held against the project's test files. A runner that names no file cannot be held to them."""

    def __init__(self, base: Commit, run: Run, excused: Sequence[str]) -> None:
        self._run = run
        self._excused = excused
        self.ran = files_run([run])
        self._found_none = run.per_test and not run.tests
        names_files = self.ran or self._found_none
        unseen = test_files(base) - self.ran if names_files and run.focus is None and not run.timed_out else set()
        self.not_run = sorted(unseen)
        languages = {language_of(path) for path in self.ran}
        in_reach = (path for path in self.not_run if self._found_none or language_of(path) in languages)
        self._missed = [path for path in in_reach if not self._excuses(path)]

    @property
    def is_convincing(self) -> bool:
        """Whether no other command is worth trying."""
        run = self._run
        return run.timed_out or (run.passes > len(run.failures) and self._share >= _GOOD_SHARE)

    def check(self, command: Command, *, detected: bool) -> None:
        """Raise if a verdict that rests on this run could not be trusted."""
        run = self._run
        # A person's own script may say no more than that it failed. A runner that says no more has crashed.
        suspect = run.failures if detected or command.mentions(_READ_RUNNERS) else run.tests
        failures = [test for test in suspect if test.bad and not verdict.is_excused(test, self._excused)]
        if failures and not run.passes and not any(map(_is_an_assertion, failures)):
            message = "No test passes on the base commit; check `[tests] command`, `setup` and `build`."
            places = {test.place for test in failures if not test.is_status}
            raise SetupError(message, failures[0].detail, as_patterns(places))
        unloaded = {test.file for test in failures if test.outcome == "broken" and test.file}
        if len(unloaded) > (1 - _LEAST_SHARE) * len(self.ran):
            raise do_not_load([test for test in failures if test.file in unloaded])
        if run.failed and self._missed and _may_stop_early(command):
            cause = "the test command stops at a test that fails on the base; let it go on, as with `;` for `&&`"
            raise never_ran(self._missed, cause, run.output)
        if (detected or self._found_none) and self._share < _LEAST_SHARE:
            raise never_ran(self._missed, f"`{command.public}` leaves them out; set `[tests] command`", run.output)

    @property
    def _share(self) -> float:
        return len(self.ran) / (len(self.ran) + len(self._missed)) if self._missed else 1

    def _excuses(self, path: str) -> bool:
        return verdict.is_excused(Result(path, "skipped", path), self._excused)


def never_ran(paths: Collection[str], cause: str, output: str = "") -> SetupError:
    return SetupError(f"The tests in {report.some(sorted(paths))} never ran: {cause}.", output, as_patterns(paths))


def do_not_load(failures: Sequence[Result]) -> SetupError:
    cause = "they do not load on the base commit either; check the toolchain, `[tests] setup` and `build`"
    return never_ran({test.file for test in failures}, cause, failures[0].detail)


def as_patterns(paths: Collection[str]) -> list[str]:
    """A list short enough for a person to accept: the paths, or else their folders."""
    if len(paths) <= report.MOST_NAMES:
        return sorted(paths)
    return sorted({str(PurePosixPath(path).parent / "*") for path in paths})[: report.MOST_NAMES]


def _is_an_assertion(test: Result) -> bool:
    """Such a failure shows that the test ran, though the project may have no other."""
    return test.outcome == "failed" and bool(_ASSERTION.search(test.detail))


def _may_stop_early(command: Command) -> bool:
    """Whether a script starts a runner more than once. A chain in the command line itself is made to go on."""
    in_scripts = steps.of_script(command.text.removeprefix(command.line))
    is_loop = re.search(r"\bfor \w+ in\b", command.text) is not None
    return is_loop or sum(map(steps.runs_tests, in_scripts)) > 1
