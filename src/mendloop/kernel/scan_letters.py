"""What stands around a secret in any script.

A secret is ASCII, so every other character ends one, as a blank does: the detectors' patterns use `re.ASCII`.
"""

import re

FOREIGN = r"\x80-\U0010ffff"
QUOTES = "“”‘’„‚«»‹›「」『』｢｣〝〞＂＇"
BRACKETS = "（）【】《》〈〉〔〕［］"
EMPHASIS = "*_~"

_BLANK = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_NO_WIDTH = re.compile("[\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


def with_plain_blanks(text: str) -> str:
    """Replace odd blanks with spaces, and drop characters of no width. Lines keep their numbers."""
    return text if text.isascii() else _NO_WIDTH.sub("", _BLANK.sub(" ", text))


def line_before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - 200, 0) : match.start()].rpartition("\n")[2]
