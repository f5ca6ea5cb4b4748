"""The adapter for GitHub. Writes use REST where it has a way; reads use whichever API gives the full answer."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from mendloop.forges import model, wire
from mendloop.forges.github import checks, sweep, talk
from mendloop.forges.github.access import Access
from mendloop.forges.github.api import GitHubApi, Page, Shape, on_repository, paged
from mendloop.forges.rest import RestForge, same, segment
from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import ForbiddenError, NotFoundError, RefusedError, ThrottledError, UnavailableError

FORK_WAIT_SECONDS = 60

_NUMBERED = "number repository { nameWithOwner }"
_CLOSING = talk.on_pull(paged("closingIssuesReferences", _NUMBERED))
_CLOSERS = on_repository(
    f"issue(number: $number) {{ {paged('closedByPullRequestsReferences', _NUMBERED, 'includeClosedPrs: true')} }}",
    "$number: Int!, $after: String",
)
_STOCK = on_repository(
    """open_issues: issues(states: OPEN) { totalCount } closed_issues: issues(states: CLOSED) { totalCount }
    open_pulls: pullRequests(states: OPEN) { totalCount } merged_pulls: pullRequests(states: MERGED) { totalCount }
    closed_pulls: pullRequests(states: [CLOSED, MERGED]) { totalCount }"""
)
_AUTHOR = "author { __typename login }"
_REVIEWED = paged("reviews", _AUTHOR, "states: [APPROVED, CHANGES_REQUESTED, COMMENTED]", after="")
_MERGED = on_repository(
    paged(
        "pullRequests",
        f"number {_AUTHOR} mergedAt mergeCommit {{ oid }} {_REVIEWED}",
        "states: MERGED, orderBy: {field: UPDATED_AT, direction: DESC}",
    ),
    "$after: String",
)
_FORKS = on_repository(
    paged("forks", "nameWithOwner defaultBranchRef { name }", "affiliations: [OWNER]"), "$after: String"
)
_REPLY = """mutation($id: ID!, $body: String!) {
    addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) { comment { id } } }"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
_RESOLVED = "query($id: ID!) { node(id: $id) { ... on PullRequestReviewThread { isResolved } } }"


class _Repository(Shape):
    name_with_owner: str
    default_branch_ref: object = None


class _Numbered(Shape):
    number: int
    repository: _Repository


class _Count(Shape):
    total_count: int


class _Authored(Shape):
    author: talk.Actor | None


class _Merged(_Authored):
    number: int
    merged_at: datetime
    merge_commit: talk.Oid | None
    reviews: Page[_Authored]


class _Readiness(Struct):
    state: str
    mergeable_state: str


class _Issue(wire.Issue, kw_only=True):
    repository_url: str
    html_url: str

    @property
    def slug(self) -> str:
        return self.repository_url.partition("/repos/")[2]


class _Source(Struct):
    issue: _Issue | None = None


class _Event(Struct):
    source: _Source | None = None


class _Account(Struct):
    """A commit author's account. It is empty for an author whom GitHub does not know."""

    login: str | None = None


class _Commit(Struct):
    author: _Account | None


class _Found(Struct):
    incomplete_results: bool
    items: list[wire.Issue]


class GitHub(RestForge):
    api: GitHubApi

    def __init__(self, repo: model.RepoRef) -> None:
        super().__init__(repo, GitHubApi(repo))
        self._access = Access(self.api)

    # People and the repository

    @cached_property
    def _login(self) -> str:
        """Our login, read by GraphQL: `/user` is closed to installations, and so to the token of a workflow."""
        return self.api.ask("query { viewer { login } }", str, "viewer.login")

    def repository(self) -> model.Repository:
        found = super().repository()
        # An installation is shown no permissions at all. It cannot fork either, so pushing is its only way.
        can_push = found.can_push or self.me().endswith("[bot]")
        return replace(
            found, can_push=can_push, empty=self.api.ask(on_repository("isEmpty"), bool, "repository.isEmpty")
        )

    def ping(self) -> None:
        with suppress(NotFoundError):  # The App is not installed on this one repository.
            super().ping()

    def only_writers_edit(self) -> bool:
        """Always False, since an App can edit comments too. GitHub names the editors instead."""
        return False

    def can_write(self, login: str) -> bool:
        return self._access.can_write(login)

    def protection(self, branch: str) -> model.Protection:
        return checks.protection(self.api, branch)

    def stock(self) -> model.Stock:
        counts = self.api.ask(_STOCK, dict[str, _Count], "repository")
        return model.Stock(**{name: count.total_count for name, count in counts.items()})

    # Issues

    def issue(self, number: int) -> model.Issue:
        found = self.api.get(f"{self.path}/issues/{number}", _Issue)
        if not (same(found.slug, self.repo.slug) or same(found.slug, self._current_slug)):
            raise NotFoundError(f"{self.repo.slug}#{number} was transferred; use {found.html_url}.", 404)
        return found.model(self.repo)

    def _issues(
        self, state: str, *, creator: str | None = None, labels: Sequence[str] = (), since: float | None = None
    ) -> Iterable[model.Issue]:
        names = ",".join(label for label in labels if "," not in label) or None  # a comma cannot be escaped
        query = {"state": state, "creator": creator, "labels": names, "since": wire.stamp(since) if since else None}
        return (issue.model(self.repo) for issue in self.api.each(f"{self.path}/issues", wire.Issue, **query))

    def comments(self, number: int) -> list[model.Comment]:
        return talk.comments(self.api, number)

    def label_events(self, number: int) -> list[model.LabelEvent]:
        return talk.label_events(self.api, number)

    def edited_since(self, number: int, moment: float) -> bool:
        return talk.edited_since(self.api, number, moment)

    def mentions(self, number: int) -> list[model.Mention]:
        # GraphQL's timeline can fail on a reference from a repository that the token may not see.
        events = self.api.each(f"{self.path}/issues/{number}/timeline", _Event)
        slug = self._current_slug
        sources = [event.source.issue for event in events if event.source and event.source.issue]
        referring = {source.number for source in sources if source.pull_request and same(source.slug, slug)}
        at = "repository.issue.closedByPullRequestsReferences"
        closing = self._own(self.api.walk(_CLOSERS, _Numbered, at, number=number))
        return [model.Mention(self.pull(each), each in closing) for each in sorted(referring | closing)]

    def search_issues(self, words: str) -> list[model.Issue]:
        # Quoted, no word can act as a qualifier. GitHub takes 256 characters of them.
        if not (terms := re.findall(r"\w+", " ".join(re.findall(r"\w+", words))[:200])):
            return []
        query = " ".join([f"repo:{self._current_slug}", "is:issue", *(f'"{term}"' for term in terms)])
        found = self.api.get("/search/issues", _Found, q=query)
        if found.incomplete_results:
            raise UnavailableError("GitHub's search ran out of time; try again later.")
        return [issue.model(self.repo) for issue in found.items]

    def _own(self, found: Iterable[_Numbered]) -> set[int]:
        slug = self._current_slug
        return {each.number for each in found if same(each.repository.name_with_owner, slug)}

    # Pull requests

    def _pulls_from(self, head_repo: str, branch: str, base: str) -> Iterable[model.Pull]:
        head = f"{self._renamed(head_repo).partition('/')[0]}:{branch}"
        return (
            pull.model(self.repo) for pull in self.api.each(f"{self.path}/pulls", wire.Pull, state="all", head=head)
        )

    def closing_issues(self, number: int) -> list[int]:
        at = "repository.it.closingIssuesReferences"
        return sorted(self._own(self.api.walk(_CLOSING, _Numbered, at, number=number)))

    def checks(self, commit: str) -> list[model.Check]:
        return checks.checks(self.api, commit)

    def check_log(self, check: model.Check) -> str | None:
        return checks.log(self.api, check)

    def reviews(self, number: int, dismissed: bool = False) -> list[model.Review]:
        found = talk.reviews(self.api, number, dismissed)
        self._access.note(found)
        return list(found.values())

    def threads(self, number: int) -> list[model.Thread]:
        return talk.threads(self.api, number)

    def sweep(self, watches: Sequence[model.Watch], cursor: str | None) -> model.Sweep:
        return sweep.sweep(self.api, watches, cursor)

    # Reviewers

    def past_reviews(self, limit: int) -> list[model.PastReview]:
        # GitHub cannot sort by the time of the merge. The last change is the nearest thing.
        merged = islice(self.api.walk(_MERGED, _Merged, "repository.pullRequests"), limit)
        return [self._past_review(pull) for pull in sorted(merged, key=lambda pull: pull.merged_at, reverse=True)]

    def _past_review(self, pull: _Merged) -> model.PastReview:
        author = talk.login(pull.author)
        people = [talk.login(review.author) for review in pull.reviews.nodes]
        if pull.reviews.page_info.has_next_page:
            people = [review.comment.author for review in self.reviews(pull.number)]
        return model.PastReview(
            number=pull.number,
            url=self.repo.pull_url(pull.number),
            author=author,
            reviewers=tuple(login for login in dict.fromkeys(people) if login != author),
            merge_commit=pull.merge_commit.oid if pull.merge_commit else "",
            merged_at=pull.merged_at.timestamp(),
        )

    def review_load(self) -> dict[str, int]:
        pulls = self.api.each(f"{self.path}/pulls", wire.Pull)
        return dict(Counter(user.login for pull in pulls for user in pull.requested_reviewers or ()))

    def commit_author(self, commit: str) -> str | None:
        # Asked for by itself, a commit comes with its whole diff.
        found = self.api.find(f"{self.path}/commits", list[_Commit], sha=commit, per_page=1)
        return found[0].author.login if found and found[0].author else None

    def team_members(self, team: str) -> list[str] | None:
        organization, _, name = team.partition("/")
        with suppress(ForbiddenError, NotFoundError):
            path = f"/orgs/{segment(organization)}/teams/{segment(name)}/members"
            return [user.login for user in self.api.each(path, wire.User)]
        return None

    # Effects

    def fork(self) -> Effect:
        def find() -> Receipt | None:
            # The fork has another name if this one was taken, and it has no branch until GitHub has copied it.
            for fork in self.api.walk(_FORKS, _Repository, "repository.forks"):
                if fork.default_branch_ref and same(fork.name_with_owner.partition("/")[0], self.me()):
                    return Receipt(fork.name_with_owner, f"{self.repo.server}/{fork.name_with_owner}")
            return None

        def write() -> None:
            # Only an answer that names a fork is worth waiting on.
            self.api.request("POST", f"{self.path}/forks").read(wire.RepoName)
            deadline = time.monotonic() + FORK_WAIT_SECONDS
            pause = 0.1
            while find() is None and time.monotonic() < deadline:
                time.sleep(pause := min(pause * 2, 5))

        return self._effect("push", f"fork {self.me().lower()}", write, find, idempotent=True)

    def _reply(self, number: int, thread: model.Thread, text: str) -> None:
        self.api.ask(_REPLY, str, "addPullRequestReviewThreadReply.comment.id", id=thread.id, body=text)

    def _remove_reply(self, number: int, reply_id: str) -> None:
        self._write("DELETE", f"/pulls/comments/{reply_id}")

    def resolve(self, number: int, thread: model.Thread) -> Effect | None:
        def write() -> None:
            self.api.ask(_RESOLVE, str, "resolveReviewThread.thread.id", id=thread.id)

        def find() -> Receipt | None:
            return Receipt(thread.id) if self.api.ask(_RESOLVED, bool, "node.isResolved", id=thread.id) else None

        # A thread that a person reopens is resolved again only once it has a new comment.
        key = f"#{number} resolve {thread.id} {thread.comments[-1].id}"
        return self._effect("comment", key, write, find, idempotent=True)

    def _ask_review(self, number: int, reviewer: str) -> None:
        try:
            super()._ask_review(number, reviewer)
        except NotFoundError:
            if self.repository().can_push:
                raise
            # GitHub hides this endpoint from those who may not use it.
            raise ForbiddenError(f"{self.me()} may not request reviews here; give it write access.", 403) from None

    def _merge(self, number: int, head: str, method: str) -> None:
        # GitHub would let an administrator's token go around the protection.
        pull = self.api.get(f"{self.path}/pulls/{number}", _Readiness)
        if pull.mergeable_state in ("blocked", "behind"):
            raise RefusedError(f"The base branch's protection holds #{number} back; see its page.")
        if (pull.state, pull.mergeable_state) == ("open", "unknown"):
            raise ThrottledError(f"GitHub is still checking whether #{number} can be merged; try again shortly.", 2)
        self._write("PUT", f"/pulls/{number}/merge", {"sha": head, "merge_method": method})

    def _remove_label(self, number: int, name: str) -> None:
        self._write("DELETE", f"/issues/{number}/labels/{segment(name)}")
