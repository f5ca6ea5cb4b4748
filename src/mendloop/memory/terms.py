"""Code and prose as search terms."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from mendloop.kernel.paths import is_test

_WORD = re.compile(r"[^\W\d]\w{1,79}")
_PART = re.compile(r"[\u3040-\u9fff]+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z\u3040-\u9fff]+")
_EMPTY = frozenset(
    re.findall(
        r"\w+",
        """an and are as at be been bug but by can closes could do does fix fixed fixes for from had has have how http
        https if in into is issue it its may no not now of on or our should so some than that the their then there
        these they this to us was we were what when which while will with would you""",
    )
)
_ASIDE = re.compile(
    r"(^|/)(docs?|documentation|examples?|samples?|bench\w*|vendor|third.?party|deps|changelog\w*|\.\w+)/"
    r"|\.(md|rst|txt|adoc|pot?|lock|sum|svg|map|snap|min\.js)$|(^|/)[^./]*$|(^|/)\.[^/]*$",
    re.IGNORECASE,
)


def role(path: str) -> str:
    """Guess from its name what a file is: `source`, `test` or `aside`."""
    if _ASIDE.search(path):
        return "aside"
    return "test" if is_test(path) else "source"


@lru_cache(maxsize=2**16)
def _split(word: str) -> tuple[str, ...]:
    """Split a word into terms: `parseDate` and `parse_date` give parse, date, parsedate. Han and kana give pairs."""
    parts: list[str] = []
    for part in _PART.findall(word):
        parts += map("".join, pairwise(part)) if "\u3040" <= part[0] <= "\u9fff" else [part.lower()]
    whole = [word.replace("_", "").lower()] if word.isascii() else []
    return tuple(term for term in dict.fromkeys(parts + whole) if len(term) > 1 and term not in _EMPTY)


def count(text: str) -> Counter[str]:
    """Count the terms of a text, in the order of their first use."""
    counts: Counter[str] = Counter()
    for word, times in Counter(_WORD.findall(text)).items():
        for term in _split(word):
            counts[term] += times
    return counts


def of_query(query: str) -> list[str]:
    return list(count(query))[:80]


def document(text: str) -> str:
    """Return the text to index. Each term stands about log2 as often as in the original, which keeps queries quick."""
    return "".join(f"{term} " * times.bit_length() for term, times in count(text).items())


def any_of(terms: list[str]) -> str:
    """Build an FTS5 query for any of these terms. They hold only letters and digits, so none is taken for syntax."""
    return " OR ".join(f'"{term}"' for term in terms)
