"""A turn in three parts: a step hands it out, an agent or a host performs it, and a step takes it back."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from mendloop.agents import registry
from mendloop.agents.base import Outcome, Role, Turn
from mendloop.agents.settings import AgentSettings
from mendloop.cases import events
from mendloop.cases.model import OWN_AGENT, PendingTurn
from mendloop.fix import prompts, results
from mendloop.fix.step_context import StepContext
from mendloop.git import snapshot
from mendloop.kernel import clock, faults, files, quota, scan
from mendloop.kernel.effect import Content
from mendloop.process import child
from mendloop.proof.equipment import not_the_agents
from mendloop.proof.model import Equipment

# Seconds to wait for a provider that is down, doubling up to an hour. After about a day a person is asked.
_FIRST_OUTAGE_WAIT = 60
_MOST_OUTAGES = 30
MOST_SET_UP_TURNS = 2


def stage(role: Role, then: Callable[[StepContext, Outcome[Any]], None]) -> Callable[[StepContext], None]:
    """Build a stage in which an agent plays `role`. `then` gets the outcome of a turn that ended well."""

    def run(step: StepContext) -> None:
        if step.case.attempt.turn is None:
            hand_out(step, role)
        elif (outcome := take_back(step)) and outcome.status == "done":
            then(step, outcome)
            step.case.attempt.turn = None

    return run


def hand_out(step: StepContext, role: Role, prompt: str | None = None) -> None:
    case = step.case
    if not _within_budget(step):
        return
    case.turns += 1
    text = prompt or prompts.compose(step, role)
    case.attempt.turn = PendingTurn(case.turns, role, step.put(text), case.attempt.head or step.task.start)
    files.remove_tree(folder(step))  # After a restore of the database, turn numbers come again.
    step.wait("turn", f"turn {case.turns} ({role})")


def folder(step: StepContext) -> Path:
    path = step.folder / f"turn-{step.case.life}-{pending(step).number}"
    path.mkdir(exist_ok=True)
    return path


def pending(step: StepContext) -> PendingTurn:
    assert step.case.attempt.turn, "no turn is out"
    return step.case.attempt.turn


def prepare(step: StepContext) -> Equipment:
    """Make the turn's work tree, unless it stands ready already, perhaps with a host's edits in it."""
    ready = folder(step) / "equipment.json"
    if ready.exists() and step.tree.exists():
        return msgspec.json.decode(ready.read_bytes(), type=Equipment, dec_hook=lambda _, text: Path(text))
    step.mirror.checkout(pending(step).commit, step.tree)
    # Our own copy of the index spares reading every file again, and the agent cannot touch it.
    shutil.copy2(step.tree / ".git/index", folder(step) / "index")
    equipment = step.project.prover.equip(step.tree, step.case.base, pending(step).commit)
    files.write_whole(ready, msgspec.json.encode(equipment, enc_hook=str))
    return equipment


def perform(step: StepContext) -> None:
    """Run the agent on the pending turn, and leave its outcome for the step that takes it back."""
    case = step.case
    out = pending(step)
    turn_folder = folder(step)
    settings = step.settings.section("agent", AgentSettings)
    agent = registry.choose(settings, out.role)
    child.end_leftovers(step.folder)
    if (turn_folder / "started").exists():
        # Our process died during this turn. It starts over, but counts, so that crashes cannot loop for ever.
        _spend(step, f"{out.number}:{(turn_folder / 'started').stat().st_mtime_ns}", 0, None, None)
        step.note(events.Recovered(turn=out.number))
        files.remove_tree(turn_folder)
        step.go(case.stage)
        return
    if not _within_budget(step):
        return
    equipment = prepare(step)
    turn = Turn(
        role=out.role,
        prompt=step.get(out.prompt, str),
        result=results.BY_ROLE[out.role],
        tree=step.tree,
        folder=turn_folder,
        timeout=settings.timeout,
        session=case.attempt.session if out.role == "fix" else None,
        budget=quota.remaining_cost(step.store, case.goal, case.id, step.budget),
        env=equipment.env,
        readable=[step.mirror.objects, *equipment.readable],
        writable=equipment.writable,
    )
    sandbox = step.project.sandbox
    step.progress.say(f"{agent.name} is taking turn {out.number} ({out.role})")
    (turn_folder / "started").touch()
    case.agent_id = OWN_AGENT
    hand_in(step, agent.take(turn, sandbox, step.home, step.progress))


def hand_in(step: StepContext, outcome: Outcome[Any]) -> None:
    files.write_whole(folder(step) / "outcome.json", msgspec.json.encode(outcome))
    faults.point("turn.after_outcome")
    step.go(step.case.stage)


def hand_in_for_host(step: StepContext, number: int, result: msgspec.Struct) -> bool:
    """Take a host agent's result, and return whether that turn was pending. Handing it in again changes nothing."""
    out = step.case.attempt.turn
    if not (out and out.number == number and isinstance(result, results.BY_ROLE[out.role]) and step.tree.exists()):
        return False
    hand_in(step, Outcome(status="done", result=result))
    return True


def take_back(step: StepContext) -> Outcome[Any] | None:
    """Return the pending turn's outcome, if it has ended. After a failure, set the case to wait, retry or ask."""
    case = step.case
    out = pending(step)
    saved = folder(step) / "outcome.json"
    if not (saved.exists() and step.tree.exists()):
        step.wait("turn", f"turn {out.number} ({out.role})")
        return None
    outcome = msgspec.json.decode(saved.read_bytes(), type=Outcome[Any])
    outcome.result = None if outcome.result is None else msgspec.convert(outcome.result, results.BY_ROLE[out.role])
    usage = outcome.usage
    if outcome.status != "unavailable" or usage.tokens:
        step.later(lambda: _spend(step, str(out.number), outcome.seconds, usage.tokens, usage.cost))
    seconds = round(outcome.seconds, 1)
    step.note(events.TurnEnded(out.number, out.role, outcome.status, seconds, usage.tokens, usage.cost))
    if out.role == "fix":
        case.attempt.session = outcome.session
    if outcome.status == "done":
        step.task.failures = step.task.outages = 0
    else:
        _after_failure(step, outcome)
        case.attempt.turn = None
    return outcome


def take_tree(step: StepContext) -> snapshot.Snapshot:
    """Take a snapshot of the files that the turn left, using our own git directory."""
    ours = not_the_agents(prepare(step), step.tree)
    return snapshot.take(step.mirror, step.tree, folder(step) / "index", pending(step).commit, ours)


def _after_failure(step: StepContext, outcome: Outcome[Any]) -> None:
    task = step.task
    if scan.scan([Content("", outcome.detail, prose=False)]):  # It can end in the agent's own output.
        outcome.detail = f"Its last words seem to hold a secret; see {folder(step)}."
    if outcome.status == "unavailable" and task.outages < _MOST_OUTAGES:
        wait = clock.back_off(task.outages, _FIRST_OUTAGE_WAIT)
        task.outages += 1
        step.wait("time" if outcome.retry_after else "retry", outcome.detail, outcome.retry_after or wait)
        return
    task.failures += 1
    # A second try can mend a slip. It cannot mend a time-out, a refused key or a denied tool.
    if outcome.status in ("broken_result", "crashed") and task.failures < step.rules.attempts:
        step.progress.say(outcome.detail)
        earlier = step.get(task.feedback, str) if task.feedback else ""
        task.feedback = step.put(f"Your last turn was thrown away, edits included: {outcome.detail}\n\n{earlier}")
        step.go(step.case.stage)
    elif step.case.stage == "setting_up":  # The gate on the tests names a remedy, and one on the agent would not.
        step.case.set_up_turns = MOST_SET_UP_TURNS
        step.go("baseline")
    else:
        refusals = [notice for notice in step.case.notices if "`[sandbox] hosts`" in notice]
        problem = " ".join([outcome.detail, *refusals[-1:]])
        step.ask("agent", f"{step.owner}, the agent did not finish. {problem} Approve to try again.")


def _within_budget(step: StepContext) -> bool:
    if limit := step.limit():
        step.ask("budget", f"{limit.sentence} Approve to allow as much again.", about=limit.period)
    return limit is None


def _spend(step: StepContext, turn: str, seconds: float, tokens: int | None, cost: float | None) -> None:
    case = step.case
    quota.spend(
        step.store, case.goal, case.id, f"{case.id}:{case.life}:{turn}", seconds=seconds, tokens=tokens, cost=cost
    )
