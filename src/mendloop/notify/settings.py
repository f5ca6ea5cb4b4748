"""The `[notify]` table."""

import re
from typing import Annotated

from msgspec import Meta

from mendloop.kernel import secrets
from mendloop.kernel.settings import Section
from mendloop.notify.window import Window


class NotifySettings(Section, frozen=True):
    urls: Annotated[
        tuple[str, ...], Meta(max_length=20, description="Apprise URLs that hear when a person is needed.")
    ] = ()
    reviewer_urls: Annotated[
        tuple[str, ...], Meta(max_length=20, description="Apprise URLs that hear who was asked for a review.")
    ] = ()
    window: Annotated[
        str | None, Meta(description='The hours in which to send, such as "09:00-18:00". Any hour by default.')
    ] = None
    timezone: Annotated[
        str | None, Meta(description="The window's time zone, such as Europe/Berlin. This machine's by default.")
    ] = None

    def __post_init__(self) -> None:
        for url in self.urls + self.reviewer_urls:
            guard_url(url)
        self.hours()

    def hours(self) -> Window | None:
        if self.window is None:
            return None
        clocks = re.split("[-–]", self.window)
        if len(clocks) != 2:
            raise ValueError('`window` takes two times, as in "09:00-18:00"')
        return Window(clocks[0], clocks[1], self.timezone)


def guard_url(url: str) -> None:
    """Check an Apprise URL, and tell the scan of it. It is a credential, as are the password and the tokens in it."""
    if not re.match(r"\s*\w+://\S", url):
        raise ValueError("an Apprise URL starts with its service, as in slack://TOKEN")
    secrets.remember(url)
    passwords = re.findall(r"://[^/:@]*:([^/@]+)@", url)
    tokens = [part for part in re.split(r"[/:@?&=]", url) if re.fullmatch(r"(?=.*\d)[\w-]{16,}", part)]
    for part in passwords + tokens:
        secrets.remember(part)
