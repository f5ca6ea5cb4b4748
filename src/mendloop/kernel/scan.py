"""The content scan: whether something that would leave this machine holds what must not."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from msgspec import Struct, structs

from mendloop.kernel import secrets
from mendloop.kernel.effect import Content

_MOST = 100  # findings; one is enough to block, and each costs a search of the base commit


class Finding(Struct, frozen=True):
    place: str
    line: int
    kind: str

    def __str__(self) -> str:
        return f"{self.kind} in {self.place}, line {self.line}"


def scan(contents: Iterable[Content], held: Callable[[str], bool] | None = None) -> list[Finding]:
    """Scan for what must not leave, with one finding a line at most. `held` says if the base commit has a string."""
    is_old = cache(held or (lambda _: False))
    findings: list[Finding] = []
    for content in map(_as_read, contents):
        kinds: dict[int, str] = {}
        breaks: list[int] = []
        for offset, kind, parts in _suspects(content):
            breaks = breaks or [-1, *(match.start() for match in re.finditer("\n", content.text))]
            line = content.first_line + bisect(breaks, offset) - 1
            if line not in kinds and not all(map(is_old, parts)):
                kinds[line] = kind
                if len(findings) + len(kinds) == _MOST:
                    break
        findings += (Finding(secrets.redact(content.place), line, kinds[line]) for line in sorted(kinds))
        if len(findings) == _MOST:
            break
    return findings


def _as_read(content: Content) -> Content:
    """Undo what could split a secret: odd blanks, and the escapes that made prose inert."""
    from mendloop.kernel.scan_letters import with_plain_blanks

    text = with_plain_blanks(content.text)
    return structs.replace(content, text=text.replace("&lt;", "<") if content.prose else text)


def _suspects(content: Content) -> Iterator[tuple[int, str, list[str]]]:
    # Every command loads the door, and few need these patterns compiled.
    from mendloop.kernel import scan_passwords, scan_private, scan_tokens

    yield from scan_tokens.ours(content.text)
    yield from scan_tokens.by_shape(content.text)
    yield from scan_passwords.written_out(content)
    if content.prose:
        yield from scan_private.addresses(content.text)
        yield from scan_private.local_paths(content.text)
