"""Names and short texts as people type them, made fit to store and to show."""

import shlex

import msgspec

from mendloop.kernel import secrets
from mendloop.kernel.errors import UsageError

MAX_TEXT = 200_000


def name(given: str, what: str, limit: int) -> str:
    """Normalise an id, so that names which differ only in letter case or outer blanks are the same."""
    spelled = given.strip().lower()
    if not (spelled.isprintable() and 0 < len(spelled.encode()) <= limit) or set(spelled) & set("\"'\\"):
        raise UsageError(f"{what} takes 1 to {limit} bytes, with no quote, backslash or line break; choose another.")
    return spelled


def text(given: str, what: str, *, required: bool = True) -> str:
    if len(given) > MAX_TEXT:
        raise UsageError(f"{what} is longer than {MAX_TEXT:,} characters; shorten it.")
    tidy = secrets.redact(given.replace("\r\n", "\n").strip()).encode(errors="replace").decode()
    if required and not tidy:
        raise UsageError(f"{what} is empty; say it in a few words.")
    return tidy


def command(*arguments: str) -> str:
    """Return a mendloop command line that can be pasted into a shell."""
    return shlex.join(("mendloop", *arguments))


def one_line(whole: str, limit: int = 600) -> str:
    """Turn any text into one short line, with no credential in it."""
    return clip(" ".join(secrets.redact(whole).split()), limit)


def clip(whole: str, size: int) -> str:
    """Cut a text to one line that takes at most `size` bytes, also as a JSON string."""
    line = "".join(c if c.isprintable() else " " for c in whole[:size])
    if len(msgspec.json.encode(line)) <= size:
        return line
    while line and (excess := len(msgspec.json.encode(f"{line}…")) - size) > 0:
        line = line[: -max(excess // 4, 1)]
    return f"{line}…"
