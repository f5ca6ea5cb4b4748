"""Reading a preference out of what a maintainer changed or asked for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from mendloop.kernel.home import digest
from mendloop.notify.window import Window

Surface = Literal["issue_fix.pr_description", "reviewer_artifact.summary", "reviewer_notification.before_send"]
Language = Literal["en", "zh"]
Part = Literal["motivation", "approach", "changes", "key_code", "reproduction", "validation", "risks"]

_PARTS: dict[Part, str] = {
    "key_code": r"key code|关键代码",
    "approach": r"approach|思路|方案",
    "motivation": r"motivation|动机",
    "reproduction": r"reproduc|复现",
    "risks": r"\brisks?\b|风险",
    "validation": r"validation|验证",
    "changes": r"\bchanges\b|改动",
}
_OPTIONAL = [part for part in _PARTS if part != "validation"]  # that one says what was proven, or that nothing was
_LANGUAGES: dict[Language, str] = {"en": r"\b(in|use) english|[用成]英[文语]", "zh": r"\b(in|use) chinese|[用成]中文"}
_REQUEST = r"\b(please|prefer|should|must|always|only|could you|can you)\b|请|希望|建议|务必|只|仅"
_NEGATION = r"\b(not|never|no|stop|avoid|except|outside)\b|n['’]t|不|别|勿|[之以]外"
_PR = r"(?<![a-z])(pr|pull request)"
_PR_TEXT = rf"{_PR}('s)? (description|text|bod)|(write|open) (the |your )?{_PR}s?\b|{_PR} ?的?(描述|说明|正文)"
_OMIT = r"\b(drop|remove|omit|skip|leave out)\b|去掉|删[掉除]|省略"
_HOURS = r"(\d\d?:\d\d) ?(?:-|–|~|to|and|到|至) ?(\d\d?:\d\d)\W{0,3}(UTC(?![+-])|[A-Z][a-z]+(?:/[A-Za-z_]+)+|北京时间)"


class Preference(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    language: Language | None = None
    sections: tuple[Part, ...] | None = None
    """The sections that come first, in order."""
    omit: tuple[Part, ...] | None = None
    guidance: Annotated[str, Meta(max_length=500)] | None = None
    window: Window | None = None


class Signal(Struct, frozen=True):
    surface: Surface
    weight: Literal["asked", "corrected", "accepted"]
    source: str
    """A digest. A later signal from the same source replaces the earlier."""
    preference: Preference


def language(markdown: str) -> Language:
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`|https?://\S+", "", markdown)
    return "zh" if len(re.findall(r"[\u4e00-\u9fff]", prose)) > len(re.findall(r"[A-Za-z]+", prose)) else "en"


def from_merge(subject: str, published: str, merged: str) -> Iterator[Signal]:
    source = digest(subject)[:16]
    spoken = language(merged)
    weight: Literal["corrected", "accepted"] = "accepted" if spoken == language(published) else "corrected"
    yield Signal("reviewer_artifact.summary", weight, source, Preference(spoken))
    yield Signal("issue_fix.pr_description", weight, source, Preference(spoken))
    before = _parts(published)
    after = _parts(merged)
    # A text with none of our headings left was written anew, and says nothing about any one section.
    dropped = tuple(part for part in _OPTIONAL if after and part in before and part not in after)
    moved = after != [part for part in before if part in after]
    brief = (
        "Maintainers shorten these texts, so be brief." if not dropped and 2 * len(merged) < len(published) else None
    )
    shape = Preference(sections=tuple(after) if moved else None, omit=dropped or None, guidance=brief)
    if shape != Preference() and weight == "accepted":  # a translation changes lengths and headings anyway
        yield Signal("issue_fix.pr_description", "corrected", source, shape)


def from_comment(login: str, text: str) -> Iterator[Signal]:
    """Yield the plain requests in a comment. A sentence that negates, quotes or is off the subject gives none."""
    own = re.sub(r"(?s:```.*?```)|(?m:^ *>.*)", "", text[:10_000])
    for sentence in re.split(r"[.!?;]\s|[\n。！？；]", own):
        if _has(_REQUEST, sentence) and not _has(_NEGATION, sentence):
            for surface, topic, preference in _asked(sentence):
                yield Signal(surface, "asked", digest(f"{login.lower()} {topic}")[:16], preference)


def _asked(sentence: str) -> Iterator[tuple[Surface, str, Preference]]:
    spoken = [name for name, pattern in _LANGUAGES.items() if _has(pattern, sentence)]
    if len(spoken) == 1 and _has(r"\b(review\w*|chat) summar|(评审|审查|通知)的?摘要", sentence):
        yield "reviewer_artifact.summary", "language", Preference(spoken[0])
    elif len(spoken) == 1 and _has(_PR_TEXT, sentence):
        yield "issue_fix.pr_description", "language", Preference(spoken[0])
    parts = tuple(part for part in _OPTIONAL if _has(_PARTS[part], sentence))
    if (
        parts
        and _has(_OMIT, sentence)
        and _has(r"\bsections?\b|一节|章节", sentence)
        and not _has("keep|保留", sentence)
    ):
        yield "issue_fix.pr_description", "omit", Preference(omit=parts)
    if (hours := re.search(_HOURS, sentence)) and _has(r"\b(ping|notify|message) (me|us)\b|(通知|提醒)我", sentence):
        with suppress(ValueError):
            window = Window(hours[1].zfill(5), hours[2].zfill(5), hours[3].replace("北京时间", "Asia/Shanghai"))
            yield "reviewer_notification.before_send", "window", Preference(window=window)


def _parts(markdown: str) -> list[Part]:
    headings = re.findall(r"(?m)^#{1,4} +(.+)", re.sub(r"(?s)```.*?```", "", markdown))
    named = (next((part for part, pattern in _PARTS.items() if _has(pattern, line)), None) for line in headings)
    return [part for part in dict.fromkeys(named) if part]


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None
