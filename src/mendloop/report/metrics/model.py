"""The figures as views take them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

Unit = Literal["count", "ratio", "number", "seconds", "usd"]
"""A `ratio` lies between 0 and 1. `seconds` is a median, with the size of its sample as the denominator."""


class Row(Struct, frozen=True, kw_only=True):
    metric_id: str
    metric_group: str
    metric: str
    unit: Unit
    baseline: float | None = None
    current: float | None = None
    delta: float | None = None
    numerator: float | None = None
    denominator: float | None = None
    status: Literal["available", "not_available"] = "available"
    source: str
    source_url: str | None = None
    updated_at: datetime | None = None
    """When its source last changed. A poll that finds nothing new does not move it."""
    missing_code: str | None = None
    missing_reason: str | None = None


class Output(Struct, gc=False):
    """One of the agent's pull requests."""

    url: str
    issue: str
    opened_at: float
    state: str = "open"


class Totals(Struct, frozen=True, kw_only=True):
    """The few figures that are compared between months or repositories. None means not known."""

    selected: int
    pull_requests: int
    merged: int
    closed: int
    interventions: int | None
    cost: float | None


class Month(Totals, frozen=True, kw_only=True):
    month: str
    """The month in UTC, as `2027-01`."""
    since: float
    until: float


class Impact(Struct, frozen=True, kw_only=True):
    goal: str | None
    since: datetime | None
    until: datetime | None
    rows: list[Row] = field(name="impact_rows")
    repositories: dict[str, Totals]
    outputs: list[Output]
    """The period's latest pull requests, newest first."""

    def row(self, metric_id: str) -> Row:
        return next(row for row in self.rows if row.metric_id == metric_id)
