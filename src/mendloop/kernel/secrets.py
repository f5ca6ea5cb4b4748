"""The credentials that this process holds, so that they can be recognised by value."""

import os
import re

_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|API_?KEY|ACCESS_KEY|PRIVATE_KEY|DATABASE_URL")
_SHORTEST = 8  # shorter values, such as "true", would match ordinary text

_remembered: set[str] = set()


def remember(value: str) -> str:
    """Note a credential that came from somewhere other than the environment."""
    _remembered.add(value)
    return value


def known() -> set[str]:
    from_environment = {value for name, value in os.environ.items() if _NAME.search(name.upper())}
    return {value.strip() for value in from_environment | _remembered if len(value.strip()) >= _SHORTEST}


def redact(text: str) -> str:
    for value in sorted(known(), key=len, reverse=True):
        text = text.replace(value, "[redacted]")
    return text
