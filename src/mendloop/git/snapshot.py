"""Taking an agent's files into our mirror. Its own `.git` is never opened, so nothing that it configured runs."""

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path, PurePath

from msgspec import Struct

from mendloop.git import scratch_files
from mendloop.git.mirror import Mirror, nul_separated
from mendloop.git.repo import legible
from mendloop.kernel import files

MAX_FILE_BYTES = 50 * 2**20
_LEAVE_OUT = MAX_FILE_BYTES + 1


class Snapshot(Struct, frozen=True):
    tree: str
    left_out: list[str]


def take(mirror: Mirror, folder: Path, index: Path, start: str, set_up: Sequence[str] = ()) -> Snapshot:
    """The tree of what is in `folder`, which began as commit `start` with that `index`, less `set_up`."""
    scratch = index.with_name("index.next")
    scratch.with_name("index.next.lock").unlink(missing_ok=True)
    shutil.copy2(index, scratch)
    env = {"GIT_DIR": str(mirror.path), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(scratch)}

    def paths(*args: str, stdin: bytes = b"") -> list[str]:
        return mirror.fields("-C", folder, *args, stdin=stdin, env=env)

    changed = paths("diff-files", "-z", "--name-only", "--ignore-submodules=all")
    new = paths("ls-files", "-z", "--others", "--exclude-standard")
    made = tuple(f"{path.rstrip('/')}/" for path in set_up)
    new = [path for path in new if not f"{path}/".startswith(made)]
    changed = [path for path in changed if f"{path}/" not in made]
    sizes = {path: _size(folder, path) for path in (*changed, *new)}
    gone = [path for path in changed if sizes[path] is None]
    usable = [path for path, size in sizes.items() if size is not None and size <= MAX_FILE_BYTES]
    unwanted = scratch_files.among(folder, set(new), usable, mirror.files(start)) if new else set()
    kept = [path for path in usable if path not in unwanted]
    if gone:
        paths("update-index", "-z", "--force-remove", "--stdin", stdin=nul_separated(gone))
    paths("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_separated(kept))
    left_out = sorted(sizes.keys() - {*kept, *gone})
    return Snapshot(
        mirror.text("write-tree", env=env), [legible(path) for path in left_out if not scratch_files.is_cache(path)]
    )


def _size(folder: Path, path: str) -> int | None:
    """None for what git cannot or must not take: a pipe, a nested repository, anything behind a link or leading out."""
    if files.is_too_deep(PurePath(path)):
        return _LEAVE_OUT
    file = folder / path
    top = os.path.realpath(folder)
    try:
        status = file.lstat()
    except OSError:
        return None
    if os.path.realpath(file.parent) != os.path.normpath(Path(top, path).parent):
        return None
    if stat.S_ISLNK(status.st_mode):
        return 0 if _leads_inside(file, top) else _LEAVE_OUT
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size if os.access(file, os.R_OK) else _LEAVE_OUT


def _leads_inside(link: Path, top: str) -> bool:
    try:
        return not link.readlink().is_absolute() and Path(os.path.realpath(link)).is_relative_to(top)
    except RecursionError:  # a chain of links that no system would follow
        return False
