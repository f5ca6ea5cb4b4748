"""Maintainer maps: who is the contact for which paths. These are the forms of `--reviewer-sources-json`."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from mendloop.reviewers import owners, references
from mendloop.reviewers.people import HANDLE

_TRUST = {"authoritative": 1, "verified": 0.8, "advisory": 0.35}
_FRESHNESS = {"current": 1, "unknown": 0.7, "stale": 0.35}
_YEAR = 365 * 86400

Token = Annotated[str, Meta(pattern=r"^[^@\n]{1,200}$")]


class MapRoute(Struct, frozen=True, forbid_unknown_fields=True):
    route_id: Token
    match_kind: Literal["path_prefix", "path_glob", "repository_fallback"]
    pattern: str | None = None
    primary_reviewers: tuple[str, ...] = ()
    fallback_reviewers: tuple[str, ...] = ()

    def matcher(self) -> Callable[[str], object]:
        pattern = (self.pattern or "").strip().removeprefix("./")
        if self.match_kind == "path_glob":
            return owners.glob(pattern)
        prefix = pattern.strip("/")
        return lambda path: not prefix or path == prefix or path.startswith(f"{prefix}/")

    @property
    def specificity(self) -> int:
        return len(re.sub(r"[*?]", "", self.pattern or "").strip("/"))


class GivenRoute(MapRoute, frozen=True):
    """A route from the caller, whose people are handles."""

    def __post_init__(self) -> None:
        if (self.match_kind == "repository_fallback") == bool((self.pattern or "").strip().removeprefix("./")):
            raise ValueError("a route needs a `pattern`, unless it is a repository_fallback, which takes none")
        people = self.primary_reviewers + self.fallback_reviewers
        if not people or not all(re.fullmatch(f"@?{HANDLE}", person.strip()) for person in people):
            raise ValueError("a route needs reviewers, each a handle such as @name or @org/team")
        try:
            self.matcher()
        except (ValueError, re.error):
            raise ValueError("the `pattern` is not a glob") from None


class Source(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    source_id: Token
    source_kind: Literal["maintainer_map"] = "maintainer_map"
    reference: str
    trust: Literal["authoritative", "verified", "advisory"]
    freshness: Literal["current", "stale", "unknown"] = "unknown"
    observed_at: Annotated[datetime, Meta(tz=True)]
    routes: tuple[GivenRoute, ...]

    def __post_init__(self) -> None:
        is_path = references.is_inside(self.reference) and not re.search(r"[:@\n]", self.reference)
        if not (is_path or references.is_public_url(self.reference)):
            raise ValueError("a `reference` is a public https URL or a path inside the repository")

    def as_map(self, now: float) -> "Map":
        freshness = "stale" if now - self.observed_at.timestamp() > _YEAR else self.freshness
        routes = [
            MapRoute(r.route_id, r.match_kind, r.pattern, _signed(r.primary_reviewers), _signed(r.fallback_reviewers))
            for r in self.routes
        ]
        return Map(self.reference, _TRUST[self.trust] * _FRESHNESS[freshness], routes)


class Sources(Struct, frozen=True, forbid_unknown_fields=True):
    sources: Annotated[tuple[Source, ...], Meta(max_length=100)]
    schema_version: str | None = None


class Map(Struct, frozen=True):
    reference: str
    weight: float
    routes: list[MapRoute]
    """The routes. Their people are signatures, as `People` takes them."""


def _signed(handles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"@{handle.strip().removeprefix('@')}" for handle in handles)
