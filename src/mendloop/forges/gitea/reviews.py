"""Gitea's reviews, and the threads that their inline comments add up to."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from mendloop.forges import marks, model, wire
from mendloop.forges.rest import same

_STATES: dict[str, Literal["approved", "changes_requested", "commented"]] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
    "COMMENT": "commented",
}


class Review(Struct):
    """An entry in Gitea's list of reviews. It can also be a draft, or a request for a review."""

    id: int
    state: str
    user: wire.User | None
    body: str
    commit_id: str
    official: bool
    dismissed: bool
    comments_count: int
    submitted_at: datetime
    html_url: str = ""

    @property
    def submitted(self) -> bool:
        return self.state in _STATES

    def model(self, page: str) -> model.Review:
        at = self.submitted_at.timestamp()
        url = f"{page}#{self.html_url.partition('#')[2]}".rstrip("#")
        # An edit on the page does not reach this copy of the text, so it is always its author's.
        comment = model.Comment(
            id=f"review-{self.id}", author=wire.login(self.user), body=self.body, url=url, created_at=at, updated_at=at
        )
        counts = self.official or self.state != "APPROVED"  # anyone at all may approve
        state = _STATES[self.state] if counts and not self.dismissed else "commented"
        return model.Review(comment=comment, state=state, commit=self.commit_id)


class Inline(wire.Comment, kw_only=True):
    pull_request_review_id: int
    path: str
    position: int
    original_position: int
    resolver: wire.User | None = None

    @property
    def line(self) -> int:
        """The comment's line number, negative on the old side of the diff."""
        return self.position or -self.original_position


def awaited(requested: Iterable[str], reviews: Sequence[Review]) -> tuple[str, ...]:
    """Return the requested reviewers who have not reviewed since they were last asked. Gitea lists the others too."""
    answered = {wire.login(review.user): review.submitted for review in reviews if review.state != "PENDING"}
    return tuple(name for name in requested if not answered.get(name))


def group(inline: Sequence[Inline], comments: Sequence[model.Comment], me: str) -> list[model.Thread]:
    """Group inline comments into one thread for each line. `comments` are the same ones in our form, in order."""
    lines: dict[tuple[str, int], list[tuple[Inline, model.Comment]]] = {}
    for raw, comment in zip(inline, comments, strict=True):
        lines.setdefault((raw.path, raw.line), []).append((raw, comment))
    found = []
    for (path, line), pairs in lines.items():
        # People resolve each review's part of a line on its own, and a reply of ours is one more part.
        settled = {raw.pull_request_review_id for raw, _ in pairs if raw.resolver}
        theirs = (raw for raw, comment in pairs if not (same(comment.author, me) and marks.is_marked(comment.body)))
        raised = {raw.pull_request_review_id for raw in theirs}
        found.append(
            model.Thread(
                id=f"{pairs[0][0].id}:{line}",
                path=path,
                line=line if line > 0 else None,
                resolved=bool(settled) and raised <= settled,
                comments=tuple(comment for _, comment in pairs),
            )
        )
    return found


def reply_review(thread: model.Thread, body: str) -> dict[str, object]:
    """Build the review that replies to a thread. The API has no replies, but a comment on the same line joins it."""
    line = int(thread.id.partition(":")[2])
    side = "new_position" if line > 0 else "old_position"
    return {"event": "COMMENT", "comments": [{"path": thread.path, side: abs(line), "body": body}]}
