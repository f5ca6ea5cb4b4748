"""A pytest plugin that narrows a run to its focus and reports each test."""

from __future__ import annotations

import os
from typing import Any

import mendloop_report as shared  # type: ignore[import-not-found]  # beside this file, on PYTHONPATH


def attach(module: Any) -> None:
    get_config = module.get_config

    def with_our_plugins(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        outermost = shared.BUSY not in os.environ
        config.pluginmanager.register(_Focus(outermost))
        if outermost:
            config.pluginmanager.register(_Reporter())
        if hasattr(config, "stash"):  # pytest 7 renamed the hook's argument
            config.pluginmanager.register(_EarlyFocus(outermost))
        return config

    module.get_config = with_our_plugins


class _Focus:
    def __init__(self, outermost: bool) -> None:
        self._outermost = outermost
        self._files = shared.focus()
        self._left_out = shared.left_out()

    def leaves_out(self, config: Any, path: Any) -> bool:
        applies = self._outermost or hasattr(config, "workerinput")  # xdist collects in its workers
        return applies and self._files is not None and shared.relative(path) not in self._files

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        items[:] = [item for item in items if not self.leaves_out(config, getattr(item, "path", None) or item.fspath)]
        if self._left_out and (self._outermost or hasattr(config, "workerinput")):
            items[:] = [item for item in items if _identify(config, item.nodeid)[0] not in self._left_out]


class _EarlyFocus:
    """Spares the import of every other test file."""

    def __init__(self, outermost: bool) -> None:
        self._focus = _Focus(outermost)

    def pytest_ignore_collect(self, collection_path: Any, config: Any) -> bool | None:
        is_module = collection_path.is_file() and collection_path.name != "__init__.py"
        return True if is_module and self._focus.leaves_out(config, collection_path) else None


class _Reporter:
    def pytest_sessionstart(self, session: Any) -> None:
        config = session.config
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        self._config = config
        self._report = shared.ProbeReport()

    def pytest_sessionfinish(self) -> None:
        self._report.close()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            name, file = _identify(self._config, report.nodeid)
            self._report.ended(name, "broken" if report.failed else "skipped", file, report.longreprtext, True)

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self._report.began(*_identify(self._config, nodeid), location[2].startswith("[doctest]"))

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed or (not is_subtest and (report.skipped or (report.passed and report.when == "call"))):
            name, file = _identify(self._config, report.nodeid)
            # Linters' plugins and doctests make tests of source files; only a Python test has a line and a plain name.
            in_source = report.location[1] is None or report.location[2].startswith("[doctest]")
            self._report.ended(name, report.outcome, file, report.longreprtext if report.failed else "", in_source)


def _identify(config: Any, nodeid: str) -> tuple[str, str]:
    """A test's name and file."""
    path, separator, rest = nodeid.partition("::")
    file = shared.relative(os.path.join(str(getattr(config, "rootpath", None) or config.rootdir), path))
    return file + separator + rest, file
