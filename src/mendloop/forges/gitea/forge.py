"""One repository on a Gitea server."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from urllib.parse import urljoin

from msgspec import Struct
from msgspec.structs import replace

from mendloop.forges import marks, model, wire
from mendloop.forges.gitea import pages, people
from mendloop.forges.gitea.api import Branch, Event, GiteaApi, Statuses, total
from mendloop.forges.gitea.reviews import Inline, Review, awaited, group, reply_review
from mendloop.forges.gitea.sweep import sweep
from mendloop.forges.rest import RestForge, same, segment
from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import ForbiddenError, NotFoundError, RefusedError, ThrottledError

_CHECK_STATES: dict[str, model.CheckState] = {
    "success": "passed",
    "warning": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
}


class _Target(Struct):
    sha: str


class _Ref(Struct):
    object: _Target


class Gitea(RestForge):
    api: GiteaApi
    max_body = 1_000_000

    def __init__(self, repo: model.RepoRef) -> None:
        super().__init__(repo, GiteaApi(repo.server))

    # People and the repository

    def identity(self) -> model.Identity:
        return self._identity

    @cached_property
    def _identity(self) -> model.Identity:
        return super().identity()

    def only_writers_edit(self) -> bool:
        return people.only_writers_edit(self.api, self.repo)

    def can_write(self, login: str) -> bool:
        return people.can_write(self.api, self.repo, login)

    def team_members(self, team: str) -> list[str] | None:
        return people.team_members(self.api, team)

    def protection(self, branch: str) -> model.Protection:
        # The rules themselves are shown only to admins.
        found = self.api.get(f"{self.path}/branches/{segment(branch)}", Branch)
        checks = (found.status_check_contexts or ["*"]) if found.enable_status_check else ()
        return model.Protection(required_checks=tuple(checks), required_approvals=found.required_approvals)

    def stock(self) -> model.Stock:
        def count(kind: str, state: str) -> int:
            return total(self.api.request("GET", f"{self.path}/issues", {"type": kind, "state": state, "limit": 1}))

        return model.Stock(
            open_issues=count("issues", "open"),
            open_pulls=count("pulls", "open"),
            closed_issues=count("issues", "closed"),
            closed_pulls=count("pulls", "closed"),
        )

    def commit_author(self, commit: str) -> str | None:
        brief = dict.fromkeys(("stat", "files", "verification"), "false")
        found = self.api.find(f"{self.path}/git/commits/{segment(commit)}", wire.Commit, **brief)
        return found.author.login if found and found.author else None

    # Issues

    def comments(self, number: int) -> list[model.Comment]:
        return self._said(number, self.api.whole(f"{self.path}/issues/{number}/comments", wire.Comment))

    def _said(self, number: int, found: Sequence[wire.Comment]) -> list[model.Comment]:
        comments = [comment.model(f"{self.repo.url}/issues/{number}#issuecomment-") for comment in found]
        if all(comment.authentic for comment in comments):
            return comments
        # Not every update is an edit: a push touches the inline comments that it outdates.
        edited = pages.edited_comments(self.api, self.repo, number)
        return comments if edited is None else [replace(each, authentic=each.id not in edited) for each in comments]

    def labels(self) -> list[str]:
        names = super().labels()
        with suppress(NotFoundError, ForbiddenError):  # a person owns it, or the token may not read organisations
            names += [label.name for label in self.api.each(f"/orgs/{self.repo.owner}/labels", wire.Label)]
        return names

    def _issues(
        self, state: str, *, creator: str | None = None, labels: Sequence[str] = (), since: float | None = None
    ) -> Iterator[model.Issue]:
        query = {"labels": ",".join(labels) or None, "since": wire.stamp(since) if since else None}
        unchecked = set(labels)
        for found in self.api.each(
            f"{self.path}/issues", wire.Issue, type="issues", state=state, created_by=creator, **query
        ):
            issue = found.model(self.repo)
            # Gitea drops a label that it does not know from the filter, and would go on to list every issue.
            if strays := unchecked - set(issue.labels):
                known = self.labels()
                unchecked = unchecked - strays
                if not all(any(same(stray, name) for name in known) for stray in strays):
                    return
            yield issue

    def search_issues(self, words: str) -> list[model.Issue]:
        found = self.api.get(f"{self.path}/issues", list[wire.Issue], type="issues", state="all", q=words, limit=20)
        return [issue.model(self.repo) for issue in found]

    def label_events(self, number: int) -> list[model.LabelEvent]:
        return [
            model.LabelEvent(
                label=event.label.name,
                actor=wire.login(event.user),
                added=event.body == "1",
                at=event.created_at.timestamp(),
            )
            for event in self._timeline(number)
            if event.type == "label" and event.label
        ]

    def edited_since(self, number: int, moment: float) -> bool:
        """Whether the issue was edited after `moment`. Times are whole seconds, so an edit in that second counts."""
        second = int(moment)
        updated = self.issue(number).updated_at
        if updated < second:
            return False
        if any(e.type == "change_title" and e.created_at.timestamp() >= second for e in self._timeline(number)):
            return True
        edits = pages.body_edits(self.api, self.repo, number)
        # With no history, any later update may be an edit. One in that very second is the label that asks.
        return updated > second if edits is None else any(edit >= second for edit in edits)

    def mentions(self, number: int) -> list[model.Mention]:
        return [model.Mention(self.pull(pull), closes) for pull, closes in self._references(number).items()]

    def _references(self, number: int) -> dict[int, bool]:
        """Return the pull requests that refer to an issue, and whether the server would have each close it."""
        found: dict[int, bool] = {}
        for event in self._timeline(number):
            source = event.ref_issue
            if source is None or source.pull_request is None or event.ref_action == "neutered":  # edited away
                continue
            if source.repository and same(source.repository.full_name, self._current_slug):
                found[source.number] = found.get(source.number) or event.ref_action == "closes"
        return found

    def _timeline(self, number: int) -> list[Event]:
        return self.api.whole(f"{self.path}/issues/{number}/timeline", Event)

    # Pull requests

    def pull(self, number: int) -> model.Pull:
        pull = self._without_answered(super().pull(number))
        if pull.state == "open":
            return pull
        # Gitea goes on showing the tip of the branch, even if that is a commit that was never merged.
        refs = self.api.find(f"{self.path}/git/refs/pull/{number}/head", list[_Ref])
        return replace(pull, head=refs[0].object.sha) if refs else pull

    def _without_answered(self, pull: model.Pull) -> model.Pull:
        if not pull.requested_reviewers:
            return pull
        return replace(pull, requested_reviewers=awaited(pull.requested_reviewers, self._reviews(pull.number)))

    def _pulls(self, **query: str) -> Iterator[model.Pull]:
        return (pull.model(self.repo) for pull in self.api.each(f"{self.path}/pulls", wire.Pull, **query))

    def _pulls_from(self, head_repo: str, branch: str, base: str) -> list[model.Pull]:
        if same(self._renamed(head_repo), self._current_slug) and "/" not in base:
            # This is cheap, but finds only the first pull request that ever used the name.
            first = self.api.find(f"{self.path}/pulls/{segment(base)}/{segment(branch)}", wire.Pull)
            if first is None or first.state == "open":
                return [first.model(self.repo)] if first else []
        return [pull for pull in self._pulls(state="all", poster=self.me()) if pull.base_branch == base]

    def closing_issues(self, number: int) -> list[int]:
        pull = super().pull(number)
        closed = []
        for issue in marks.closes(f"{pull.title}\n{pull.body}", self.repository().ref):
            with suppress(NotFoundError):
                closed += [issue] if self._references(issue).get(number) else []
        return closed

    def checks(self, commit: str) -> list[model.Check]:
        answers = self.api.pages(f"{self.path}/commits/{segment(commit)}/status")
        statuses = sorted((s for answer in answers for s in answer.read(Statuses).statuses or ()), key=lambda s: s.id)
        return [
            model.Check(
                name=status.context,
                state=_CHECK_STATES.get(status.status, "pending"),
                id=str(status.id),
                summary=status.description,
                url=urljoin(self.repo.server, status.target_url)
                if status.target_url.startswith("/")
                else status.target_url or None,
            )
            for status in {status.context: status for status in statuses}.values()
        ]

    def check_log(self, check: model.Check) -> str | None:
        return pages.job_log(self.api, self.repo, check.url or "")

    def sweep(self, watches: Sequence[model.Watch], cursor: str | None) -> model.Sweep:
        return sweep(self.api, self.path, self.checks, watches, cursor)

    # Reviews

    def reviews(self, number: int, dismissed: bool = False) -> list[model.Review]:
        submitted = (review for review in self._reviews(number) if review.submitted)
        return [review.model(self.repo.pull_url(number)) for review in submitted if dismissed or not review.dismissed]

    def _reviews(self, number: int) -> list[Review]:
        return self.api.whole(f"{self.path}/pulls/{number}/reviews", Review)

    def threads(self, number: int) -> list[model.Thread]:
        inline = self._inline(number)
        return group(inline, self._said(number, inline), self.me())

    def _inline(self, number: int) -> list[Inline]:
        spoken = [review.id for review in self._reviews(number) if review.submitted and review.comments_count]
        paths = (f"{self.path}/pulls/{number}/reviews/{review}/comments" for review in spoken)
        return sorted((each for path in paths for each in self.api.whole(path, Inline)), key=lambda c: c.id)

    def past_reviews(self, limit: int) -> list[model.PastReview]:
        found = []
        for pull in islice((p for p in self._pulls(state="closed", sort="recentupdate") if p.state == "merged"), limit):
            names = dict.fromkeys(wire.login(review.user) for review in self._reviews(pull.number) if review.submitted)
            found.append(
                model.PastReview(
                    number=pull.number,
                    url=pull.url,
                    author=pull.author,
                    reviewers=tuple(name for name in names if name != pull.author),
                    merge_commit=pull.merge_commit or "",
                    merged_at=pull.closed_at or pull.updated_at,
                )
            )
        return sorted(found, key=lambda past: past.merged_at, reverse=True)

    def review_load(self) -> dict[str, int]:
        waiting = map(self._without_answered, self._pulls(state="open"))
        return dict(Counter(name for pull in waiting for name in pull.requested_reviewers))

    # Effects

    def fork(self) -> Effect:
        def find() -> Receipt | None:
            forks = (fork.full_name for fork in self.api.each(f"{self.path}/forks", wire.RepoName))
            ours = (slug for slug in forks if same(slug.partition("/")[0], self.me()))
            return next((Receipt(slug, f"{self.repo.server}/{slug}") for slug in ours), None)

        def write() -> None:
            taken = self.api.find(f"/repos/{self.me()}/{self.repo.name}", wire.RepoName)
            self._write("POST", "/forks", {"name": f"{self.repo.owner}-{self.repo.name}" if taken else self.repo.name})

        return self._effect("push", f"fork {self.me().lower()}", write, find, idempotent=True)

    def open_pull(self, head_repo: str, branch: str, base: str, title: str, body: str, draft: bool = False) -> Effect:
        return super().open_pull(head_repo, branch, base, f"WIP: {title}" if draft else title, body)

    def _reply(self, number: int, thread: model.Thread, text: str) -> None:
        self._create(f"/pulls/{number}/reviews", reply_review(thread, text))

    def _remove_reply(self, number: int, reply_id: str) -> None:
        """Delete a reply by deleting its review, since each reply of ours is a review of its own."""
        for comment in self._inline(number):
            if str(comment.id) == reply_id:
                self._write("DELETE", f"/pulls/{number}/reviews/{comment.pull_request_review_id}")

    def resolve(self, number: int, thread: model.Thread) -> Effect | None:
        return None

    def _ask_review(self, number: int, reviewer: str) -> None:
        try:
            super()._ask_review(number, reviewer)
        except RefusedError as refusal:
            # Every cause gets a 422, so only the words tell that it is we who lack the right.
            if "Doer can't choose reviewer" in str(refusal):
                raise ForbiddenError(f"{self.me()} may not ask for a review here; give it write access.", 422) from None
            raise

    def _merge(self, number: int, head: str, method: str) -> None:
        try:
            self._write("POST", f"/pulls/{number}/merge", {"Do": method, "head_commit_id": head})
        except RefusedError as refusal:
            if "Please try again later" in str(refusal):
                raise ThrottledError(
                    f"Gitea finds a conflict in #{number}, or is still looking; try again.", 3
                ) from None
            raise

    def _remove_label(self, number: int, name: str) -> None:
        for label in self.api.whole(f"{self.path}/issues/{number}/labels", wire.Label):
            if label.name == name:
                self._write("DELETE", f"/issues/{number}/labels/{label.id}")
