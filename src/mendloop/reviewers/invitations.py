"""Telling "@x please review" from a passing mention."""

import re

from mendloop.reviewers.people import HANDLE

# anyone can write a comment, so reading one must stay cheap
_LONGEST_TEXT = 5000
_LONGEST_CLAUSE = 400
_MENTION = re.compile(rf"(?<![A-Za-z0-9_/.@])@({HANDLE})", re.ASCII)
_QUOTED = re.compile(r"(?s:<!--.*?(?:-->|\Z)|(`{3,}|~{3,}).*?(?:\1|\Z))|`[^`\n]*`|^\s{0,3}>.*", re.MULTILINE)
_CLAUSE_END = re.compile(r"[.!?;](?:\s|$)|[。！？；\n]")
_LOOK = r"(?:re-?)?review\b|(?:take|have|give this|give it) (?:a|another) (?:\w+ )?look|look (?:at|over) this"
_ASKS = re.compile(
    rf"\b(?:please|pls|plz|kindly|(?:can|could|would|will) (?:you|@[\w/-]++))[^\w@]++"
    rf"(?:\S{{1,100}}+ ){{0,4}}?(?:{_LOOK})"
    r"|\bmind (?:reviewing|taking a look)|\breview\W++(?:\w+ ){0,2}(?:please|pls|requested)\b"
    r"|\bptal\b|\bready for (?:your )?review"
    r"|\brequest(?:ing|ed)? (?:a |your )?review|\bfor (?:a |your )?review$|\bappreciate (?:a|your) review"
    r"|(?:请|麻烦|帮忙|烦请|劳烦).{0,40}(?:review|审|看一?下|看看)",
    re.IGNORECASE,
)
_DENIES = re.compile(
    r"\b(?:not|no need|never|thanks? (?:you )?(?:@\S+ )?for)\b|n['’]t\b|不要|不用|无需|别", re.IGNORECASE
)
_ASIDE = re.compile(
    r"\b(?:cc|fyi|thanks to|(?:reported|suggested|found|written) by|as)\W+(?:@\S+\s*)+|@[\w-]+['’]s", re.IGNORECASE
)


def invited(text: str) -> list[str]:
    """Return the handles that a comment asks for a review in so many words. Quotations and code ask nobody."""
    text = _QUOTED.sub("", text.replace("\r", "")[:_LONGEST_TEXT])
    # A line or a greeting that holds only names addresses the sentence after it, and a trailing name the one before.
    text = re.sub(r"(?im)^((?:hi|hey|hello)?[ ,]*(?:@[\w/-]+[ ,]*)+)[!:]?\s+", r"\1 ", text)
    text = re.sub(r"(?m)[.!?]\s+((?:@[\w/-]+[ ,]*)+)$", r" \1", text)
    clauses = (_ASIDE.sub("", clause[:_LONGEST_CLAUSE]).strip() for clause in _CLAUSE_END.split(text))
    asking = (clause for clause in clauses if (ask := _ASKS.search(clause)) and not _DENIES.search(clause[: ask.end()]))
    return list(dict.fromkeys(handle for clause in asking for handle in _MENTION.findall(clause)))
