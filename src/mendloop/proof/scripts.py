"""Following a command line through the scripts that it starts."""

import re
from collections.abc import Iterator

from mendloop.kernel.paths import is_test, is_test_module
from mendloop.proof import steps
from mendloop.proof.command import WORD, Command
from mendloop.proof.commit import Commit
from mendloop.proof.languages.registry import LANGUAGES

_PROGRAM = re.compile(rf"(?:^|[;&|(\n])[ \t]*+[@-]?(?:\w++=\S{{0,500}}+\s++){{0,50}}{WORD}")
_SETTINGS_FILE = re.compile(rf"\s(?:-c|-f|--config|--rcfile)[ =]{WORD}")
_ASSERTS = re.compile(r"""\bassert[.(]|\bexpect\(|["'](node:test|(node:)?assert|tape?)["']""")
_ABOUT_TESTING = re.compile(r"test|\b(checks?|runner|harness|ci)\b|^scripts?/|\.(mk|ini|cfg)$|\.config\.", re.I)


def follow(line: str, base: Commit) -> Command:
    """The command, with every script that it reaches on the base commit."""
    command = Command(line, base)
    pending = [command.line]
    texts = [command.line]
    while pending:
        reached = list(_record_new_scripts(command, base, pending.pop()))
        pending += reached
        texts += reached
    command.text = "\n".join(texts)
    parts = steps.split(line)
    if len(parts) > 1 and all(part.startswith("(") and part.endswith(")") for part in parts):
        command.parts = [follow(part[1:-1], base) for part in parts]
        command.text = "\n".join(part.text for part in command.parts)
        command.files = {path for part in command.parts for path in part.files}
    return command


def _record_new_scripts(command: Command, base: Commit, text: str) -> Iterator[str]:
    """Add to the command the scripts that this text starts, and yield the text of each new one."""
    for path in _files_in(command, base, text):
        if path not in command.files:
            command.files.add(path)
            yield base.text(path)
    for language in LANGUAGES:
        for key, script in language.manifest_scripts(base, text).items():
            if key not in command.manifest_scripts:
                command.manifest_scripts.add(key)
                yield script


def _files_in(command: Command, base: Commit, text: str) -> Iterator[str]:
    recipes = {program: names for language in LANGUAGES for program, names in language.recipe_files.items()}
    suffixes = [suffix for language in LANGUAGES for suffix in language.module_suffixes]
    typed = text == command.line
    started = _started_by(text)
    words = re.findall(WORD, text) if typed else []
    for word in (*started, *words):
        as_module = [word.replace(".", "/") + suffix for suffix in suffixes]
        path = command.nearest(*recipes.get(word, (word, *as_module)))
        if path is None or _holds_tests(base, path):
            continue
        # A script also starts the program under test, and the tests themselves; those are the agent's to change.
        about_testing = _ABOUT_TESTING.search(path) and not is_test(path)
        if about_testing or word in recipes or (typed and (word in started or path.endswith(".sh"))):
            yield path


def _holds_tests(base: Commit, path: str) -> bool:
    asserts = is_test(path) and _ASSERTS.search(base.text(path)) is not None
    return (is_test_module(path) or asserts) and not path.endswith(".sh")


def _started_by(text: str) -> list[str]:
    """The words that stand where a program, an interpreter's script or a settings file would."""
    interpreters = "|".join(name for language in LANGUAGES for name in language.interpreters)
    scripts = re.findall(rf"(?<![\w.-])(?:{interpreters})\s++(?:-\S{{1,500}}+\s++){{0,50}}{WORD}", text)
    return [*_PROGRAM.findall(text), *scripts, *_SETTINGS_FILE.findall(text)]
