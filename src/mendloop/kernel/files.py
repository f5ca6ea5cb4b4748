"""File operations that must hold up against a crash, and against what an agent left behind."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath

_MOST_LEVELS = 100
_LONGEST_PATH = 2000


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically, so that a reader sees all of the new content or none of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but with no recursion. A link is listed among the files; a path too long to use is left out."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            entries = [entry for entry in os.scandir(folder) if os.path.lexists(entry)]
        except OSError:
            continue
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        names = [entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)]
        yield folder, folders, names
        waiting += (folder / name for name in reversed(folders))


def copy_tree(source: Path, target: Path, leave_out: Collection[str] = ()) -> None:
    """Copy files and links, except the names in `leave_out` and what lies deeper than any project's files do."""
    for folder, folders, names in walk(source):
        below = folder.relative_to(source)
        (target / below).mkdir(exist_ok=True)
        folders[:] = [name for name in folders if name not in leave_out and not is_too_deep(below / name)]
        for file in (folder / name for name in names if name not in leave_out):
            if file.is_symlink() or file.is_file():  # reading a pipe would never end
                shutil.copy2(file, target / below / file.name, follow_symlinks=False)


def is_too_deep(relative: PurePath) -> bool:
    """Whether a path would break the tools that recurse, or a checkout in a folder with a longer name."""
    return len(relative.parts) > _MOST_LEVELS or len(os.fsencode(relative)) > _LONGEST_PATH


def remove_tree(path: Path) -> None:
    """Delete a folder of any depth, read-only parts included, without following a link out of it."""
    if path.is_symlink():
        path.unlink()
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _flatten(path)
        shutil.rmtree(path)


def _flatten(top: Path) -> None:
    """Unlock every folder, and move those that lie deep to the top, so that no path is long."""
    top.chmod(stat.S_IRWXU)
    prefix = os.urandom(8).hex()
    numbers = count()
    waiting = [top]
    while waiting:
        for entry in list(os.scandir(waiting.pop())):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry, stat.S_IRWXU)
                folder = Path(entry)
                if len(entry.path) > len(str(top)) + _MOST_LEVELS:
                    folder = folder.rename(top / f"{prefix}{next(numbers)}")
                waiting.append(folder)
            elif os.name == "nt" and not entry.is_symlink():
                os.chmod(entry, stat.S_IRWXU)
