"""Attributes that keep an element's words from a reader. Each function takes a tag in lower case."""

import re

_HIDDEN = re.compile(
    r"""[\s/"'](?:hidden|popover)[\s/>=]|display\s*+:\s*+none|visibility\s*+:\s*+hidden"""
    r"""|(?:font-size|opacity)\s*+:\s*+0(?![.\d])"""
)
_STYLE = re.compile(r"""style\s*+=\s*+("[^"]*+|'[^']*+|[^\s>]*+)""")
_COLOR = re.compile(r"""color\s*+:([^;"']*+)""")
_HEX = re.compile(r"#(?:([0-9a-f])([0-9a-f])([0-9a-f])|([0-9a-f]{2})([0-9a-f]{2})([0-9a-f]{2}))")
_RGB = re.compile(r"rgb\((\d{1,3})[, ]++(\d{1,3})[, ]++(\d{1,3})\)")
_STRONG = re.compile(r"red|green|blue|orange|purple|brown|gr[ae]y|teal|olive|crimson|magenta|tomato|inherit")


def asks_to_hide(tag: str) -> bool:
    """Whether a tag hides itself. A stock sanitiser refuses that, but a site or an editor's preview may allow it."""
    return bool(_HIDDEN.search(tag))


def is_camouflaged(tag: str) -> bool:
    """Whether a tag's colours could hide its text. Gitea lets a text choose its colour and its background."""
    for style in _STYLE.findall(tag):
        is_disguised = "\\" in style or "/*" in style
        if is_disguised or "background-color" in style:
            return True
        if not all(_stands_out(color.strip()) for color in _COLOR.findall(style)):
            return True
    return False


def _stands_out(color: str) -> bool:
    """Whether a colour stands out from both a light page and a dark one."""
    if digits := _HEX.fullmatch(color):
        channels = [int((part * 2)[:2], 16) for part in digits.groups() if part]
    elif numbers := _RGB.fullmatch(color):
        channels = [int(part) for part in numbers.groups()]
    else:
        return bool(_STRONG.fullmatch(color))
    return min(channels) < 180 and max(channels) > 90
