"""What one run of the tests showed, whichever runner it was."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from mendloop.git.repo import legible

Outcome = Literal["passed", "skipped", "failed", "broken"]
"""`broken` is a file or package that could not be imported or compiled, so its tests never ran."""

WHOLE = "(the test command)"
"""The name under which the command's exit status is judged."""


class Result(Struct, frozen=True):
    name: str
    outcome: Outcome
    file: str = ""
    """Relative to the tree; empty where the runner does not say."""
    detail: str = ""
    in_source: bool = False
    """A doctest: its file is code, not a test."""

    @property
    def bad(self) -> bool:
        return self.outcome in ("failed", "broken")

    @property
    def is_status(self) -> bool:
        """Whether it is no test, but the exit status of the command or of one of its steps."""
        return self.name.startswith(WHOLE[:-1])

    @property
    def place(self) -> str:
        """What a person accepts as known not to run."""
        return self.file or self.name


class Run(Struct, frozen=True):
    results: dict[str, Result]
    per_test: bool = True
    focus: frozenset[str] | None = None
    """The test files that it was narrowed to, or None for the whole suite."""
    narrows: bool = False
    """Whether this runner can be given a focus."""
    timed_out: bool = False
    seconds: float = 0
    output: str = ""
    left_out: frozenset[str] = frozenset()
    """The tests in the focus that it was told not to run."""
    failed: bool = False
    """The command ended with another status than 0."""

    @property
    def tests(self) -> list[Result]:
        return [result for result in self.results.values() if not result.is_status]

    @property
    def passes(self) -> int:
        return sum(test.outcome == "passed" for test in self.tests)

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results.values() if result.bad]

    def outcome(self, test: Result) -> Outcome | Literal["missing"] | None:
        """None if this run was not meant to include the test."""
        if found := self.results.get(test.name):
            return found.outcome
        if test.name in self.left_out:
            return None
        return "missing" if self.focus is None or test.file in self.focus else None


class Request(Struct, frozen=True):
    """One run that a proof asks for."""

    side: str
    tree: str
    focus: frozenset[str] | None = None
    left_out: frozenset[str] = frozenset()


class CannotRunError(Exception):
    """This machine, not the patch, keeps the tests from running. The message is public and names the remedy."""

    def __init__(self, message: str, output: str = "", files: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.output = output
        self.files = [legible(path) for path in files]
        """The test files that a person may accept as known not to run."""


class SetupError(CannotRunError):
    """The command, the set-up or the build does not work, so other `[tests]` settings could mend it."""
