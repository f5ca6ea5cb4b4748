"""The record of whom we asked to review each pull request, and whether they did."""

from typing import Literal

from msgspec import Struct

from mendloop.kernel.records import Records
from mendloop.notify.base import Delivery

State = Literal["not_ready", "not_granted", "preview", "nobody", "blocked", "asked", "covered", "reviewed"]


class Request(Struct, kw_only=True):
    reviewer: str
    how: Literal["request", "comment", "existing"]
    """`existing` is a request that someone else made."""
    why: list[str] = []
    at: float = 0
    url: str | None = None
    reviewed: bool = False


class Ask(Struct, kw_only=True):
    pull: str
    """The pull request's URL."""
    state: State = "not_ready"
    detail: str = ""
    requests: list[Request] = []
    """The first request, and at most one more."""
    covered: list[str] = []
    """The logins that others have asked for a review."""
    reviewed_by: list[str] = []
    """Everyone who has reviewed, asked or not."""
    due_at: float | None = None
    """When there may be more to do even if nothing happens on the pull request."""
    pending: Request | None = None
    """A request that is chosen but not yet read back, kept so that a retry goes to the same person."""
    comment: str | None = None
    """What the comment says of the change, fixed so that a retry finds it by its text."""
    failures: int = 0
    refused: list[str] = []
    """A login for each refusal that the forge gave."""
    fruitless: str | None = None
    """The digest of the last search that found nobody."""
    deliveries: list[Delivery] = []
    """What became of the chat messages, in this call only."""

    @property
    def latest(self) -> Request | None:
        return self.pending or (self.requests[-1] if self.requests else None)

    @property
    def reviewer(self) -> str | None:
        return self.latest.reviewer if self.latest else None


ASKS = Records("reviewer_ask", Ask)
