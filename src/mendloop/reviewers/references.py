"""What may be cited as the source of a claim: something that any reader can open."""

import re

_HOST = r"(?![^/#?]*\.(?:local|localhost|internal|lan|corp)\b)(?:[\w-]+\.)+(?!(?:home|arpa)\b)[a-z]{2,}"


def is_public_url(text: str, forge: str | None = None) -> bool:
    """Whether this is an https URL on a public host, or a page of the repository's own forge."""
    own = f"|{re.escape(forge)}" if forge else ""
    return bool(re.fullmatch(rf"(?:https://{_HOST}{own})(?:[/#?]\S*)?", text, re.IGNORECASE))


def is_inside(path: str) -> bool:
    """Whether a path starts at the repository's top and stays below it."""
    return 0 < len(path) <= 1000 and not re.match(r"[/~\\]|\w+:", path) and ".." not in re.split(r"[/\\]", path)
