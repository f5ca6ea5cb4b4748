"""The Protocol that every forge implements, bound to one repository.

A list is whole or the call raises, so a partial read is never taken for "none". Failures are the kernel's:
`NotFoundError`, `ForbiddenError`, `RefusedError`, `ThrottledError`, and `UnavailableError`, which also covers an answer
of the wrong shape.
"""

from collections.abc import Collection, Sequence
from typing import Protocol

from mendloop.forges import model
from mendloop.git.remote import Remote
from mendloop.kernel.effect import Effect


class Forge(Protocol):
    repo: model.RepoRef

    # People and the repository

    def me(self) -> str:
        """Return the login that our writes appear under."""

    def ping(self) -> None:
        """Raise unless the server answers and accepts the token. No one repository's trouble makes it fail."""

    def now(self) -> float:
        """Return the time by the forge's clock, the only one with which its timestamps may be compared."""

    def repository(self) -> model.Repository: ...

    def identity(self) -> model.Identity:
        """Identify the repository that this name leads to at present."""

    def identity_of(self, repository_id: int) -> model.Identity | None:
        """Identify any repository on the server by its id. Return None if it is gone."""

    def remote(self, slug: str | None = None) -> Remote:
        """Return the git remote of this repository, or of another one on the same server, such as our fork."""

    def can_write(self, login: str) -> bool: ...

    def only_writers_edit(self) -> bool:
        """Whether nobody can edit a comment but its author and people with write access."""

    def protection(self, branch: str) -> model.Protection: ...

    def stock(self) -> model.Stock: ...

    # Issues

    def issue(self, number: int) -> model.Issue: ...

    def comments(self, number: int) -> list[model.Comment]:
        """List the plain comments on an issue or a pull request, oldest first."""

    def labels(self) -> list[str]: ...

    def labelled(self, labels: Sequence[str], changed_since: float | None = None) -> list[model.Issue]:
        """List the open issues that carry all of these labels, as checked on our side."""

    def label_events(self, number: int) -> list[model.LabelEvent]:
        """List the additions and removals of an issue's labels, oldest first."""

    def edited_since(self, number: int, moment: float) -> bool:
        """Whether an issue's title or body changed after a moment. True where the forge cannot rule it out."""

    def mentions(self, number: int) -> list[model.Mention]: ...

    def search_issues(self, words: str) -> list[model.Issue]:
        """Return the best matches among open and closed issues."""

    # Pull requests

    def pull(self, number: int) -> model.Pull: ...

    def closing_issues(self, number: int) -> list[int]:
        """List the issues of this repository that merging this pull request would close."""

    def checks(self, commit: str) -> list[model.Check]: ...

    def check_log(self, check: model.Check) -> str | None:
        """Return at most the last megabyte of a check's log, if the forge has one."""

    def reviews(self, number: int, dismissed: bool = False) -> list[model.Review]:
        """List reviews, oldest first. `dismissed` ones are included only on request, and then count as comments."""

    def threads(self, number: int) -> list[model.Thread]: ...

    def sweep(self, watches: Sequence[model.Watch], cursor: str | None) -> model.Sweep:
        """Find, in as few requests as can be, which pull requests changed. With no cursor, all did."""

    # Reviewers

    def past_reviews(self, limit: int) -> list[model.PastReview]:
        """List recently merged pull requests with their reviewers, newest first."""

    def review_load(self) -> dict[str, int]:
        """Count, for each login, the open pull requests that wait for its review."""

    def commit_author(self, commit: str) -> str | None:
        """Return the login that the forge gives a commit's author."""

    def team_members(self, team: str) -> list[str] | None:
        """List the logins in `org/team`, or return None where the forge does not show them."""

    # Effects. A `purpose` tells one write from another on the same issue, and must be the same on a retry.

    def fork(self) -> Effect:
        """Fork the repository. The receipt's id is the fork's `owner/name`, once git can reach it."""

    def open_pull(self, head_repo: str, branch: str, base: str, title: str, body: str, draft: bool = False) -> Effect:
        """Open a pull request, found again by head repository, branch and author. The receipt's id is its number."""

    def edit_pull(self, number: int, purpose: str, body: str) -> Effect: ...

    def comment(self, number: int, purpose: str, body: str, marked: bool = True) -> Effect:
        """Post a comment, found again by our login and a hidden marker at its end or, if not `marked`, by its text."""

    def reply(self, number: int, thread: model.Thread, purpose: str, body: str) -> Effect: ...

    def duplicates(self, number: int, ids: Collection[str], in_threads: bool = False) -> list[Effect]:
        """Remove each copy but the oldest of these comments of ours."""

    def resolve(self, number: int, thread: model.Thread) -> Effect | None:
        """Resolve a thread. Return None where the forge has no way to."""

    def request_review(self, number: int, reviewer: str) -> Effect:
        """Request a review. The write raises `ForbiddenError` only when it is we who lack the right."""

    def merge(self, number: int, head: str, method: str) -> Effect:
        """Merge exactly `head` by `merge`, `squash` or `rebase`. The receipt's id is the merge commit."""

    def create_label(self, name: str, color: str, description: str) -> Effect: ...

    def set_labels(self, number: int, purpose: str, add: Sequence[str], remove: Sequence[str]) -> Effect: ...

    def open_issue(self, purpose: str, title: str, body: str) -> Effect:
        """Open an issue. The receipt's id is its number."""
