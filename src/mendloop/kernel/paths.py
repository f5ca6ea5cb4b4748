"""Telling tests, examples, documents and code apart by their paths. The proof, the scan and memory all ask here."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

_SCRIPT = r"[cm]?[jt]sx?"
_MODULE = re.compile(
    rf"test(s|_.*)?\.(py|c|cc|cpp|{_SCRIPT})|(?!run_(all_)?tests?\.(py|sh)).*_tests?\.(py|go|rs|rb|exs|c|cc|cpp|sh)"
    rf"|.*[._-](test|spec)\.{_SCRIPT}|test[_-].*\.({_SCRIPT}|rb|c|cc|cpp|sh)|tests\.rs"
    r"|.*_spec\.rb|.*\.bats|.*Tests?\.(java|kt|cs|php|swift)"
)
_SUPPORT = re.compile(
    r"conftest\.py|.*\.(snap|golden|ambr)|test(ing)?[_-]?(util|helper|support|setup|fixture)s?\.\w+"
    r"|setupTests\.\w+|(jest|vitest)\.setup\.\w+"
)
_FOLDER = re.compile(
    r"tests?|__(tests|mocks|snapshots|fixtures)__|test[_-]?(data|cases|suite|fixtures|helpers|utils?)"
    r"|(unit|integration|functional)[_-]?tests?"
)
_TOP_FOLDERS = ("testing", "spec", "fixtures", "e2e")  # deeper down, these names are often the product's own
_DOCUMENT = re.compile(
    r".*\.(md|markdown|rst|adoc)|(readme|change(s|log)|history|news|licen[cs]e|copying|authors|notice)(\.txt)?", re.I
)
_EXAMPLE = re.compile(r"(?:^|/)(?:examples?|mocks?|fixtures)/|[._-]example(?:\.\w{1,10})?$", re.IGNORECASE)
_ILLUSTRATION = (".txt", ".html", ".png", ".jpg", ".gif", ".svg", ".pdf", ".mdx")


def is_test(path: str) -> bool:
    """Whether a path is a test, or something that exists only for tests: fixtures, helpers, data."""
    *folders, name = path.split("/")
    if _MODULE.fullmatch(name) or _SUPPORT.fullmatch(name):
        return True
    return any(map(_FOLDER.fullmatch, folders)) or (bool(folders) and folders[0] in _TOP_FOLDERS)


def is_test_module(path: str) -> bool:
    """Whether a path is a file that a test runner runs, as opposed to one that tests draw on."""
    file = PurePosixPath(path)
    if _SUPPORT.fullmatch(file.name) or "testdata" in file.parts:
        return False
    by_place = file.parent.name == "__tests__" or (file.parent.name == "tests" and file.suffix == ".rs")
    return bool(_MODULE.fullmatch(file.name) or (by_place and re.fullmatch(rf"\.(rs|{_SCRIPT})", file.suffix)))


def is_example(path: str) -> bool:
    """Whether a path is sample code, sample settings or a mock. Like a test, that is full of made-up values."""
    return bool(_EXAMPLE.search(path))


def is_document(path: str) -> bool:
    file = PurePosixPath(path)
    return bool(_DOCUMENT.fullmatch(file.name)) or (file.parts[0] in ("doc", "docs") and file.suffix in _ILLUSTRATION)


def matching(paths: Iterable[str], given: Iterable[str]) -> list[str]:
    """Return the paths that a setting's files, folders and globs name, in any letter case.

    Unlike in `.gitignore`, `*` crosses folders, so `src/*.sql` also protects `src/db/a.sql`.
    """
    patterns = [pattern.strip().lower().replace("\\", "/").removeprefix("./").strip("/") for pattern in given]
    patterns += [pattern.removeprefix("**/") for pattern in patterns]
    patterns += [f"{pattern}/*" for pattern in patterns]
    return [path for path in paths if any(fnmatchcase(path.lower(), pattern) for pattern in patterns)]
