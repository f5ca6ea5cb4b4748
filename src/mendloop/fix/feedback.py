"""What maintainers have said on a pull request: who approves, and what still needs an answer."""

import re
from collections.abc import Collection

from msgspec import Struct

from mendloop.cases import lifecycle
from mendloop.cases import store as cases
from mendloop.cases.model import Case, Cause
from mendloop.fix import holds
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.model import Comment, Review, Thread
from mendloop.kernel import blobs, door
from mendloop.kernel.home import digest
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

COMMAND = re.compile(r"[/@]?mendloop\s+(approve|answer)\b", re.IGNORECASE)
_LONGEST = 20_000
_RELAYED = Records("relayed_feedback", list[Cause])


class Request(Struct, frozen=True):
    """A piece of feedback that has no answer yet."""

    fingerprint: str
    label: str
    text: str
    thread: str | None = None
    insists: bool = False


class Feedback(Struct, frozen=True):
    requests: list[Request]
    approvals: int
    """How many people approve this very commit."""
    changes_requested: bool


def fingerprint(comment: Comment) -> str:
    return digest(f"{comment.id} {comment.author} {comment.body}")[:16]


def relay(store: Store, case: Case, name: str, label: str, text: str) -> None:
    """Queue a trusted person's cleaned feedback from outside the forge for the monitor. Call it in a transaction."""
    key = f"{case.id}:{case.life}"
    cause = Cause(name, label, blobs.put(store, case.id, text[-_LONGEST:]))
    _RELAYED.put(store, key, [*(_RELAYED.get(store, key) or ()), cause], case.goal)
    if case.stage == "monitoring" and not case.gate:
        cases.wake(store, case)


def relayed(store: Store, case: Case) -> list[Cause]:
    """List the feedback that `relay` has queued and no repair has answered yet."""
    handled = case.pull.handled if case.pull else ()
    kept = _RELAYED.get(store, f"{case.id}:{case.life}") or ()
    return [cause for cause in kept if cause.fingerprint not in handled]


def own_comments(store: Store, case: Case) -> set[str]:
    """Return the ids of our comments. Under a maintainer's own login, one with no marker would pass for theirs."""
    return door.written(store, case.id, "comment") | door.written(store, case.id, "review_request")


def plain_comments(forge: Forge, number: int, own: Collection[str]) -> list[Comment]:
    return [comment for comment in forge.comments(number) if comment.id not in own]


class Reader(Struct, frozen=True):
    trust: Trust
    handled: Collection[str]
    heard_until: float

    def read(self, forge: Forge, number: int, head: str, comments: list[Comment]) -> Feedback:
        trust = self.trust
        submitted = forge.reviews(number)
        threads = forge.threads(number) if submitted else []
        reviews = [review for review in submitted if trust.person(review.comment.author, review.comment.bot)]
        for review in submitted:
            if review not in reviews or review.state == "approved":
                self._note_unheard(review)
        standing = {review.comment.author: review for review in reviews if review.state != "commented"}
        objectors = {author for author, review in standing.items() if review.state == "changes_requested"}
        requests = [
            *(self._from_review(review, threads, head) for review in reviews if _still_counts(review, standing)),
            *(self._from_thread(thread, objectors) for thread in threads if not thread.resolved),
            *(self._request(c, f"a comment by {c.author}", trust.words(c)) for c in comments),
        ]
        approvals = sum(r.state == "approved" and r.commit == head and not r.comment.bot for r in standing.values())
        return Feedback([request for request in requests if request], approvals, bool(objectors))

    def _note_unheard(self, review: Review) -> None:
        if holds.without_commands(self.trust.words(review.comment)):
            self.trust.withhold(review.comment, "an approval asks for no change", part="the words of a review")

    def _from_review(self, review: Review, threads: list[Thread], head: str) -> Request | None:
        comment = review.comment
        insists = review.state == "changes_requested"
        said = self.trust.words(comment)
        unresolved = sum(not thread.resolved for thread in threads)
        # Only threads that were there by the time of the review can stand for it.
        own = [t for t in threads if any(abs(c.created_at - comment.created_at) < 86_400 for c in t.comments)]
        if insists and lifecycle.awaits_rereview(len(own), unresolved, review.commit != head):
            return None
        return self._request(comment, f"a review by {comment.author}", said, insists=insists)

    def _from_thread(self, thread: Thread, objectors: set[str]) -> Request | None:
        spoken = [(comment, holds.without_commands(self.trust.words(comment))) for comment in thread.comments]
        heard = [(comment, said) for comment, said in spoken if said]
        if not heard:
            return None
        last = heard[-1][0]
        place = f"{thread.path}:{thread.line}" if thread.line else thread.path
        text = "\n\n".join(f"{comment.author}: {said}" for comment, said in heard)
        return self._request(last, f"a comment by {last.author} on {place}", text, thread.id, last.author in objectors)

    def _request(
        self, comment: Comment, label: str, text: str, thread: str | None = None, insists: bool = False
    ) -> Request | None:
        name = fingerprint(comment)
        text = holds.without_commands(text)
        if name in self.handled or comment.created_at <= self.heard_until or not text or COMMAND.match(text):
            return None
        if len(text) > _LONGEST:
            self.trust.withhold(comment, f"only its last {_LONGEST:,} characters fit", part="the start of a comment")
        return Request(name, label, text[-_LONGEST:], thread, insists)


def _still_counts(review: Review, standing: dict[str, Review]) -> bool:
    last = standing.get(review.comment.author)
    overtaken = last and last.state == "approved" and last.comment.created_at >= review.comment.created_at
    return review.state != "approved" and not overtaken
