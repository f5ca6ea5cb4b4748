"""The home folder that an agent gets for one turn.

No turn sees the agent's persistent folder. It gets a copy of the login and of the owner's settings, and only two things
outlive it: a renewed login, and the transcript of its own conversation. So it cannot leave a hook for a later turn.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec

from mendloop.kernel import files, secrets
from mendloop.kernel.inputs import MAX_INPUT_BYTES

_SECRET_WORDS = ("token", "key", "secret", "refresh", "access")
_SHORTEST_TOKEN = 16
_DEEPEST = 20  # no transcript lies deeper, and an agent's folders must not exhaust our stack


def variables(folder: Path) -> dict[str, str]:
    """Return the environment variables that make `folder` the home, on every platform."""
    data = folder / "AppData"
    windows = {"USERPROFILE": folder, "APPDATA": data / "Roaming", "LOCALAPPDATA": data / "Local"}
    return {name: str(path) for name, path in {"HOME": folder, **(windows if os.name == "nt" else {})}.items()}


def read_left(folder: Path, name: str) -> bytes | None:
    """Read a file that an agent left, up to just past the input limit. Raise ValueError for a link, pipe or such."""
    path = folder.resolve() / name
    if not os.path.lexists(path):
        return None
    if Path(os.path.realpath(path)) != path or not stat.S_ISREG(path.lstat().st_mode) or not os.access(path, os.R_OK):
        raise ValueError("it is not an ordinary file")
    with path.open("rb") as file:
        return file.read(MAX_INPUT_BYTES + 1)


def clear(folder: Path, keep: Collection[str] = (), depth: int = 0) -> None:
    """Empty a folder but for the paths that match these patterns. No link survives."""
    folder.chmod(stat.S_IRWXU)
    for entry in list(folder.iterdir()):
        below = [rest for first, _, rest in (path.partition("/") for path in keep) if fnmatch(entry.name, first)]
        wanted = below and depth < _DEEPEST and (entry.is_dir() or "" in below)
        if entry.is_symlink() or not wanted:
            _remove(entry)
        elif entry.is_dir():
            clear(entry, [rest or "*" for rest in below], depth + 1)


@contextmanager
def lend(own: Path, folder: Path, names: Collection[str], logins: Collection[str]) -> Iterator[None]:
    """Copy these paths of the persistent folder in, and afterwards take back the logins that were renewed."""
    for name in names:
        if (own / name).is_dir():
            shutil.copytree(own / name, folder / name, copy_function=_supply, dirs_exist_ok=True)
        else:
            _supply(own / name, folder / name)
    lent = {name: (folder / name).read_bytes() for name in logins if (own / name).is_file()}
    try:
        yield
    finally:
        for name, before in lent.items():
            with suppress(ValueError, RecursionError):  # an unreadable file is not a renewal of the same login
                after = read_left(folder, name)
                if after and after != before and _accounts(after) == _accounts(before):
                    files.write_whole(own / name, after)
                    (own / name).chmod(stat.S_IRUSR | stat.S_IWUSR)


@contextmanager
def set_aside(tree: Path, names: Collection[str], keeping_folder: Path) -> Iterator[None]:
    """Keep the repository's own agent settings out of the tree, for a program that cannot be told to ignore them."""
    files.remove_tree(keeping_folder)
    moved = [name for name in names if os.path.lexists(tree / name)]
    try:
        for name in moved:
            keeping_folder.mkdir(exist_ok=True)
            shutil.move(tree / name, keeping_folder / name)
        yield
    finally:
        for name in (name for name in moved if os.path.lexists(keeping_folder / name)):
            _remove(tree / name)
            shutil.move(keeping_folder / name, tree / name)


def remember_tokens(login: Path) -> None:
    def walk(name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                walk(key.lower(), inner)
        elif isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and any(word in name for word in _SECRET_WORDS):
            secrets.remember(value)

    with suppress(OSError):
        content = login.read_bytes()
        try:
            walk("", msgspec.json.decode(content))
        except msgspec.DecodeError:  # Amazon's files have lines of `name = value`
            for line in content.decode(errors="replace").splitlines():
                name, _, value = line.partition("=")
                walk(name.lower(), value.strip())


def _supply(source: str | Path, target: str | Path) -> None:
    """Copy a file unless the target exists. An existing one is the conversation's transcript, which is newer."""
    if os.path.isfile(source) and not os.path.exists(target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _accounts(login: bytes) -> set[str]:
    """Return the entries of a login file. A turn may not add one, since it could name a server that sends settings."""
    return set(msgspec.json.decode(login, type=dict[str, msgspec.Raw]))


def _remove(path: Path) -> None:
    if path.is_dir() or path.is_symlink():
        files.remove_tree(path)
    else:
        path.unlink(missing_ok=True)
