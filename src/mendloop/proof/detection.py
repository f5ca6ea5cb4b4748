"""The commands that may run a project's tests, and which of them worked the last time."""

import re
import shlex
from pathlib import Path, PurePosixPath

from mendloop.kernel import files
from mendloop.kernel.paths import is_example, is_test
from mendloop.proof.commit import Commit, folder_of
from mendloop.proof.languages.registry import LANGUAGES, language_of
from mendloop.proof.setup import cache

_MOST_TRIED = 6
_MOST_PROJECTS = 8
_NO_PROJECT = re.compile(r"(^|/)(\.[^/]*|docs?|website|bench(marks?)?|vendor|third[_-]?party|templates?|fuzz\w*)(/|$)")


def likely_commands(base: Commit) -> list[str]:
    """List the commands to try, the likeliest first. A repository with no project at its top gets its folders'."""
    detected = [line for language in LANGUAGES for line in language.detect_commands(base)]
    if not detected:
        projects = [lines[0] for folder in _project_folders(base) if (lines := _detected_in(base, folder))]
        detected = [together(projects[:_MOST_PROJECTS]), *projects] if projects else []
    guessed = [line for language in LANGUAGES for line in language.guess_commands(base)]
    return list(dict.fromkeys([*detected, *guessed]))[:_MOST_TRIED]


def command_for(base: Commit, test_file: str) -> str | None:
    """The command of the nearest project around a test file, in that file's language."""
    language = language_of(test_file)
    for folder in map(str, PurePosixPath(test_file).parents):
        exists = folder == "." or folder in base.folders
        if language and exists and (lines := language.detect_commands(base.within(folder))):
            return _in_folder(folder, lines[0])
    return None


def together(lines: list[str]) -> str:
    if len(lines) == 1:
        return lines[0]
    return " && ".join(line if line.startswith("(") else f"({line})" for line in lines)


def remembered(base: Commit, lines: list[str]) -> str | None:
    """The one of these that worked on an earlier commit of this repository."""
    path = _memory(base, lines)
    return path.read_text(encoding="utf-8") if path.exists() else None


def remember(base: Commit, lines: list[str], chosen: str) -> None:
    files.write_whole(_memory(base, lines), chosen.encode(errors="replace"))


def _memory(base: Commit, lines: list[str]) -> Path:
    return cache.entry(base.mirror.home, "command", (base.mirror.path, lines)) / "chosen"


def _project_folders(base: Commit) -> list[str]:
    """The outermost folders that hold a project."""
    names = [name for language in LANGUAGES for name in language.project_files]
    manifests = [path for path in base.named(*names) if not (is_test(path) or is_example(path))]
    folders = {folder_of(path) for path in manifests} - {"."}
    outermost = (folder for folder in folders if folders.isdisjoint(map(str, PurePosixPath(folder).parents)))
    return sorted(folder for folder in outermost if not _NO_PROJECT.search(folder))[: 4 * _MOST_PROJECTS]


def _detected_in(base: Commit, folder: str) -> list[str]:
    project = base.within(folder)
    return [_in_folder(folder, line) for language in LANGUAGES for line in language.detect_commands(project)]


def _in_folder(folder: str, line: str) -> str:
    return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"
