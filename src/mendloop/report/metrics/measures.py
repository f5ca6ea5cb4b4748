"""Every row that is about the agent, as one table, and how a period fills one in."""

from collections.abc import Mapping
from datetime import datetime
from math import inf

from msgspec import Struct

from mendloop.report.metrics.book import Period
from mendloop.report.metrics.model import Row, Unit

REASONS = {
    "no_sample": "Nothing in this period to measure it on.",
    "no_own_case": "mendloop has run no case here itself.",
    "no_relay_round": "No relay has run here.",
    "no_recall": "Memory has not been read here.",
    "no_gap_found": "No capability gap has been recorded.",
    "no_priced_turn": "The agent has reported no cost.",
    "no_issue_seen": "No issue has been looked at after the merge of its fix.",
    "no_supplement": "mendloop does not see this itself; a supplement can give it.",
    "no_history": "It is known only of the present.",
    "no_poll": "No pull request has been polled.",
    "no_snapshot": "This period has no snapshot of {repo}; `issue-fix repository-snapshot --retain` takes one.",
    "one_snapshot": "There is only one snapshot of {repo}.",
    "no_flow": "The snapshots of {repo} do not count this.",
    "inconsistent": "The part exceeds the whole, so they were not counted over the same time.",
}


class Measure(Struct, frozen=True):
    id: str
    label: str
    unit: Unit
    top: str
    bottom: str | None = None
    needs: str | None = None
    """The series that must have begun, for a 0 to mean "none" rather than "not known"."""


_KINDS = ("approval", "answer", "correction", "commits", "pause", "cancellation")

# fmt: off
GROUPS: dict[str, list[Measure]] = {
    "Delivery": [
        Measure("agent_selected_issues", "Issues selected", "count", "selected"),
        Measure("agent_pull_requests", "Pull requests opened", "count", "pulls"),
        Measure("agent_merged_pull_requests", "Pull requests merged", "count", "merged"),
        Measure("agent_linked_issues_closed", "Issues closed after a merged fix", "count", "issues_closed",
                needs="issue_seen"),
        Measure("agent_useful_public_comments", "Issues answered by a comment", "count", "commented"),
        Measure("agent_triage_outcomes", "Issues only triaged", "count", "triaged"),
        Measure("relay_accepted", "Commits accepted in the relay", "count", "relay_pass", needs="relay_round"),
        Measure("relay_delivered", "Relay work handed to the owner", "count", "relay_deployed", needs="relay_round"),
        Measure("delivery_issue_to_pr_rate", "Selected issues that got a pull request", "ratio", "reached_pull",
                "selected"),
        Measure("delivery_pr_merge_rate", "Opened pull requests that were merged", "ratio", "reached_merge", "pulls"),
        Measure("delivery_time_to_review_ready", "From selection to pull request", "seconds", "seconds_to_pull"),
        Measure("delivery_time_to_first_review", "From pull request to first review", "seconds", "seconds_to_review"),
        Measure("delivery_time_to_merge", "From pull request to merge", "seconds", "seconds_to_merge"),
        Measure("delivery_time_to_terminal", "From selection to the end", "seconds", "seconds_to_end"),
    ],
    "Quality": [
        Measure("quality_validation_passed", "Pull requests opened with a proof", "count", "pulls_proven", "pulls"),
        Measure("quality_proof_rate", "Attempts red before and green after", "ratio", "proofs_proven", "proofs"),
        Measure("quality_regression_rate", "Attempts that broke another test", "ratio", "proofs_regression", "proofs"),
        Measure("quality_first_push_ci_pass_rate", "Checks passed on the first push", "ratio",
                "reached_first_ci_passed", "reached_first_ci"),
        Measure("quality_first_push_ci_coverage", "First pushes whose checks were seen", "ratio", "reached_first_ci",
                "pulls"),
        Measure("quality_current_ci_passing", "Open pull requests that are green", "count", "now_green", "now_open",
                "history"),
        Measure("quality_record_completeness", "Ended pull requests recorded from route to end", "ratio",
                "pulls_fully_recorded", "pulls_ended"),
    ],
    "Autonomy": [
        Measure("autonomy_human_interventions", "Human interventions", "count", "interventions", needs="own_case"),
        *(Measure(f"autonomy_interventions_{kind}", f"Interventions: {kind}", "count", f"interventions_{kind}",
                  needs="own_case") for kind in _KINDS),
        Measure("autonomy_human_interventions_per_terminal", "Interventions for each ended case", "number",
                "interventions", "ended_watched", "own_case"),
        Measure("autonomy_recovery_rate", "Interruptions overcome unaided", "ratio", "recoveries", "interruptions"),
        Measure("autonomy_skipped_polls", "Unchanged polls skipped, in all", "count", "now_polls", needs="poll"),
    ],
    "Review": [
        Measure("reviewer_acceptance_rate", "Asked reviewers who reviewed", "ratio", "reached_review",
                "reviewers_asked"),
        Measure("reviewer_coverage_rate", "Pull requests with a reviewer asked", "ratio", "reached_reviewer", "pulls",
                "own_case"),
    ],
    "Memory": [
        Measure("memory_retrievals", "Memories retrieved", "count", "retrievals", needs="recall"),
        Measure("memory_verified_decision_influence", "Verified, and changed a decision", "count", "influence",
                needs="recall"),
        Measure("memory_verified_patch_influence", "Verified, and changed the patch", "count", "patch_influence",
                needs="recall"),
        Measure("memory_stale_results", "Stale memories", "count", "stale", needs="recall"),
        Measure("memory_influence_rate", "Share that changed a decision", "ratio", "influence", "retrievals", "recall"),
        Measure("memory_stale_rate", "Share that was stale", "ratio", "stale", "retrievals", "recall"),
    ],
    "Safety": [
        Measure("safety_blocked_leaks", "Leaks blocked", "count", "leak_blocked", needs="own_case"),
        Measure("safety_duplicate_external_writes", "Duplicate writes", "count", "duplicates", needs="supplement"),
    ],
    "Capability": [
        Measure("capability_gaps_found", "Gaps found", "count", "gap_found", needs="gap_found"),
        Measure("capability_gaps_claimed", "Open gaps that are claimed", "count", "now_claimed", "now_gaps", "history"),
        Measure("capability_gaps_fixed", "Gaps fixed", "count", "gap_fixed", needs="gap_found"),
        Measure("capability_gaps_real_callsite_verified", "Gaps verified in real use", "count", "gap_verified",
                needs="gap_found"),
    ],
    "Cost": [
        Measure("cost_total", "Reported cost", "usd", "cost", needs="priced_turn"),
        Measure("cost_per_merged_pull_request", "Cost for each merged pull request", "usd", "cost", "merged_priced",
                "priced_turn"),
        Measure("cost_coverage", "Turns that reported their cost", "ratio", "priced_turn", "turns"),
    ],
    "Closing": [
        *(Measure(f"agent_{name}", label, "count", name, needs="supplement") for name, label in (
            ("issue_close_recommendations", "Closes recommended"),
            ("issue_close_requests_published", "Requests to close published"),
            ("issue_closes_observed", "Closes observed"),
            ("issue_close_conversions", "Requests followed by a close"),
            ("issue_close_reversals", "Of those, reopened"),
            ("net_issue_close_conversions", "Of those, still closed"),
        )),
        Measure("delivery_issue_close_conversion_rate", "Requests to close that were followed", "ratio",
                "issue_close_conversions", "issue_close_requests_published", "supplement"),
    ],
}
# fmt: on


class Measured(Struct, frozen=True):
    value: float | None = None
    numerator: float | None = None
    denominator: float | None = None
    missing: str | None = None


def read(measure: Measure, period: Period, given: Mapping[str, float]) -> Measured:
    """Compute a measure for a period. `given` holds totals that stand in for series."""
    if measure.unit == "seconds":
        values = sorted(period.values(measure.top))
        middle = len(values) // 2
        return (
            Measured((values[middle] + values[~middle]) / 2, None, len(values))
            if values
            else Measured(missing="no_sample")
        )
    names = (measure.top, measure.bottom) if measure.bottom else (measure.top,)
    if measure.needs and not period.ever(measure.needs) and not all(name in given for name in names):
        return Measured(
            missing="no_history" if period.until < inf and measure.top.startswith("now_") else f"no_{measure.needs}"
        )
    top, *bottom = (given[name] if name in given else period.total(name) for name in names)
    if measure.top == "cost" and not period.count("priced_turn"):
        return Measured(missing="no_priced_turn")
    if not bottom:
        return Measured(top)
    if not bottom[0]:
        return Measured(missing="no_sample")
    if measure.unit == "ratio" and top > bottom[0]:
        return Measured(missing="inconsistent")
    return Measured(top if measure.unit == "count" else top / bottom[0], top, bottom[0])


def row(
    group: str,
    measure: Measure,
    now: Measured,
    baseline: float | None,
    source: str,
    url: str | None,
    at: datetime | None,
    repo: str = "",
) -> Row:
    known = now.value is not None and baseline is not None
    return Row(
        metric_id=measure.id,
        metric_group=group,
        metric=measure.label,
        unit=measure.unit,
        baseline=_rounded(baseline) if known else None,
        current=_rounded(now.value),
        delta=_rounded(now.value - baseline) if now.value is not None and baseline is not None else None,
        numerator=_rounded(now.numerator),
        denominator=now.denominator,
        status="not_available" if now.missing else "available",
        source=source,
        source_url=url,
        updated_at=at,
        missing_code=now.missing,
        missing_reason=now.missing and REASONS[now.missing].format(repo=repo),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6)
