"""Letting an agent's checkout test its own code. Nothing that it can write is ever used by a proof."""

from contextlib import suppress
from pathlib import Path

from mendloop.kernel.home import digest
from mendloop.process import child
from mendloop.proof.commit import Commit
from mendloop.proof.launch import contents
from mendloop.proof.model import Equipment
from mendloop.proof.setup import untracked
from mendloop.proof.setup.model import Dependencies
from mendloop.proof.setup.provide import prepare_tree
from mendloop.proof.shell import Shell


def equip(shell: Shell, tree: Path, commit: Commit, dependencies: Dependencies, timeout: float) -> Equipment:
    """Link the dependencies into a fresh checkout of `commit`, and build it."""
    tree = tree.resolve()
    env = prepare_tree(tree, tree / ".git" / "builds", dependencies)
    rebuilt = {}
    if dependencies.build:
        prepared = untracked.find(tree, commit)
        before = _stamps(tree, commit)
        argv = child.shell(dependencies.build)
        finished, _ = shell.call(
            "build", argv, cwd=tree, env=env, timeout=timeout, writable=[tree], readable=dependencies.readable
        )
        if finished.excess:  # the agent can work without, but not on a full disk
            untracked.remove(tree, untracked.find(tree, commit) - prepared)
        after = _stamps(tree, commit)
        rebuilt = {path: _digest(tree, path) for path in before if before[path] != after.get(path)}
    return Equipment(env, dependencies.readable, untracked=sorted(untracked.find(tree, commit)), rebuilt=rebuilt)


def not_the_agents(equipment: Equipment, tree: Path) -> list[str]:
    """The paths that set-up added, and the tracked files that are still as our build left them."""
    return [*equipment.untracked, *(path for path, built in equipment.rebuilt.items() if _digest(tree, path) == built)]


def _stamps(tree: Path, commit: Commit) -> dict[str, tuple[int, int]]:
    found = {}
    for path in commit.files:
        with suppress(OSError):
            status = (tree / path).lstat()
            found[path] = (status.st_ctime_ns, status.st_size)
    return found


def _digest(tree: Path, path: str) -> str:
    return digest(contents(tree / path))
