"""Gitea's token, its ways of paging, and the JSON that only it sends."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

from msgspec import Raw, Struct

from mendloop.forges import address, tokens, wire
from mendloop.forges.http import Answer, Api, Query, T
from mendloop.kernel import secrets
from mendloop.kernel.errors import UnavailableError, UsageError


class Status(Struct):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class Statuses(Struct):
    """A page of commit statuses. Gitea's combined `state` covers that page only, so it is left out."""

    statuses: list[Status] | None


class Branch(Struct):
    required_approvals: int
    enable_status_check: bool
    status_check_contexts: list[str] | None = None


class Event(Struct):
    type: str
    created_at: datetime
    user: wire.User | None = None
    body: str = ""
    label: wire.Label | None = None
    ref_issue: wire.Issue | None = None
    ref_action: str = ""


class Team(Struct):
    id: int
    name: str
    permission: str
    units_map: Mapping[str, str] | None = None


class GiteaApi(Api):
    page_size: ClassVar[Query] = {"limit": 50, "page": 1}

    def __init__(self, server: str) -> None:
        token = _token(server)
        super().__init__(f"{server}/api/v1", lambda: token, "GITEA_TOKEN")

    def next_page(self, answer: Answer) -> Query | None:
        """Return the next page's query, if any. Some lists have no links, and a server may silently cap pages."""
        if "link" in answer.headers:
            return super().next_page(answer)
        page: list[Raw] | Statuses | None = answer.read(list[Raw] | Statuses | None)  # type: ignore[arg-type]
        items = page.statuses if isinstance(page, Statuses) else page
        if not items or len(items) >= total(answer):
            return None
        query = answer.request.url.params
        return {**query, "page": int(query["page"]) + 1}

    def whole(self, path: str, shape: type[T]) -> list[T]:
        """Fetch a list that comes whole if no page is asked for. Its pages would not say where they end."""
        return self.get(path, list[shape] | None) or []  # type: ignore[valid-type, arg-type]


def total(answer: Answer) -> int:
    if not (count := answer.headers.get("x-total-count", "")).isdecimal():
        raise UnavailableError(f"The answer to {answer.call} has no X-Total-Count header; check any proxy.")
    return int(count)


def _token(server: str) -> str:
    if address.configured("GITEA_URL") != server:
        raise UsageError(f"GITEA_URL does not name {server}, so no token goes there; set it and GITEA_TOKEN.")
    token = tokens.variable(tokens.GITEA)
    if not token or not all("!" <= character <= "~" for character in token):
        raise UsageError(f"GITEA_TOKEN does not hold a token; make one at {server}/user/settings/applications.")
    return secrets.remember(token)
