"""The figures of a goal, a repository or everything, for any period. It only reads."""

import heapq
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise
from math import inf

import msgspec
from msgspec import Struct

from mendloop.cases import store as cases
from mendloop.kernel import goals, todos
from mendloop.kernel.store import Store
from mendloop.report.metrics import ledger, measures, polls, snapshots, stock
from mendloop.report.metrics.book import Period
from mendloop.report.metrics.model import Impact, Month, Row, Totals
from mendloop.report.metrics.reported import ReportedBooks
from mendloop.report.metrics.snapshots import DUE, Snapshot

_MOST_OUTPUTS = 50


class Overrides(Struct, frozen=True, kw_only=True):
    """What a caller has measured. Snapshots are of the one repository that is asked for."""

    baseline: Snapshot | None = None
    current: Snapshot | None = None
    totals: Mapping[str, float] = {}


class Selection:
    """The `Book`s of a goal or a repository. Use it inside `ledger.reading`."""

    def __init__(
        self, store: Store, read: ledger.Ledger, goal: str | None, repo: str | None, current: Snapshot | None = None
    ) -> None:
        self.store = store
        self.goal = goal and goals.name(goal)
        self.repo = repo and repo.lower()
        self._homes = {found.id: found.repo for found in goals.listing(store)}
        seen = {name: kept.snapshot for name in DUE.all(store) if (kept := snapshots.latest(store, name))}
        self._looked_at = set(seen)
        self._said = ReportedBooks(store, read, self.goal, seen | ({str(self.repo): current} if current else {}))
        every = (*read.books.values(), *self._said.books.values())
        self.books = [book for book in every if self._holds(book.goal, book.repo)]
        self.repos = sorted({book.repo for book in self.books if book.repo})

    def period(self, since: float | None, until: float | None) -> Period:
        return Period(self.books, -inf if since is None else since, inf if until is None else until)

    def on_forges(self, period: Period) -> list[str]:
        """List the repositories whose issue and pull request counts belong beside this period's work."""
        if self.repo:
            return [self.repo]
        watched = {r for r in self._looked_at if not self.goal or r in self.repos or r == self._homes.get(self.goal)}
        active = {r for r in self.repos if period.of(r).count("selected") or period.of(r).count("ended")}
        return sorted(watched | {repo for repo in active if not repo.startswith("local/")})

    def present(self) -> dict[str, float]:
        """Return the totals that are known only for the present."""
        followed = "awaits IN ('step', 'turn', 'gate', 'forge', 'retry', 'time') AND pull IS NOT NULL"
        ours = [case for case in cases.select(self.store, followed) if self._about(case.goal, case.id)]
        checks: list[str] = [case.pull.ci for case in ours if case.pull]
        checks += [ci for book, _, ci in self._said.open_pulls if self._holds(book.goal, book.repo)]
        checks = [ci for ci in checks if ci in ("passed", "failed", "pending")]
        gaps = todos.select(self.store, """live = 1 AND data LIKE '%"gap":"%'""")
        gaps = [gap for gap in gaps if self._about(gap.goal, gap.subject or "")]
        found: dict[str, float] = {"now_green": checks.count("passed"), "now_open": len(checks)}
        found |= {"now_claimed": sum(bool(gap.claimed_by) for gap in gaps), "now_gaps": len(gaps)}
        skipped = polls.skipped(self.store, self.repos)
        return found if skipped is None else found | {"now_polls": skipped}

    def _about(self, goal: str, subject: str) -> bool:
        return self._holds(goal, subject.rpartition("#")[0].lower())

    def _holds(self, goal: str, repo: str) -> bool:
        return self.goal in (None, goal) and self.repo in (None, repo or self._homes.get(goal))


def impact(
    store: Store,
    *,
    goal: str | None = None,
    repo: str | None = None,
    since: float | None = None,
    until: float | None = None,
    overrides: Overrides = Overrides(),  # noqa: B008
) -> Impact:
    with ledger.reading(store) as read:
        scope = Selection(store, read, goal, repo, overrides.current)
        period = scope.period(since, until if until is not None and until <= time.time() else None)
        spans = [stock.span(store, r, period, overrides.baseline, overrides.current) for r in scope.on_forges(period)]
        url = spans[0].current.source_url if len(spans) == 1 and spans[0].current else None
        present = scope.present() if period.until == inf else {}
        outputs = (o for book in scope.books for o in book.outputs if period.since <= o.opened_at < period.until)
        latest = heapq.nlargest(_MOST_OUTPUTS, outputs, key=lambda output: output.opened_at)
        return Impact(
            goal=scope.goal,
            since=_moment(since),
            until=_moment(until),
            rows=stock.rows(spans, period, "supplied snapshot" if overrides.current else "snapshots", url)
            + _agent_rows(period, present, overrides.totals, url),
            repositories={name: _totals(period.of(name)) for name in scope.repos},
            outputs=[msgspec.structs.replace(output) for output in latest],
        )


def monthly(store: Store, *, goal: str | None = None, repo: str | None = None, months: int = 12) -> list[Month]:
    """Return the totals of up to this many months, oldest first, from the first with any work to the present one."""
    today = datetime.now(UTC)
    this = today.year * 12 + today.month - 1
    starts = [datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(this - months + 1, this + 2)]
    found = []
    with ledger.reading(store) as read:
        scope = Selection(store, read, goal, repo)
        for start, end in pairwise(starts):
            period = scope.period(start.timestamp(), end.timestamp())
            if period.last_news() is not None:
                totals = msgspec.structs.asdict(_totals(period))
                found.append(Month(month=f"{start:%Y-%m}", since=period.since, until=period.until, **totals))
    return found


def _agent_rows(period: Period, present: dict[str, float], supplied: Mapping[str, float], url: str | None) -> list[Row]:
    given = present | dict(supplied)
    if "interventions" in supplied:  # They cover the reported work too.
        given["ended_watched"] = period.total("ended")
    earlier = Period(period.books, until=period.since)
    at = _moment(period.last_news())
    rows = []
    for group, listed in measures.GROUPS.items():
        for measure in listed:
            if measure.top.startswith("now_"):
                baseline = None
                source = "store"
            else:
                adds_up = measure.unit == "count" or (measure.unit == "usd" and not measure.bottom)
                baseline = 0 if adds_up else measures.read(measure, earlier, {}).value
                source = "supplement" if measure.top in supplied else "events"
            rows.append(measures.row(group, measure, measures.read(measure, period, given), baseline, source, url, at))
    return rows


def _totals(period: Period) -> Totals:
    return Totals(
        selected=period.count("selected"),
        pull_requests=period.count("pulls"),
        merged=period.count("merged"),
        closed=period.count("closed"),
        interventions=period.count("interventions") if period.ever("own_case") else None,
        cost=round(period.total("cost"), 6) if period.count("priced_turn") else None,
    )


def _moment(at: float | None) -> datetime | None:
    return None if at is None else datetime.fromtimestamp(at, UTC)
