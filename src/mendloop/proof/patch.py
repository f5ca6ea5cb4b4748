"""A patch taken apart into tests and code, and the trees that are mixed from those parts."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from mendloop.git.mirror import nul_separated
from mendloop.proof import harness
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of
from mendloop.proof.paths import is_document, is_test, is_test_module
from mendloop.proof.syntax import definitions, essence, graft_rust

# A test that alters shared state for good can hide a regression from the tests that run beside it.
_LEAKS = re.compile(
    r"(?<![\w.])setattr\(|sys\.modules|patch.*\.start\(\)|__dict__|__code__|\bvars\("
    r"|^(func (init|TestMain)\(|def (load_tests|setUpModule)|pytest_plugins)"
)
_ASSIGNED = re.compile(r"(?:^|;)\s*(\w+)(?:\.\w+|\[[^\]]*\])+\s*=[^=]")
_EXITS = re.compile(r"\b(_exit|[eE]xit|quit|SystemExit)\b(\s*\(\s*(0|None)?\s*\)|\s+0\b|\s*;?\s*$)")


class Patch:
    def __init__(self, base: Commit, head: Commit, command: Command, seen_tests: Collection[str]) -> None:
        """`seen_tests` are the files in which the base run found tests, whatever they are called."""
        self.base, self.head = base, head
        paths = sorted({path for path, _ in base.files.items() ^ head.files.items()})
        self.paths = paths
        self.harness = harness.changed(base, head, paths, command)
        rest = [path for path in paths if path not in self.harness]
        self.tests = [path for path in rest if is_test(path) or path in seen_tests]
        self.code = [path for path in rest if path not in self.tests and not is_document(path)]
        self.new_files = [path for path in rest if path not in self.tests and path not in base.files]
        self._seen = seen_tests
        rust = [path for path in self.code if path.endswith(".rs") and path in base.files and path in head.files]
        self._inline = [path for path in rust if graft_rust(base.text(path), head.text(path)) != base.text(path)]
        self.modules = frozenset([*filter(self._is_module, self.tests), *self._inline])
        """The changed files that hold tests."""
        self.support = [path for path in self.tests if path not in self.modules]

    def green(self) -> str:
        """Head's tests on head's code. Every tree keeps the base's runner settings."""
        return self._mix(self.head, self.base, self.harness, ())

    def red(self) -> str:
        """Head's tests on base's code."""
        return self._mix(self.base, self.head, self.tests, self._inline)

    def old(self) -> str:
        """Base's tests on head's code."""
        return self._mix(self.head, self.base, [*self.harness, *self.tests], self._inline)

    def reaches_other_tests(self) -> bool:
        """Whether the changes to tests could sway tests in files that did not change."""
        if any(path in self.base.files or path.endswith(".py") or "__mocks__" in path for path in self.support):
            return True
        edited = [path for path in self.modules if path in self.base.files and path.endswith(".py")]
        imported = edited and self.base.containing(rf"^\s*(from|import) .*\b({_stems(edited)})\b", "*.py")
        return bool(imported) or any(self._leaks(path) for path in self.modules if path.endswith((".py", ".go")))

    def adds_an_exit(self) -> bool:
        return any(_EXITS.search(line) for line in self._added_lines(self.code))

    def changes_behaviour(self) -> bool:
        """Whether code that was there before changed in more than its comments, or gained something that it uses."""
        return any(self._differs(path) for path in self.code if path in self.base.files)

    def affected(self) -> frozenset[str]:
        """The test files that changed, lie beside changed code, or name it."""
        folders = {folder_of(path) for path in self.code}
        naming = set(self.base.containing(rf"\b({_stems(self.code)})\b")) if self.code else set()
        tests = (path for path in self.base.files if self._is_module(path) or path.endswith(".rs"))
        return self.modules | {path for path in tests if path in naming or folder_of(path) in folders}

    def _leaks(self, path: str) -> bool:
        lines = self._added_lines([path])
        imports = " ".join(re.findall(r"\bimport\s+(\([^)]*|.*)", self.head.text(path)))
        assigned = {name for line in lines for name in _ASSIGNED.findall(line)}
        return any(map(_LEAKS.search, lines)) or not assigned.isdisjoint(re.findall(r"\w+", imports))

    def _differs(self, path: str) -> bool:
        before, after = self.base.text(path), self.head.text(path)
        if before == after or path not in self.head.files:  # only its mode changed, or it is gone
            return True
        if path in self._inline:
            before, after = graft_rust(before, ""), graft_rust(after, "")
        added = definitions(after) - definitions(before) if path.endswith(".py") else set()
        unused = added if added and not self.base.containing(rf"\b({'|'.join(added)})\b") else ()
        return essence(path, before) != essence(path, after, unused)

    def _is_module(self, path: str) -> bool:
        return is_test_module(path) or path in self._seen

    def _added_lines(self, paths: Collection[str]) -> list[str]:
        diff = self.base.mirror.diff(self.base.id, self.head.id, *paths, context=0) if paths else ""
        return [line[1:500] for line in diff.splitlines() if line.startswith("+") and not line.startswith("+++")]

    def _mix(self, onto: Commit, source: Commit, paths: list[str], inline: Collection[str]) -> str:
        tree = onto.mirror.overlay(onto.id, source.id, paths) if paths else onto.mirror.tree(onto.id)
        grafted = {path: graft_rust(onto.text(path), source.text(path)) for path in inline}
        return self._with_texts(tree, grafted) if grafted else tree

    def _with_texts(self, tree: str, texts: Mapping[str, str]) -> str:
        mirror = self.base.mirror
        entries = []
        for path, text in texts.items():
            blob = mirror.text("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))
            entries.append(f"100644 {blob}\t{path}")
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            mirror.run("update-index", "-z", "--index-info", stdin=nul_separated(entries), env=index)
            return mirror.overlay(tree, mirror.text("write-tree", env=index), texts)


def _stems(paths: Collection[str]) -> str:
    """A pattern for the names by which these files are imported."""
    files = map(PurePosixPath, paths)
    names = {file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem for file in files}
    return "|".join(sorted(re.sub(r"\W", ".", name) or "index" for name in names))
