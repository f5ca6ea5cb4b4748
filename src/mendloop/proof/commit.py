"""A commit's files, read from the mirror without a checkout."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import msgspec

from mendloop.git.mirror import Mirror
from mendloop.kernel import toml

VENDORED = "node_modules"
"""A folder of other people's packages, which is never searched for the project's own files."""


class Commit:
    def __init__(self, mirror: Mirror, id: str) -> None:
        self.mirror = mirror
        self.id = id
        entries = [entry.split("\t", 1) for entry in mirror.fields("ls-tree", "-r", "-z", id)]
        self.files = {path: about for about, path in entries}
        """The mode, type and object of each path."""
        self.submodules = [path for about, path in entries if about.startswith("160000")]
        self._texts: dict[str, str] = {}

    def text(self, path: str) -> str:
        """Empty if there is no such file. Odd bytes survive."""
        if path in self.files and path not in self._texts:
            self._texts[path] = (self.mirror.read(self.id, path) or b"").decode("utf-8-sig", "surrogateescape")
        return self._texts.get(path, "")

    def value(self, path: str, *keys: str) -> Any:
        """What a JSON or TOML manifest holds under these keys; None if it is absent or does not parse."""
        try:
            found = msgspec.json.decode(self.text(path)) if path.endswith(".json") else toml.loads(self.text(path))
        except (ValueError, msgspec.DecodeError, RecursionError):
            return None
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def values(self, path: str, keys: Iterable[str]) -> list[Any]:
        """The value under each key, where `/` leads into a table."""
        return [self.value(path, *key.split("/")) for key in keys]

    def named(self, *names: str) -> list[str]:
        return [path for name in names for path in self._by_name.get(name, ()) if f"{VENDORED}/" not in path]

    def containing(self, pattern: str, *globs: str) -> list[str]:
        """The text files in which an extended regular expression matches."""
        return [name.partition(":")[2] for name in self._grep("-lz", pattern, globs).split("\0")[:-1]]

    def matches(self, pattern: str, *globs: str) -> set[str]:
        """The pieces of text that an extended regular expression matches."""
        return set(self._grep("-oh", pattern, globs).splitlines())

    def _grep(self, form: str, pattern: str, globs: Sequence[str]) -> str:
        arguments = ("grep", form, "-IE", "-e", pattern, self.id, "--", *globs)
        return os.fsdecode(self.mirror.attempt(*arguments, env={"GIT_LITERAL_PATHSPECS": "0"}).stdout)

    def within(self, folder: str) -> "Commit":
        """One of its folders, as if that were the whole project."""
        return self if folder == "." else Commit(self.mirror, self.mirror.text("rev-parse", f"{self.id}:{folder}"))

    @cached_property
    def folders(self) -> set[str]:
        found: set[str] = set()
        for path in self.files:
            while (path := path.rpartition("/")[0]) and path not in found:
                found.add(path)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.files:
            found.setdefault(name_of(path), []).append(path)
        return found


def added_lines(base: Commit, head: Commit, paths: Collection[str]) -> list[str]:
    diff = base.mirror.diff(base.id, head.id, *paths, context=0) if paths else ""
    return [line[1:500] for line in diff.splitlines() if line.startswith("+") and not line.startswith("+++")]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)
