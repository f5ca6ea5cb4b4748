"""Words in a text that mean something to a machine: our hidden marker, and the forges' closing keywords."""

import hashlib
import re

from mendloop.forges.model import RepoRef

_MARKER = re.compile(r"<!-- mendloop:[0-9a-f]{16} -->\s*\Z")
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+"
    r"(?:(?P<slug>[\w.-]+/[\w.-]+)?#|(?P<url>https?://\S+?)/issues/)(?P<number>\d{1,9})\b",
    re.IGNORECASE | re.ASCII,
)


def mark(body: str, purpose: str) -> str:
    return f"{body}\n\n<!-- mendloop:{hashlib.sha256(purpose.encode()).hexdigest()[:16]} -->"


def is_marked(body: str, purpose: str | None = None) -> bool:
    """Whether a text ends in the marker for this purpose, or for any. Anyone can copy one: check the author too."""
    return bool(_MARKER.search(body)) if purpose is None else body.rstrip().endswith(mark("", purpose).strip())


def closes(text: str, repo: RepoRef) -> list[int]:
    """List the issues of a repository that a text names after a closing keyword."""
    own = ("", repo.slug.lower(), repo.url.lower())
    found = (match for match in _CLOSING.finditer(text) if (match["slug"] or match["url"] or "").lower() in own)
    return sorted({int(match["number"]) for match in found})
