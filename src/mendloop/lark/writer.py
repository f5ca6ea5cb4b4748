"""Writing to a Base, a document or a whiteboard through the door."""

import itertools
import re
import uuid
from collections.abc import Callable, Iterable

from msgspec import Struct

from mendloop.fix import prose
from mendloop.kernel import door
from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import UnavailableError, UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.store import Store
from mendloop.lark.api import Api

_SCANNED_AT_ONCE = 100  # the most findings that one scan reports


class Writer(Struct, frozen=True):
    store: Store
    goal: str
    api: Api

    def make(
        self,
        what: str,
        write: Callable[[], object],
        there: Callable[[], object],
        texts: Iterable[str] = (),
        overwrites: bool = False,
    ) -> None:
        """Write through the door, unless `there` finds the result already."""

        def send() -> None:
            write()

        def find() -> Receipt | None:
            return Receipt() if there() else None

        if not there():
            key = self._key(what)
            content = [_content(texts)]
            self._send(Effect(scope="notify", key=key, write=send, find=find, content=content, idempotent=overwrites))

    def batch(self, what: str, write: Callable[[str], None], shown: Callable[[], bool], texts: Iterable[str]) -> None:
        """Write a batch through the door. `write` gets a `client_token`, the same until an attempt is answered."""
        key = self._key(what)
        token = str(uuid.UUID(digest(key)[:32], version=4))
        repeatable = Effect(
            scope="notify",
            key=key,
            write=lambda: write(token),
            confirm=lambda _: shown(),
            idempotent=True,
            content=[_content(texts)],
        )
        self._send(repeatable)

    def _send(self, effect: Effect) -> None:
        if door.send(self.store, self.goal, self.goal, effect).unknown:
            raise UnavailableError("Lark accepted the rows but does not show them yet; sync again.")

    def _key(self, what: str) -> str:
        """Return a key that has no receipt yet. The same write can be needed again, as when a person deletes a row."""
        keys = (f"lark:{digest(what)[:32]}:{round_}" for round_ in itertools.count())
        return next(key for key in keys if not door.receipt(self.store, key))


def withheld(store: Store, texts: Iterable[str]) -> dict[str, str]:
    """Return a stand-in for each one-line text that the door would stop, so that one title cannot block a board."""
    lines = list(dict.fromkeys(texts))
    found = {}
    for start in range(0, len(lines), _SCANNED_AT_ONCE):
        for finding in door.findings(store, [_content(lines[start : start + _SCANNED_AT_ONCE])]):
            text = lines[start + finding.line - 1]
            found[text] = prose.fit_to_store(text)
    return found


def token_in(given: str, kind: str, option: str) -> str:
    """Return a token, given either as it is or as the address of its page."""
    if found := re.fullmatch(rf"(?:https?://[^/]+/{kind}/)?(\w{{6,64}})/?(?:[?#].*)?", given.strip(), re.ASCII):
        return found[1]
    raise UsageError(f"{option} takes a token or an address with /{kind}/ in it; a wiki page's does not name one.")


def _content(texts: Iterable[str]) -> Content:
    # The mark keeps a pattern from running on into the next text.
    return Content("what goes to Lark", " |\n".join(dict.fromkeys(texts)))
