"""Sending through Apprise, whose services cannot be read back, so that a message goes at most once."""

import logging
import re

from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import PersonNeededError, RefusedError
from mendloop.notify.base import Destination, Message

TIMEOUT_SECONDS = 30

# Apprise tells why a send failed only in its log. A 500, a time-out or a dropped connection may follow a delivery.
_NOT_SENT = re.compile(
    r"error=(4\d\d|503)\b|Failed to establish a new connection|Connection refused|Failed to resolve"
    r"|Name or service not known|ConnectTimeoutError|CERTIFICATE_VERIFY_FAILED"
)
_PINGS = re.compile(r"@(?=(?:everyone|here|all|channel|room)\b)|<(?=[!@#]|at\b)", re.IGNORECASE)


class AppriseSink:
    kind = "apprise"

    def effect(self, destination: Destination, message: Message, key: str) -> Effect:
        import apprise

        apprise.logger.setLevel(logging.DEBUG)
        apprise.logger.propagate = False  # at this level it shows credentials
        service = apprise.Apprise.instantiate(destination.url.strip())
        if service is None:
            scheme = destination.url.strip().partition(":")[0]
            raise PersonNeededError(f"Apprise cannot use the {scheme}:// URL; correct it.")
        # either would undo "at most once, and say how it went"
        service.retry = 0
        service.optional = False
        title = _quiet(message.title)
        body = _quiet(_body(destination, message))

        def write() -> Receipt:
            log: list[str] = []
            if apprise.Apprise(service).notify(
                body,
                title,
                body_format=apprise.NotifyFormat.TEXT,
                timeout=TIMEOUT_SECONDS,
                log_callback=lambda entry, _: log.append(entry.message),
                log_level=logging.DEBUG,
            ):
                return Receipt()
            faults = [line for line in log if _NOT_SENT.search(line) and not re.search("(?i)payload|details", line)]
            if len(faults) >= len(service) and not any(line.startswith("Sent ") for line in log):
                raise RefusedError(f"{service.service_name} is out of reach or refused the message; check its URL.")
            return Receipt(unknown=True)

        return Effect(scope="notify", key=key, write=write)


def _body(destination: Destination, message: Message) -> str:
    text = message.text
    if message.reviewer:
        member = destination.member(message.reviewer)
        text = f"@{(member and member.display_name) or message.reviewer} {text}"
    return "\n".join(filter(None, [text or message.title, message.url]))


def _quiet(text: str) -> str:
    """Defuse mentions such as `@everyone`, so that an issue's title cannot alert a whole chat."""
    return _PINGS.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
