"""Which HTML elements hide what they hold on Gitea or on GitHub, and where each of them ends.

Both forges drop a tag that they do not allow and show what it holds, so few elements hide anything. Where a
browser's rules for tangled HTML leave a doubt, an element is taken to go on, and its words are withheld.
"""

import html
import re
from collections.abc import Iterator

from mendloop.forges.text_pieces import TABLE_RULE, Piece, raw_pieces
from mendloop.forges.text_styles import asks_to_hide, is_camouflaged
from mendloop.forges.text_tags import ESCAPED, HIDING, RAW_TEXT, STRUCTURAL, VOID, tag_name

# These end with the paragraph, heading, cell or item that they stand in.
_INLINE = {"svg", "video", "picture", "rp", "span", "mphantom", "annotation", "nostyle", "formula"}
_ENDS_SVG = re.compile(r"[bisup]|br|hr|h[1-6]|[oud]l|li|d[dt]|div|span|pre|code|em|strong|su[bp]|img|table|blockquote")
_ENDS_SELECT = {"select", "/select", "input", "keygen", "textarea"}
_END_IS_OPTIONAL = {"p", "li", "dd", "dt", "span"}
_TAKES_COLOR = {"div", "span", "p", "tr", "th", "td"}
_MOST_OPEN = 200
# One forge reads these as text, or ends them early, and so finds tags in them.
_READ_TWO_WAYS = re.compile(
    rf"\A<(?:\?|/?(?:html|head|{'|'.join(ESCAPED | RAW_TEXT)})\b)|.</(?:{'|'.join(RAW_TEXT)})",
    re.IGNORECASE | re.DOTALL,
)


def shown(pieces: list[Piece]) -> Iterator[Piece]:
    """Yield the pieces that stand outside every hiding element."""
    page = _Page(pieces)
    seen = {index for index in _in_page_order(pieces) if page.shows(index)}
    for index, piece in enumerate(pieces):
        if index in seen:
            yield piece
        elif index + 1 in page.block_ends and piece.text.endswith("\n"):
            yield Piece("text", "\n")  # or this block would run into the next


def _in_page_order(pieces: list[Piece]) -> list[int]:
    """Return the indexes of the pieces in the order of the page, where footnotes come last."""
    body: list[int] = []
    notes: list[int] = []
    depth = 0
    for index, piece in enumerate(pieces):
        depth += (piece == ("open", "footnote")) - (piece == ("close", "footnote"))
        (notes if depth else body).append(index)
    return body + notes


class _Page:
    """A model of a browser's stack of open elements, just detailed enough to tell what is hidden."""

    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.last_use = {tag_name(text): index for index, (kind, text) in enumerate(pieces) if kind == "tag"}
        self.stack: list[tuple[str, bool]] = []  # from the outermost hiding element in: its name, and whether it hides
        self.intact = 0  # how many of the innermost Markdown blocks no tag has tampered with
        self.block_ends: set[int] = set()  # the ends of blocks after which words are shown
        self.has_select = False
        self.in_tag = False  # a tag lacks its `>`, and takes that of the next one
        self.lost = False  # all the rest is hidden, or too tangled to tell

    def shows(self, index: int) -> bool:
        kind, text = self.pieces[index]
        was_hiding = bool(self.stack)
        if self.in_tag and text.strip():
            self.lost |= kind != "open" or text not in ("p", "h1", "h2", "h3", "h4", "h5", "h6")
            self.in_tag = False
            self.intact = 0
        elif kind == "open":
            self._leave_svg(text)
            self._start(text, hides=False)
            self.intact += 1
        elif kind == "close":
            self._end_block(text)
            if not self.stack and not self.lost:
                self.block_ends.add(index)
        elif kind == "code":
            self._leave_svg("code")
        elif kind == "text" and "$" in text:
            self._start("formula", hides=False)  # in which Gitea reads no end tag
        elif kind in ("tag", "comment", "unclosed"):
            self._read_html(kind, text, index)
        self.lost |= len(self.stack) > _MOST_OPEN
        if self.lost or kind in ("open", "close", "unclosed"):
            return False
        if self.stack == [("picture", True)] and kind == "tag":
            return tag_name(text) == "img"
        return not self.stack and not (was_hiding and kind == "tag")

    def _read_html(self, kind: str, text: str, index: int) -> None:
        if kind == "unclosed":
            self.in_tag = True
            self.lost |= not re.fullmatch(r"<[A-Za-z][^=]*", text)
        if kind != "comment":
            self._leave_svg(tag_name(text))
            self._tag(text, index)
        elif self.stack and text.startswith("<![CDATA["):
            self.lost |= not text.endswith("]]>")  # in a drawing it runs on to its own end
        if _READ_TWO_WAYS.search(text) or TABLE_RULE.search(text):
            for inner in raw_pieces(text[1:]):
                self.lost |= inner.kind == "unclosed"
                if inner.kind == "tag" and inner.text[1] != "/":
                    self._tag(inner.text, index)
                    self.intact = 0

    def _tag(self, tag: str, index: int) -> None:
        name = tag_name(tag)
        if self._tampers(name):
            self.intact = 0
        self.has_select |= name == "select"
        if name.startswith("/"):
            self._end(name[1:])
        elif not re.fullmatch(r"<svg(?:[^>]*[\s\"'])?/>", tag):
            attributes = html.unescape(tag).lower()
            hides = name in HIDING or (name in _TAKES_COLOR and is_camouflaged(attributes))
            is_closed = self.last_use.get(f"/{name}", -1) > index
            self._start(name, hides or (is_closed and asks_to_hide(attributes)))

    def _tampers(self, name: str) -> bool:
        """Whether the end tag of the Markdown block might no longer reach what opens after this tag."""
        if name in _ENDS_SELECT and self.has_select:
            return True
        return name.lstrip("/") in STRUCTURAL and name not in ("select", "textarea", "object")

    def _start(self, name: str, hides: bool) -> None:
        if name in VOID or name == "footnote":
            return
        is_tracked = name in STRUCTURAL or name in _INLINE or any(name == opened for opened, _ in self.stack)
        if hides or (self.stack and is_tracked):
            self.stack.append((name, hides))

    def _end(self, name: str) -> bool:
        for depth in reversed(range(len(self.stack))):
            opened, hides = self.stack[depth]
            if opened == name:
                del self.stack[depth:]
                return True
            is_implied = opened in _END_IS_OPTIONAL and name in ("div", "ul", "ol", "dl", "blockquote", "object")
            if hides or not (is_implied or opened == "span"):
                break
        return False

    def _end_block(self, name: str) -> None:
        ending = _INLINE | {"object"} if name == "td" else _INLINE
        if not self._end(name) and self.intact and all(opened in ending for opened, _ in self.stack):
            self.stack.clear()
        self.intact = max(self.intact - 1, 0)

    def _leave_svg(self, starting: str) -> None:
        while self.stack and self.stack[-1][0] == "svg" and _ENDS_SVG.fullmatch(starting):
            self.stack.pop()
