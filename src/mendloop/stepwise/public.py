"""What a caller says ends up on boards and in chat, so it must be fit for anyone to read."""

import re

from mendloop.kernel import words
from mendloop.kernel.errors import UsageError
from mendloop.reviewers import references

# Short words with no `=`, `:`, `@` or `/` hold nothing that the scan looks for, and loading the scan is slow.
_PLAIN = r"(?:\w{1,16}(?:[ ,.;]+|$))*"


def text(given: str | None, field: str, limit: int = 400) -> str:
    line = " ".join(words.text(given or "", f"`{field}`", required=False).split())
    if len(line) > limit:
        raise UsageError(f"`{field}` is longer than {limit} characters; shorten it.")
    if not re.fullmatch(_PLAIN, line):
        from mendloop.kernel import scan
        from mendloop.kernel.effect import Content

        for finding in scan.scan([Content(field, line)]):
            raise UsageError(f"`{field}` holds {finding.kind}; leave that out.")
    return line


def path(given: str, field: str) -> str:
    name = given.strip().replace("\\", "/").removeprefix("./")
    if not references.is_inside(name):
        raise UsageError(f"`{field}` takes paths inside the repository; correct it.")
    return words.text(name, f"`{field}`")


def reference(given: str, field: str, server: str) -> str:
    """Check and return a path in the repository, a page of its own forge, or a public https URL."""
    if "://" not in given:
        return path(given, field)
    if not references.is_public_url(given.strip(), server):
        raise UsageError(f"`{field}` takes a path inside the repository or a public https URL; correct it.")
    return text(given, field, 1000)
