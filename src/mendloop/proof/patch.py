"""A patch taken apart into tests and code, and the trees that are mixed from those parts."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from mendloop.git.mirror import nul_separated
from mendloop.git.repo import legible
from mendloop.kernel import secrets
from mendloop.kernel.paths import is_document, is_test, is_test_module
from mendloop.kernel.words import clip
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, added_lines, folder_of, name_of
from mendloop.proof.languages.registry import LANGUAGES, changes_runner, is_install_record, is_manifest, language_of
from mendloop.proof.languages.source import import_names
from mendloop.proof.model import Expectation
from mendloop.proof.results import Run

_EXITS = re.compile(r"\b(_exit|[eE]xit|quit|SystemExit)\b(\s*+\(\s*+(0|None)?\s*+\)|\s++0\b|\s*+;?\s*+$)")
_CHANCE = re.compile(r"(?i)random|\brand\b|uuid|secrets\.|getpid|\btime(\.time|_ns)|\.now\(|\bhash\(|\bthread")
_READS = re.compile(r"\bopen\(|read_(text|bytes|to_string)|[rR]eadFile|include_str|\bgrep\b")
_RUNS_OR_WRITES = re.compile(r"\b(exec\w*|eval|run\w*|spawn\w*|Popen|check_\w+|call|Function)\(|(?i:te?mp|write)")
_TEST_FOLDER = re.compile(r"t|qa|checks?|cases|regress(ions?)?|suites?|verify")
_NO_READER = re.compile(r"(^|/)\.|\.(toml|cfg|in)$")
_DATA = (".json", ".jsonl", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".html", ".out", ".expected", ".dat")


class Patch:
    def __init__(self, base: Commit, head: Commit, command: Command, before: Run) -> None:
        """A file in which the base run found tests is a test, whatever it is called."""
        self.base = base
        self.head = head
        found = before.results.values()
        self._seen = {test.file for test in found if test.file and (not test.in_source or is_document(test.file))}
        self.paths = sorted({path for path, _ in base.files.items() ^ head.files.items()})
        self.runner_changes = [path for path in self.paths if changes_runner(base, head, path, command)]
        rest = _without(self.paths, self.runner_changes)
        self._known = {path for language in LANGUAGES for path in language.test_files(base, head, rest)}
        self._known |= _beside_the_runner(rest, command)
        self.tests = list(filter(self._is_test, rest))
        self.code = [path for path in _without(rest, self.tests) if not is_document(path)]
        data = list(filter(self._only_tests_name, self.code))
        if data != self.code or not self.tests:  # data alone, with a test for it, may be what the project ships
            self.tests += data
            self.code = _without(self.code, data)
        self.new_files = [path for path in _without(rest, self.tests) if path not in base.files]
        saw_inline_tests = any(test.in_source for test in found)
        candidates = [path for path in self.code if saw_inline_tests or _may_hold_tests(path)]
        self._inline = list(filter(self._changes_inline_tests, candidates))
        self.modules = frozenset([*filter(self._is_module, self.tests), *self._inline])
        """The changed files that hold tests."""
        self.support = [path for path in self.tests if path not in self.modules]

    @cached_property
    def extended(self) -> frozenset[str]:
        """The test files that have only gained tests, so that their old tests need no run of their own."""
        edited = [] if self.reaches_other_tests else [path for path in self.tests if path in self.modules]
        return frozenset(filter(self._only_gains_tests, edited))

    def green(self) -> str:
        """Head's tests on head's code. Every tree keeps the base's runner settings."""
        return self._mix(self.head, self.base, self.runner_changes, ())

    def red(self) -> str:
        """Head's tests on base's code."""
        return self._mix(self.base, self.head, self.tests, self._inline)

    def old(self) -> str:
        """Base's tests on head's code."""
        return self._mix(self.head, self.base, [*self.runner_changes, *self.tests], self._inline)

    @cached_property
    def reaches_other_tests(self) -> bool:
        """Whether the changes to tests could affect tests in files that did not change."""
        if any(path in self.base.files for path in self.support):
            return True
        modules = [path for path in self.tests if path in self.modules]
        return any(language.affects_other_tests(self.base, self.head, modules, self.support) for language in LANGUAGES)

    def spoiled(self, paths: Collection[str]) -> str:
        """The green tree, with these files replaced by text that no language can load."""
        return self._with_texts(self.green(), dict.fromkeys(paths, "}) this is no code ({\n"))

    def expectations(self, paths: Collection[str]) -> list[Expectation]:
        """The places in these test files where the patch has replaced lines."""
        found = []
        for path in paths:
            diff = self.base.mirror.diff(self.base.id, self.head.id, path, context=0)
            for hunk in re.split(r"^@@.*\n", diff, flags=re.M)[1:]:
                if old := _lines_with("-", hunk):
                    found.append(Expectation(legible(path), old, _lines_with("+", hunk)))
        return found

    def draws_on_chance(self) -> bool:
        return any(map(_CHANCE.search, added_lines(self.base, self.head, self.modules)))

    def source_readers(self) -> list[str]:
        """The test files whose new lines look at the text of the changed code, which any edit would satisfy."""
        sources = [path for path in self.code if path in self.base.files and language_of(path)]
        if not sources:
            return []
        names = "|".join(re.escape(name_of(path)) for path in sources)
        inspections = [language.source_inspection(self.head, sources) for language in LANGUAGES]

        def reads(text: str) -> bool:
            opens = _READS.search(text) and re.search(rf"""\b({names})["']|grep .{{0,500}}\b({names})""", text)
            if opens and not _RUNS_OR_WRITES.search(text):
                return True
            return any(pattern.search(text) for pattern in inspections)

        return [path for path in self.tests if reads("\n".join(added_lines(self.base, self.head, [path])))]

    def adds_an_exit(self) -> bool:
        return any(_EXITS.search(line) for line in added_lines(self.base, self.head, self.code))

    def changes_behaviour(self) -> bool:
        """Whether code that was there before changed in more than its comments, or gained something that it uses."""
        return any(self._differs(path) for path in self.code if path in self.base.files)

    def affected(self) -> frozenset[str]:
        """The test files that changed, lie beside changed code, or name it."""
        folders = {folder_of(path) for path in self.code}
        naming = set(self.base.containing(rf"\b({import_names(self.code)})\b")) if self.code else set()
        tests = (path for path in self.base.files if self._is_module(path) or _may_hold_tests(path))
        return self.modules | {path for path in tests if path in naming or folder_of(path) in folders}

    def _changes_inline_tests(self, path: str) -> bool:
        if not (language_of(path) and path in self.base.files and path in self.head.files):
            return False
        return _with_tests_of(path, self.base, self.head) != self.base.text(path)

    def _only_gains_tests(self, path: str) -> bool:
        language = language_of(path)
        if not (language and path in self.base.files and path in self.head.files):
            return False
        return language.only_adds_tests(self.base.text(path), self.head.text(path))

    def _differs(self, path: str) -> bool:
        before = self.base.text(path)
        after = self.head.text(path)
        if before == after or path not in self.head.files:  # only its mode changed, or it is gone
            return True
        language = language_of(path)
        return language is None or not language.same_code(before, after, self.base)

    def _only_tests_name(self, path: str) -> bool:
        """Data outside the test folders, such as expected output, which no code reads."""
        file = PurePosixPath(path)
        if file.suffix not in _DATA or is_manifest(path):
            return False
        parts = [file.stem]
        package_files = (f"{file.parent}/{name}" for language in LANGUAGES for name in language.package_files)
        if file.parent.name and self.base.files.keys().isdisjoint(package_files):
            parts.append(file.parent.name)
        name, *others = (re.sub(r"\W", ".", word) for word in (file.name, *parts))
        commit = self.base if path in self.base.files else self.head
        naming = commit.containing(rf"""\b{name}|["'/]({"|".join(others)})["'/]""")
        readers = [
            path for path in naming if not (is_document(path) or _NO_READER.search(path) or is_install_record(path))
        ]
        return bool(readers) and all(map(self._is_test, readers))

    def _is_test(self, path: str) -> bool:
        return is_test(path) or path in self._seen or path in self._known

    def _is_module(self, path: str) -> bool:
        return is_test_module(path) or path in self._seen

    def _mix(self, onto: Commit, source: Commit, paths: list[str], inline: Collection[str]) -> str:
        tree = onto.mirror.overlay(onto.id, source.id, paths) if paths else onto.mirror.tree(onto.id)
        texts = {path: _with_tests_of(path, onto, source) for path in inline}
        return self._with_texts(tree, texts) if texts else tree

    def _with_texts(self, tree: str, texts: Mapping[str, str]) -> str:
        mirror = self.base.mirror
        entries = []
        for path, text in texts.items():
            blob = mirror.text("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))
            entries.append(f"{self.head.files[path].split()[0]} {blob}\t{path}")
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            mirror.run("update-index", "-z", "--index-info", stdin=nul_separated(entries), env=index)
            return mirror.overlay(tree, mirror.text("write-tree", env=index), texts)


def _beside_the_runner(paths: list[str], command: Command) -> set[str]:
    """A folder such as `checks` may hold code, but not if the script that runs the tests is in it."""
    folders = tuple(f"{folder}/" for folder in map(folder_of, command.files) if _TEST_FOLDER.fullmatch(name_of(folder)))
    return {path for path in paths if path.startswith(folders)}


def _lines_with(sign: str, hunk: str) -> str:
    """Up to the first empty one, after which there is usually another test."""
    lines = "\n".join(line[1:].strip() for line in hunk.splitlines() if line.startswith(sign))
    return clip(secrets.redact(lines.strip().partition("\n\n")[0]), 400)


def _without(paths: list[str], unwanted: list[str]) -> list[str]:
    left_out = set(unwanted)
    return [path for path in paths if path not in left_out]


def _may_hold_tests(path: str) -> bool:
    language = language_of(path)
    return language is not None and language.tests_in_source


def _with_tests_of(path: str, code: Commit, tests: Commit) -> str:
    language = language_of(path)
    return language.with_tests_of(code.text(path), tests.text(path)) if language else code.text(path)
