"""Making other people's words fit for a title, a record or a public page."""

import re

from mendloop.forges.text import JOINER, inert, inert_line, plain_line
from mendloop.kernel import scan
from mendloop.kernel.effect import Content
from mendloop.kernel.words import one_line

DISCLOSURE = "_Written by a coding agent and published by mendloop._"

# Chinese puts no space before a path, but it also writes alternatives with slashes.
_PATH_START = r"(?:(?<![\w.:/\\<-])|(?<![!-~])(?=/(?:home|Users|root|tmp|var)/|[A-Za-z]:\\))"
_FOLDERS = re.compile(rf"""{_PATH_START}(?:[A-Za-z]:|~)?(?:[/\\][^\s/\\'"`:;<>，。；：、（）]++)+[/\\](?=[^\s/\\])""")
# In a title or a commit's subject, these keep CI from running.
_SKIP_CI = re.compile(r"\[(?=(skip[ _-](ci|actions)|(ci|actions)[ _-]skip|no[ _-]ci)\])", re.IGNORECASE)


def is_clean(text: str) -> bool:
    return not scan.scan([Content("", text)])


def without_folders(text: str) -> str:
    """Cut each absolute path in a text down to its last name."""
    return _FOLDERS.sub("", text)


def fit_to_store(words: str, limit: int = 600) -> str:
    line = one_line(without_folders(plain_line(words)), limit)
    return line if is_clean(line) else "(withheld, since it seems to hold a secret or an address)"


def quoted(words: str, limit: int = 5000) -> str:
    """Make an agent's Markdown safe to include in our text. Its tags are shown as text, so they hide nothing."""
    text = words.strip()
    return inert(text if len(text) <= limit else text[:limit] + " […]")


def title(given: str, issue_title: str, number: int) -> str:
    """Return the agent's title, else one made from the issue's."""
    made = f"Fix: {issue_title}" if issue_title and is_clean(issue_title) else f"Fix issue {number or ''}"
    return _SKIP_CI.sub(f"[{JOINER}", inert_line(one_line(plain_line(given) or made, 150)))
