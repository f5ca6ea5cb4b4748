"""Any command that writes JUnit XML somewhere in the tree."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mendloop.kernel import files
from mendloop.proof.commit import VENDORED
from mendloop.proof.launch import read_report, unreadable
from mendloop.proof.results import Outcome, Result


def reports(tree: Path) -> dict[Path, int]:
    """Every XML file, with the time of its last change."""
    found: dict[Path, int] = {}
    for folder, folders, names in files.walk(tree):
        folders[:] = [name for name in folders if name not in (".git", VENDORED)]
        paths = [Path(folder, name) for name in names if name.endswith(".xml")]
        found |= {path: path.lstat().st_mtime_ns for path in paths}
    return found


def read(tree: Path, stale: dict[Path, int]) -> list[Result] | None:
    """Only what this run wrote counts, never a report that was committed."""
    written = {path: read_report(path) for path, changed in sorted(reports(tree).items()) if stale.get(path) != changed}
    results = [
        result for path, content in written.items() if b"<testsuite" in content for result in _parse(path, content)
    ]
    return results or None


def _parse(path: Path, content: bytes) -> Iterator[Result]:
    import junitparser

    try:
        parser: Any = junitparser.JUnitXml
        for suite in parser.fromstring(content):
            for case in suite:
                problems = [entry for entry in case.result if not isinstance(entry, junitparser.Skipped)]
                outcome: Outcome = "skipped" if case.result else "passed"
                if problems:
                    outcome = "failed"
                detail = "\n".join(f"{entry.message or ''}\n{entry.text or ''}" for entry in problems)
                yield Result(".".join(filter(None, (case.classname or suite.name, case.name))), outcome, "", detail)
    except (SyntaxError, ValueError, LookupError, RecursionError, junitparser.JUnitXmlError) as error:
        raise unreadable(path, error) from None
