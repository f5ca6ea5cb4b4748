"""The figures that the event log lacks: those of callers' reports on cases, and of snapshots."""

from collections.abc import Mapping

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.cases.reported import Reported, ReportedPull
from mendloop.kernel.store import Store
from mendloop.report import outcomes
from mendloop.report.metrics.book import Book, Books
from mendloop.report.metrics.ledger import Ledger
from mendloop.report.metrics.model import Output
from mendloop.report.metrics.snapshots import Snapshot


class ReportedBooks:
    """The series that come from reports and snapshots. What mendloop saw itself outranks whatever was reported."""

    def __init__(self, store: Store, ledger: Ledger, goal: str | None, snapshots: Mapping[str, Snapshot]) -> None:
        self.books = Books()
        self.open_pulls: list[tuple[Book, int, str]] = []
        """The `Book`, number and state of checks of each open pull request."""
        self.merged_for: dict[str, Book] = {}
        """The issues whose fix was merged, but that the log does not show as closed."""
        self._pull_states = {
            f"{repo}#pull_{state.number}": (state, snapshot.captured_at.timestamp())
            for repo, snapshot in snapshots.items()
            for state in snapshot.pull_request_states
        }
        for subject, story in ledger.stories.items():
            if story.issue_left_open:
                self.merged_for[subject] = self.books.book(story.book.goal, subject)
        self._add_reports(store, ledger, goal)
        for repo, snapshot in snapshots.items():
            self._add_closures(repo, snapshot)
        for book in self.books.values():
            book.sort()

    def _add_reports(self, store: Store, ledger: Ledger, goal: str | None) -> None:
        reports = cases.all_reported(store, goal)
        if not reports:
            return
        ours = {output.url.lower() for book in ledger.books.values() for output in book.outputs}
        for case, said in reports:
            assert case.repo, "only a case on a forge can be reported on"
            if case.driver != "caller":  # The case's own events cover the issue.
                said = Reported(pulls=said.pulls)
            pulls = [pull for pull in said.pulls if case.repo.pull_url(pull.number).lower() not in ours]
            for pull in pulls:
                self._add_pull(store, case, said, pull, case.repo.pull_url(pull.number))
            if said.selected_at is not None:
                self._add_issue(case, said.selected_at, said.updated_at, pulls)

    def _add_issue(self, case: Case, selected_at: float, updated_at: float, pulls: list[ReportedPull]) -> None:
        book = self.books.book(case.goal, case.id)
        book.moments["selected"].append(selected_at)
        if pulls:
            first_pull_at = min(pull.opened_at or pull.created_at for pull in pulls)
            book.amounts["reached_pull"].fromlist([selected_at, first_pull_at])
            _add_duration(book, "seconds_to_pull", selected_at, first_pull_at)
        elif case.stage in ("triaged", "commented") and case.number:
            book.moments[case.stage].append(updated_at)
            book.moments["ended"].append(updated_at)

    def _add_pull(self, store: Store, case: Case, said: Reported, pull: ReportedPull, url: str) -> None:
        book = self.books.book(case.goal, case.id)
        opened_at = pull.opened_at or pull.created_at
        state, checks, ended_at = self._latest_state(f"{book.repo}#pull_{pull.number}", pull)
        book.outputs.append(Output(url, case.id.lower(), opened_at, state))
        book.moments["pulls"].append(opened_at)
        if said.delivery and outcomes.validation_of(store, said.delivery) == "passed":
            book.moments["pulls_proven"].append(opened_at)
        if state == "open":
            self.open_pulls.append((book, pull.number, checks))
            return
        for name in (state, "ended", "pulls_ended"):
            book.moments[name].append(ended_at)
        if said.selected_at is not None:
            _add_duration(book, "seconds_to_end", said.selected_at, ended_at)
        if said.feasibility and said.delivery:
            book.moments["pulls_fully_recorded"].append(ended_at)
        if state == "merged":
            book.amounts["reached_merge"].fromlist([opened_at, ended_at])
            if pull.opened_at and pull.ended_at:
                _add_duration(book, "seconds_to_merge", pull.opened_at, pull.ended_at)
            self.merged_for[case.id.lower()] = book

    def _latest_state(self, pull_id: str, pull: ReportedPull) -> tuple[str, str, float]:
        """Return a pull request's state, its checks and when it ended. A snapshot may be newer than the last report."""
        if pull.facts.state == "open" and pull_id in self._pull_states:
            later, seen_at = self._pull_states[pull_id]
            if later.state != "OPEN" or seen_at > pull.updated_at:
                return later.state.lower(), later.checks, later.updated_at.timestamp() if later.updated_at else seen_at
        return pull.facts.state, pull.facts.ci, pull.ended_at or pull.updated_at

    def _add_closures(self, repo: str, snapshot: Snapshot) -> None:
        for issue in {state.number: state for state in snapshot.issue_states}.values():
            if book := self.merged_for.get(f"{repo}#{issue.number}"):
                at = (issue.closed_at or snapshot.captured_at).timestamp()
                book.moments["issue_seen"].append(at)
                if issue.state == "CLOSED":
                    book.moments["issues_closed"].append(at)


def _add_duration(book: Book, name: str, start: float, end: float) -> None:
    if end >= start:  # Work may be reported long after it was done.
        book.amounts[name].fromlist([end, end - start])
