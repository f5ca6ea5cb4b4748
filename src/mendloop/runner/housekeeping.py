"""Letting logs, work trees and caches expire, so that years of use do not fill the disk."""

import contextlib
import time
from collections.abc import Collection
from pathlib import Path

from mendloop.cases import store as cases
from mendloop.git.mirror import prune
from mendloop.git.repo import GitError, Repo
from mendloop.kernel import clock, files
from mendloop.kernel.home import file_name
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.runner.settings import StorageSettings

_DAY = 86_400


def tidy(store: Store) -> None:
    """Remove expired logs, work trees, caches and drafts, at most once a day on each machine."""
    home = store.home
    now = time.time()
    stamp = home.root / "tidied"
    if stamp.exists() and not clock.is_over(stamp.stat().st_mtime + _DAY, _DAY):
        return
    settings = Settings.load(home).section("storage", StorageSettings)
    at_work = cases.select(store, "awaits IN ('step', 'turn')", on_damage=lambda error: None)
    in_use = {file_name(name) for case in at_work for name in (case.id, case.repo.url if case.repo else "")}
    days = {
        "runs": settings.log_days,
        "trees": settings.log_days,
        "cache": settings.cache_days,
        "mirrors": settings.cache_days,
    }
    for kind, kept_days in days.items():
        _expire(home.folder(kind), now - kept_days * _DAY, in_use)
    for mirror in home.folder("mirrors").iterdir():
        if mirror.name not in in_use:
            with contextlib.suppress(GitError):  # A broken mirror is its own repository's trouble.
                prune(Repo(mirror), settings.log_days)
    cases.forget_drafts(store, ended_before=now - settings.unpublished_days * _DAY)
    stamp.touch()


def _expire(folder: Path, before: float, in_use: Collection[str]) -> None:
    for entry in folder.iterdir():
        if entry.name in in_use:
            continue
        if not entry.is_dir() or entry.is_symlink():
            if entry.lstat().st_mtime < before:
                entry.unlink()
        elif max(path.lstat().st_mtime for path in (entry, *entry.iterdir())) < before:
            files.remove_tree(entry)
