"""What a proof hands to the rest of mendloop."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

Verdict = Literal[
    "proven", "not_reproduced", "still_failing", "regression", "flaky", "tests_changed", "unprovable", "environment"
]


class Row(Struct, frozen=True):
    name: str
    before: str
    after: str


class Expectation(Struct, frozen=True):
    """Lines of a test before and after the patch."""

    file: str
    old: str
    new: str


class Proof(Struct, frozen=True):
    """Stored in the database and shown in pull requests, so it holds no logs, no local paths and only short lists."""

    verdict: Verdict
    base: str
    head: str
    command: str
    summary: str
    """One sentence. For `environment` it names the remedy."""
    fail_to_pass: list[str] = []
    regressions: list[str] = []
    skipped: list[str] = []
    per_test: bool = False
    table: list[Row] = []
    notes: list[str] = []
    """Public sentences on what was not seen."""
    not_running: list[str] = []
    """Test files that cannot run here, which a person may accept."""
    changed_tests: list[str] = []
    """The paths behind a `tests_changed`."""
    corrected: list[Expectation] = []
    """For a `tests_changed` in which every such test is red without the patch in its new form, and green with it."""
    new_packages: list[str] = []
    """What the patch adds to the dependencies, if a person must first allow it to be installed."""
    environment: str = ""
    """A digest of the command, the dependencies and the sandbox's settings."""


class ProofResult(Struct, frozen=True):
    proof: Proof
    excerpt: str = ""
    """Bounded output for the agent. It is never stored in a record."""
    full_runs: int = 0
    """How often the whole suite ran, apart from the base run that is cached."""


class Baseline(Struct, frozen=True):
    command: str | None
    problem: str | None = None
    """An `environment` sentence with the remedy."""
    not_running: list[str] = []
    failing: list[str] = []
    passing: int = 0
    output: str = ""
    """With `problem`: the part of the log that shows it."""
    settings_may_help: bool = False
    """With `problem`: the project has tests, and no command that was detected runs them."""


class Equipment(Struct, frozen=True):
    """What a checkout needs in order to test its own code."""

    env: dict[str, str] = {}
    readable: list[Path] = []
    writable: list[Path] = []
    untracked: list[str] = field(default_factory=list, name="litter")
    """Paths that set-up put in the tree."""
    rebuilt: dict[str, str] = {}
    """The tracked files that the build changed, each with the digest of what it wrote."""
