"""Checking a provider's claims against a commit. Every word of a hit is the commit's, or a card's from our store."""

from collections import Counter
from itertools import islice

from mendloop.git.repo import Repo
from mendloop.kernel.home import digest
from mendloop.memory import checkout, index, terms
from mendloop.memory.base import Claim, Hit
from mendloop.memory.cards import Card

_PERCENT = 98
_LINES = 16
_WIDTH = 160


def confirm(repo: Repo, revision: str, claim: Claim, cards: list[Card], query: str) -> Hit | None:
    if claim.kind == "card":
        card = next((card for card in cards if card.id == claim.ref and card.guides), None)
        holds = card and digests(repo, revision, list(card.digests)) == card.digests
        return Hit(card.id, "card", next(iter(card.digests)), card.text()) if card and holds else None
    if claim.kind == "commit":
        return _commit(repo, revision, claim.ref)
    lines = _lines(checkout.text(checkout.files(repo, revision, [claim.ref]).get(claim.ref, b"")))
    chunk = _lines(claim.text)
    if not matches(chunk, lines):
        return None
    return Hit(digest(f"file {claim.ref}")[:10], claim.kind, claim.ref, _excerpt(lines, query, set(chunk)))


def digests(repo: Repo, revision: str, paths: list[str]) -> dict[str, str]:
    return {path: digest(content) for path, content in checkout.files(repo, revision, paths).items()}


def matches(chunk: list[str], lines: list[str]) -> bool:
    """Whether the file has nearly all of the chunk's non-blank lines, each as often as the chunk does."""
    if chunk == lines:
        return any(map(str.strip, lines))
    claimed = Counter(line for line in chunk if line.strip())
    return bool(claimed) and (claimed & Counter(lines)).total() * 100 >= claimed.total() * _PERCENT


def _excerpt(lines: list[str], query: str, chunk: set[str]) -> str:
    """The few lines of the chunk that have the most of the query's terms, the rare ones above all."""
    plain = [line[:_WIDTH].lower().replace("_", "") if line in chunk else "" for line in lines]
    whole = "\n".join(plain)
    spread = {term: times for term in terms.of_query(query) if (times := whole.count(term))}

    def worth(start: int) -> float:
        window = "\n".join(plain[start : start + _LINES - 2])
        return sum(times**-0.5 for term, times in spread.items() if term in window)

    rarest = sorted(spread, key=spread.__getitem__)[:8]
    starts = islice((number for term in rarest for number, line in enumerate(plain) if term in line), 50)
    first = next((number for number, line in enumerate(plain) if line), 0)
    start = max(max(starts, key=worth, default=first) - 2, 0)
    shown = enumerate(lines[start : start + _LINES], start + 1)
    return "\n".join(f"{number}: {line[:_WIDTH]}" for number, line in shown)


def _commit(repo: Repo, revision: str, name: str) -> Hit | None:
    if not repo.is_ancestor(name, revision):
        return None
    name, message, paths = next(index.log(repo, [name]))
    present = sorted(checkout.files(repo, revision, paths), key=lambda path: terms.role(path) != "source")
    title = message.partition("\n")[0][:_WIDTH]
    return Hit(name[:10], "commit", present[0], f"{title}\nChanged: {', '.join(present)}") if present else None


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
