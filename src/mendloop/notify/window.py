"""The hours of the day in which people may be sent a message."""

import re
from datetime import datetime, tzinfo

from msgspec import Struct


class Window(Struct, frozen=True):
    """The hours from `start` up to but not including `end`, on the wall clock. They may cross midnight."""

    start: str
    end: str
    timezone: str | None = None
    """An IANA name; this machine's zone if None."""

    def __post_init__(self) -> None:
        if _minute(self.start) == _minute(self.end):
            raise ValueError("the window starts when it ends; leave it out to send at any hour")
        self._zone()

    def opens_at(self, now: float) -> float:
        """Return `now` if the window is open, else the moment when it next is."""
        zone = self._zone()
        start = _minute(self.start)
        length = (_minute(self.end) - start) % 1440 or 1440
        # Walking real minutes is right even where a change of clocks skips or repeats part of the window.
        while True:
            clock = datetime.fromtimestamp(now, zone)
            if (clock.hour * 60 + clock.minute - start) % 1440 < length:
                return now
            now = (now // 60 + 1) * 60

    def _zone(self) -> tzinfo | None:
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(self.timezone.strip()) if self.timezone else None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"`{self.timezone}` is not a time zone such as Europe/Berlin") from None


def _minute(clock: str) -> int:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", clock.strip()):
        raise ValueError(f"`{clock}` is not a time of day such as 09:00")
    hours, minutes = clock.split(":")
    return int(hours) * 60 + int(minutes)
