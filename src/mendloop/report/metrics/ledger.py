"""The event log folded into books. It is kept in memory only, and a process reads each event once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from mendloop.kernel.errors import StoreError
from mendloop.kernel.store import Store
from mendloop.report.metrics.book import Book, Shelf
from mendloop.report.metrics.model import Output

_PAGE = 1000


class _Data(Struct, gc=False):
    """The fields that count, of any kind of event."""

    stage: str = ""
    status: str = ""
    state: str = ""
    verdict: str = ""
    head: str = ""
    about: str = ""
    cause: str = ""
    reviewer: str = ""
    hit: str = ""
    decision: str = ""
    url: str | None = None
    cost: float | None = None
    retrieved: int = 0
    stale: int = 0
    issue_closed: bool | None = None


class Story(Struct, gc=False):
    """What must be remembered of a subject to make sense of its next event."""

    subject: str
    book: Book
    selected_at: float | None = None
    """None unless it is a case."""
    pull: Output | None = None
    adopted: bool = False
    reviewed: bool = False
    proven_head: str | None = None
    first_head: str | None = None
    """What the pull request was opened with, until its checks have spoken."""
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


def _opened(story: Story, at: float, _: _Data) -> None:
    if story.selected_at is None:
        story.selected_at = at
        story.book.moments["selected"].append(at)
        story.book.moments["own_case"].append(at)


def _turn(story: Story, at: float, data: _Data) -> None:
    book = story.book
    if data.status == "done":
        _went_on(story, at)
    else:
        story.interrupted = True
    book.moments["turns"].append(at)
    if data.cost is not None and data.cost >= 0:
        story.priced = True
        book.moments["priced_turn"].append(at)
        book.amounts["cost"] += at, data.cost


def _proof(story: Story, at: float, data: _Data) -> None:
    story.proven_head = data.head
    _went_on(story, at)
    if data.verdict != "environment":
        story.book.moments["proofs"].append(at)
        story.book.moments[f"proofs_{data.verdict}"].append(at)


def _pull(story: Story, at: float, data: _Data) -> None:
    book, earlier = story.book, story.pull
    _went_on(story, at)
    if earlier and earlier.url == data.url:
        return
    story.pull, story.adopted = Output(str(data.url), story.subject, at), not data.verdict
    story.first_head, story.asked, story.reviewed = None if story.adopted else story.proven_head, (), False
    book.outputs.append(story.pull)
    book.moments["pulls"].append(at)
    if data.verdict == "proven":
        book.moments["pulls_proven"].append(at)
    if story.selected_at is not None and not earlier:
        book.amounts["reached_pull"] += story.selected_at, at
        if not story.adopted:
            book.amounts["seconds_to_pull"] += at, at - story.selected_at


def _ci(story: Story, at: float, data: _Data) -> None:
    _went_on(story, at)
    if story.pull and data.head == story.first_head:
        story.first_head, opened_at = None, story.pull.opened_at
        story.book.amounts["reached_first_ci"] += opened_at, at
        if data.state == "passed":
            story.book.amounts["reached_first_ci_passed"] += opened_at, at


def _first_review(story: Story, at: float, _: _Data) -> None:
    if story.pull and not (story.adopted or story.reviewed):
        story.reviewed = True
        story.book.amounts["seconds_to_review"] += at, at - story.pull.opened_at


def _finished(story: Story, at: float, data: _Data) -> None:
    book, stage, pull = story.book, data.stage, story.pull
    moments, by_itself = book.moments, stage != "cancelled"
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
        book.amounts["seconds_to_end"] += at, at - story.selected_at
    if pull and stage == "merged":
        _merged(story, pull, at, data)


def _merged(story: Story, pull: Output, at: float, data: _Data) -> None:
    book = story.book
    book.amounts["reached_merge"] += pull.opened_at, at
    if not story.adopted:
        book.amounts["seconds_to_merge"] += at, at - pull.opened_at
    if story.priced:
        book.moments["merged_priced"].append(at)
    story.issue_left_open = not data.issue_closed
    if data.issue_closed is not None:
        book.moments["issue_seen"].append(at)
    if data.issue_closed:
        book.moments["issues_closed"].append(at)


def _interrupted(story: Story, _at: float, _: _Data) -> None:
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


def _gate_closed(story: Story, at: float, data: _Data) -> None:
    if data.about in ("errors", "agent"):
        story.interrupted = True
        _needed_help(story, at)
    story.answered = data.status == "answered"
    if data.status != "void":
        _intervene(story, at, "answer" if story.answered else "approval")


def _repair(story: Story, at: float, data: _Data) -> None:
    if data.cause == "feedback" and not story.answered:  # An answer starts a repair too, and has been counted.
        _intervene(story, at, "correction")
    _went_on(story, at)


def _intervene(story: Story, at: float, kind: str) -> None:
    story.book.moments["interventions"].append(at)
    story.book.moments[f"interventions_{kind}"].append(at)


def _asked(story: Story, at: float, data: _Data) -> None:
    if story.pull and not story.asked:
        story.book.amounts["reached_reviewer"] += story.pull.opened_at, at
    story.asked += ((data.reviewer.lower(), at),)
    story.book.moments["reviewers_asked"].append(at)


def _reviewed(story: Story, at: float, data: _Data) -> None:
    if (asked_at := dict(story.asked).get(data.reviewer.lower())) is not None:
        story.book.amounts["reached_review"] += asked_at, at


def _recalled(story: Story, at: float, data: _Data) -> None:
    if data.status == "completed":
        story.book.moments["recall"].append(at)
    if data.retrieved:
        story.book.amounts["retrievals"] += at, data.retrieved
        story.book.amounts["stale"] += at, data.stale


def _influenced(story: Story, at: float, data: _Data) -> None:
    if story.first(f"hit {data.hit}"):
        story.book.moments["influence"].append(at)
    if data.decision == "patch":
        story.book.moments["patch_influence"].append(at)


_Reader = Callable[[Story, float, _Data], None]


def _counted(name: str) -> _Reader:
    return lambda story, at, _: story.book.moments[name].append(at)


READERS: dict[str, _Reader] = {
    "opened": _opened,
    "turn": _turn,
    "proof": _proof,
    "pull_opened": _pull,
    "pull_adopted": _pull,
    "ci": _ci,
    "first_review": _first_review,
    "finished": _finished,
    "error": _interrupted,
    "recovered": _interrupted,
    "gate_closed": _gate_closed,
    "repair": _repair,
    "commits_taken_in": lambda story, at, _: _intervene(story, at, "commits"),
    "paused": lambda story, at, _: _intervene(story, at, "pause"),
    "reviewer_asked": _asked,
    "reviewer_reviewed": _reviewed,
    "memory_recalled": _recalled,
    "memory_influenced": _influenced,
    **{kind: _counted(kind) for kind in ("leak_blocked", "gap_found", "gap_fixed", "gap_verified")},
}


class Ledger:
    def __init__(self) -> None:
        self.shelf = Shelf()
        self.stories: dict[str, Story] = {}
        """By subject, in lower case."""
        self.read_to = 0

    def catch_up(self, store: Store) -> None:
        """Writers take turns on both databases, so an event never appears behind one that has been read."""
        last = store.value("SELECT MAX(id) FROM events") or 0
        if last == self.read_to:
            return
        # `kind || ''` keeps the index out of it: one pass in order is quicker than a look-up for each row.
        sql = f"""SELECT goal, subject, kind, at, data FROM events
                  WHERE id > ? AND id <= ? AND kind || '' IN ('{"', '".join(READERS)}') ORDER BY id"""
        decode = msgspec.json.Decoder(list[_Data]).decode
        for start in range(self.read_to, last, _PAGE):
            rows = store.rows(sql, start, min(start + _PAGE, last))
            facts = decode(f"[{','.join([row[-1] for row in rows])}]")
            for (goal, subject, kind, at, _), data in zip(rows, facts, strict=True):
                story = self.stories.get(subject)
                if story is None or story.book.goal != goal:
                    story = self._story(goal, subject)
                READERS[kind](story, at, data)
        self.read_to = last
        for book in self.shelf.values():
            book.sort()

    def _story(self, goal: str, subject: str) -> Story:
        book = self.shelf.book(goal, subject)
        story = self.stories.setdefault(subject.lower(), Story(subject, book))
        story.book = book
        return story


_LEDGERS: WeakKeyDictionary[Store, Ledger] = WeakKeyDictionary()
_LOCK = threading.RLock()


@contextmanager
def reading(store: Store) -> Iterator[Ledger]:
    """The ledger, up to date and this thread's alone."""
    with _LOCK:
        ledger = _LEDGERS.pop(store, None) or Ledger()  # One that fails half-way is not kept.
        try:
            ledger.catch_up(store)
        except msgspec.DecodeError as error:
            raise StoreError(f"An event in the database is damaged ({error}); restore it from a backup.") from None
        _LEDGERS[store] = ledger
        yield ledger
