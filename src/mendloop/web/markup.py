"""The templates, and how times, amounts, diffs and Markdown appear in them. Other people's words stay text."""

import functools
import re
import time

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec import Struct

_MOST_DIFF_LINES = 1500
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))
# These reorder or hide what stands next to them, so that code would read otherwise than it runs.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
# No HTML, link or image: a target is shown as it is written, so nothing that is being approved is hidden.
_MARKDOWN = MarkdownIt("zero").enable(
    ["heading", "list", "table", "fence", "code", "blockquote", "backticks", "emphasis", "escape", "entity", "newline"]
)


class FileDiff(Struct):
    name: str
    lines: list[tuple[str, str]] = []
    """Each line after its kind: `add`, `cut`, `hunk` or `same`."""
    added: int = 0
    removed: int = 0


class Diff(Struct, frozen=True):
    files: list[FileDiff]
    cut_short: bool


def read_diff(text: str) -> Diff:
    files: list[FileDiff] = []
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    in_hunks = False
    for position, raw in enumerate(lines):
        line = _UNSEEN.sub(lambda match: f"<U+{ord(match[0]):04X}>", raw)
        if line.startswith("diff --git "):
            names = line.removeprefix("diff --git ")
            old = names[: len(names) // 2]
            new = names[len(names) // 2 + 1 :]
            files.append(FileDiff(old[2:] if new == f"b/{old[2:]}" else names))
            in_hunks = False
        elif files:
            in_hunks = in_hunks or line.startswith("@@")
            kind = {"+": "add", "-": "cut", "@": "hunk"}.get(line[:1], "same") if in_hunks else "hunk"
            files[-1].added += kind == "add"
            files[-1].removed += kind == "cut"
            if position < _MOST_DIFF_LINES and (in_hunks or not line.startswith(("index ", "--- ", "+++ "))):
                files[-1].lines.append((kind, line))
    return Diff(files, len(lines) > _MOST_DIFF_LINES or not text.endswith("\n"))


@functools.lru_cache(64)
def markdown(text: str) -> Markup:
    return Markup(re.sub(r"<(/?)h[1-6]>", r"<\1h4>", _MARKDOWN.render(text)))


def sentence(text: str) -> Markup:
    """Render one of our own messages as HTML. Backticks in it mark commands."""
    parts = enumerate(re.split(r"`([^`\n]+)`", text))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)


def duration(seconds: float) -> str:
    return next((f"{seconds / size:.0f} {unit}" for size, unit in _UNITS if seconds >= size), f"{seconds:.0f} s")


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return "just now" if seconds < 60 else f"{duration(seconds)} ago"


def external(url: object) -> str:
    """Return the address if it is safe to link to, else an empty string."""
    return url if isinstance(url, str) and url.startswith(("https://", "http://")) else ""


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mendloop.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update({f.__name__: f for f in (markdown, sentence, duration, ago, external)})
TEMPLATES.filters["date"] = lambda moment, form="%Y-%m-%d %H:%M %Z": time.strftime(form, time.localtime(moment))
TEMPLATES.filters["count"] = "{:,}".format
TEMPLATES.filters["words"] = lambda name: str(name).replace("_", " ")
