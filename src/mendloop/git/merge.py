"""Merging two commits inside the mirror, with no work tree."""

import os

from msgspec import Struct

from mendloop.git.repo import GitError, Repo, complaint, legible


class Merged(Struct, frozen=True):
    tree: str
    """With conflict markers in the files that conflict."""
    conflicts: list[str]
    """Their names, made legible."""
    clean: bool


def merge(repo: Repo, ours: str, theirs: str) -> Merged:
    done = repo.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(f"git could not try a merge ({complaint(done)}); it must be version 2.38 or newer.")
    tree, *conflicts = filter(None, legible(os.fsdecode(done.stdout)).split("\0"))
    return Merged(tree, conflicts, done.returncode == 0)


def still_marked(repo: Repo, commit: str, paths: list[str]) -> list[str]:
    """Those of the paths that still hold the markers that `merge` left."""
    if not paths:
        return []
    found = repo.attempt("grep", "-lzE", "^(<{7}|>{7}) [0-9a-f]{40}", commit, "--")
    marked = {name.partition(":")[2] for name in legible(os.fsdecode(found.stdout)).split("\0")}
    return [path for path in paths if path in marked]
