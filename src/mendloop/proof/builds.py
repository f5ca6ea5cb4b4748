"""The compilers' caches of one workspace, which spare each run the work of the one before."""

import json
import math
import os
import time
from contextlib import suppress
from pathlib import Path

from mendloop.kernel import files
from mendloop.proof.commit import Commit
from mendloop.proof.setup import untracked


class Builds:
    def __init__(self, folder: Path, kept: Path | None, inside_tree: list[str]) -> None:
        """`kept` holds those of an earlier base run. `inside_tree` names the caches that lie in the checkout."""
        self.caches = folder / "caches"
        self._folder = folder
        self._kept = kept
        self._inside_tree = inside_tree
        self._times = folder / "times.json"
        if kept and kept.exists():
            files.copy_tree(kept, folder)
        self.caches.mkdir(parents=True, exist_ok=True)

    def keep(self) -> None:
        """Start later proofs from the caches as they are. Only for a run of the base."""
        if self._kept:
            with suppress(OSError):  # an earlier base run has left its own
                self._folder.rename(self._kept)

    def move_into(self, tree: Path, commit: Commit) -> None:
        """Give each file of a fresh checkout the time that it had at the last build, unless it has changed since."""
        earlier = json.loads(self._times.read_bytes()) if self._times.exists() else {}
        unchanged = {path: moment for path, (blob, moment) in earlier.items() if commit.files.get(path) == blob}
        if earlier and self._inside_tree and len(unchanged) < len(commit.files):
            self._wait_for_the_next_second()
        now = time.time_ns()
        times = {path: (blob, unchanged.get(path, now)) for path, blob in commit.files.items()}
        for path, (_, moment) in times.items():
            with suppress(OSError):
                os.utime(tree / path, ns=(moment, moment), follow_symlinks=False)
        self._times.write_text(json.dumps(times), encoding="ascii")
        for name in self._inside_tree:
            if (self._folder / name).is_dir() and untracked.is_free(tree, name):
                (self._folder / name).rename(tree / name)

    def move_out_of(self, tree: Path) -> None:
        for name in self._inside_tree:
            if (tree / name).is_dir() and not (tree / name).is_symlink():
                files.remove_tree(self._folder / name)
                (tree / name).rename(self._folder / name)
                self._times.touch()

    def _wait_for_the_next_second(self) -> None:
        """CMake cuts a copied file's time to whole seconds, so a changed header could pass for older than the build."""
        built = math.ceil(self._times.stat().st_mtime)
        time.sleep(min(max(built - time.time(), 0), 1))
