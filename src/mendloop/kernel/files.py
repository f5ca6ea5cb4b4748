"""File operations that must hold up against a crash, and against what an agent left behind."""

import os
import shutil
import stat
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees all of the new content or none of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


def remove_tree(path: Path) -> None:
    """Delete a folder, read-only parts included, without following a link out of it."""
    if path.is_symlink():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(stat.S_IRWXU)
    for folder, folders, files in os.walk(path):
        for entry in (Path(folder, name) for name in folders + (files if os.name == "nt" else [])):
            if not entry.is_symlink():
                entry.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
