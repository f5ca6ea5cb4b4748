"""Taking a snapshot from the forge. It only reads."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from mendloop.cases import store as cases
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef, ci_state
from mendloop.kernel import goals
from mendloop.kernel.errors import MendloopError, NotFoundError, StoreError
from mendloop.kernel.store import Store
from mendloop.report.metrics import ledger, snapshots
from mendloop.report.metrics.reported import ReportedBooks
from mendloop.report.metrics.snapshots import CHECKS, DUE, IssueState, PullState, Snapshot

MOST_STATES = 50
_RETRY_SECONDS = 3600


def capture(store: Store, repo: RepoRef) -> Snapshot:
    """Read a repository's counts, and the state of its newest issues and pull requests whose end is not on record."""
    name = goals.repository_name(store, repo.slug, repo.server, reserve=False).lower()
    forge = connect(repo)
    stock = forge.stock()
    now = datetime.now(UTC)
    kept = snapshots.latest(store, name)
    before = kept.snapshot if kept else None
    issues = {state.number: state for state in before.issue_states if state.state != "OPEN"} if before else {}
    pulls = {state.number: state for state in before.pull_request_states if state.state != "OPEN"} if before else {}
    with ledger.reading(store) as read:
        said = ReportedBooks(store, read, None, {name: before} if before else {})
    fixed = (subject.rpartition("#")[2] for subject, book in said.merged_for.items() if book.repo == name)
    for number in sorted({int(n) for n in fixed if n.isdigit()} - issues.keys())[-MOST_STATES:]:
        with suppress(NotFoundError):
            issue = forge.issue(number)
            issues[number] = IssueState(f"#{number}", "OPEN" if issue.open else "CLOSED", _moment(issue.closed_at))
    for number in sorted(number for book, number, _ in said.open_pulls if book.repo == name)[-MOST_STATES:]:
        with suppress(NotFoundError):
            pulls[number] = _pull_state(forge, number)
    return Snapshot(
        repo=name,
        captured_at=now,
        source_url=repo.url,
        open_issues=stock.open_issues,
        open_pull_requests=stock.open_pulls,
        closed_issues=stock.closed_issues,
        closed_pull_requests=stock.closed_pulls,
        merged_pull_requests=stock.merged_pulls,
        issue_states=tuple(issues[number] for number in sorted(issues)),
        pull_request_states=tuple(pulls[number] for number in sorted(pulls)),
    )


def daily(store: Store, slug: str) -> None:
    """Take and keep a repository's daily snapshot. A forge that cannot be read leaves a gap, which the figures show."""
    DUE.put(store, slug, time.time() + _RETRY_SECONDS)
    try:
        for case in cases.select(store, "repo = ? ORDER BY created_at LIMIT 1", slug):
            assert case.repo, "only a case on a forge has a repository's name"
            snapshot = capture(store, case.repo)
            snapshots.keep(store, snapshot)
            DUE.put(store, slug, DUE.get(store, snapshot.repo) or 0)  # After a rename the two names differ.
    except StoreError:
        raise
    except MendloopError:
        return


def _pull_state(forge: Forge, number: int) -> PullState:
    pull = forge.pull(number)
    if pull.state != "open":
        return PullState(f"#{number}", pull.state.upper(), updated_at=_moment(pull.closed_at))  # type: ignore[arg-type]
    ci = {ours: theirs for theirs, ours in CHECKS.items()}.get(ci_state(forge.checks(pull.head)), "UNKNOWN")
    return PullState(f"#{number}", "OPEN", ci)  # type: ignore[arg-type]


def _moment(at: float | None) -> datetime | None:
    return datetime.fromtimestamp(at, UTC) if at else None
