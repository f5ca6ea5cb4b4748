"""Turning the names and addresses in git into people. A `Person` holds no address."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from mendloop.git.repo import Repo
from mendloop.reviewers.history import Commit

LOGIN = r"[A-Za-z0-9_](?:[\w.-]{0,98}\w)?"
HANDLE = rf"{LOGIN}(?:/{LOGIN}|\[bot\])?"

_NO_REPLY = re.compile(rf"(?:\d+\+)?({HANDLE})@(?:users\.)?noreply\.")
_BOT = re.compile(
    r"\[bot\]$|[a-z]Bot$|(?i:(^|[\W_])(ro)?bot\d*$|^bot[-_]"
    r"|^(dependabot|renovate|github|github-actions|gitea|gitea-actions|copilot|mendloop|web-flow|ghost|bors)$)"
)


class Person(Struct, eq=False, gc=False):
    """A person or a team. There is one object for each, so they compare by identity."""

    name: str
    handle: str | None = None
    bot: bool = False

    @property
    def team(self) -> bool:
        return "/" in (self.handle or "")

    @property
    def label(self) -> str:
        return f"@{self.handle}" if self.handle else self.name


def fold(name: str) -> str:
    return "".join(name.casefold().split())


def is_bot(name: str) -> bool:
    return "/" not in name and bool(_BOT.search(name))


def mailmap(repo: Repo, base: str, signatures: Iterable[str]) -> dict[str, str]:
    """Return what the `.mailmap` of `base` makes of each `Name <address>`."""
    full = [signature for signature in signatures if re.fullmatch(r"[^<>\n]*<[^<>\n]*>", signature)]
    options = ("-c", f"mailmap.blob={base}:.mailmap", "-c", "mailmap.file=")
    output = repo.run(*options, "check-mailmap", "--stdin", stdin="\n".join(full).encode(), env={"GIT_FLUSH": "0"})
    return dict(zip(full, output.decode(errors="replace").split("\n"), strict=False))


class People:
    """Resolves signatures to people. A signature is `Name <address>`, a bare name, a bare address or `@handle`."""

    def __init__(self, signatures: Iterable[str], mapped: Mapping[str, str], identities: Mapping[str, str]) -> None:
        """Group the signatures. `mapped` is what `mailmap` gave; `identities` gives handles by name or address."""
        self._mapped = mapped
        self._identities = {fold(known): handle for known, handle in identities.items()}
        self._by_mark: dict[str, Person] = {}
        self._by_signature: dict[str, Person] = {}
        self._groups: dict[tuple[str, ...], tuple[Person, ...]] = {}
        # The most complete signatures go first, so that a person's other signatures join them.
        parts = {signature: self._parts(signature) for signature in signatures}
        for signature in sorted(parts, key=lambda s: (not parts[s][2], "<" not in s, s)):
            self._by_signature[signature] = self._join(*parts[signature])

    def find(self, signature: str) -> Person:
        if signature not in self._by_signature:
            self._by_signature[signature] = self._join(*self._parts(signature))
        return self._by_signature[signature]

    def named(self, name: str) -> set[Person]:
        """Return everyone who has signed with this name, or has it as a handle."""
        wanted = fold(name)
        found = {p for s, p in self._by_signature.items() if wanted in (fold(p.name), fold(_split(s)[0]))}
        return found | {self.find(name), self.find(f"@{name.lstrip('@')}")}

    def humans(self, signatures: tuple[str, ...]) -> tuple[Person, ...]:
        if signatures not in self._groups:
            self._groups[signatures] = tuple(dict.fromkeys(p for p in map(self.find, signatures) if not p.bot))
        return self._groups[signatures]

    def _parts(self, signature: str) -> tuple[str, str, str | None]:
        name, address = _split(self._mapped.get(signature, signature))
        own_name, own_address = _split(signature)
        if re.fullmatch(f"@{HANDLE}", name):
            return name[1:], address, name[1:]
        given = (self._identities.get(fold(mark)) for mark in (address, own_address, name, own_name) if mark)
        hidden = _NO_REPLY.match(address) or _NO_REPLY.match(own_address)
        return name, address, next(filter(None, given), hidden and hidden[1])

    def _join(self, name: str, address: str, handle: str | None) -> Person:
        # Many people share a single word as their name, so it joins only a signature that has nothing else.
        by_name = [f"name {fold(name)}"] if name else []
        marks = [f"handle {handle.lower()}"] if handle else []
        marks += [f"address {address.lower()}"] if address else []
        for mark in marks + (by_name if " " in name or not marks else []):
            person = self._by_mark.get(mark)
            if person and (not handle or (person.handle or "").lower() == handle.lower()):
                break
        else:
            bot = is_bot(name) or is_bot(handle or "") or bool(re.match("no-?reply@", address))
            person = Person(re.sub(r"(?<!\S)\S*@\S*", "", name).strip() or handle or "(no name)", handle, bot)
        for mark in marks + by_name:
            self._by_mark.setdefault(mark, person)
        return person


def signatures_in(commits: Iterable[Commit]) -> set[str]:
    return {signature for commit in commits for signature in commit.authors + commit.reviewers}


def _split(signature: str) -> tuple[str, str]:
    name, bracket, address = signature.partition("<")
    name = name.strip(' "')
    if not bracket and re.fullmatch(r"[^\s@]+@\S+", name):
        return "", name
    return name, address.rstrip(">").strip()
