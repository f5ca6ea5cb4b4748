"""A command line of the project's, and what it reaches."""

import copy
import os
import posixpath
import re
from pathlib import Path

from mendloop.proof.commit import Commit

WORD = r"""["']?([^\s;&|()"'<>]+)"""
_FOLDER_OF_A_PROGRAM = re.compile(r"""(?<![^\s="'])(?:~|[A-Za-z]:)?[/\\](?:[^\s"']*[/\\])?""")


class Command:
    """A command line as the base commit gives it meaning. `scripts.follow` makes one."""

    def __init__(self, line: str, base: Commit) -> None:
        self.line = line.strip()
        self.public = public(self.line)
        moved = re.search(rf"(?:^\(?cd|\s-C|--prefix)[ =]{WORD}", self.line)
        self.folder = posixpath.normpath(moved[1]) if moved else "."
        self.text = self.line
        """The line, with the text of every script that it reaches."""
        self.files: set[str] = set()
        self.manifest_scripts: set[tuple[str, str]] = set()
        """Each as its manifest's path and its name."""
        self.parts: list[Command] = [self]
        """One for each project that it tests, as in `(cd a && …) && (cd b && …)`."""
        self._base = base

    def on(self, commit: Commit) -> "Command":
        """The same command, finding its project's files in another commit."""
        moved = copy.copy(self)
        moved._base = commit
        return moved

    def mentions(self, pattern: str) -> bool:
        return re.search(rf"(?<![\w-])(?:{pattern})(?![\w-])", self.text) is not None

    def nearest(self, *names: str) -> str | None:
        """The first of these files in the command's folder, or else at the top."""
        paths = (posixpath.normpath(f"{folder}/{name}") for folder in (self.folder, ".") for name in names)
        return next((path for path in paths if path in self._base.files), None)


def public(line: str) -> str:
    """The line without the folders of this machine."""
    return _FOLDER_OF_A_PROGRAM.sub("", line)


def relocated(line: str, checkout: Path, base: Commit) -> str:
    """A line as typed in the user's checkout, made to test whichever tree it runs in and not that checkout."""

    def moved(match: re.Match[str]) -> str:
        path = Path(os.path.relpath(match[0], checkout)).as_posix()
        if path in base.files or path in base.folders:
            return f"./{path}"
        return "." if path == "." else match[0]

    line = re.sub(r"^\.\./", lambda _: f"{checkout.parent}/", line)  # a program that lies beside the project
    return re.sub(rf"""(?<![^\s=:"']){re.escape(str(checkout))}[^\s:;&"']*""", moved, line)
