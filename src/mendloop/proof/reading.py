"""Turning what a run has left into results."""

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from mendloop.kernel import secrets
from mendloop.kernel.home import digest
from mendloop.proof import junit, obstacles, tap
from mendloop.proof.excerpt import around_failure
from mendloop.proof.languages.base import Language
from mendloop.proof.languages.registry import LANGUAGES
from mendloop.proof.launch import Launch, contents
from mendloop.proof.results import WHOLE, Result, Run

_WORST_LAST = ("passed", "skipped", "failed", "broken")
_LONGEST_NAME = 200
# A time, a date, an address in memory or a random id.
_CHANGING = re.compile(
    r"\d{9,20}(?:\.\d{1,12})?|\d{4}-\d\d-\d\d|\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?|0x[0-9a-f]{6,16}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b,? \w{1,3} \w{1,3}"
)


def read_tests(launch: Launch, output: str) -> tuple[list[Result] | None, list[Language]]:
    """Return the tests that were seen, or None for a bare exit status, and the languages that saw them."""
    readings = {language: language.read_results(launch, output) for language in LANGUAGES}
    read = {language: found for language, found in readings.items() if found is not None}
    if read:
        tests = [test for found in read.values() for test in found]
        return list(map(_named_with_file, tests)) if len(launch.command.parts) > 1 else tests, list(read)
    return junit.read(launch.tree, launch.old_reports) or tap.read(output, launch.has_file), []


def by_name(tests: list[Result], plain: Callable[[str], str]) -> dict[str, Result]:
    """Key results by a name that is fit to show. Of several with one name, the worst counts."""
    merged: dict[str, Result] = {}
    for test in sorted(tests, key=lambda test: _WORST_LAST.index(test.outcome)):
        name = re.sub(r"[\x00-\x1f]", " ", plain(test.name))
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 11]}...{digest(name)[:8]}"
        detail = secrets.redact(around_failure(plain(test.detail), 4000)) if test.bad else ""
        merged[name] = replace(test, name=name, detail=detail)
    return merged


def statuses(
    launch: Launch, status: int | None, tests: list[Result] | None, step_count: int, output: str
) -> dict[str, Result]:
    """The exit statuses that count: alone where there is nothing else, and where a suite's results leave them open.

    In a chain, one step's failing test does not explain another step's failure, so each has a result of its own.
    """
    found = []
    if tests is None or (launch.focus is None and tests and not any(test.bad for test in tests)):
        unloadable = status in (126, 127) or (tests is None and obstacles.lacks_new_code(output))
        failure = Result(WHOLE, "broken" if unloadable else "failed", "", output)
        found.append(Result(WHOLE, "passed") if status == 0 else failure)
    if launch.focus is None:
        failed = contents(launch.scratch / "failed-steps").decode(errors="replace").split()
        for number in map(str, range(1, step_count + 1)):
            found.append(Result(f"{WHOLE[:-1]}, step {number})", "failed" if number in failed else "passed"))
    return {result.name: result for result in found}


def with_names_of(base: Run, run: Run) -> Run:
    """Give a test whose name holds the time or a random id the name that it had in the base run."""
    gone = _by_steady_name([test for test in base.tests if run.outcome(test) == "missing"])
    new = _by_steady_name([test for test in run.tests if test.name not in base.results])
    results = dict(run.results)
    for steady, earlier in gone.items():
        if len(earlier) == len(new[steady]):
            for old, now in zip(earlier, new[steady], strict=True):
                results[old.name] = replace(results.pop(now.name), name=old.name)
    return replace(run, results=results)


def _named_with_file(test: Result) -> Result:
    """Two projects in one repository may give their tests the same names."""
    return test if test.name.startswith(test.file) else replace(test, name=f"{test.file} > {test.name}")


def _by_steady_name(tests: list[Result]) -> defaultdict[str, list[Result]]:
    groups = defaultdict(list)
    for test in tests:
        groups[_CHANGING.sub("*", test.name)].append(test)
    return groups
