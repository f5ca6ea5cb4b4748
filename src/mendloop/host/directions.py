"""What a host agent is told to do next, in a fix and in the relay alike."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from mendloop.cases.model import Case, PendingTurn
from mendloop.fix import turns
from mendloop.fix.step_context import StepContext
from mendloop.kernel import gates, locks, words
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

_HOW_TO_SUBMIT = """
## How to hand this back

Work only in {tree}. This runs the tests that you have changed there, on your code; `--all` runs them all:

    {testing}

When you are done, run:

    {command}

It takes the parts of your answer as flags; see its `--help`.
"""


class OpenGate(Struct, frozen=True):
    id: str
    question: str


class Verdict(Struct, frozen=True):
    verdict: str
    fail_to_pass: list[str]


class Directions(Struct, kw_only=True):
    """Where a case stands, and the one command to run next."""

    case: str | None = None
    route: str | None = None
    stage: str | None = None
    branch: str | None = None
    pull_request: str | None = None
    gate: OpenGate | None = None
    proof: Verdict | None = None
    turn: int | None = None
    tree: str | None = None
    brief: str | None = None
    do: str
    next: str


def of_case(
    store: Store, case: Case, progress: Progress, look_again: str, hand_back: Callable[[PendingTurn], str]
) -> Directions:
    """Give the directions for a case. `look_again` is the command if no turn is due; `hand_back` gives a turn's."""
    proof = case.attempt.proof
    turn = case.attempt.turn
    found = Directions(
        case=case.id,
        route=case.route,
        stage=case.stage,
        branch=case.branch if case.attempt.head or case.driver == "relay" else None,
        pull_request=case.pull.url if case.pull else None,
        proof=Verdict(proof.verdict, proof.fail_to_pass[:5]) if proof else None,
        do=f"{case.detail} Nothing more is due." if case.finished else f"Stop for now; it waits for: {case.detail}",
        next=look_again,
    )
    if case.gate:
        found.gate = OpenGate(case.gate, words.clip(gates.get(store, case.gate).question, 700))
        how = f"They can see it and decide with `{words.command('show', case.id)}` in their own terminal."
        found.do = f"Stop, and tell the user that gate {case.gate} needs them: {found.gate.question} {how}"
    elif case.awaits == "turn" and turn:
        found.turn = turn.number
        found.next = hand_back(turn)
        found.tree, found.brief = _lay_out(StepContext(store, case, progress), found.next)
        found.do = f"Read {found.brief} and do as it says in {found.tree}"
        if proof and case.task and case.task.feedback:
            found.do = f"The last try was not accepted: {proof.summary} {found.do}"
    return found


def most_urgent(found: Iterable[Directions], look_again: str) -> Directions:
    """Choose the directions with a turn, else those with a gate, else any. With none, tell the host to stop."""
    idle = Directions(do="Nothing is due. Stop for now.", next=look_again)
    return max(found, key=lambda one: (bool(one.turn), bool(one.gate)), default=idle)


def as_text(directions: Directions) -> str:
    verdict = directions.proof.verdict if directions.proof else None
    state = [directions.case, directions.stage, verdict, directions.pull_request]
    return "\n".join(filter(None, ["  ".join(filter(None, state)), directions.do, f"Next: {directions.next}"]))


def _lay_out(step: StepContext, command: str) -> tuple[str, str]:
    """Prepare the turn's work tree and prompt file, and return both paths. The file cannot join the change."""
    with locks.alone(step.store, step.case.id):
        turns.prepare(step)
        testing = words.command("step", "test", step.case.id)
        closing = _HOW_TO_SUBMIT.format(tree=step.tree, testing=testing, command=command)
        brief = step.tree / ".git" / "brief.md"
        if not brief.exists():
            brief.write_text(step.get(turns.pending(step).prompt, str) + closing, encoding="utf-8")
    return str(step.tree), str(brief)
