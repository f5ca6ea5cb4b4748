"""What a proof asks of a language."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from mendloop.process.indexes import Indexes
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit
from mendloop.proof.languages.source import without_comments
from mendloop.proof.launch import Launch
from mendloop.proof.results import Result
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

NOTHING = re.compile(r"(?!)")


class Language(Protocol):
    """Subclass this and override what applies; every default means "nothing of mine".

    Each language is asked about each project, since a command may start any runner from deep inside a script.
    """

    # The test command

    interpreters: Sequence[str] = ()
    """Patterns for the programs that run a script named after them."""
    recipe_files: Mapping[str, Sequence[str]] = {}
    """The files that a program reads its commands from, by the program's name."""
    module_suffixes: Sequence[str] = ()
    """With one of these, a dotted name in a command is a file."""
    project_files: Sequence[str] = ()
    """A folder with one of these may be a project of its own."""

    def detect_commands(self, base: Commit) -> list[str]:
        """The commands that may run the project's tests, the likeliest first."""
        return []

    def guess_commands(self, base: Commit) -> list[str]:
        """More of them, on thin evidence. They are tried after all that any language detects."""
        return []

    def manifest_scripts(self, base: Commit, text: str) -> dict[tuple[str, str], str]:
        """The scripts that this shell text starts by name, by their manifest and name."""
        return {}

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        """Whether the change to this path alters the runner or its settings."""
        return False

    # Dependencies

    manifests: re.Pattern[str] = NOTHING
    """The paths that declare dependencies. A change to one, or another `toolchain` on PATH, voids an installation."""
    toolchain: str = ""
    download_variables: Sequence[str] = ()
    """Each names a folder in which the toolchain keeps its downloads."""
    cache_variables: Sequence[str] = ()
    """Each names an installer's cache, which the installations of one repository share."""
    never_copied: re.Pattern[str] = NOTHING
    """Installed paths that no other tree gets a copy of: build output, and what `link_into` links."""
    install_records: re.Pattern[str] = NOTHING
    """Installed paths that only describe the project."""

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        """Record in `context.dependencies` what can be used as it is, and return the steps that install the rest."""
        return []

    def steps_before(self, setup: Command) -> list[InstallStep]:
        """What must precede the command in `[tests] setup`."""
        return []

    def prepare_install(self, tree: Path, env: dict[str, str], indexes: Indexes) -> None:
        """Adjust the variables and files of one install step."""
        return

    def use_installed(self, context: SetupContext, tree: Path) -> None:
        """Record in `context.dependencies` what the steps installed in `tree`."""
        return

    def declared_packages(self, commit: Commit, command: Command) -> set[str]:
        """What the project asks of its package registry, each as the installer takes it. No path and no URL."""
        return set()

    def add_packages(self, context: SetupContext, names: Sequence[str]) -> list[InstallStep]:
        """The steps that fetch these packages, which a patch has added."""
        return []

    def use_added(self, tree: Path, names: Sequence[str], dependencies: Dependencies) -> None:
        """Record in `dependencies` what those steps installed beside `tree`."""
        return

    def link_into(self, tree: Path, dependencies: Dependencies) -> list[str]:
        """Link the dependencies into a fresh checkout, and return the paths of the links."""
        return []

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        """The variables for testing `tree` offline. Compilers keep their caches in `builds`."""
        return {}

    # Running the tests

    def prepare_run(self, launch: Launch) -> bool:
        """Arrange for results, should this runner be started, and return whether it would heed the focus."""
        return False

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        """None if this runner was not started."""
        return None

    # Failure messages

    missing_module: re.Pattern[str] = NOTHING
    """One of its groups holds the module's name."""
    missing_dependency: re.Pattern[str] = NOTHING
    missing_variable: re.Pattern[str] = NOTHING
    old_toolchain: re.Pattern[str] = NOTHING
    load_error: re.Pattern[str] = NOTHING
    """A file could not be imported or compiled."""

    def test_lacks_name(self, failure: str) -> bool:
        """Whether the test itself used a function or attribute that does not exist."""
        return False

    # Source code

    suffixes: tuple[str, ...] = ()
    package_files: Sequence[str] = ()
    """A folder with one of these is code that is imported by the folder's name."""
    tests_in_source: bool = False
    """Whether any source file may hold tests, though the runner does not say so."""
    test_definition: str = ""
    """An extended regular expression for a line that defines a test."""

    def test_files(self, base: Commit, head: Commit, changed: Collection[str]) -> set[str]:
        """Those of the changed files that belong to the tests, though their paths do not say so."""
        return set()

    def only_adds_tests(self, before: str, after: str) -> bool:
        """Whether a test file has gained tests, and the old ones cannot tell."""
        return False

    def with_tests_of(self, code: str, tests: str) -> str:
        """One version of a source file, with the tests that another version holds."""
        return code

    def same_code(self, before: str, after: str, base: Commit) -> bool:
        """Whether two versions of a file differ only in what cannot change behaviour, such as comments."""
        return before == after

    def affects_other_tests(self, base: Commit, head: Commit, modules: Sequence[str], support: Sequence[str]) -> bool:
        """Whether these changed test modules and helpers could alter the results of tests that did not change."""
        return False

    def source_inspection(self, head: Commit, sources: Sequence[str]) -> re.Pattern[str]:
        """A pattern for a test that gets at the text of these files by reflection."""
        return NOTHING


class CLikeLanguage(Language):
    """A language whose comments are written as in C."""

    def same_code(self, before: str, after: str, base: Commit) -> bool:
        return without_comments(before) == without_comments(after)
