"""All that a project's tests need beyond its own files."""

import os
from pathlib import Path

from msgspec import Struct

from mendloop.proof.runners.base import PROBES
from mendloop.proof.setup import litter, node


class Toolkit(Struct):
    path: list[str]
    """The folders of PATH."""
    readable: list[Path]
    env: dict[str, str] = {}
    roots: list[str] = []
    """The tree's folders from which Python imports."""
    donors: list[Path] = []
    """Other checkouts of the project, which lend their dependencies and must not lend their code."""
    venv: Path | None = None
    node_modules: dict[str, Path] = {}
    """The donor for each `node_modules` folder."""
    carried: dict[str, Path] = {}
    """What is copied into each tree: submodules, generated files, downloaded data."""
    build: str | None = None
    warm: Path | None = None
    """Where the compilers' caches of a base run are kept."""
    versions: list[str] = []
    """What is installed; a change voids the cached base run."""
    pointers: list[str] = []
    absent: list[str] = []
    notes: list[str] = []

    def furnish(self, tree: Path, builds: Path) -> dict[str, str]:
        """Put links and copies in a fresh checkout, and return the variables for its tests."""
        for path, source in self.carried.items():
            litter.copy(source, tree, path)
        for path, donor in self.node_modules.items():
            if litter.is_free(tree, path):
                node.link_modules(donor, path, tree)
        added = [*self.carried, *self.node_modules]
        if self.venv and os.name == "posix" and litter.is_free(tree, self.venv.name):
            (tree / self.venv.name).symlink_to(self.venv)
            added.append(self.venv.name)
        (tree / ".git/info").mkdir(exist_ok=True)
        (tree / ".git/info/exclude").write_bytes(os.fsencode("".join(f"/{path}\n" for path in added)))
        return self.env | {
            "PATH": os.pathsep.join(self.path),
            "PYTHONPATH": str(PROBES),
            "MENDLOOP_TREE": str(tree),
            "MENDLOOP_ROOTS": os.pathsep.join(str(tree / root) for root in self.roots),
            "MENDLOOP_DONORS": os.pathsep.join(map(str, self.donors)),
            "GOCACHE": str(builds / "go"),
            "CARGO_TARGET_DIR": str(builds / "cargo"),
        }
