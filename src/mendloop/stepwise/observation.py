"""The state of a pull request from a caller's JSON, as the monitor's facts."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.cases import lifecycle
from mendloop.cases.lifecycle import Facts
from mendloop.forges.model import Check, CheckState, ci_state
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.stepwise.target import Target

_FAILED = ("ACTION_REQUIRED", "CANCELLED", "ERROR", "FAILURE", "FAILED", "STARTUP_FAILURE", "TIMED_OUT")
_PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_Count = Annotated[int, Meta(ge=0)]
_Time = Annotated[datetime, Meta(tz=True)] | None


class Observation(Struct, frozen=True, kw_only=True):
    facts: Facts
    title: str = ""
    head: str | None = None
    opened_at: float | None = None
    ended_at: float | None = None
    closes: tuple[int, ...] | None = None
    """The issues that the pull request closes. None if that is not known."""
    fetched: bool = False
    unanswered: tuple[str, ...] = ()
    handled: tuple[str, ...] = ()
    head_at: float | None = None


class _Check(Struct, frozen=True, rename="camel"):
    conclusion: str = ""
    state: str = ""
    status: str = ""
    workflow_state: str = ""

    def result(self) -> CheckState:
        """Return the check's state. A word that we do not know is never taken for a pass."""
        word = (self.conclusion or self.state or self.status or self.workflow_state).upper()
        if word in _FAILED:
            return "failed"
        return "passed" if word in _PASSED else "pending"


class _Threads(Struct, frozen=True, rename="camel"):
    total_count: _Count
    unresolved_count: _Count | None = None
    resolved_count: _Count = 0
    complete: bool = False


class _Numbered(Struct, frozen=True):
    number: int
    url: str = ""


class _Metadata(Struct, frozen=True, rename="camel"):
    """The shape of `gh pr view --json`."""

    state: str
    number: int | None = None
    url: str = ""
    title: str = ""
    merged: bool = False
    is_draft: bool = False
    draft: bool = False
    review_decision: str = ""
    merge_state_status: str = ""
    mergeable: str | bool = ""
    head_ref_oid: str | None = None
    created_at: _Time = None
    merged_at: _Time = None
    closed_at: _Time = None
    closing_issues_references: list[_Numbered] | None = None
    status_check_rollup: list[_Check] | None = None
    failing_checks: _Count = 0
    pending_checks: _Count = 0
    passing_checks: _Count = 0
    unknown_checks: _Count = 0
    review_thread_summary: _Threads | None = None
    latest_changes_requested_at: _Time = None
    head_committed_at: _Time = None

    def __post_init__(self) -> None:
        if self.state.lower() not in ("open", "closed", "merged"):
            raise ValueError("`state` is one of OPEN, CLOSED and MERGED")
        if self.head_ref_oid and not (self.head_ref_oid.isalnum() and len(self.head_ref_oid) <= 64):
            raise ValueError("`headRefOid` is not a commit")


def read(target: Target, argument: str) -> Observation:
    try:
        given = msgspec.convert(_tidy(read_json(argument, dict[str, Any], "--metadata-json")), _Metadata)
    except msgspec.ValidationError as error:
        raise UsageError(f"--metadata-json is not in the expected form: {error}. Correct it and try again.") from None
    named = re.search(r"/pulls?/(\d+)", given.url)
    if {given.number, named and int(named[1])} - {None, target.number}:
        raise UsageError(f"`number` or `url` in --metadata-json is not that of {target.url}; correct it.")
    checks = [Check(name="", state=state) for state in _check_states(given)]
    objected = given.review_decision.upper() == "CHANGES_REQUESTED"
    facts = Facts(
        state=_state(given),
        draft=given.is_draft or given.draft,
        stale=given.merge_state_status.upper() in ("DIRTY", "BEHIND") or given.mergeable == "CONFLICTING",
        ci=ci_state(checks) if checks or given.status_check_rollup is not None else "unknown",
        failures=sum(check.state == "failed" for check in checks),
        corrections=int(objected and not _answered(given)),
        changes_requested=objected,
        approved=given.review_decision.upper() == "APPROVED",
    )
    own = f"/{target.repo.slug}/".lower()
    closing = given.closing_issues_references
    return Observation(
        facts=facts,
        title=given.title,
        head=given.head_ref_oid,
        opened_at=_seconds(given.created_at),
        ended_at=_seconds(given.merged_at or given.closed_at),
        closes=None if closing is None else tuple(i.number for i in closing if not i.url or own in i.url.lower()),
    )


def _state(given: _Metadata) -> Literal["open", "merged", "closed"]:
    if given.merged or given.merged_at or given.state.lower() == "merged":
        return "merged"
    return "open" if given.state.lower() == "open" else "closed"


def _tidy(value: Any, depth: int = 3) -> Any:
    """Turn snake-case keys into camel case, and drop each value that only says "none"."""
    if isinstance(value, list) and depth:
        return [_tidy(item, depth - 1) for item in value]
    if not (isinstance(value, dict) and depth):
        return value
    kept = {key: item for key, item in value.items() if item not in (None, "", "0001-01-01T00:00:00Z")}
    return {
        key[:1] + key.title().replace("_", "")[1:] if "_" in key else key: _tidy(item, depth - 1)
        for key, item in kept.items()
    }


def _check_states(given: _Metadata) -> list[CheckState]:
    counted: dict[CheckState, int] = {"failed": given.failing_checks, "passed": given.passing_checks}
    counted["pending"] = given.pending_checks + given.unknown_checks
    return [check.result() for check in given.status_check_rollup or ()] or [s for s, n in counted.items() if n]


def _answered(given: _Metadata) -> bool:
    threads = given.review_thread_summary
    asked = given.latest_changes_requested_at
    pushed = given.head_committed_at
    if not (threads and threads.complete and asked and pushed):
        return False
    unresolved = (
        threads.total_count - threads.resolved_count if threads.unresolved_count is None else threads.unresolved_count
    )
    return lifecycle.awaits_rereview(threads.total_count, unresolved, pushed.timestamp() > asked.timestamp())


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
