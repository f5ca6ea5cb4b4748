"""Where an issue stands, as a pure function of what the forge shows. Nothing here comes from our database."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from mendloop.forges import marks
from mendloop.forges.model import Comment, Issue, LabelEvent
from mendloop.relay import flow, markers
from mendloop.relay.flow import FLOW
from mendloop.relay.markers import Marker
from mendloop.relay.settings import Label, RelaySettings


class Note(Struct, frozen=True):
    """A trusted comment that nobody else edited."""

    comment: Comment
    marker: Marker | None


class Trouble(Struct, frozen=True):
    question: str
    back: Label
    """The label with which the work would go on."""


class LabelState(Struct, kw_only=True):
    issue: Issue
    notes: list[Note]
    shown: set[Label]
    """Our labels on the issue, whoever set them."""
    set_at: dict[Label, float]
    """When each label that counts was set, oldest first."""
    state: Label | None = None
    round: str = ""
    """Names this one setting of the state's label. Every machine arrives at the same name."""
    goes_to: Label | None = None
    """Set if the round's hand-over is posted, and only the labels have yet to follow."""
    spent: set[Label] = set()
    """The labels that a hand-over left behind when it was cut short."""
    trouble: Trouble | None = None
    patience: float | None = None
    """Seconds until it is worth looking again unprompted: a label's event can show later than the label."""

    @property
    def markers(self) -> list[Marker]:
        return [note.marker for note in self.notes if note.marker]

    def since_plan(self, *outcomes: str) -> list[Marker]:
        """Return the markers with these outcomes, from the latest plan on."""
        start = max((index for index, marker in enumerate(self.markers) if marker.kind == "plan"), default=0)
        return [marker for marker in self.markers[start:] if marker.outcome in outcomes]

    @property
    def errors(self) -> int:
        return len(list(takewhile(lambda marker: marker.kind == "error", reversed(self.markers))))

    @property
    def progress(self) -> int:
        """The number of hand-overs so far."""
        return sum(marker.kind not in ("error", "escalate") for marker in self.markers)

    def ending(self, round_: str) -> Marker | None:
        """Return the marker with which a round ended, if it has."""
        for note in reversed(self.notes):
            if note.marker and marks.is_marked(note.comment.body, purpose(round_, note.marker.kind)):
                return note.marker
        return None


def purpose(round_: str, what: str) -> str:
    return f"relay {round_} {what}"


def locate(
    issue: Issue,
    events: Sequence[LabelEvent],
    comments: Sequence[Comment],
    settings: RelaySettings,
    may_label: Callable[[str, bool], bool],
    is_heard: Callable[[str], bool],
) -> LabelState:
    names = flow.names(settings)
    known = {name.casefold(): label for label, name in names.items()}
    shown = {known[name.casefold()] for name in issue.labels if name.casefold() in known}
    last: dict[Label, LabelEvent] = {}
    times: dict[Label, int] = {}
    for event in events:
        if (label := known.get(event.label.casefold())) and label in shown:
            last.pop(label, None)
            last[label] = event
            times[label] = times.get(label, 0) + event.added
    set_at = {label: event.at for label, event in last.items() if event.added and may_label(event.actor, event.bot)}
    heard = (c for c in comments if c.authentic and not c.minimised and is_heard(c.author))
    notes = [Note(comment, markers.parse(comment.body, settings)) for comment in heard]
    on_forge = LabelState(issue=issue, notes=notes, shown=shown, set_at=set_at)
    if not all(label in last and last[label].added for label in shown):
        on_forge.patience = 120
    rounds = {label: f"{label}-{times[label]}-{int(at)}" for label, at in set_at.items() if label in FLOW}
    if rounds and "pilot" in set_at:
        on_forge.state, on_forge.round = rounds.popitem()
        # The owner's own labels give way to any that is set later.
        over = {label for label, old in rounds.items() if on_forge.ending(old) or FLOW[label].worker == "owner"}
        on_forge.spent = over | {lock for label in over if (lock := FLOW[label].lock) and lock in shown}
        _judge(on_forge, on_forge.state, [label for label in rounds if label not in over], settings)
    return on_forge


def _judge(on_forge: LabelState, state: Label, rivals: list[Label], settings: RelaySettings) -> None:
    ending = on_forge.ending(on_forge.round)
    rejections = len(on_forge.since_plan("fail"))
    if ending and ending.outcome == "fail" and rejections >= settings.rejections:
        question = f"The work was rejected {rejections} times. Should the executor try the latest fix order?"
        on_forge.trouble = Trouble(question, "to_do")
    elif ending:
        on_forge.goes_to = FLOW[state].ends.get(ending.outcome, "decide")
    elif rivals and state != "decide":
        both = " and ".join(f"`{flow.names(settings)[label]}`" for label in (*rivals, state))
        on_forge.trouble = Trouble(f"The labels {both} contradict each other. Which one holds?", state)
    elif on_forge.errors >= settings.errors and FLOW[state].worker != "owner":
        question = f"{on_forge.errors} rounds in a row were void; the comments above say why. How should this go on?"
        on_forge.trouble = Trouble(question, state)
