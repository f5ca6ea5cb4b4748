"""Narrows any runner of unittest's tests to the focus and reports each test."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

import mendloop_report as shared  # type: ignore[import-not-found]  # beside this file, on PYTHONPATH

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_METHODS = ("startTest", "addSubTest", *_OUTCOMES)


def attach(module: Any) -> None:
    """To unittest's runner, which Django's uses too, or to its suites, which any other runner must run."""
    if module.__name__ == "unittest.suite":
        _attach_to_suites(module.TestSuite)
    else:
        _attach_to_runner(module.TextTestRunner)


def _attach_to_runner(runner_class: Any) -> None:
    run = runner_class.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if shared.BUSY in os.environ:
            return run(runner, suite)
        report = _begin(suite)
        make_result = runner._makeResult
        runner._makeResult = lambda: _listen(make_result(), report)
        runner.failfast = False
        try:
            return run(runner, suite)
        finally:
            runner._makeResult = make_result
            report.close()

    runner_class.run = run_and_report


def _attach_to_suites(suite_class: Any) -> None:
    run = suite_class.run

    def run_and_report(suite: Any, result: Any, *more: Any, **options: Any) -> Any:
        if shared.BUSY in os.environ:
            return run(suite, result, *more, **options)
        report = _begin(suite)
        own = dict(vars(result))
        result.failfast = False
        try:
            return run(suite, _listen(result, report), *more, **options)
        finally:
            for method in _METHODS:  # The same result may get another suite.
                vars(result).pop(method, None)
            vars(result).update({method: own[method] for method in _METHODS if method in own})
            report.close()

    suite_class.run = run_and_report


def _begin(suite: Any) -> Any:
    focus = shared.focus()
    if focus is not None:
        _narrow(suite, focus, shared.left_out())
    return shared.ProbeReport()


def _narrow(test: Any, focus: set[str], left_out: set[str]) -> bool:
    """Drop what is not wanted from a suite, and say whether to keep this test or suite."""
    if hasattr(test, "_tests"):
        for parts in (test._tests, getattr(test, "subsuites", [])):  # Django's parallel suite has the second.
            parts[:] = [part for part in parts if _narrow(part, focus, left_out)]
        return True
    if not hasattr(test, "id"):
        return True
    name, file = _identify(test)
    return file in focus and name not in left_out


def _identify(test: Any) -> tuple[str, str]:
    """A test's name and file."""
    home = type(test).__module__
    if home == "unittest.loader":  # it stands for a module that failed to load or skipped itself
        stem = test._testMethodName.replace(".", os.sep)
        paths = (os.path.join(folder, stem + ending) for folder in sys.path for ending in (".py", "/__init__.py"))
        return test._testMethodName, next((shared.relative(path) for path in paths if os.path.isfile(path)), "")
    if hasattr(test, "_dt_test"):
        return test.id(), shared.relative(test._dt_test.filename)
    path = None if home.startswith("unittest") else getattr(sys.modules.get(home), "__file__", None)
    file = shared.relative(path) if path else ""
    return (file + test.id()[len(home) :] if home == "__main__" else test.id()), file


def _listen(result: Any, report: Any) -> Any:
    def ended(test: Any, outcome: str, error: Any = None) -> None:
        name, file = _identify(test)
        detail = "".join(traceback.format_exception(*error)) if outcome == "failed" and error else ""
        unloaded = outcome == "failed" and type(test).__module__ == "unittest.loader"
        report.ended(name, "broken" if unloaded else outcome, file, detail, hasattr(test, "_dt_test"))

    def record(method: str, test: Any, *details: Any) -> None:
        if method == "startTest":
            report.began(*_identify(test), hasattr(test, "_dt_test"))
        elif method == "addSubTest":
            if details[1]:
                ended(test, "failed", details[1])
        elif hasattr(test, "test_case"):  # a skipped subtest, after which the test itself reports nothing
            ended(test.test_case, "skipped")
        else:
            ended(test, _OUTCOMES[method], *details[:1])

    def wrap(method: str) -> None:
        original = getattr(result, method)

        def both(*arguments: Any) -> Any:
            record(method, *arguments)
            return original(*arguments)

        setattr(result, method, both)

    for method in _METHODS:
        if hasattr(result, method):
            wrap(method)
    return result
