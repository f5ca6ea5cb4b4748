"""One case, for a person or a program."""

import shlex
import time
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from mendloop.cases.gate_kinds import GATE_KINDS, GateKind
from mendloop.cases.model import Acceptance, Case, Text
from mendloop.fix.step_context import StepContext
from mendloop.git import push
from mendloop.kernel import door, events, gates, quota, secrets, words
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.proof.model import Proof
from mendloop.report.proof import proof_lines

T = TypeVar("T")

_LONGEST_DIFF = 200_000


class GateView(Struct, frozen=True):
    id: str
    question: str
    kind: str
    scopes: tuple[str, ...]
    approvable: bool

    @property
    def rules(self) -> GateKind:
        return GATE_KINDS[self.kind]

    @property
    def can_widen(self) -> bool:
        """Whether its grant can be given for the whole repository instead of this case."""
        return bool(self.scopes) and not self.rules.grants_for_goal


class CaseView(Struct, kw_only=True):
    case: str
    title: str
    route: str | None
    stage: str
    awaits: str
    detail: str
    paused: bool
    branch: str | None
    commit: str | None
    pull_request: str | None
    gate: GateView | None
    proof: Proof | None
    report: Acceptance | None
    cost: quota.Spent
    notices: list[str]
    supplied: bool
    """A caller does the work, and all of this rests on its word."""
    text: Text | None = None
    """The pull request or comment that is not on a forge yet."""
    diff: str | None = None
    timeline: list[events.Event] | None = None
    next: str


def view(store: Store, case: Case, *, full: bool = False) -> CaseView:
    """Build a case's view. It has all that a person needs to decide; `full` always adds the timeline and the diff."""
    gate = gates.get(store, case.gate) if case.gate else None
    gate = gate if gate and gate.status == "open" else None
    shown = CaseView(
        case=case.id,
        title=case.title,
        route=case.route,
        stage=case.stage,
        awaits=case.awaits,
        detail=case.detail,
        paused=case.paused,
        branch=case.branch if case.attempt.head else None,
        commit=case.attempt.head,
        pull_request=case.pull.url if case.pull else None,
        gate=GateView(gate.id, gate.question, gate.kind, gate.scopes, gate.approvable) if gate else None,
        proof=case.attempt.proof,
        report=case.report,
        cost=quota.spent(store, case.id),
        notices=case.notices,
        supplied=case.driver == "caller",
        timeline=events.about(store, case.id) if full else None,
        next="mendloop status" if full and case.finished else next_command(case, gate),
    )
    if gate and gate.kind == "leak":
        return shown  # Both the diff and the text might repeat the secret.
    step = StepContext(store, case, Progress())
    if case.attempt.text and ((gate and gate.kind == "publish") or case.repo is None):
        shown.text = _kept(lambda: step.get(str(case.attempt.text), Text))
    if case.attempt.head and (full or (gate and gate.kind == "publish")):
        shown.diff = _kept(lambda: _diff(step))
    return shown


def next_command(case: Case, gate: gates.Gate | None) -> str:
    if gate:
        return gate.command
    if case.paused:
        return f"mendloop resume {shlex.quote(case.id)}"
    if case.finished:
        return f"mendloop show {shlex.quote(case.id)}"
    if case.driver == "caller":
        return _for_caller(case)
    return "mendloop relay status" if case.driver == "relay" else "mendloop run"


def _for_caller(case: Case) -> str:
    if case.pull:
        return words.command("issue-fix", "pr-lifecycle", "--url", case.pull.url, "--fetch-metadata")
    return words.command("step", "start", case.url) if case.url else words.command("status")


def as_text(shown: CaseView) -> str:
    lines = [f"{shown.case}  {shown.title}"]
    if shown.timeline:
        lines += ["", *(_event(event) for event in shown.timeline if not event.is_bookkeeping)]
    if shown.diff:
        lines += ["", shown.diff.rstrip()]
    if shown.text:
        lines += ["", *([f"# {shown.text.title}", ""] if shown.text.title else []), shown.text.body]
    lines.append("")
    if shown.proof:
        lines += proof_lines(shown.proof)
    if shown.cost.turns:
        lines.append(f"Cost: {_cost(shown.cost)}")
    if shown.pull_request:
        lines.append(f"Pull request: {shown.pull_request}")
    if shown.supplied:
        lines.append("Note: A caller does this work and has reported on it. That is no proof.")
    lines += [f"Note: {notice}" for notice in shown.notices]
    if report := shown.report:
        lines += [*report.evidence, *(f"Risk: {risk}" for risk in report.risks), f"Next step: {report.next_step}"]
    return "\n".join([*lines, _state(shown), f"Next: {shown.next}"])


def _state(shown: CaseView) -> str:
    if shown.gate:
        wider = " (Add --for repo to grant it for the whole repository.)" if shown.gate.can_widen else ""
        return f"Gate {shown.gate.id}: {shown.gate.question}{wider}"
    if shown.awaits == "nothing":
        return f"{shown.stage.capitalize()}: {shown.detail}"
    waiting = f", waiting for {shown.detail}" if shown.awaits in ("forge", "turn", "caller") else f". {shown.detail}"
    return f"Stage: {shown.stage}{' (paused)' if shown.paused else ''}{waiting}".rstrip()


def _event(event: events.Event) -> str:
    facts = (
        f"{key}={str(value)[:7] if key in ('head', 'base') else value}" for key, value in event.data.items() if value
    )
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(event.at))}  {event.kind} {' '.join(facts)}".rstrip()


def _cost(spent: quota.Spent) -> str:
    tokens = "" if spent.tokens is None else f", {spent.tokens:,} tokens"
    money = "" if spent.cost is None else f", ${spent.cost:.2f}"
    return f"{spent.turns} turn{'s' if spent.turns > 1 else ''}, {spent.seconds:.0f} s{tokens}{money}"


def _diff(step: StepContext) -> str:
    mirror = step.mirror
    public = step.public
    unpublished = push.Leaving(mirror, step.head, public) if step.case.attempt.bundles else ()
    if found := door.findings(step.store, unpublished, push.holder(mirror, *public)):
        return f"[The diff is not shown, since the scan found {found[0]}.]"
    diff = secrets.redact(mirror.diff(step.case.base, step.head))
    return diff if len(diff) <= _LONGEST_DIFF else f"{diff[:_LONGEST_DIFF]}\n[The diff is cut short here.]"


def _kept(read: Callable[[], T]) -> T | None:
    """Call `read`, or return None if it fails: drafts and commits expire after a case has ended."""
    try:
        return read()
    except MendloopError:
        return None
