"""A write to the outside world, described so that the door can make it safely."""

from collections.abc import Callable, Iterable

from msgspec import Struct


class Content(Struct, frozen=True):
    """Something that would leave this machine."""

    place: str
    """Where it is, for a person: "the pull request's text", "src/app.py in commit 1a2b3c4"."""
    text: str
    prose: bool = True
    """Text that we write, as opposed to code. Email addresses and local paths are hits only in prose."""
    first_line: int = 1
    path: str = ""
    """The file that it is part of, if any."""


class Receipt(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    url: str | None = None
    unknown: bool = False
    """The write may or may not have happened, and will not be tried again."""


class Effect(Struct, frozen=True, kw_only=True):
    scope: str
    """The grant that it needs."""
    key: str
    """Names this write for all time: the same key is never written twice."""
    write: Callable[[], Receipt | None]
    find: Callable[[], Receipt | None] | None = None
    """Looks whether it has happened; called before the write and, as the read-back, after it."""
    confirm: Callable[[Receipt], bool] | None = None
    """The read-back of an effect that can be read only by the id that its write returned."""
    idempotent: bool = False
    """Repeating it is harmless. An effect that is neither this nor findable is sent at most once."""
    unique: bool = False
    """The server refuses a second one, unless it is still busy with the first."""
    duplicates: Callable[[Receipt], Iterable["Effect"]] | None = None
    """Builds the effects that remove its extra copies, such as one that another process wrote at the same moment."""
    content: Iterable[Content] = ()
    held: Callable[[str], bool] | None = None
    """Whether the base commit already holds this string, which is then no leak."""
