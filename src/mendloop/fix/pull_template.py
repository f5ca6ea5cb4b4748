"""Laying our sections into a repository's own pull request template."""

import re
from collections.abc import Sequence

from mendloop.forges.text import inert, visible

# Our sections, by the words of the heading that asks for them. The first match wins.
_WANTED = {
    r"check.?list|type of|screenshot|检查|清单": (),
    r"reproduc|复现": ("reproduction",),
    r"test|validat|verif|测试|验证": ("validation",),
    r"risk|impact|limitation|风险": ("risks",),
    r"why|motivat|context|problem|background|动机|背景": ("motivation",),
    r"how|approach|solution|implementation|思路|方案": ("approach",),
    r"^\W*((list of|proposed|main) )?changes|what.{0,80}change|改动|变更": ("changes", "key_code"),
    r"descri|summary|overview|what|描述|概述|说明": ("motivation", "approach"),
}
_HEADING = re.compile(r"^(#{1,6} .*)$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_BLANK_LINK = re.compile(r"^[^\w\n]*+(fix|close|resolve)\w*+:? *+#(?!\d).*$", re.IGNORECASE | re.MULTILINE)


def fill(template: str, parts: Sequence[tuple[str, str, str]]) -> str:
    """Fill a template with (name, heading, text) `parts`. It keeps its order and unticked boxes; other parts follow."""
    left = {name: (heading, text) for name, heading, text in parts}
    opening, *rest = _HEADING.split(_BLANK_LINK.sub("", visible(_FRONT_MATTER.sub("", template))))
    asked = [_asked_by(heading) for heading in rest[::2]]
    particular = {names[0] for names in asked if len(names) == 1}
    body = [inert(opening.strip())]
    for heading, theirs, names in zip(rest[::2], rest[1::2], asked, strict=True):
        # A general heading does not take a section that a more specific heading asks for.
        names = tuple(name for name in names if len(names) == 1 or name not in particular)
        ours = [left.pop(name)[1] for name in names if name in left]
        kept = "\n".join(line for line in theirs.splitlines() if not ours or re.match(r"\s*[-*] \[[ x]\]", line))
        body += [inert(heading), *ours, inert(kept.strip())]
    body += [f"## {heading}\n\n{text}" for heading, text in left.values()]
    return "\n\n".join(filter(None, body))


def _asked_by(heading: str) -> tuple[str, ...]:
    return next((names for words, names in _WANTED.items() if re.search(words, heading, re.IGNORECASE)), ())
