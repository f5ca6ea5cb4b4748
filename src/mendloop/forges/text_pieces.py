"""Markdown source cut into code, markup and plain text, as a forge would read it.

What no page shows is left out on the way: link definitions and titles, alt text, surplus table cells and
the words after a fence's language. markdown-it finds the blocks; it gives no positions within them.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token


class Piece(NamedTuple):
    kind: Literal["text", "code", "url", "image", "tag", "comment", "unclosed"]
    """An image's text is its address. Raw HTML that is `unclosed` swallows the rest of the page."""
    text: str


_INLINE_START = re.compile(r"\\[!-/:-@\[-`{-~]|`+|<|!?\[|\]")
_AUTOLINK = re.compile(r"<[A-Za-z][A-Za-z0-9+.-]{1,31}:[^\s<>]*+>|<[\w.+-]++@[\w.-]++>", re.ASCII)
_TAG = re.compile(
    r"</?[A-Za-z][A-Za-z0-9-]*+"
    r"""(?:\s++[A-Za-z_:][\w.:-]*+(?:\s*+=\s*+(?:[^ \t\n"'=<>`]++|'[^']*+'|"[^"]*+"))?)*+\s*+/?>"""
)
_COMMENT_ENDS = {"<!--": "-->", "<![CDATA[": "]]>", "<?": "?>", "<!": ">"}
# In a block of HTML it is the browser that reads, and it accepts far more.
_RAW = re.compile(
    r"""(?P<comment><!--(?:-?>|.*?--!?>)|<(?:!(?!--)|\?|/(?![A-Za-z]))[^>]*+>)
      | (?P<tag></?[A-Za-z](?:=\s*+"[^"]*+"|=\s*+'[^']*+'|=(?!\s*["'])|[^>=])*+>)
      | (?P<unclosed><[A-Za-z!?/].*) | (?P<text><?[^<]*+)""",
    re.VERBOSE | re.DOTALL,
)
_ADDRESS = r"(?:[^ \t\n()\\]|\\\S?|\(" * 32 + r"\))*+" * 32
_TITLE = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\)"""
_TARGET = re.compile(rf"\(\s*+(<(?:[^<>\n\\]|\\.)*+>|{_ADDRESS})(?:\s++(?:{_TITLE}))?\s*+\)", re.DOTALL)
_LABEL = re.compile(r"\[((?:[^\[\]\\]|\\.){0,999}+)\]", re.DOTALL)
_FOOTNOTE = re.compile(r"[ >]*(\[\^[^\]\s]{1,100}\]):")
_CELL_BORDER = re.compile(r"((?<!\\)\|)")


def pieces(markdown: str, *, html: bool) -> Iterator[Piece]:
    """Without `html`, read it as it will be once its tags are escaped, and close a fence that is left open."""
    markdown = re.sub(r"\r\n?", "\n", markdown).replace("\0", "\ufffd")
    lines = re.findall(r"[^\n]*\n|[^\n]+", markdown)
    env: dict[str, Any] = {}
    tokens = _parser(html).parse(markdown, env)
    links = {label: link["href"] for label, link in env.get("references", {}).items() if not label.startswith("^")}
    notes = set(re.findall(r"\[\^[^\]\s]{1,100}\](?!:)", markdown)) if html else None
    done = columns = 0
    for index, token in enumerate(tokens):
        if token.type == "thead_open":
            columns = next(n for n in range(len(tokens)) if tokens[index + 2 + 3 * n].type != "th_open")
        if token.type not in ("fence", "code_block", "html_block", "inline", "tr_open") or not token.map:
            continue
        start, end = token.map
        if start < done:  # a cell of the row just read
            continue
        yield from _between(lines[done:start], notes)
        if token.type == "tr_open":
            yield from _row(lines[start], columns, links, html)
        elif token.type in ("fence", "code_block"):
            yield Piece("code", _code(token, lines[start:end], close=not html))
        elif not _is_unused_note(lines[start], notes):
            source, shadow = "".join(lines[start:end]), _without_quote_marks(lines[start:end], token.content)
            yield from (
                _raw(source, shadow) if token.type == "html_block" else _Inline(source, shadow, links, html).read()
            )
        done = end
    yield from _between(lines[done:], notes)


@cache
def _parser(html: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": html, "maxNesting": 40}).enable("table").disable("inline")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # a forge hides any definition
    return parser


def _between(lines: list[str], notes: set[str] | None) -> Iterator[Piece]:
    """Outside every block there are only blank lines, rules and definitions."""
    for line in lines:
        if re.fullmatch(r"[\s>*+_=|:.)\d-]*", line):
            yield Piece("text", line)
        elif (note := _FOOTNOTE.match(line)) and note[1] in (notes or ()):
            yield Piece("text", re.sub(r"[<\"'(].*", "", line))


def _is_unused_note(line: str, notes: set[str] | None) -> bool:
    note = _FOOTNOTE.match(line)
    return note is not None and notes is not None and note[1] not in notes


def _without_quote_marks(lines: list[str], content: str) -> str:
    """The same length, with blanks for the `>` of enclosing quotes, which may stand in the middle of a tag."""
    shadow = list(lines)
    for index, (line, inner) in enumerate(zip(lines, content.split("\n"), strict=False)):
        if index and line.rstrip().endswith(inner.strip()):
            margin = len(line.rstrip()) - len(inner.strip())
            shadow[index] = " " * margin + line[margin:]
    return "".join(shadow)


def _code(token: Token, lines: list[str], close: bool) -> str:
    if token.type == "code_block":
        return "".join(lines)
    margin = lines[0].partition(token.markup)[0]
    language = re.match(r"[\w+#.-]{0,30}(?!\S)|", token.info.strip())
    opening = margin + token.markup + (language[0] if language else "") + "\n" * lines[0].endswith("\n")
    body = [line for line in lines[1:] if not (token.info.strip() == "mermaid" and re.match(r"[\s>]*%%", line))]
    code = opening + "".join(body)
    if close and len(lines) - 1 == len(re.findall(r"[^\n]*\n|[^\n]+", token.content)):
        last = re.sub(r"[^>\s]", " ", margin) + token.markup
        return f"{code}{last}\n" if code.endswith("\n") else f"{code}\n{last}"
    return code


def _row(line: str, columns: int, links: dict[str, str], html: bool) -> Iterator[Piece]:
    parts = _CELL_BORDER.split(line.removesuffix("\n"))
    shown = 2 * columns + (2 if re.fullmatch(r"[\s>]*(?:(?:[*+-]|\d+[.)])\s+)?", parts[0]) else 0)
    for part in parts[:shown]:
        yield from _Inline(part, part, links, html).read()
    yield Piece("text", "\n" * line.endswith("\n"))


def _raw(source: str, shadow: str) -> Iterator[Piece]:
    for match in _RAW.finditer(shadow):
        kind: Any = match.lastgroup
        yield Piece(kind, source[match.start() : match.end()] if kind == "text" else match[0])


class _Inline:
    """One paragraph, heading or cell, read from left to right."""

    def __init__(self, source: str, shadow: str, links: dict[str, str], html: bool) -> None:
        self.source, self.shadow, self.links, self.html = source, shadow, links, html
        self.pieces: list[Piece] = []
        self.brackets: list[tuple[int, int]] = []  # of each open one, its piece and where its text starts
        self.last_link = -1  # links do not nest, so a bracket that opened before this piece starts none
        self.last_end = {end: shadow.rfind(end) for end in _COMMENT_ENDS.values()}
        self.backticks: dict[int, list[int]] = {}
        for run in re.finditer("`+", shadow):
            self.backticks.setdefault(len(run[0]), []).append(run.start())

    def read(self) -> list[Piece]:
        at = 0
        while mark := _INLINE_START.search(self.shadow, at):
            self.pieces.append(Piece("text", self.source[at : mark.start()]))
            if mark[0].endswith("[") and mark[0][0] != "\\":
                self.brackets.append((len(self.pieces), mark.end()))
            reader = {"`": self._code_span, "<": self._angle, "]": self._link}.get(mark[0][0])
            end = reader(mark) if reader else None
            if end is None:
                self.pieces.append(Piece("text", mark[0]))
            at = end or mark.end()
        return [*self.pieces, Piece("text", self.source[at:])]

    def _take(self, kind: Any, start: int, end: int) -> int:
        self.pieces.append(Piece(kind, (self.shadow if kind == "tag" else self.source)[start:end]))
        return end

    def _code_span(self, mark: re.Match[str]) -> int | None:
        closers = self.backticks.get(len(mark[0]), [])
        index = bisect_left(closers, mark.end())
        if index == len(closers):
            return None
        start, end = mark.start(), closers[index] + len(mark[0])
        if self.html:
            return self._take("code", start, end)
        # On one line it reads the same, and no `<` in it can start a block of HTML.
        self.pieces.append(Piece("code", re.sub(r"\n *", " ", self.shadow[start:end])))
        return end

    def _angle(self, mark: re.Match[str]) -> int | None:
        start = mark.start()
        if link := _AUTOLINK.match(self.shadow, start):
            return self._take("url", start, link.end())
        if self.html and (tag := _TAG.match(self.shadow, start)):
            return self._take("tag", start, tag.end())
        for opening, closing in _COMMENT_ENDS.items() if self.html else [("<!--", "-->")]:
            if self.shadow.startswith(opening, start) and (
                opening != "<!" or self.shadow[start + 2 : start + 3].isalpha()
            ):
                if self.last_end[closing] < start + 2:
                    return None
                return self._take("comment", start, self.shadow.index(closing, start + 2) + len(closing))
        return None

    def _link(self, mark: re.Match[str]) -> int | None:
        if not self.brackets:
            return None
        opening, text_start = self.brackets.pop()
        is_image = self.pieces[opening].text == "!["
        target = self._target(text_start, mark.start()) if is_image or opening > self.last_link else None
        if target is None:
            return None
        address, end = target
        address = address.strip("<>")
        address = address if re.fullmatch(r"[^\s<>`\\]*", address) else ""
        if is_image:
            self.pieces[opening:] = [Piece("image", address)]
        elif any(kind != "comment" and text.strip() for kind, text in self.pieces[opening + 1 :]):
            self.pieces += [Piece("text", "]"), Piece("url", f"({address})")]
        else:
            del self.pieces[opening:]
        self.last_link = min(self.last_link, opening) if is_image else opening
        return end

    def _target(self, text_start: int, text_end: int) -> tuple[str, int] | None:
        if inline := _TARGET.match(self.shadow, text_end + 1):
            return inline[1], inline.end()
        if not self.links:
            return None
        label = _LABEL.match(self.shadow, text_end + 1)
        name = label[1] if label and label[1] else self.shadow[text_start : min(text_end, text_start + 1000)]
        address = self.links.get(normalizeReference(name))
        return None if address is None else (address, label.end() if label else text_end + 1)
