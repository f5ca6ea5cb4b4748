"""Asking one person for a review, once; and one more, once, if nobody answers."""

import time
from collections.abc import Callable
from math import inf

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from mendloop.forges import text
from mendloop.forges.base import Forge
from mendloop.forges.model import Pull
from mendloop.git.repo import Repo
from mendloop.kernel import clock, door, events, grants, locks
from mendloop.kernel.effect import Receipt
from mendloop.kernel.errors import ForbiddenError, MendloopError, RefusedError, StaleError, ThrottledError, UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.notify import outbox
from mendloop.notify.window import Window
from mendloop.reviewers import plan
from mendloop.reviewers.asks import ASKS, Ask, Request, State
from mendloop.reviewers.events import ReviewerAsked, ReviewerReviewed
from mendloop.reviewers.invitations import invited
from mendloop.reviewers.people import is_bot
from mendloop.reviewers.plan import Hints
from mendloop.reviewers.settings import ReviewerSettings

MOST_REQUESTS = 2
MOST_REFUSALS = 2


class AskOptions(Struct, frozen=True, kw_only=True):
    hints: Hints | None = None
    """Hints to use in place of those in the settings."""
    preview: bool = False
    """Say who would be asked, and write nothing."""
    sinks: str | None = None
    window: Window | None = None
    hold: str | None = None
    """`sinks`, `window` and `hold` are passed on to `outbox.post`."""


def attend(
    store: Store,
    settings: Settings,
    goal: str,
    subject: str,
    forge: Forge,
    repo: Repo,
    pull: Pull,
    base: str,
    *,
    fence: Callable[[], None] | None = None,
    summary: str | None = None,
    options: AskOptions | None = None,
) -> Ask:
    """Ask for a review of a pull request if that is due. `repo` holds `base` and its head; `summary` is for chat.

    A failure of the forge does not raise: the Ask is `blocked`, and says when to try again.
    """
    options = options or AskOptions()
    with locks.hold(store.home, f"reviewer {pull.url.lower()}"):
        visit = _Visit(store, settings, goal, subject, forge, pull, fence, options)
        try:
            visit.advance(repo, base)
        except StaleError:
            raise
        except MendloopError as error:
            visit.block(error)
        visit.save()
        visit.tell(summary)
        return visit.ask


def subject_of(repository: str, number: int) -> str:
    """Return the subject of a pull request that belongs to no case."""
    return f"{repository}#{number}"


def withdraw(store: Store, subject: str) -> None:
    """Drop the unsent messages to a pull request's reviewers."""
    if ask := ASKS.get(store, subject):
        for login in _logins(ask):
            outbox.withdraw(store, _message_key(ask, login))


class _Visit:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        goal: str,
        subject: str,
        forge: Forge,
        pull: Pull,
        fence: Callable[[], None] | None,
        options: AskOptions,
    ) -> None:
        self.store = store
        self.settings = settings
        self.goal = goal
        self.subject = subject
        self.forge = forge
        self.pull = pull
        self.fence = fence
        self.options = options
        self.own = settings.section("reviewers", ReviewerSettings)
        # A case may have adopted a pull request that was asked about under its own name.
        self.names = list(dict.fromkeys([subject, subject_of(forge.repo.slug, pull.number)]))
        known = (ASKS.get(store, name) for name in self.names)
        self.ask = next((ask for ask in known if ask and ask.pull.lower() == pull.url.lower()), Ask(pull=pull.url))

    def advance(self, repo: Repo, base: str) -> None:
        ask = self.ask
        pull = self.pull
        self._observe_reviews()
        if ask.reviewed_by:
            ask.pending = None
            return self._settle("reviewed", f"It has a review from @{', @'.join(ask.reviewed_by)}.")
        if pull.state != "open" or pull.draft:
            return self._settle("not_ready", "Nobody is asked while a pull request is a draft or has ended.")
        answered = self._observe_talk()
        due_at = None if answered else self._due_at()
        if ask.requests and not ask.pending and (due_at is None or due_at > time.time()):
            return self._wait(due_at)
        if not self.options.preview and grants.missing(self.store, self.goal, self.subject, ["review_request"]):
            return self._settle("not_granted", str(grants.GrantMissingError(["review_request"], self.goal)))
        ask.pending = ask.pending or self._choose(repo, base)
        if ask.pending is None and ask.requests:
            return self._wait(None)
        if ask.pending is None:
            return self._settle("nobody", "No candidate with write access was found; name one in CODEOWNERS.")
        if self.options.preview:
            return self._settle("preview", f"@{ask.pending.reviewer} would be asked.")
        self._send(ask.pending)
        return self._wait(self._due_at())

    def block(self, error: MendloopError) -> None:
        ask = self.ask
        wait = max(
            clock.back_off(ask.failures, first=60), error.retry_after if isinstance(error, ThrottledError) else 0
        )
        ask.state = "blocked"
        ask.detail = str(error)
        ask.due_at = time.time() + wait
        ask.failures = ask.failures + 1

    def save(self) -> None:
        if self.options.preview or self.ask == ASKS.get(self.store, self.subject):
            return
        with self.store.transaction():
            if self.fence:
                self.fence()
            ASKS.put(self.store, self.subject, self.ask, self.goal)
            for name in self.names[1:]:
                ASKS.delete(self.store, name)
            for request in self.ask.requests:
                if request.how != "existing":
                    self._note(ReviewerAsked, request)
                    if request.reviewed:
                        self._note(ReviewerReviewed, request)

    def tell(self, summary: str | None) -> None:
        """Queue or withdraw the chat message. It does not wait for the forge's request to succeed."""
        ask = self.ask
        pull = self.pull
        options = self.options
        if ask.state in ("reviewed", "not_ready"):
            if not options.preview:
                withdraw(self.store, self.subject)
        elif ask.reviewer and ask.state != "not_granted":
            title = f"Review wanted: {self.forge.repo.slug}#{pull.number}"
            words = f"could you review “{pull.title}”? {summary or ''}".strip()
            parts = {"name": f"{self.forge.repo.slug}#{pull.number}", "title": pull.title, "summary": summary or ""}
            key = _message_key(ask, ask.reviewer)
            message = outbox.Message(key, title, words, pull.url, "reviewer", ask.reviewer, parts)
            try:
                ask.deliveries = outbox.post(
                    self.store,
                    self.settings,
                    self.goal,
                    self.subject,
                    message,
                    sinks=options.sinks,
                    window=options.window,
                    hold=options.hold,
                    preview=options.preview,
                )
            except UsageError as error:
                ask.detail += f" No message was queued: {error}"

    # Reading the pull request

    def _observe_reviews(self) -> None:
        ask = self.ask
        if ask.reviewed_by and all(request.reviewed for request in ask.requests):
            return
        reviews = (review.comment for review in self.forge.reviews(self.pull.number))
        for login in dict.fromkeys(review.author for review in reviews if not review.bot):
            if login not in ask.reviewed_by and (login.lower() in _logins(ask) or self._may_review(login)):
                ask.reviewed_by.append(login)
        reviewers = {login.lower() for login in ask.reviewed_by}
        if ask.pending and ask.pending.reviewer.lower() in reviewers:
            self._record(ask.pending, self.pull.url)
        for request in ask.requests:
            request.reviewed = request.reviewer.lower() in reviewers

    def _observe_talk(self) -> bool:
        """Record a request that someone else made, and return whether a person who was asked has commented since."""
        ask = self.ask
        pull = self.pull
        if len(ask.requests) >= MOST_REQUESTS:
            return False
        comments = self.forge.comments(pull.number)
        asked = dict.fromkeys((*pull.requested_reviewers, *invited(pull.body)), pull.url)
        asked |= {login: comment.url for comment in comments for login in invited(comment.body)}
        fresh = [login for login in asked if login.lower() not in {*ask.covered, *_logins(ask)}]
        fresh = [login for login in fresh if self._may_review(login, login in pull.requested_reviewers)]
        ask.covered += [login.lower() for login in fresh]
        ours_arrived = ask.pending is not None and ask.pending.reviewer.lower() in map(str.lower, asked)
        if fresh and not ours_arrived:
            if ask.pending:
                self._drop_pending(ask.pending)
            self._record(Request(reviewer=fresh[0], how="existing"), asked[fresh[0]])
        # Forges keep whole seconds, and we do not know when someone else's request was made.
        since = dict.fromkeys(ask.covered, 0.0)
        ahead = self.forge.now() - time.time()
        since |= {each.reviewer.lower(): each.at + ahead - 1 for each in ask.requests if each.how != "existing"}
        return any(comment.created_at >= since.get(comment.author.lower(), inf) for comment in comments)

    def _may_review(self, login: str, requested: bool = False) -> bool:
        if is_bot(login) or login.lower() == self.pull.author.lower():
            return False
        return requested or "/" in login or self.forge.can_write(login)

    def _due_at(self) -> float | None:
        requests = self.ask.requests
        return requests[-1].at + self.own.patience_hours * 3600 if 0 < len(requests) < MOST_REQUESTS else None

    # Asking

    def _choose(self, repo: Repo, base: str) -> Request | None:
        ask = self.ask
        hints = self.options.hints or Hints.load(self.own)
        search = digest(msgspec.json.encode([base, self.pull.head, hints, time.time() // 86400]))
        if search == ask.fruitless and not self.options.hints:
            return None
        passed = {*ask.covered} | _logins(ask) | {who for who in ask.refused if ask.refused.count(who) >= MOST_REFUSALS}
        hints = replace(hints, exclude=(*hints.exclude, *(f"@{login}" for login in (*passed, self.forge.me()))))
        proposal = plan.propose(repo, base, self.pull.head)
        proposal = replace(proposal, authors=(*proposal.authors, f"@{self.pull.author}"))
        for candidate in plan.make(self.store.home, proposal, hints, self.forge.repo, self.forge).candidates:
            if candidate.handle and self._may_review(candidate.handle):
                return Request(reviewer=candidate.handle, how="request", why=candidate.reasons)
        ask.fruitless = search
        return None

    def _send(self, request: Request) -> None:
        self.save()
        try:
            receipt = self._request(request) or self._comment(request)
        except RefusedError:
            self.ask.refused.append(request.reviewer)
            if self.ask.refused.count(request.reviewer) >= MOST_REFUSALS:
                self._drop_pending(request)
            raise
        self._record(request, receipt.url)

    def _request(self, request: Request) -> Receipt | None:
        """Request a review on the forge. Return None if we plainly lack the right to."""
        if request.how == "comment":
            return None
        try:
            effect = self.forge.request_review(self.pull.number, request.reviewer)
            return door.send(self.store, self.goal, self.subject, effect, self.fence)
        except ForbiddenError:
            return None

    def _comment(self, request: Request) -> Receipt:
        number = self.pull.number
        if self.ask.comment is None:
            issues = " and ".join(f"#{issue}" for issue in self.forge.closing_issues(number)[:3])
            self.ask.comment = f"“{text.inert(self.pull.title)}”{issues and f', for {issues}'}"
        request.how = "comment"
        self.save()
        body = (
            f"@{request.reviewer}, could you review this when you have a moment? It is {self.ask.comment}."
            " The description has the motivation, the checks and the risks."
        )
        effect = self.forge.comment(number, f"review {request.reviewer.lower()}", body, marked=False)
        return door.send(self.store, self.goal, self.subject, replace(effect, scope="review_request"), self.fence)

    # Keeping the record

    def _record(self, request: Request, url: str | None) -> None:
        self.ask.requests.append(replace(request, at=time.time(), url=url))
        self.ask.pending = None

    def _drop_pending(self, request: Request) -> None:
        self.ask.pending = None
        if not self.options.preview:
            outbox.withdraw(self.store, _message_key(self.ask, request.reviewer))

    def _wait(self, due_at: float | None) -> None:
        latest = self.ask.requests[-1]
        if latest.how == "existing":
            self._settle("covered", f"@{latest.reviewer} had been asked already.", due_at)
        else:
            self._settle("asked", f"@{latest.reviewer} was asked by a {latest.how}.", due_at)

    def _settle(self, state: State, detail: str, due_at: float | None = None) -> None:
        self.ask.state = state
        self.ask.detail = detail
        self.ask.due_at = due_at
        self.ask.failures = 0

    def _note(self, kind: type[ReviewerAsked], request: Request) -> None:
        key = f"{events.kind_of(kind)}:{self.pull.url}:{request.reviewer}".lower()
        events.add(self.store, self.goal, self.subject, kind(request.reviewer, request.how, self.pull.number), key)


def _logins(ask: Ask) -> set[str]:
    return {request.reviewer.lower() for request in (*ask.requests, ask.pending) if request}


def _message_key(ask: Ask, login: str) -> str:
    return f"reviewer {ask.pull} {login}".lower()
