"""What each kind of event adds to the metrics' series."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, json

from mendloop.cases import events
from mendloop.kernel.events import kind_of
from mendloop.kernel.gates import GateClosed
from mendloop.memory.events import MemoryInfluenced, MemoryRecalled
from mendloop.report.metrics.book import Book
from mendloop.report.metrics.model import Output
from mendloop.reviewers.events import ReviewerAsked, ReviewerReviewed


class Story(Struct, array_like=True, gc=False):
    """What must be remembered of a subject to make sense of its next event."""

    subject: str
    book: Book
    selected_at: float | None = None
    """When the case was opened. None if the subject is not a case."""
    pull: Output | None = None
    adopted: bool = False
    reviewed: bool = False
    proven_head: str | None = None
    first_head: str | None = None
    """The commit that the pull request was opened with, until its checks have ended."""
    interrupted: bool = False
    answered: bool = False
    priced: bool = False
    issue_left_open: bool = False
    asked: tuple[tuple[str, float], ...] = ()
    counted: tuple[str, ...] = ()

    def first(self, what: str) -> bool:
        if what in self.counted:
            return False
        self.counted += (what,)
        return True


def _opened(story: Story, at: float, _: events.Opened) -> None:
    if story.selected_at is None:
        story.selected_at = at
        story.book.moments["selected"].append(at)
        story.book.moments["own_case"].append(at)


def _turn(story: Story, at: float, data: events.TurnEnded) -> None:
    book = story.book
    if data.status == "done":
        _went_on(story, at)
    else:
        story.interrupted = True
    book.moments["turns"].append(at)
    if data.cost is not None and data.cost >= 0:
        story.priced = True
        book.moments["priced_turn"].append(at)
        book.amounts["cost"].fromlist([at, data.cost])


def _proof(story: Story, at: float, data: events.Judged) -> None:
    story.proven_head = data.head
    _went_on(story, at)
    if data.verdict != "environment":
        story.book.moments["proofs"].append(at)
        story.book.moments[f"proofs_{data.verdict}"].append(at)


def _pull(story: Story, at: float, data: events.PullOpened | events.PullAdopted) -> None:
    book = story.book
    earlier = story.pull
    _went_on(story, at)
    if earlier and earlier.url == data.url:
        return
    story.pull = Output(str(data.url), story.subject, at)
    story.adopted = isinstance(data, events.PullAdopted)
    story.first_head = None if story.adopted else story.proven_head
    story.asked = ()
    story.reviewed = False
    book.outputs.append(story.pull)
    book.moments["pulls"].append(at)
    if isinstance(data, events.PullOpened) and data.verdict == "proven":
        book.moments["pulls_proven"].append(at)
    if story.selected_at is not None and not earlier:
        book.amounts["reached_pull"].fromlist([story.selected_at, at])
        if not story.adopted:
            book.amounts["seconds_to_pull"].fromlist([at, at - story.selected_at])


def _ci(story: Story, at: float, data: events.ChecksEnded) -> None:
    _went_on(story, at)
    if story.pull and data.head == story.first_head:
        story.first_head = None
        opened_at = story.pull.opened_at
        story.book.amounts["reached_first_ci"].fromlist([opened_at, at])
        if data.state == "passed":
            story.book.amounts["reached_first_ci_passed"].fromlist([opened_at, at])


def _first_review(story: Story, at: float, _: events.FirstReview) -> None:
    if story.pull and not (story.adopted or story.reviewed):
        story.reviewed = True
        story.book.amounts["seconds_to_review"].fromlist([at, at - story.pull.opened_at])


def _finished(story: Story, at: float, data: events.Finished) -> None:
    book = story.book
    stage = data.stage
    pull = story.pull
    moments = book.moments
    by_itself = stage != "cancelled"
    if by_itself:
        _went_on(story, at)
    else:
        _needed_help(story, at)
        _intervene(story, at, "cancellation")
    if pull and stage in ("merged", "closed"):
        if pull.state == stage:
            return
        pull.state = stage
        moments[stage].append(at)
        moments["pulls_ended"].append(at)
        if not story.adopted:
            moments["pulls_fully_recorded"].append(at)
    elif not story.first(stage):  # An issue that is turned away again and again ends once.
        return
    elif stage in ("commented", "triaged"):
        moments[stage].append(at)
    moments["ended"].append(at)
    moments["ended_watched"].append(at)
    if by_itself and story.selected_at is not None:
        book.amounts["seconds_to_end"].fromlist([at, at - story.selected_at])
    if pull and stage == "merged":
        _merged(story, pull, at, data)


def _merged(story: Story, pull: Output, at: float, data: events.Finished) -> None:
    book = story.book
    book.amounts["reached_merge"].fromlist([pull.opened_at, at])
    if not story.adopted:
        book.amounts["seconds_to_merge"].fromlist([at, at - pull.opened_at])
    if story.priced:
        book.moments["merged_priced"].append(at)
    story.issue_left_open = not data.issue_closed
    if data.issue_closed is not None:
        book.moments["issue_seen"].append(at)
    if data.issue_closed:
        book.moments["issues_closed"].append(at)


def _interrupted(story: Story, _at: float, _: object) -> None:
    story.interrupted = True


def _went_on(story: Story, at: float) -> None:
    story.answered = False
    if story.interrupted:
        story.interrupted = False
        story.book.moments["interruptions"].append(at)
        story.book.moments["recoveries"].append(at)


def _needed_help(story: Story, at: float) -> None:
    if story.interrupted:
        story.interrupted = False
        story.book.moments["interruptions"].append(at)


def _gate_closed(story: Story, at: float, data: GateClosed) -> None:
    if data.about in ("errors", "agent"):
        story.interrupted = True
        _needed_help(story, at)
    story.answered = data.status == "answered"
    if data.status != "void":
        _intervene(story, at, "answer" if story.answered else "approval")


def _repair(story: Story, at: float, data: events.RepairBegun) -> None:
    if data.cause == "feedback" and not story.answered:  # An answer starts a repair too, and has been counted.
        _intervene(story, at, "correction")
    _went_on(story, at)


def _intervene(story: Story, at: float, kind: str) -> None:
    story.book.moments["interventions"].append(at)
    story.book.moments[f"interventions_{kind}"].append(at)


def _asked(story: Story, at: float, data: ReviewerAsked) -> None:
    if story.pull and not story.asked:
        story.book.amounts["reached_reviewer"].fromlist([story.pull.opened_at, at])
    story.asked += ((data.reviewer.lower(), at),)
    story.book.moments["reviewers_asked"].append(at)


def _reviewed(story: Story, at: float, data: ReviewerReviewed) -> None:
    if (asked_at := dict(story.asked).get(data.reviewer.lower())) is not None:
        story.book.amounts["reached_review"].fromlist([asked_at, at])


def _recalled(story: Story, at: float, data: MemoryRecalled) -> None:
    if data.status == "completed":
        story.book.moments["recall"].append(at)
    if data.retrieved:
        story.book.amounts["retrievals"].fromlist([at, data.retrieved])
        story.book.amounts["stale"].fromlist([at, data.stale])


def _influenced(story: Story, at: float, data: MemoryInfluenced) -> None:
    if story.first(f"hit {data.hit}"):
        story.book.moments["influence"].append(at)
    if data.decision == "patch":
        story.book.moments["patch_influence"].append(at)


def _handed_over(story: Story, at: float, data: events.HandedOver) -> None:
    story.book.moments["relay_round"].append(at)
    story.book.moments[f"relay_{data.outcome}"].append(at)


_Reader = Callable[[Story, float, Any], None]


def _counted(name: str) -> _Reader:
    return lambda story, at, _: story.book.moments[name].append(at)


_BY_SHAPE: dict[type[Struct], _Reader] = {
    events.Opened: _opened,
    events.TurnEnded: _turn,
    events.Judged: _proof,
    events.PullOpened: _pull,
    events.PullAdopted: _pull,
    events.ChecksEnded: _ci,
    events.FirstReview: _first_review,
    events.Finished: _finished,
    events.Failed: _interrupted,
    events.Recovered: _interrupted,
    events.RepairBegun: _repair,
    events.CommitsTakenIn: lambda story, at, _: _intervene(story, at, "commits"),
    events.Paused: lambda story, at, _: _intervene(story, at, "pause"),
    events.HandedOver: _handed_over,
    GateClosed: _gate_closed,
    ReviewerAsked: _asked,
    ReviewerReviewed: _reviewed,
    MemoryRecalled: _recalled,
    MemoryInfluenced: _influenced,
}

READERS: dict[str, tuple[Callable[[str], object], _Reader]] = {
    **{kind_of(shape): (json.Decoder(shape).decode, reader) for shape, reader in _BY_SHAPE.items()},
    **{kind: (json.decode, _counted(kind)) for kind in ("leak_blocked", "gap_found", "gap_fixed", "gap_verified")},
}
"""For each kind of event that counts: how to decode its data, and what it adds."""
