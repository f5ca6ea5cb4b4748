"""Any command that prints the Test Anything Protocol."""

import re
from collections import Counter
from collections.abc import Callable

from mendloop.proof.results import Outcome, Result

_PLAN = re.compile(r"^1\.\.\d+", re.M)
_POINT = re.compile(r"(?P<indent> {4})?(?P<failed>not )?ok\b(?: \d+)?(?: -)? ?(?P<rest>.*)")
_DIRECTIVE = re.compile(r"(?<!\\)# ?(?:(?P<skipped>skip|todo)|time=)", re.I)


def read(output: str, is_file: Callable[[str], bool]) -> list[Result] | None:
    """Read one result for each test point. Where the points are test files, read one for each point within them."""
    if not _PLAN.search(output):
        return None
    results: list[Result] = []
    inner: list[Result] = []
    for point, text in _points(output):
        directive = _DIRECTIVE.search(point["rest"])
        name = point["rest"][: directive.start() if directive else None].strip() or "unnamed"
        outcome: Outcome = "failed" if point["failed"] else "passed"
        if directive and directive["skipped"]:
            outcome = "skipped"
        if point["indent"]:
            inner.append(Result(name, outcome, "", text))
            continue
        if is_file(path := name.removeprefix("./")):
            results += _of_file(Result(path, outcome, path, text), inner)
        else:
            results.append(Result(name, outcome, "", text))
        inner = []
    return _numbered(results) or None


def _points(output: str) -> list[tuple[re.Match[str], str]]:
    """Each with the text around it. Its subtests come before it, and its diagnosis after."""
    lines = output.splitlines()
    found = [(index, point) for index, line in enumerate(lines) if (point := _POINT.fullmatch(line))]
    places = [-1, *(index for index, _ in found), len(lines)]
    return [
        (point, "\n".join(lines[before + 1 : after]) if point["failed"] else "")
        for before, (_, point), after in zip(places, found, places[2:], strict=False)
    ]


def _of_file(file: Result, tests: list[Result]) -> list[Result]:
    named = [Result(f"{file.name} > {test.name}", test.outcome, file.name, test.detail) for test in tests]
    if file.bad and not any(test.bad for test in tests):
        return [*named, Result(file.name, "broken", file.name, file.detail)]
    return named or [file]


def _numbered(results: list[Result]) -> list[Result]:
    """Many points share a name, such as "should be equal"."""
    seen = Counter[str]()
    numbered = []
    for test in results:
        seen[test.name] += 1
        name = test.name if seen[test.name] == 1 else f"{test.name} ({seen[test.name]})"
        numbered.append(Result(name, test.outcome, test.file, test.detail))
    return numbered
