"""Jest, and Vitest, which writes the same JSON report. The Node probe asks them for it."""

import json
import os
from collections.abc import Iterator
from typing import Any

import msgspec

from mendloop.git.repo import legible
from mendloop.proof.launch import Launch, read_report, unreadable
from mendloop.proof.results import Outcome, Result

_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}


class _Test(msgspec.Struct, rename="camel", kw_only=True):
    title: Any = None
    """Jest reports whatever it was given: a number, a class, or nothing."""
    status: str
    ancestor_titles: list[Any] = []
    failure_messages: list[Any] | None = None


class _File(msgspec.Struct, rename="camel"):
    name: str
    status: str
    message: Any = ""
    assertion_results: list[_Test] = []


class _JestReport(msgspec.Struct, rename="camel"):
    test_results: list[_File]


def read(launch: Launch) -> list[Result] | None:
    reports = []
    for path in sorted(launch.scratch.glob("jest-*.json")):
        try:  # Python's own parser takes half of a surrogate pair, which a title may hold.
            reports.append(msgspec.convert(json.loads(read_report(path)), _JestReport))
        except (ValueError, RecursionError) as error:
            raise unreadable(path, error) from None
    results = [result for report in reports for file in report.test_results for result in _results(launch, file)]
    ran = [test for test in results if not (test.outcome == "skipped" and test.name in launch.left_out)]
    return ran if reports else None


def _results(launch: Launch, file: _File) -> Iterator[Result]:
    path = os.path.relpath(file.name, launch.tree).replace(os.sep, "/")
    for test in file.assertion_results:
        name = " > ".join(_text(part) for part in (path, *test.ancestor_titles, test.title) if part not in ("", None))
        detail = "\n".join(map(_text, test.failure_messages or ()))
        yield Result(name, _OUTCOMES.get(test.status, "skipped"), path, detail)
    if file.status == "failed" and all(test.status != "failed" for test in file.assertion_results):
        yield Result(path, "broken", path, _text(file.message))


def _text(value: object) -> str:
    return legible(str(value))
