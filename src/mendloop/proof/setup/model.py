"""What a project's tests need beyond its own files, and the steps that install it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from mendloop.proof.command import Command
from mendloop.proof.commit import Commit
from mendloop.proof.shell import Shell


class InstallStep(Struct, frozen=True):
    argv: Sequence[str]
    folder: str = "."
    optional: bool = False
    """If it fails, the tests are tried all the same, and so is this step the next time."""
    fallbacks: Sequence[Sequence[str]] = ()
    """Tried in turn if it fails."""
    may_fail: bool = False
    """It rests on a guess, so its failure is accepted for good."""
    server: str = ""
    """A URL that it may reach, even on this machine."""
    readable: Sequence[Path] = ()
    """What the operator's own command names. Words from the repository open nothing."""


class Dependencies(Struct):
    path: list[str]
    """The folders of PATH."""
    readable: list[Path]
    build: str | None = None
    """The command that builds each side. None until that is decided, and empty if there is none."""
    env: dict[str, str] = {}
    programs: list[str] = []
    """The tree's folders that go on PATH."""
    import_roots: list[str] = []
    """The tree's folders from which code is imported."""
    other_checkouts: list[Path] = []
    """They lend their dependencies, and must not lend their code."""
    package_folders: dict[str, Path] = {}
    """For each folder of installed packages, the checkout that has it."""
    added_packages: dict[str, Path] = {}
    """What a patch has added, by the path that each gets in the tree."""
    copied: dict[str, Path] = {}
    """What is copied into each tree: submodules, generated files, downloaded data."""
    keeps_builds: bool = False
    """Whether the compilers' caches of a base run are worth keeping."""
    build_folders: list[str] = []
    """Those of the caches that lie inside the tree."""
    versions: list[str] = []
    """What is installed; a change voids the cached base run."""
    lfs_pointers: list[str] = []
    empty_submodules: list[str] = []
    notes: list[str] = []


class SetupContext(Struct, frozen=True):
    shell: Shell
    base: Commit
    command: Command
    checkout: Path | None
    """The user's clone, which is only read."""
    dependencies: Dependencies
