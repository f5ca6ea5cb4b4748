"""Checking a provider's claims against a commit. Every word of a hit is the commit's, or a card's from our store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from mendloop.git.repo import Repo
from mendloop.kernel.home import digest
from mendloop.memory import checkout, index, terms
from mendloop.memory.base import Claim, Hit
from mendloop.memory.cards import Card

_PERCENT = 98
_LINES = 16
_WIDTH = 160


def confirm(
    repo: Repo, revision: str, claims: Sequence[Claim], cards: list[Card], query: str, most: int = 1
) -> tuple[list[Hit], int]:
    """Check claims against a commit, asking git in batches. Return up to `most` hits a kind, and how many failed."""
    commits = _ancestors(repo, revision, [claim.ref for claim in claims if claim.kind == "commit"])
    paths = [claim.ref for claim in claims if claim.kind in ("file", "test")]
    files = checkout.files(repo, revision, [*paths, *(path for _, changed in commits.values() for path in changed)])
    hits: dict[str, Hit] = {}
    stale = 0
    for claim in dict.fromkeys(claims):
        if sum(hit.kind == claim.kind for hit in hits.values()) == most:
            continue
        if claim.kind == "card":
            hit = _card(repo, revision, claim.ref, cards)
        elif claim.kind == "commit":
            hit = _commit(claim.ref, *commits.get(claim.ref, ("", [])), files)
        else:
            hit = _file(claim, files.get(claim.ref, b""), query)
        stale += hit is None
        if hit:
            hits.setdefault(hit.id, hit)
    return list(hits.values()), stale


def digests(repo: Repo, revision: str, paths: list[str]) -> dict[str, str]:
    return {path: digest(content) for path, content in checkout.files(repo, revision, paths).items()}


def matches(chunk: list[str], lines: list[str]) -> bool:
    """Whether the file has nearly all of the chunk's non-blank lines, each as often as the chunk does."""
    if chunk == lines:
        return any(map(str.strip, lines))
    claimed = Counter(line for line in chunk if line.strip())
    return bool(claimed) and (claimed & Counter(lines)).total() * 100 >= claimed.total() * _PERCENT


def _excerpt(lines: list[str], query: str, chunk: list[str]) -> str:
    """Return the few lines of the chunk that have the most of the query's terms, the rare ones above all."""
    held = None if chunk == lines else set(chunk)
    kept = [line[:_WIDTH] if held is None or line in held else "" for line in lines]
    whole = "\n".join(kept).lower().replace("_", "").encode()  # bytes are searched faster
    plain = whole.split(b"\n")
    spread = {term: times for term in map(str.encode, terms.of_query(query)) if (times := whole.count(term))}

    def worth(start: int) -> float:
        window = b"\n".join(plain[start : start + _LINES - 2])
        return sum(times**-0.5 for term, times in spread.items() if term in window)

    rarest = sorted(spread, key=spread.__getitem__)[:8]
    starts = islice((number for term in rarest for number in _lines_with(term, whole)), 50)
    first = next((number for number, line in enumerate(plain) if line), 0)
    start = max(max(starts, key=worth, default=first) - 2, 0)
    shown = enumerate(lines[start : start + _LINES], start + 1)
    return "\n".join(f"{number}: {line[:_WIDTH]}" for number, line in shown)


def _lines_with(term: bytes, text: bytes) -> Iterator[int]:
    number = 0
    end = 0
    while end >= 0 and (found := text.find(term, end)) >= 0:
        number += text.count(b"\n", end, found)
        yield number
        end = text.find(b"\n", found)


def _card(repo: Repo, revision: str, name: str, cards: list[Card]) -> Hit | None:
    card = next((card for card in cards if card.id == name and card.guides), None)
    holds = card and digests(repo, revision, list(card.digests)) == card.digests
    return Hit(card.id, "card", next(iter(card.digests)), card.text()) if card and holds else None


def _file(claim: Claim, content: bytes, query: str) -> Hit | None:
    lines = _lines(checkout.text(content))
    chunk = _lines(claim.text)
    if not matches(chunk, lines):
        return None
    return Hit(digest(f"file {claim.ref}")[:10], claim.kind, claim.ref, _excerpt(lines, query, chunk))


def _ancestors(repo: Repo, revision: str, names: list[str]) -> dict[str, tuple[str, list[str]]]:
    """Return the message and paths of each named commit that `revision` contains."""
    if not names:
        return {}
    beyond = repo.text("rev-list", "--stdin", stdin="\n".join([*names, f"^{revision}"]).encode()).split()
    held = [name for name in names if name not in beyond]
    return {name: (message, paths) for name, message, paths in index.log(repo, held)} if held else {}


def _commit(name: str, message: str, paths: list[str], files: dict[str, bytes]) -> Hit | None:
    present = sorted((path for path in paths if path in files), key=lambda path: terms.role(path) != "source")
    title = message.partition("\n")[0][:_WIDTH]
    return Hit(name[:10], "commit", present[0], f"{title}\nChanged: {', '.join(present)}") if present else None


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")
