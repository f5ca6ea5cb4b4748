"""Cleaning other people's Markdown before an agent reads it, and making their words harmless before we post them."""

import html
import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING

from mendloop.forges.text_tags import ELEMENTS, ESCAPED, HIDING, tag_name

if TYPE_CHECKING:
    from mendloop.forges.text_pieces import Piece

JOINER = "\u2060"  # has no width, and ends a name or a keyword for a forge

_UNSEEN = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_EMOJI = "\xa9\xae\u203c\u2049\u2122\u2139\u2190-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff"
_JOINING = "\u0620-\u0dff"  # Arabic and Indic letters
# The group holds what shapes an emoji, a flag or a word, and so stays.
_INVISIBLE = re.compile(
    f"([{_EMOJI}][\ufe0e\ufe0f]?(?:\u200d(?=[{_EMOJI}]))?(?![\U000e0067])|[0-9#*]\ufe0f\u20e3"
    f"|\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{{3}}\U000e007f|[{_JOINING}][\u200c\u200d](?=[{_JOINING}]))"
    f"|[{_UNSEEN}]"
)
_ENTITY = re.compile(r"&(?:#[0-9]{1,32};?|#[xX][0-9a-fA-F]{1,32};?|\w{2,32};)")

# What tracebacks put in angle brackets, and a type's parameter.
_KEPT_TAG = re.compile(
    r"</?(?:module|stdin|string|lambda|locals|\w{3,4}comp|genexpr|anonymous|unknown"
    r"|(?:cl)?init|frozen [\w.]{1,40}|ipython-input-[\w-]{1,20}|[A-Z])>"
)
_TYPE_ARGUMENT = re.compile(
    r"<(?:[A-Z][A-Za-z0-9]{0,23}|[iuf]\d+|usize|int|long|char|bool|float|double|void|number|any)>"
)
_MARKUP_IN_TAG = re.compile(
    r"""\A</?\w+|\s(?:alt=["']?[Ii]mage\b|open\b|controls\b|(?:href|src(?:set)?|width|height|v?align|class|style|id|dir"""
    r"""|lang|rel|target|type|media|border|color|size|(?:col|row)span)=(?:"[^"]*+"|'[^']*+'|[^\s"']*+))"""
)
_LINK_LABEL = re.compile(r"(?<=\])\[[^\[\]]*+\]|^ {0,3}\[[^\[\]]*+\]:|(?<=!\[)[Ii]mage(?=\])", re.MULTILINE)
_RULE = r"[ \t]*+-{3,}+[ \t\r]*+(?:\n|\Z)"
_YAML_LINE = r"""(?=[\s#{]|- |[\w"'][^\n:]*+:\s).*+\n"""
_FRONT_MATTER = re.compile(rf"\A{_RULE}(?:(?!{_RULE}){_YAML_LINE})*+{_RULE}")

# A name after a slash in an address is no mention.
_MENTION = re.compile(r"(?P<address>(?<!\w)https?://[\w.:-]+(?:/@?[\w.%-]*)*)|(?<![A-Za-z0-9])@(?=[\w\\&-])")
_CLOSING = re.compile(
    r"(?<![a-z0-9])(?=(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed|ing)?)(?![a-z0-9])"
    r"(?:[\W_]|&\w{2,8};){0,200}?(?:(?:[\w.-]{1,100}(?:\\?/[\w.\\-]{1,100})?)?\\?[#!]\d|gh-\d|https?:|www\.|\[))[^\W\d]",
    re.IGNORECASE,
)
_MARKER = re.compile(r"<!(?=--\s*mendloop)", re.IGNORECASE)
_PASSES = 8


def visible(markdown: str) -> str:
    """Return what a reader of the rendered page can see, still as Markdown."""
    return _settle(markdown, _drop_hidden)


def hides_words(markdown: str) -> bool:
    """Whether `visible` withholds any words of this text, and not mere markup."""
    return bool(_words(markdown) - _words(visible(markdown)))


def plain_line(text: str) -> str:
    """Return a title as a forge shows it: literally, on one line."""
    return " ".join(_seen(" ".join(text.split())).split())


def inert(markdown: str) -> str:
    """Rewrite Markdown to read the same, but mention nobody, close nothing, hide nothing and swallow no later text."""
    return _settle(markdown, _defuse)


def inert_line(text: str) -> str:
    """Like `inert`, for a title or a commit's subject, where Markdown is not rendered and backticks protect nothing."""
    return _silence(plain_line(text)).replace("<!--", f"<!{JOINER}--")


def fenced(text: str, language: str = "") -> str:
    """Wrap text in a code block, which must stand at the start of a line."""
    body = _literal(re.sub(r"\r\n?", "\n", text)).removesuffix("\n")
    fence = "`" * max(_longest_backticks(body) + 1, 3)
    return f"{fence}{re.sub(r'[^A-Za-z0-9+#.-]', '', language)[:30]}\n{body}\n{fence}"


def code_span(text: str, *, in_table: bool = False) -> str:
    """Wrap text as inline code. `in_table` escapes bars, which would end the cell and the span with it."""
    body = _literal(re.sub(r"[\r\n]+", " ", text)) or " "
    if in_table:
        body = re.sub(r"\\?\|", lambda bar: rf"\{JOINER}\|" if len(bar[0]) > 1 else r"\|", body)
    ticks = "`" * (_longest_backticks(body) + 1)
    padding = " " if body.strip(" ") and (body[0] in "` " or body[-1] in "` ") else ""
    return f"{ticks}{padding}{body}{padding}{ticks}"


def _settle(markdown: str, change: Callable[[str], str]) -> str:
    """Apply `change` until the text is stable, as removing markup can form new markup. Fence it if it never is."""
    for _ in range(_PASSES):
        markdown, before = change(markdown), markdown
        if markdown == before:
            return markdown
    return change(fenced(markdown))


def _words(markdown: str) -> Counter[str]:
    plain = _LINK_LABEL.sub(" ", _seen(_decode(markdown)))
    return Counter(re.findall(r"\w+", re.sub(r"</?[A-Za-z][^<>]*+>", _words_of_tag, plain)))


def _words_of_tag(tag: re.Match[str]) -> str:
    if tag_name(tag[0]).lstrip("/") not in ELEMENTS:
        return f" {tag[0]} "
    return f" {_MARKUP_IN_TAG.sub(' ', tag[0])} "


def _drop_hidden(markdown: str) -> str:
    # markdown-it is slow to import, and many commands never need it.
    from mendloop.forges.text_html import shown
    from mendloop.forges.text_pieces import pieces

    kept = [""]
    for kind, text in shown(list(pieces(_without_settings(markdown), html=True))):
        if kind == "tag":
            kept.append(_plain_tag(text, follows_word=kept[-1][-1:].isalnum()))
        elif kind == "image":
            kept.append(f"![]({text})")
        elif kind == "code":
            kept.append(text)
        elif kind != "comment" and text:
            kept.append(_decode(text))
    return _seen("".join(kept))


def _without_settings(markdown: str) -> str:
    """Drop the front matter that Gitea hides: its comments, or all of it if it holds a setting for Gitea."""
    front = _FRONT_MATTER.match(markdown)
    if front is None:
        return markdown
    rest = markdown[front.end() :]
    return rest if "gitea" in front[0] else re.sub(r"(?<!\S)#.*", "", front[0]) + rest


def _plain_tag(tag: str, follows_word: bool) -> str:
    """Reduce a tag to its name and where it leads, or to nothing. The name stays, since a text may be about it."""
    if _KEPT_TAG.fullmatch(tag) or (follows_word and _TYPE_ARGUMENT.fullmatch(tag)):
        return tag
    name = tag_name(tag)
    if name.lstrip("/") in ESCAPED and "<" not in tag[1:]:
        return tag
    attribute = {"a": "href", "img": "src"}.get(name)
    if attribute and (address := re.search(rf"""\s{attribute}=["']?(https?://[^\s"'<>`]+)["'\s>]""", tag)):
        return f'<{name} {attribute}="{address[1]}">'
    is_harmless = name.lstrip("/") in ELEMENTS and name.lstrip("/") not in HIDING
    return f"<{name}>" if is_harmless or _KEPT_TAG.fullmatch(f"<{name}>") else ""


def _defuse(markdown: str) -> str:
    from mendloop.forges.text_pieces import pieces

    written = [""]
    read = (piece for piece in pieces(_seen(markdown), html=False) if piece.kind not in ("comment", "open", "close"))
    for is_code, run in groupby(read, lambda piece: piece.kind == "code"):
        if is_code:
            if re.search(r"(?:://|www\.)[^\s<]*\Z", written[-1][-2000:]):
                written.append(" ")  # or the address would take the opening backtick for its own
            written.append(_literal("".join(piece.text for piece in run)))
        else:
            written.append(_silence("".join(map(_escaped, run))))
    return "".join(written)


def _escaped(piece: "Piece") -> str:
    if piece.kind == "image":
        return f"[image]({piece.text})"
    if piece.kind == "url":
        return piece.text
    if piece.text.startswith("`"):  # unmatched, so it could pair with a backtick in what follows
        return "\\`" * len(piece.text)
    text = {"<": "&lt;", "\\<": "&lt;", "![": "!\\["}.get(piece.text, piece.text)
    text = re.sub(r"(?m)^([ >]*)\$\$", r"\1\\$$", text)  # Gitea's block of mathematics runs on until it is closed
    return re.sub(r"^\^", "&#94;", _decode(text))  # a footnote would move to the end of the page, or vanish


def _silence(text: str) -> str:
    text = _MENTION.sub(lambda match: match["address"] or f"@{JOINER}", text)
    return _CLOSING.sub(rf"\g<0>{JOINER}", text)


def _decode(text: str) -> str:
    """Spell out the entities that disguise a letter, a mention, a reference or an invisible character."""

    def plain(entity: re.Match[str]) -> str:
        character = html.unescape(entity[0])
        return character if re.fullmatch(f"[A-Za-z0-9@#:/{_UNSEEN}]?", character) else entity[0]

    return _ENTITY.sub(plain, text)


def _seen(text: str) -> str:
    return _INVISIBLE.sub(r"\1", text)


def _literal(code: str) -> str:
    """Defuse our marker in code. We find our own posts by a marker in their source, where code does not hide it."""
    return _MARKER.sub(f"<!{JOINER}", _seen(code))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
