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

from mendloop.forges.text_footnotes import REFERENCE, read_footnote


class Piece(NamedTuple):
    kind: Literal["text", "raw", "code", "url", "image", "tag", "comment", "unclosed", "open", "close"]
    """An image's text is its address, and `raw` is text in a block of HTML. What is `unclosed` swallows what follows.

    `open` and `close` stand for the tags that a forge writes around a block, and their text is the element's name.
    """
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
      | (?P<unclosed><[A-Za-z!?/].*) | (?P<raw><?[^<]*+)""",
    re.VERBOSE | re.DOTALL,
)
_ADDRESS = r"(?:[^ \t\n()\\]|\\\S?|\(" * 32 + r"\))*+" * 32
_TITLE = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\)"""
_TARGET = re.compile(rf"\(\s*+(<(?:[^<>\n\\]|\\.)*+>|{_ADDRESS})(?:\s++(?:{_TITLE}))?\s*+\)", re.DOTALL)
_LABEL = re.compile(r"\[((?:[^\[\]\\]|\\.){0,999}+)\]", re.DOTALL)
_HEADING_ATTRIBUTES = re.compile(r"\{\s*+(?:[#.]|[\w:.-]++\s*+=)[^{}]*+\}(?=[ \t]*+(?:\n|\Z))")
_WIKI_LINK = re.compile(r"\[\[([^\[\]|<`\n]*+)\|[^\[\]<`\n]*+\]\]")
TABLE_RULE = re.compile(r"^(?=.*\|)[ |:]*+-[ |:-]*+$", re.MULTILINE)
_FORMULA_START = re.compile(r"\s*+\$\$(?!.*\$\$)")
_LONE_END_TAG = re.compile(r"\s*+(</(?:script|style|pre|textarea)\s*+>)", re.IGNORECASE)
_LEAVES = ("fence", "code_block", "html_block", "inline", "tr_open", "unused_footnote")
_CELL_BORDER = re.compile(r"((?<!\\)\|)")


def pieces(markdown: str, *, html: bool) -> Iterator[Piece]:
    """Cut Markdown into pieces. Without `html`, read it as if its tags were escaped, and close a fence left open."""
    markdown = re.sub(r"\r\n?", "\n", markdown).replace("\0", "\ufffd")
    used: set[str] = set()
    if html and "[^" in markdown:
        words = (text if kind == "text" else " " for kind, text in _read(markdown, html, set()))
        used = set(REFERENCE.findall("".join(words)))
    return _read(markdown, html, used)


def raw_pieces(source: str, shadow: str | None = None) -> Iterator[Piece]:
    """Cut HTML into pieces as a browser does."""
    for match in _RAW.finditer(shadow or source):
        kind: Any = match.lastgroup
        yield Piece(kind, source[match.start() : match.end()] if kind == "raw" else match[0])


def _read(markdown: str, html: bool, unread_notes: set[str]) -> Iterator[Piece]:
    lines = re.findall(r"[^\n]*\n|[^\n]+", markdown)
    env: dict[str, Any] = {}
    tokens = _parser(html).parse(markdown, env)
    links = {label: link["href"] for label, link in env.get("references", {}).items() if not label.startswith("^")}
    done = 0
    columns = 0
    in_formula = False
    for index, token in _outside_unused_notes(tokens, unread_notes):
        if token.type == "thead_open":
            columns = next(n for n in range(len(tokens)) if tokens[index + 2 + 3 * n].type != "th_open")
        start, end = token.map or (0, 0)
        if start > done:
            yield from _between(lines[done:start])
            done = start
        if token.nesting and not token.hidden and token.tag not in ("th", "td"):
            yield Piece("open" if token.nesting > 0 else "close", token.tag)
        if token.type not in _LEAVES or start < done:  # the latter is a cell of the row just read
            continue
        if token.type == "tr_open":
            yield from _row(lines[start], columns, links, html)
        elif token.type == "fence" and in_formula:
            yield Piece("unclosed", "<!--")  # no fence for Gitea, so the forges disagree on what is code from here on
        elif token.type in ("fence", "code_block"):
            yield Piece("code", _code(token, lines[start:end], close=not html))
        elif token.type == "html_block":
            yield from _html_block(lines[start:end], token.content)
        elif token.type == "inline":
            in_formula = html and _ends_in_formula(token.content, in_formula)
            own = _as_gitea_cuts(lines[start:end], tokens[index - 1].type) if html else lines[start:end]
            yield from _Inline("".join(own), _without_quote_marks(own, token.content), links, html).read()
        done = end
    yield from _between(lines[done:])


def _as_gitea_cuts(lines: list[str], block: str) -> list[str]:
    """Drop what Gitea drops: a heading's attributes, and surplus cells of a table whose header has too few cells."""
    if block == "heading_open":
        return [_HEADING_ATTRIBUTES.sub("", line) for line in lines]
    for index, line in enumerate(lines):
        if index and TABLE_RULE.match(line):
            columns = len(re.findall("-+", line))
            rows = ["".join(_shown_cells(row, columns)) + ("\n" if row.endswith("\n") else "") for row in lines[index:]]
            return lines[:index] + rows
    return lines


def _html_block(lines: list[str], content: str) -> Iterator[Piece]:
    read = raw_pieces("".join(lines), _without_quote_marks(lines, content))
    if len(lines) > 1 and (lone := _LONE_END_TAG.match(content)):
        # Gitea starts no block at these. Without the tag, the next pass reads what follows as Markdown too.
        return (Piece("comment", text) if text == lone[1] else Piece(kind, text) for kind, text in read)
    return read


def _ends_in_formula(paragraph: str, in_formula: bool) -> bool:
    for line in paragraph.split("\n"):
        in_formula = "$$" not in line if in_formula else bool(_FORMULA_START.match(line))
    return in_formula


def _outside_unused_notes(tokens: list[Token], unread: set[str]) -> Iterator[tuple[int, Token]]:
    """Yield tokens, skipping the footnotes that a page hides. It shows the first of each name, if it is referred to."""
    skipped_level = None
    for index, token in enumerate(tokens):
        if skipped_level is not None:
            skipped_level = None if token.level == skipped_level else skipped_level
        elif token.type == "footnote_open" and token.info not in unread:
            skipped_level = token.level
            yield index, Token("unused_footnote", "", 0, map=token.map)
        else:
            if token.type == "footnote_open":
                unread.remove(token.info)
            yield index, token


@cache
def _parser(html: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": html, "maxNesting": 40}).enable("table").disable("inline")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # a forge hides any definition
    if html:
        parser.block.ruler.before("table", "footnote", read_footnote, {"alt": ["paragraph", "reference", "blockquote"]})
    return parser


def _between(lines: list[str]) -> Iterator[Piece]:
    """Yield the lines between blocks but for link definitions: blank lines, rules and the names of footnotes."""
    for line in lines:
        if re.fullmatch(r"[\s>*+_=|:.)\d-]*+(?:\[\^[^\]\s]++\]:\s*+)?", line):
            yield Piece("text", line)


def _without_quote_marks(lines: list[str], content: str) -> str:
    """Blank out the `>` of enclosing quotes, which may stand in the middle of a tag. The length stays the same."""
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
    opening = margin + token.markup + (language[0] if language else "")
    if lines[0].endswith("\n"):
        opening += "\n"
    body = [line for line in lines[1:] if not (token.info.strip() == "mermaid" and re.match(r"[\s>]*%%", line))]
    code = opening + "".join(body)
    if close and len(lines) - 1 == len(re.findall(r"[^\n]*\n|[^\n]+", token.content)):
        last = re.sub(r"[^>\s]", " ", margin) + token.markup
        return f"{code}{last}\n" if code.endswith("\n") else f"{code}\n{last}"
    return code


def _shown_cells(line: str, columns: int) -> list[str]:
    """Split a table row into the cells that a page shows, with the borders between them."""
    parts = _CELL_BORDER.split(line.removesuffix("\n"))
    has_border = re.fullmatch(r"[\s>]*(?:(?:[*+-]|\d+[.)])\s+)?", parts[0])
    return parts[: 2 * columns + (2 if has_border else 0)]


def _row(line: str, columns: int, links: dict[str, str], html: bool) -> Iterator[Piece]:
    for part in _shown_cells(line, columns):
        yield Piece("open", "td")
        yield from _Inline(part, part, links, html).read()
        yield Piece("close", "td")
    yield Piece("text", "\n" if line.endswith("\n") else "")


class _Inline:
    """A reader of one paragraph, heading or cell, which goes from left to right."""

    def __init__(self, source: str, shadow: str, links: dict[str, str], html: bool) -> None:
        self.source = source
        self.shadow = shadow
        self.links = links
        self.html = html
        self.pieces: list[Piece] = []
        self.brackets: list[tuple[int, int]] = []  # for each open bracket, its piece and where its text starts
        self.last_link = -1  # links do not nest, so a bracket that opened before this piece starts none
        self.formula_open = False
        self.last_end = {end: shadow.rfind(end) for end in _COMMENT_ENDS.values()}
        self.backticks: dict[int, list[int]] = {}
        for run in re.finditer("`+", shadow):
            self.backticks.setdefault(len(run[0]), []).append(run.start())

    def read(self) -> list[Piece]:
        at = 0
        while mark := _INLINE_START.search(self.shadow, at):
            self.pieces.append(Piece("text", self.source[at : mark.start()]))
            self.formula_open |= "$" in self.pieces[-1].text
            if self.html and (wiki := _WIKI_LINK.match(self.shadow, mark.start())):
                self.pieces.append(Piece("text", f"[[{wiki[1]}]]"))  # Gitea shows only this part
                at = wiki.end()
                continue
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
        start = mark.start()
        end = closers[index] + len(mark[0])
        if self.html:
            return None if self._is_cut_by_gitea(start, end) else self._take("code", start, end)
        # On one line it reads the same, and no `<` in it can start a block of HTML.
        self.pieces.append(Piece("code", re.sub(r"\n *", " ", self.shadow[start:end])))
        return end

    def _is_cut_by_gitea(self, start: int, end: int) -> bool:
        """Whether a formula or a table that only Gitea sees may end inside this span, so that its markup counts."""
        code = self.shadow[start:end]
        return bool(TABLE_RULE.search(code)) or (self.formula_open and "$" in code)

    def _angle(self, mark: re.Match[str]) -> int | None:
        start = mark.start()
        if link := _AUTOLINK.match(self.shadow, start):
            return self._take("url", start, link.end())
        if self.html and (tag := _TAG.match(self.shadow, start)):
            return self._take("tag", start, tag.end())
        ends = _COMMENT_ENDS if self.html else {"<!--": "-->"}
        for opening, closing in ends.items():
            if self.shadow.startswith(opening, start) and (
                opening != "<!" or self.shadow[start + 2 : start + 3].isalpha()
            ):
                if self.last_end[closing] < start + 2:
                    return None
                end = self.shadow.index(closing, start + 2) + len(closing)
                if not self.html:
                    return self._take("comment", start, end)
                self.pieces += raw_pieces(self.source[start:end], self.shadow[start:end])  # a browser may end it sooner
                return end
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
