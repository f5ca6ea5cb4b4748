"""The pilot issues, in at most two requests a tick however many there are."""

import time

from msgspec import Struct

from mendloop.forges.model import Issue
from mendloop.kernel.records import Records
from mendloop.relay.side import Side

_ONE_PAGE = 40  # with room for a few more before Gitea's page of 50 is full


class _Cursor(Struct):
    known: list[int] = []
    newest: float = 0
    """The time of the latest change, by the forge's clock."""
    first_seen: float = 0
    """When we first saw that change, by our clock."""
    since: float = 0


_CURSORS = Records("relay_cursor", _Cursor)


class Listing:
    """The pilot issues for one tick: all while they fit one page; past that, the changed ones and one other in turn."""

    def __init__(self, side: Side) -> None:
        pilot = side.names["pilot"]
        began = time.time()
        self._store = side.store
        self._key = f"{side.prefix} {side.role} {pilot}".lower()
        cursor = self._cursor = _CURSORS.get(side.store, self._key) or _Cursor()
        few = len(cursor.known) < _ONE_PAGE
        listed = side.forge.labelled([pilot], None if few else cursor.since)
        self.issues: dict[int, Issue] = {issue.number: issue for issue in listed}
        others = [] if few else [number for number in cursor.known if number not in self.issues]
        if others:  # A list of open issues says nothing of one that was closed.
            issue = side.forge.issue(others.pop(0))
            if issue.open and pilot.casefold() in map(str.casefold, issue.labels):
                self.issues[issue.number] = issue
        cursor.known = self.open = [*others, *self.issues]
        if (newest := max((issue.updated_at for issue in listed), default=0)) > cursor.newest:
            cursor.newest = newest
            cursor.first_seen = time.time()
        # Times are whole seconds, so the newest one is read again until it is surely over.
        cursor.since = cursor.newest + (began > cursor.first_seen + 1)

    def done(self) -> None:
        """Save the cursor. Call it once every change has been handled."""
        _CURSORS.put(self._store, self._key, self._cursor)
