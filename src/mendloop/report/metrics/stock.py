"""The rows that are about a repository as a whole, and the agent's share in its flow."""

from datetime import UTC, datetime

from msgspec import Struct

from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.report.metrics import snapshots
from mendloop.report.metrics.book import Period
from mendloop.report.metrics.measures import Measure, Measured, row
from mendloop.report.metrics.model import Row
from mendloop.report.metrics.snapshots import DAY, Flow, Kept, Snapshot

_OLDEST_BASELINE = 7 * DAY

# `top` is a field of a snapshot, or of its flow; for a share, it is the agent's series and `bottom` the flow's field.
_STOCK = (
    Measure("repository_open_issues", "Open issues", "count", "open_issues"),
    Measure("repository_open_pull_requests", "Open pull requests", "count", "open_pull_requests"),
)
_FLOW = (
    Measure("repository_issues_closed", "Issues closed by anyone", "count", "issues_closed"),
    Measure("repository_pull_requests_merged", "Pull requests merged from anyone", "count", "pull_requests_merged"),
)
_SHARES = (
    Measure("delivery_share_repository_prs_opened", "Our share of opened", "ratio", "pulls", "pull_requests_opened"),
    Measure("delivery_share_repository_prs_merged", "Our share of merged", "ratio", "merged", "pull_requests_merged"),
    Measure(
        "delivery_share_repository_issues_closed",
        "Our share of closed issues",
        "ratio",
        "issues_closed",
        "issues_closed",
    ),
)


class Span(Struct, frozen=True):
    """A repository at the two ends of a period, as far as it was seen."""

    repo: str
    baseline: Snapshot | None
    current: Snapshot | None
    seen_at: float = 0
    flow: Flow | None = None


def span(store: Store, repo: str, period: Period, baseline: Snapshot | None, current: Snapshot | None) -> Span:
    """Return a repository's state at both ends of a period. Stored snapshots stand in for those that are not given."""
    end = Kept(current, current.captured_at.timestamp()) if current else snapshots.latest(store, repo, period.until)
    if end is None or (not current and end.seen_at < period.since):
        return Span(repo, None, None)
    seen_at = end.seen_at if current else min(end.seen_at, period.until)
    if baseline and baseline.captured_at.timestamp() > seen_at:
        raise UsageError("The baseline was captured after the current snapshot; give an earlier one.")
    stated = current.flow_since_baseline if current and baseline else None
    baseline = baseline or _start(store, repo, period.since)
    if baseline is None or baseline.captured_at.timestamp() >= seen_at:
        return Span(repo, None, end.snapshot, seen_at)
    if stated:
        _check(baseline, end.snapshot, stated)
    return Span(repo, baseline, end.snapshot, seen_at, stated or flow(baseline, end.snapshot))


def _start(store: Store, repo: str, since: float) -> Snapshot | None:
    kept = snapshots.latest(store, repo, since)
    if kept is None or kept.seen_at < since - _OLDEST_BASELINE:
        kept = snapshots.earliest(store, repo, since)
    return kept.snapshot if kept else None


def flow(baseline: Snapshot, current: Snapshot) -> Flow | None:
    """Return the flow between two snapshots, net of reopenings and deletions. None if a total is missing or shrank."""

    def growth(field: str) -> int | None:
        before = getattr(baseline, field)
        after = getattr(current, field)
        return None if before is None or after is None or after < before else after - before

    issues = growth("closed_issues")
    pulls = growth("closed_pull_requests")
    if issues is None or pulls is None:
        return None
    opened = current.open_issues - baseline.open_issues + issues
    proposed = current.open_pull_requests - baseline.open_pull_requests + pulls
    return Flow(opened, issues, proposed, pulls, growth("merged_pull_requests")) if min(opened, proposed) >= 0 else None


def rows(spans: list[Span], period: Period, source: str, url: str | None) -> list[Row]:
    """Return the repository rows. A sum is given only if every repository has a figure for it."""
    spans = spans or [Span("any repository", None, None)]
    oldest = min(span.seen_at for span in spans)
    at = datetime.fromtimestamp(oldest, UTC) if oldest else None
    found = []
    for measure in (*_STOCK, *_FLOW, *_SHARES):
        lacking = next(((code, span.repo) for span in spans if (code := _lacks(span, measure))), None)
        now, baseline = (Measured(missing=lacking[0]), None) if lacking else _read(measure, spans, period)
        found.append(row("Repository", measure, now, baseline, source, url, at, lacking[1] if lacking else ""))
    return found


def _lacks(span: Span, measure: Measure) -> str | None:
    if span.current is None:
        return "no_snapshot"
    if measure in _STOCK:
        return None
    if span.baseline is None:
        return "one_snapshot"
    return "no_flow" if getattr(span.flow, measure.bottom or measure.top, None) is None else None


def _read(measure: Measure, spans: list[Span], period: Period) -> tuple[Measured, float | None]:
    if measure in _STOCK:
        before = [getattr(span.baseline, measure.top) for span in spans if span.baseline]
        now = sum(getattr(span.current, measure.top) for span in spans)
        return Measured(now), sum(before) if len(before) == len(spans) else None
    whole = sum(getattr(span.flow, measure.bottom or measure.top) for span in spans)
    if measure in _FLOW:
        return Measured(whole), 0
    # The agent's part is counted between the same two snapshots as the whole.
    ours = sum(
        Period(period.of(span.repo).books, span.baseline.captured_at.timestamp(), span.seen_at).count(measure.top)
        for span in spans
        if span.baseline
    )
    if measure.top == "issues_closed" and period.ever("merged") and not period.ever("issue_seen"):
        return Measured(missing="no_issue_seen"), None
    if ours > whole or not whole:
        return Measured(missing="inconsistent" if ours else "no_sample"), None
    return Measured(ours / whole, ours, whole), None


def _check(baseline: Snapshot, current: Snapshot, stated: Flow) -> None:
    issues = baseline.open_issues + stated.issues_opened - stated.issues_closed
    pulls = baseline.open_pull_requests + stated.pull_requests_opened - stated.pull_requests_closed
    if (issues, pulls) != (current.open_issues, current.open_pull_requests):
        raise UsageError(
            f"The baseline and `flow_since_baseline` make {issues} open issues and {pulls} open pull requests, but the "
            f"current snapshot has {current.open_issues} and {current.open_pull_requests}; correct one of them."
        )
    if (stated.pull_requests_merged or 0) > stated.pull_requests_closed:
        raise UsageError("`pull_requests_closed` includes the merged ones, so it cannot be less; correct it.")
