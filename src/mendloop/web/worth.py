"""The pages about results: Monthly Impact with its exports, and the Explore graph."""

import contextlib
import math
from collections.abc import Callable

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from mendloop.kernel.errors import MendloopError
from mendloop.kernel.store import Store
from mendloop.report import listing
from mendloop.report.explore import graph
from mendloop.report.explore.mermaid import mermaid
from mendloop.report.metrics import export
from mendloop.report.metrics.impact import impact, monthly
from mendloop.report.metrics.model import Impact, Month
from mendloop.web import drawing
from mendloop.web.memo import Memo
from mendloop.web.visit import Visit

_FORMATS: dict[str, tuple[str, Callable[[Impact], str | bytes]]] = {
    "md": ("text/markdown", export.markdown),
    "csv": ("text/csv", export.csv),
    "json": ("application/json", msgspec.json.encode),
}


def warm(store: Store, memo: Memo) -> None:
    """Start reading the log of events, so that the first visitor need not wait for it."""
    with contextlib.suppress(TimeoutError, MendloopError):
        _recent(store, memo, "", "", wait=0)


def impact_page(visit: Visit) -> Response:
    store = visit.store
    figures, months = _recent(store, visit.memo, visit.field("repo"), visit.field("month"))
    return visit.page(
        "impact", impact=figures, months=months, repos=listing.repos(store), shown=export.shown, ceiling=_ceiling
    )


def download(visit: Visit) -> Response:
    if (ending := visit.field("format")) not in _FORMATS:
        raise HTTPException(404, "There is no such export; ask for the format `md`, `csv` or `json`.")
    media_type, write = _FORMATS[ending]
    figures, _ = _figures(visit.store, visit.field("repo"), visit.field("month"))
    return Response(write(figures), 200, {"Content-Disposition": f"attachment; filename=impact.{ending}"}, media_type)


def prometheus(visit: Visit) -> Response:
    return Response(export.prometheus(impact(visit.store)), media_type="text/plain; version=0.0.4")


def explore_page(visit: Visit) -> Response:
    store = visit.store
    goals = listing.goal_names(visit.store)
    goal = visit.field("goal") or next(iter(goals), "")
    stages = []
    if goal:
        mark = graph.mark(store, goal)
        stages = visit.memo.get(("graph", goal), mark, lambda: graph.graph(store, goal).stages)
    if not stages:
        return visit.page("explore", goals=goals, goal=goal, stage=None)
    stage = stages[min(visit.number("stage"), len(stages)) - 1]  # With no number, that is the last.
    picture = drawing.draw(stage)
    return visit.page(
        "explore",
        goals=goals,
        goal=goal,
        stage=stage,
        last=len(stages),
        picture=picture,
        drawing=drawing,
        mermaid=mermaid(stage),
    )


def _recent(store: Store, memo: Memo, repo: str, month: str, wait: float | None = None) -> tuple[Impact, list[Month]]:
    return memo.get(("impact", repo, month), listing.revision(store), lambda: _figures(store, repo, month), wait=wait)


def _figures(store: Store, repo: str, month: str) -> tuple[Impact, list[Month]]:
    months = monthly(store, repo=repo or None)
    if not month:
        return impact(store, repo=repo or None), months
    if (chosen := next((m for m in months if m.month == month), None)) is None:
        raise HTTPException(404, "The board has no figures for that month; `mendloop issue-fix metrics` takes any.")
    return impact(store, repo=repo or None, since=chosen.since, until=chosen.until), months


def _ceiling(highest: float) -> float:
    """Return a round top for a chart's axis, whose half is a whole number."""
    step = 10 ** math.floor(math.log10(max(highest, 1)))
    return float(next(top for top in (2 * step, 4 * step, 6 * step, 8 * step, 10 * step) if top >= highest))
