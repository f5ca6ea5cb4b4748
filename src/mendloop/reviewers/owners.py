"""CODEOWNERS, as each forge reads it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import re2
from codeowners import path_to_regex
from msgspec import Struct

from mendloop.reviewers.people import HANDLE

Dialect = Literal["gitea", "github"]

LOCATIONS: dict[Dialect, tuple[str, ...]] = {
    "github": (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    "gitea": ("CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"),
}


class Rule(Struct, frozen=True):
    line: int
    matches: Callable[[str], object]
    owners: tuple[str, ...]
    """Signatures: `@login`, `@org/team`, or on GitHub an address."""


class Owners(Struct, frozen=True):
    dialect: Dialect
    rules: list[Rule]
    skipped: list[int]
    """The lines that the forge would not understand."""

    def of(self, path: str) -> list[Rule]:
        """Return the rules that apply to a path: on Gitea every matching one, and on GitHub only the last."""
        if self.dialect == "gitea":
            return [rule for rule in self.rules if rule.matches(path)]
        return next(([rule] for rule in reversed(self.rules) if rule.matches(path)), [])


def parse(text: str, dialect: Dialect) -> Owners:
    owners = Owners(dialect, [], [])
    for number, words in _lines(text.split("\n"), dialect):
        try:
            owners.rules.append((_gitea_rule if dialect == "gitea" else _github_rule)(number, words[0], words[1:]))
        except (ValueError, re.error):
            owners.skipped.append(number)
    return owners


def glob(pattern: str) -> Callable[[str], object]:
    """Compile a pattern in GitHub's manner, which is nearly that of `.gitignore`."""
    return _searcher(path_to_regex(pattern).pattern.replace(r"\Z", r"\z"))


def _searcher(expression: str) -> Callable[[str], bool]:
    """Compile an expression with RE2, which takes linear time for any expression and has Go's syntax."""
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(expression.encode(errors="replace"), options)
    except re2.error:
        raise ValueError("it is no regular expression") from None
    return lambda path: compiled.search(path.encode(errors="replace")) is not None


def _lines(lines: Iterable[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    # A comment starts at any `#` on Gitea, and only at the start of a word on GitHub.
    comment = r"(\\.)|#.*" if dialect == "gitea" else r"(\\.)|(?<!\S)#.*"
    for number, line in enumerate(lines, 1):
        if words := re.findall(r"(?:\\.|[^\s\\])+", re.sub(comment, r"\1", line)):
            yield number, words


def _github_rule(line: int, pattern: str, owners: Sequence[str]) -> Rule:
    unsupported = pattern.startswith(("!", "\\#")) or re.search(r"(?<!\\)\[[^\[]*\]|\*\*\*", pattern)
    if unsupported or not all(re.fullmatch(rf"@{HANDLE}|[^@\s]+@[^@\s]+", owner) for owner in owners):
        raise ValueError
    return Rule(line, glob(pattern), tuple(owners))


def _gitea_rule(line: int, pattern: str, owners: Sequence[str]) -> Rule:
    """Parse a Gitea rule: a Go regular expression between `^` and `$`, less one level of backslashes."""
    pattern = re.sub(r"\\(.)", r"\1", pattern)
    negated = pattern.startswith("!")
    body = pattern.removeprefix("!")
    handles = tuple(f"@{name}" for owner in owners if re.fullmatch(HANDLE, name := owner.removeprefix("@")))
    if not handles:
        raise ValueError
    # Go lets a leading `*` repeat the `^`, which is why `*.py` works there.
    search = _searcher(f"^{body}$")
    return Rule(line, lambda path: search(path) != negated, handles)
