"""What needs a person, what is moving and what is done. Its size and cost do not grow with the number of cases."""

from msgspec import Struct

from mendloop.cases import queries
from mendloop.forges import outages
from mendloop.kernel import gates, pause, words
from mendloop.kernel.store import Store

_AWAITED = ("step", "turn", "retry", "time", "forge", "caller")


class CaseLine(Struct, frozen=True):
    case: str
    title: str
    stage: str
    detail: str
    paused: bool
    supplied: bool
    """The case rests on a caller's reports, not on mendloop's own checks."""


class Question(Struct, frozen=True):
    id: str
    case: str
    question: str


class Status(Struct, frozen=True):
    paused: bool
    outages: list[str]
    counts: dict[str, int]
    gates: list[Question]
    open_gates: int
    moving: list[CaseLine]
    finished: list[CaseLine]
    next: str


def status(store: Store, limit: int) -> Status:
    """Return the status, with at most `limit` gates and moving cases, and half as many finished ones."""
    questions = [Question(g.id, g.subject, words.clip(g.question, 130)) for g in gates.waiting(store, limit)]
    moving = [line for awaits in _AWAITED for line in _latest(store, awaits, limit)][:limit]
    counts = queries.count_by_stage(store)
    paused = pause.reason(store) is not None
    open_gates = store.value("SELECT COUNT(*) FROM gates WHERE status = 'open'")
    finished = _latest(store, "nothing", (limit + 1) // 2)
    down = [outage.sentence for outage in outages.current(store).values()]
    return Status(paused, down, counts, questions, open_gates, moving, finished, _next(paused, questions, moving))


def _next(paused: bool, questions: list[Question], moving: list[CaseLine]) -> str:
    if paused:
        return "mendloop resume"
    if questions:
        return f"mendloop show '{questions[0].case}'"
    if not moving:
        return "mendloop fix ISSUE"
    return f"mendloop show '{moving[0].case}'" if moving[0].supplied else "mendloop run"


def as_text(status: Status) -> str:
    lines = ["Paused."] if status.paused else []
    lines += status.outages
    if status.gates:
        lines += [f"Needs you ({status.open_gates})", *(f"  {q.id}  {q.case}  {q.question}" for q in status.gates)]
    if status.moving:
        lines += ["Moving", *(_line(line, "paused" if line.paused else line.detail) for line in status.moving)]
    if status.finished:
        lines += ["Finished", *(_line(line, "reported" if line.supplied else "") for line in status.finished)]
    totals = ", ".join(f"{count} {stage}" for stage, count in sorted(status.counts.items()))
    return "\n".join([*lines, f"Cases: {totals or 'none yet'}", f"Next: {status.next}"])


def _line(line: CaseLine, remark: str) -> str:
    stage = f"{line.stage} ({remark})" if remark else line.stage
    return f"  {line.case}  {stage}  {line.title}"


def _latest(store: Store, awaits: str, limit: int) -> list[CaseLine]:
    return [
        CaseLine(
            case.id,
            words.clip(case.title, 60),
            case.stage,
            words.clip(case.detail, 60),
            bool(case.paused),
            case.driver == "caller",
        )
        for case in queries.latest_awaiting(store, awaits, limit)
    ]
