"""A turn in three parts: a step hands it out, an agent or a host performs it, and a step takes it back."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from mendloop.agents import registry
from mendloop.agents.base import Outcome, Role, Turn
from mendloop.agents.settings import AgentSettings
from mendloop.fix import prompts, results
from mendloop.fix.model import OWN_AGENT, Ticket
from mendloop.fix.work import Work
from mendloop.git import snapshot
from mendloop.kernel import faults, files, quota, scan
from mendloop.kernel.effect import Content
from mendloop.process import child
from mendloop.proof.model import Equipment

# Seconds to wait for a provider that is down, doubling up to an hour. After about a day a person is asked.
_FIRST_OUTAGE_WAIT, _LONGEST_OUTAGE_WAIT, _MOST_OUTAGES = 60, 3600, 30


def stage(role: Role, then: Callable[[Work, Outcome[Any]], None]) -> Callable[[Work], None]:
    """The stage in which an agent plays `role`, and `then` gets the outcome of a turn that ended well."""

    def step(work: Work) -> None:
        if work.case.turn is None:
            hand_out(work, role)
        elif outcome := take_back(work):
            then(work, outcome)
            work.case.turn = None

    return step


def hand_out(work: Work, role: Role, prompt: str | None = None) -> None:
    case = work.case
    if not _within_budget(work):
        return
    case.turns += 1
    text = prompt or prompts.compose(work, role)
    case.turn = Ticket(case.turns, role, work.put(text), case.head or work.task.start)
    files.remove_tree(folder(work))  # After a restore of the database, turn numbers come again.
    work.wait("turn", f"turn {case.turns} ({role})")


def folder(work: Work) -> Path:
    path = work.folder / f"turn-{work.case.life}-{ticket(work).number}"
    path.mkdir(exist_ok=True)
    return path


def ticket(work: Work) -> Ticket:
    assert work.case.turn, "no turn is out"
    return work.case.turn


def prepare(work: Work) -> Equipment:
    """Make the turn's work tree, unless it stands ready already, perhaps with a host's edits in it."""
    ready = folder(work) / "equipment.json"
    if ready.exists() and work.tree.exists():
        return msgspec.json.decode(ready.read_bytes(), type=Equipment, dec_hook=lambda _, text: Path(text))
    work.mirror.checkout(ticket(work).commit, work.tree)
    # Our own copy of the index spares reading every file again, and the agent cannot touch it.
    shutil.copy2(work.tree / ".git/index", folder(work) / "index")
    equipment = work.prover.equip(work.tree, work.case.base)
    files.write_whole(ready, msgspec.json.encode(equipment, enc_hook=str))
    return equipment


def perform(work: Work) -> None:
    """Run the agent on the turn that is out, and leave its outcome for the step that takes it back."""
    case, out, place = work.case, ticket(work), folder(work)
    settings = work.settings.section("agent", AgentSettings)
    agent = registry.choose(settings, out.role)
    child.end_leftovers(work.folder)
    if (place / "started").exists():
        # We died during this turn. It starts over, but counts, so that dying cannot loop for ever.
        _spend(work, f"{out.number}:{(place / 'started').stat().st_mtime_ns}", 0, None, None)
        work.note("recovered", turn=out.number)
        files.remove_tree(place)
        work.go(case.stage)
        return
    if not _within_budget(work):
        return
    equipment = prepare(work)
    turn = Turn(
        role=out.role,
        prompt=work.get(out.prompt, str),
        result=results.BY_ROLE[out.role],
        tree=work.tree,
        folder=place,
        timeout=settings.timeout,
        session=case.session if out.role == "fix" else None,
        budget=quota.remaining_cost(work.store, case.goal, case.id, work.budget),
        env=equipment.env,
        readable=[work.mirror.objects, *equipment.readable],
        writable=equipment.writable,
    )
    sandbox = work.sandbox
    work.progress.say(f"{agent.name} is taking turn {out.number} ({out.role})")
    (place / "started").touch()
    case.agent_id = OWN_AGENT
    hand_in(work, agent.take(turn, sandbox, work.home, work.progress))


def hand_in(work: Work, outcome: Outcome[Any]) -> None:
    files.write_whole(folder(work) / "outcome.json", msgspec.json.encode(outcome))
    faults.point("turn.after_outcome")
    work.go(work.case.stage)


def take_back(work: Work) -> Outcome[Any] | None:
    """The outcome of the turn that is out, if it ended well. Otherwise the case is set to wait, retry or ask."""
    case, out, saved = work.case, ticket(work), folder(work) / "outcome.json"
    if not (saved.exists() and work.tree.exists()):
        work.wait("turn", f"turn {out.number} ({out.role})")
        return None
    outcome = msgspec.json.decode(saved.read_bytes(), type=Outcome[Any])
    outcome.result = None if outcome.result is None else msgspec.convert(outcome.result, results.BY_ROLE[out.role])
    usage = outcome.usage
    if outcome.status != "unavailable" or usage.tokens:
        work.later(lambda: _spend(work, str(out.number), outcome.seconds, usage.tokens, usage.cost))
    facts: dict[str, Any] = {"seconds": round(outcome.seconds, 1), "tokens": usage.tokens, "cost": usage.cost}
    work.note("turn", number=out.number, role=out.role, status=outcome.status, **facts)
    if out.role == "fix":
        case.session = outcome.session
    if outcome.status == "done":
        work.task.failures = work.task.outages = 0
        return outcome
    _after_failure(work, outcome)
    case.turn = None
    return None


def take_tree(work: Work) -> snapshot.Snapshot:
    """The files that the turn left, read with our own git directory."""
    litter = prepare(work).litter
    return snapshot.take(work.mirror, work.tree, folder(work) / "index", ticket(work).commit, litter)


def _after_failure(work: Work, outcome: Outcome[Any]) -> None:
    task = work.task
    if scan.scan([Content("", outcome.detail, prose=False)]):  # It can end in the agent's own output.
        outcome.detail = f"Its last words seem to hold a secret; see {folder(work)}."
    if outcome.status == "unavailable" and task.outages < _MOST_OUTAGES:
        wait = min(_FIRST_OUTAGE_WAIT * 2**task.outages, _LONGEST_OUTAGE_WAIT)
        task.outages += 1
        work.wait("time" if outcome.retry_after else "retry", outcome.detail, outcome.retry_after or wait)
        return
    task.failures += 1
    # A second try can mend a slip. It cannot mend a time-out, a refused key or a denied tool.
    if outcome.status in ("broken_result", "crashed") and task.failures < work.rules.attempts:
        work.progress.say(outcome.detail)
        earlier = work.get(task.feedback, str) if task.feedback else ""
        task.feedback = work.put(f"Your last turn was thrown away, edits included: {outcome.detail}\n\n{earlier}")
        work.go(work.case.stage)
    else:
        work.ask("agent", f"{work.owner}, the agent did not finish. {outcome.detail} Approve to try again.")


def _within_budget(work: Work) -> bool:
    if limit := work.limit():
        work.ask("budget", f"{limit.sentence} Approve to allow as much again.", about=limit.period)
    return limit is None


def _spend(work: Work, turn: str, seconds: float, tokens: int | None, cost: float | None) -> None:
    case = work.case
    quota.spend(
        work.store, case.goal, case.id, f"{case.id}:{case.life}:{turn}", seconds=seconds, tokens=tokens, cost=cost
    )
