"""Counts that a caller may hand to `metrics`, composed from our own log and from a batch of outside events."""

from collections import Counter
from typing import Annotated, Literal

from msgspec import Meta, Struct

from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.report.metrics import ledger
from mendloop.report.metrics.book import Period
from mendloop.report.metrics.impact import Selection
from mendloop.report.metrics.snapshots import Count, Moment, Ref, number_in

# Each count's series, and the series that must have begun for it to be known.
_COUNTS: dict[str, tuple[str, str | None]] = {
    "issues_screened": ("selected", None),
    "triage_outcomes": ("triaged", None),
    "useful_public_comments": ("commented", None),
    "automatic_terminal_closeouts": ("pulls_ended", None),
    "human_interventions": ("interventions", "own_case"),
    "first_push_ci_passed": ("reached_first_ci_passed", None),
    "first_push_ci_total": ("reached_first_ci", None),
    "duplicate_external_writes": ("duplicates", "supplement"),
    "capability_gaps_found": ("gap_found", "gap_found"),
    "capability_gaps_fixed": ("gap_fixed", "gap_found"),
    "capability_gaps_real_callsite_verified": ("gap_verified", "gap_found"),
    "memory_retrievals": ("retrievals", "recall"),
    "memory_verified_decision_influence": ("influence", "recall"),
    "memory_verified_patch_influence": ("patch_influence", "recall"),
    "memory_stale_results": ("stale", "recall"),
}
_CLOSING = {
    "issue_close_recommended": "issue_close_recommendations",
    "issue_close_request_published": "issue_close_requests_published",
    "issue_closed_observed": "issue_closes_observed",
    "issue_reopened_observed": "issue_reopens_observed",
}
_COUNTS |= {
    name: (name, "supplement")
    for name in (*_CLOSING.values(), "issue_close_conversions", "issue_close_reversals", "net_issue_close_conversions")
}
_PLAIN = {
    "human_intervention": "human_interventions",
    "duplicate_external_write": "duplicate_external_writes",
    "useful_public_comment": "useful_public_comments",
}
_NO_ROW = ("issues_screened", "automatic_terminal_closeouts")
_GAP_STEPS = ("found", "fixed", "real_callsite_verified")


class Coverage(Struct, frozen=True):
    eligible_prs: Count = 0
    observed_prs: Count = 0
    complete: bool = False


class Coverages(Struct, frozen=True):
    first_push_ci: Coverage | None = None


class Supplement(Struct, frozen=True):
    counts: dict[str, Count | None]
    """The counts by name. None means not known."""
    coverage: Coverages = Coverages()


class Event(Struct, frozen=True):
    event_id: Annotated[str, Meta(min_length=1)]
    event_type: Literal[
        "capability_gap",
        "duplicate_external_write",
        "first_push_ci",
        "human_intervention",
        "useful_public_comment",
        "issue_close_recommended",
        "issue_close_request_published",
        "issue_closed_observed",
        "issue_reopened_observed",
    ]
    occurred_at: Moment
    issue_ref: Ref | None = None
    pr_ref: Ref | None = None
    gap_id: str | None = None
    status: str = ""

    def __post_init__(self) -> None:
        kind = self.event_type
        status = self.status.lower()
        if kind in _CLOSING and not self.issue_ref:
            raise ValueError(f"{kind} needs `issue_ref`")
        if kind == "first_push_ci" and not (self.pr_ref and status in ("passing", "passed", "failing", "failed")):
            raise ValueError(f"{kind} needs `pr_ref`, and the `status` passing or failing")
        if kind == "capability_gap" and not (self.gap_id and status in _GAP_STEPS):
            raise ValueError(f"{kind} needs `gap_id`, and one of {', '.join(_GAP_STEPS)} as `status`")


class Batch(Struct, frozen=True):
    events: list[Event]


def compose(
    store: Store, batch: Batch | None, *, goal: str | None, repo: str | None, since: float | None, until: float | None
) -> Supplement:
    """Count the events of our own log, and add those of the batch, which mendloop did not see."""
    with ledger.reading(store) as read:
        period = Selection(store, read, goal, repo).period(since, until)
        counts: dict[str, int | None] = {
            name: int(period.total(series)) if not needs or period.ever(needs) else None
            for name, (series, needs) in _COUNTS.items()
        }
        eligible = period.count("pulls")
    for name, more in _tally(batch.events if batch else [], period).items():
        counts[name] = (counts[name] or 0) + more
    observed = counts["first_push_ci_total"] or 0
    coverage = Coverage(eligible, observed, complete=0 < observed == eligible)
    if not coverage.complete:
        counts["first_push_ci_passed"] = counts["first_push_ci_total"] = None
    return Supplement(counts, Coverages(coverage))


def totals(supplement: Supplement) -> dict[str, float]:
    """Return the known counts, under the names of the series that they stand in for."""
    counts = {name.removeprefix("loopx_"): count for name, count in supplement.counts.items() if count is not None}
    if unknown := sorted(counts.keys() - _COUNTS.keys()):
        raise UsageError(f"A supplement has no count `{unknown[0][:80]}`; `metrics-supplement` prints their names.")
    passed = counts.get("first_push_ci_passed")
    total = counts.get("first_push_ci_total")
    if (passed is None) != (total is None) or (passed or 0) > (total or 0):
        raise UsageError("`first_push_ci_passed` needs a `first_push_ci_total` that is no less; give both or neither.")
    return {_COUNTS[name][0]: count for name, count in counts.items() if name not in _NO_ROW}


def _tally(listed: list[Event], period: Period) -> Counter[str]:
    unique = sorted({event.event_id: event for event in listed}.values(), key=lambda event: event.occurred_at)
    events = [event for event in unique if period.since <= event.occurred_at.timestamp() < period.until]
    counts = Counter(_PLAIN[event.event_type] for event in events if event.event_type in _PLAIN)
    firsts = {number_in(str(e.pr_ref)): e.status for e in reversed(events) if e.event_type == "first_push_ci"}
    if firsts:
        counts["first_push_ci_total"] = len(firsts)
        counts["first_push_ci_passed"] = sum(status.lower().startswith("pass") for status in firsts.values())
    gaps = [(e.gap_id, _GAP_STEPS.index(e.status.lower())) for e in events if e.event_type == "capability_gap"]
    for rank, step in enumerate(_GAP_STEPS if gaps else ()):
        counts[f"capability_gaps_{step}"] = len({gap for gap, reached in gaps if reached >= rank})
    histories: dict[int, list[str]] = {}
    for event in events:
        if event.event_type in _CLOSING:
            histories.setdefault(number_in(str(event.issue_ref)), []).append(event.event_type)
    for history in histories.values():
        counts.update(_closing(history))
    return counts


def _closing(history: list[str]) -> dict[str, int]:
    """Count one issue's closing events. A close is ours only if it came after our published request."""
    asked, closed, reopened = list(_CLOSING)[1:]
    since_asking = history[history.index(asked) :] if asked in history else []
    converted = closed in since_asking
    undone = converted and [kind for kind in since_asking if kind in (closed, reopened)][-1] == reopened
    return {name: int(kind in history) for kind, name in _CLOSING.items()} | {
        "issue_close_conversions": int(converted),
        "issue_close_reversals": int(undone),
        "net_issue_close_conversions": int(converted and not undone),
    }
