"""One step of a relay case: its `StepContext`, its side, its round, and what the issue's labels say."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec
from msgspec import Struct, field

from mendloop.cases.model import Blob
from mendloop.cases.stages import StageName
from mendloop.fix import prose
from mendloop.fix.step_context import StepContext
from mendloop.fix.trust import Trust
from mendloop.forges.model import Issue
from mendloop.forges.text import inert
from mendloop.git import push
from mendloop.kernel.effect import Content, Effect
from mendloop.kernel.errors import RefusedError
from mendloop.kernel.records import Records
from mendloop.relay import label_state, markers
from mendloop.relay.flow import FLOW, Role
from mendloop.relay.markers import Marker
from mendloop.relay.settings import Label
from mendloop.relay.side import Side


class Handover(Struct, kw_only=True):
    """What a round hands over: a comment, and perhaps a document for staging."""

    marker: Marker
    text: Blob
    path: str = ""
    document: Blob | None = None
    commit: str | None = None
    """The commit that we mean to push to staging."""
    builds: int = 0
    posted: bool = False


class Round(Struct, kw_only=True):
    """Our work in progress. Losing it costs at most that work: the issue's state and every counter are on the forge."""

    role: Role
    id: str = ""
    state: Label = "to_plan"
    since: float = 0
    errors: int = 0
    """Void rounds in a row before this one."""
    markers: int = 0
    progress: int = 0
    runner: str = ""
    """Tells this try from any other, ours or another runner's."""
    locked: bool = False
    resume: StageName = "starting"
    """The stage that follows taking the lock."""
    start: str | None = None
    """Where the branch that we push to stood when we began."""
    sha: str = ""
    """The reported commit."""
    handover: Handover | None = field(default=None, name="parcel")
    back: Label = "to_plan"
    """The label that an approval of the open gate restores."""
    asked: str | None = None
    """The gate whose question has been posted on the issue."""
    deployed: list[str] = []
    labels: list[str] = []
    updated_at: float = 0
    """With `labels`, this records the issue as we last saw it."""


ROUNDS = Records("relay_round", Round)


class RelayStep:
    def __init__(self, side: Side, step: StepContext) -> None:
        self.side = side
        self.step = step
        self.case = step.case
        self.settings = side.settings
        self.round = ROUNDS.get(step.store, self.case.id.lower()) or Round(role=side.role)
        self.case.options = step.put(side.options)
        step.forge = side.forge
        step.later(lambda: ROUNDS.put(step.store, self.case.id.lower(), self.round, self.case.goal))

    @cached_property
    def on_forge(self) -> label_state.LabelState:
        found = self.side.locate(self.case.number, self.trust)
        self.see(found.issue)
        return found

    @cached_property
    def trust(self) -> Trust:
        """The side's `Trust`, which adds a notice to the case for whatever it withholds."""
        return self.side.trust_for(self.step.notice)

    @property
    def handover(self) -> Handover:
        assert self.round.handover, f"there is nothing to hand over in stage {self.case.stage}"
        return self.round.handover

    def see(self, issue: Issue) -> None:
        self.round.labels = sorted(issue.labels)
        self.round.updated_at = issue.updated_at

    def label(self, label: Label) -> str:
        return f"`{self.side.names[label]}`"

    def enter(self, state: Label) -> None:
        """Take the issue's current round as ours, keeping any work in progress."""
        held = self.round
        found = self.on_forge
        held.role = self.side.role
        held.id = found.round
        held.state = state
        held.back = state
        held.since = found.set_at[state]
        held.errors = found.errors
        held.progress = found.progress
        held.markers = len(found.markers)
        held.runner = os.urandom(6).hex()

    def is_current(self) -> bool:
        """Whether our round is still the issue's, and nobody has ended it. If not, it is dropped."""
        found = self.on_forge
        held = self.round
        if found.issue.open and found.round == held.id and not (found.ending(held.id) or found.trouble):
            return True
        self.step.go("watching")
        return False

    # Handing over

    def pack(self, marker: Marker, text: str, path: str = "", document: str | None = None) -> None:
        """Decide what the round hands over, and scan the comment now: nothing is pushed that cannot be reported."""
        step = self.step
        self.draft("comment.md", f"{text}\n")
        self.round.handover = Handover(marker=marker, text=step.put(text), path=path)
        if document is not None:
            self.draft(path.rpartition("/")[2], document)
            self.round.handover.document = step.put(document)
        step.inspect(self.comment(marker, text))

    def void(self, reason: str) -> None:
        self.step.progress.say(f"the round is void: {reason}")
        self.case.attempt.turn = None
        marker = Marker("error", {"state": self.round.state, "count": str(self.round.errors + 1)})
        self.pack(marker, f"This round is void. {inert(prose.fit_to_store(reason, 1500))}")
        self.step.go("handing_over")

    def comment(self, marker: Marker, text: str) -> Effect:
        what = f"error {self.round.markers}" if marker.kind == "error" else marker.kind
        body = f"{markers.line(self.side.name, marker)}\n{text}"
        return self.step.forge.comment(self.case.number, label_state.purpose(self.round.id, what), body)

    def relabel(self, purpose: str, add: Collection[Label] = (), remove: Collection[Label] = ()) -> None:
        """Add and remove labels. Only those that this step has seen are removed, so one set since then is safe."""
        names = self.side.names
        shown = self.on_forge.shown
        added = [names[label] for label in add]
        removed = [names[label] for label in shown if label in remove]
        if added or removed:
            key = f"relay {purpose} {self.case.life}.{self.case.version} {self.on_forge.round}"
            self.step.send(self.step.forge.set_labels(self.case.number, key, added, removed))
            kept = {name for name in self.round.labels if name.casefold() not in map(str.casefold, removed)}
            self.round.labels = sorted(kept | set(added))

    def move(self, to: Label) -> None:
        self.relabel(f"to {to}", [to], self.on_forge.shown - {"pilot", to})
        self.round.locked = False
        self.step.progress.say(f"now {self.side.names[to]}")

    # Git

    @property
    def trailer(self) -> str:
        return f"{self._round_line}\nRelay-Runner: {self.round.runner}"

    def push(self, commit: str, branch: str, tip: str | None, public: Sequence[str]) -> bool:
        """Push a commit on top of a branch's `tip`. Return False if someone else moved the branch first."""
        step = self.step
        handover = self.handover
        if refusal := self.side.policy.refusal(step.mirror, f"refs/heads/{branch}", tip, commit):
            raise RefusedError(f"{refusal} Correct the [relay] settings.")
        effect = push.push(step.mirror, step.origin, commit, branch, public, FLOW[self.round.state].scopes[-1])
        words = [Content(handover.path, step.get(handover.document, str))] if handover.document else []
        try:
            step.send(msgspec.structs.replace(effect, content=[*effect.content, *words]))
        except RefusedError:
            if step.mirror.tip(step.origin, branch) in (tip, None):
                raise
            return False
        return True

    def is_beaten(self, tip: str) -> bool:
        """Whether another runner has pushed this round's work. Git takes one push at a time, so one runner wins."""
        since = f"^{self.round.start or self.case.base}"
        if not self.step.mirror.text("rev-list", "-1", "-F", f"--grep={self._round_line}", tip, since, "--"):
            return False
        self.round.locked = False
        self.step.go("watching")
        self.step.wait("retry", "another runner, which has pushed this round's work", self.settings.interval)
        return True

    def draft(self, name: str, text: str) -> None:
        folder = self.step.folder / f"round-{self.round.id}-{self.round.runner}"
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="replace"))

    @property
    def _round_line(self) -> str:
        return f"Relay-Round: {self.case.number}/{self.round.id}"
