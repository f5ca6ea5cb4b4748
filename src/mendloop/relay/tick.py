"""One tick of a side: list the pilot issues, and advance each case that has something to do."""

from typing import Final

from mendloop.agents.base import Role
from mendloop.cases import store as cases
from mendloop.cases.model import Case, Task
from mendloop.fix import availability, decisions, open_case, steps
from mendloop.fix.advance import advance
from mendloop.forges.model import Issue
from mendloop.kernel import gates, grants, locks, pause
from mendloop.kernel.errors import (
    DamagedRecordError,
    InterruptedWorkError,
    MendloopError,
    StaleError,
    StoreError,
    UsageError,
)
from mendloop.kernel.progress import Progress
from mendloop.relay import deciding, nightly, stages, watching
from mendloop.relay.flow import SPEAKING
from mendloop.relay.listing import Listing
from mendloop.relay.side import Side
from mendloop.relay.step import ROUNDS, RelayStep, Round

DRIVER: Final = "relay"
_MOST_GATE_STEPS = 8


def open_cases(side: Side) -> list[Case]:
    where = "driver = ? AND goal = ? AND awaits <> 'nothing' ORDER BY created_at"
    # A damaged one is reported when its issue calls for it.
    return cases.select(side.store, where, DRIVER, side.goal, on_damage=lambda error: None)


class Tick:
    def __init__(self, side: Side, progress: Progress, *, eager: bool = True) -> None:
        """Prepare a tick. `eager` cuts our own back-offs short."""
        self._side = side
        self._store = side.store
        self._progress = progress
        self._eager = eager
        self.advanced: list[Case] = []
        self.failures: list[str] = []
        self.pilots: int | None = None
        """How many open issues carry the pilot label. None while paused."""
        self._whole = True

    def run(self) -> "Tick":
        """Advance each case that has work. For a host, stop at the first turn."""
        side = self._side
        listing = None if pause.reason(self._store) else self._list()
        if listing is None:
            return self
        self.pilots = len(listing.open)
        known = {case.number: case for case in open_cases(side)}
        wanted = [number for number, issue in sorted(listing.issues.items()) if side.has_work(issue)]
        for number in dict.fromkeys([*known, *wanted]):
            case = self._attend(known.get(number), listing.issues.get(number), number in listing.open)
            if side.host and case and case.awaits == "turn":
                return self
        if self._whole:
            listing.done()
        try:
            nightly.review(side, self._progress)
        except (MendloopError, OSError) as error:
            self._fail("the nightly review", error)
        return self

    def _list(self) -> Listing | None:
        """List the pilot issues, or return None while the goal is paused."""
        side = self._side
        store = self._store
        availability.recheck(store, [side.repo.server])
        try:
            return None if pause.reason(store, side.goal) else Listing(side)
        except MendloopError as error:
            availability.is_outage(store, side.repo, error)
            raise

    def _attend(self, case: Case | None, issue: Issue | None, listed: bool) -> Case | None:
        self._progress.check()
        name = case.id if case else f"{self._side.prefix}#{issue.number if issue else ''}"
        try:
            case = case or (self._open(name, issue) if issue else None)
            if case and not case.paused:
                grants.give(self._store, case.id, self._side.allow)
                return self._advance(case, issue, listed)
        except (locks.BusyError, StaleError, InterruptedWorkError):
            self._whole = False
        except (MendloopError, OSError) as error:
            self._fail(name, error)
        return None

    def _fail(self, name: str, error: Exception) -> None:
        if isinstance(error, StoreError) and not isinstance(error, DamagedRecordError):
            raise error
        self._whole = False
        self.failures.append(f"{name}: {error}")

    def _open(self, name: str, issue: Issue) -> Case | None:
        side = self._side
        old = cases.find(self._store, name)
        ours = old if old and old.driver != "caller" else None
        if ours and ours.driver != DRIVER and not ours.finished:
            raise UsageError("`mendloop fix` has it already; cancel that case to leave the issue to the relay.")
        if ours and not (ours.finished and self._is_wanted_again(ours, issue)):
            return None
        # Its text is taken in once we know whose it is.
        blank = Issue(number=issue.number, title=f"Issue {issue.number}", body="", open=True, author="", url="")
        step = open_case.from_label(self._store, side.repo, blank, side.options, edited=False, by=DRIVER)
        case = step.case
        case.driver = DRIVER
        case.stage = "watching"
        case.task = Task(kind="fix", start="", parents=[])
        case.version = old.version if old else 0  # Another process may have opened it since.
        step.later(lambda: ROUNDS.put(self._store, name.lower(), Round(role=side.role), case.goal))
        return step.commit()

    def _is_wanted_again(self, old: Case, issue: Issue) -> bool:
        """Whether a finished case should be opened again. A cancelled one stays so until a label is set anew."""
        held = ROUNDS.get(self._store, old.id.lower()) or Round(role=self._side.role)
        if old.stage != "cancelled" or old.driver != DRIVER:
            return True
        if held.updated_at == issue.updated_at and held.labels == sorted(issue.labels):
            return False
        on_forge = self._side.locate(issue.number)
        pilot_is_back = self._side.names["pilot"].casefold() not in map(str.casefold, held.labels)
        if pilot_is_back or on_forge.round != held.id:
            return True
        held.labels = sorted(issue.labels)
        held.updated_at = issue.updated_at
        ROUNDS.put(self._store, old.id.lower(), held, old.goal)
        return False

    def _advance(self, case: Case, issue: Issue | None, listed: bool) -> Case:
        side = self._side
        held = ROUNDS.get(self._store, case.id.lower()) or Round(role=self._side.role)
        resting = case.stage == "watching" and not (case.gate or held.locked or held.handover)
        if not resting and (held.role != side.role or (case.held_by_host and case.attempt.turn and not side.host)):
            return case
        calls = issue is not None and side.has_work(issue)
        relabelled = issue is not None and sorted(issue.labels) != held.labels
        if issue and resting and relabelled and not calls:
            return self._act(case, lambda relay: _note_labels(relay, issue))
        touched = issue is not None and calls and (issue.updated_at != held.updated_at or held.role != side.role)
        if not listed or relabelled or (touched and resting):
            if not (case.gate or case.stage == "watching"):
                case = self._act(case, _recheck)
            elif case.awaits != "step":
                cases.wake(self._store, case)
        if self._is_due(case, held):
            self.advanced.append(case := drive(side, case, self._progress))
        return case

    def _act(self, case: Case, stage: stages.Stage) -> Case:
        return act(self._side, case, self._progress, stage)

    def _is_due(self, case: Case, held: Round) -> bool:
        if case.awaits in ("step", "turn") or (case.wake_at is not None and not case.seconds_left):
            return True
        if case.gate:
            untold = held.asked != case.gate and not grants.missing(self._store, case.goal, case.id, SPEAKING)
            return untold or decisions.is_granted(self._store, gates.get(self._store, case.gate))
        return self._eager and case.awaits == "retry"


def drive(side: Side, case: Case, progress: Progress) -> Case:
    """Advance a case until it has to wait. Its gates are handled here, since a label answers them."""
    roles: tuple[Role, ...] = ("plan", "fix", "review") if side.host else ()
    table = stages.table(side)
    for _ in range(_MOST_GATE_STEPS):
        if case.gate:
            case = act(side, case, progress, deciding.attend)
            if case.awaits != "step":
                break
        else:
            case = advance(side.store, case.id, progress, stages=table, for_host=roles, may_take=_has_no_gate)
            if not case.gate:
                break
    return case


def act(side: Side, case: Case, progress: Progress, stage: stages.Stage) -> Case:
    with locks.alone(side.store, case.id):
        return steps.attempt(side.store, cases.load(side.store, case.id), progress, stages.bind(side, stage))


def _has_no_gate(case: Case) -> bool:
    return not case.gate


def _note_labels(relay: RelayStep, issue: Issue) -> None:
    relay.see(issue)
    watching.rest(relay)


def _recheck(relay: RelayStep) -> None:
    relay.is_current()
