"""Snapshots of a repository's counts of issues and pull requests, kept for the days on which they changed."""

import re
from datetime import datetime
from math import inf
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

Count = Annotated[int, Meta(ge=0, le=10**12)]
Moment = Annotated[datetime, Meta(tz=True)]
Ref = Annotated[str, Meta(pattern=r"\d$", max_length=500)]

DAY = 86_400
CHECKS = {"PASSING": "passed", "FAILING": "failed", "PENDING": "pending"}


class IssueState(Struct, frozen=True):
    issue_ref: Ref
    state: Literal["OPEN", "CLOSED"]
    closed_at: Moment | None = None

    @property
    def number(self) -> int:
        return number_in(self.issue_ref)


class PullState(Struct, frozen=True):
    pr_ref: Ref
    state: Literal["OPEN", "MERGED", "CLOSED"]
    ci: Literal["PASSING", "FAILING", "PENDING", "UNKNOWN"] = "UNKNOWN"
    updated_at: Moment | None = None

    @property
    def number(self) -> int:
        return number_in(self.pr_ref)

    @property
    def checks(self) -> str:
        return CHECKS.get(self.ci, "unknown")


class Flow(Struct, frozen=True):
    issues_opened: Count
    issues_closed: Count
    pull_requests_opened: Count
    pull_requests_closed: Count
    """The count includes merged ones."""
    pull_requests_merged: Count | None = None


class Snapshot(Struct, frozen=True, kw_only=True):
    repo: Annotated[str, Meta(min_length=3, max_length=300)]
    captured_at: Moment
    source_url: Annotated[str, Meta(pattern=r"^https?://[^\s@]+\Z", max_length=1000)] | None = None
    open_issues: Count
    open_pull_requests: Count
    closed_issues: Count | None = None
    """Like the next two, this is the total since the repository began."""
    closed_pull_requests: Count | None = None
    merged_pull_requests: Count | None = None
    flow_since_baseline: Flow | None = None
    issue_states: tuple[IssueState, ...] = ()
    pull_request_states: tuple[PullState, ...] = ()

    def __post_init__(self) -> None:
        closings = (*(s.closed_at for s in self.issue_states), *(s.updated_at for s in self.pull_request_states))
        if not all(1970 < moment.year < 3000 for moment in (self.captured_at, *closings) if moment):
            raise ValueError("a time has an impossible year")


class Kept(Struct, frozen=True):
    snapshot: Snapshot
    seen_at: float
    """When a snapshot last found the same state."""

    @property
    def at(self) -> float:
        return self.snapshot.captured_at.timestamp()


DUE = Records("repository_due", float)
"""When the next snapshot is due, for each repository that has had one."""
_KEPT = Records("repository_snapshot", Kept)


def keep(store: Store, snapshot: Snapshot) -> bool:
    """Store a snapshot if it differs from the last. It replaces an earlier one of its day, but never the very first."""
    repo = snapshot.repo
    at = snapshot.captured_at.timestamp()
    with store.transaction():
        DUE.put(store, repo, (at // DAY + 1) * DAY)
        before = latest(store, repo, at)
        if before and msgspec.structs.replace(before.snapshot, captured_at=snapshot.captured_at) == snapshot:
            _KEPT.put(store, _key(repo, before.at), Kept(before.snapshot, max(at, before.seen_at)))
            return False
        if before and before.at // DAY == at // DAY and before != earliest(store, repo):
            _KEPT.delete(store, _key(repo, before.at))
        return _KEPT.put(store, _key(repo, at), Kept(snapshot, at))


def earliest(store: Store, repo: str, since: float = 0) -> Kept | None:
    return _find(store, "ASC", _key(repo, since), _key(repo, inf))


def latest(store: Store, repo: str, until: float = inf) -> Kept | None:
    return _find(store, "DESC", _key(repo, 0), _key(repo, until))


def number_in(ref: str) -> int:
    return int(re.findall(r"\d+", ref)[-1])


def _key(repo: str, at: float) -> str:
    """Return a snapshot's key. The keys of a repository sort by time."""
    return f"{repo} {min(max(at, 0), 1e11):019.6f}"


def _find(store: Store, order: str, low: str, high: str) -> Kept | None:
    sql = f"SELECT key FROM records WHERE kind = ? AND key BETWEEN ? AND ? ORDER BY key {order} LIMIT 1"
    key = store.value(sql, _KEPT.kind, low, high)
    return _KEPT.get(store, key) if key else None
