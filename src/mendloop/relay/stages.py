"""The stage table with which `fix.steps` advances a relay case."""

from collections.abc import Callable
from typing import Any

from mendloop.agents.base import Outcome, Role
from mendloop.fix import prompts, proving, steps, turns
from mendloop.fix.work import Work
from mendloop.relay import accepting, deploying, executing, planning, staging, watching
from mendloop.relay.claims import FalseClaimError
from mendloop.relay.leg import Leg
from mendloop.relay.side import Side

Stage = Callable[[Leg], None]

_STARTS = {"to_plan": planning, "to_do": executing, "to_accept": accepting, "deploying": deploying}
_PUBLIC = "Your words are published: name files by their path in the repository, and give no address or credential."
_ALSO = {
    "plan": f"Another agent, on another machine, will have only the issue and your brief. {_PUBLIC}",
    "fix": "Implement the plan above, and its fix order if it has one. The planner will prove and review your change.",
    "review": f"If you pass it, give a `checklist`: what the owner should try by hand once it is deployed. {_PUBLIC}",
}


def table(side: Side) -> steps.Stages:
    return {name: bind(side, stage) for name, stage in _STAGES.items()}


def bind(side: Side, stage: Stage) -> Callable[[Work], None]:
    def act(work: Work) -> None:
        leg = Leg(side, work)
        try:
            stage(leg)
        except FalseClaimError as error:
            leg.void(str(error))

    return act


def _start(leg: Leg) -> None:
    _STARTS[leg.round.state].start(leg)


def _baseline(leg: Leg) -> None:
    proving.run_baseline(leg.work)
    if leg.case.awaits == "step":
        leg.work.go("planning" if leg.round.role == "planner" else "fixing")


def _prove(leg: Leg) -> None:
    """The proof is that of any case. Only where its verdict leads is the relay's."""
    proving.prove(leg.work)
    holds = leg.case.stage in ("reviewing", "publishing")
    if leg.round.role == "executor":
        if holds:
            leg.work.go("reporting")
    elif holds:
        leg.work.go("landing" if leg.round.parcel else "reviewing")
    elif leg.case.stage == "fixing":
        accepting.reject_unproven(leg)


def _turn(role: Role, then: Callable[[Leg, Outcome[Any]], None]) -> Stage:
    def step(leg: Leg) -> None:
        work, case = leg.work, leg.case
        if case.turn is None:
            prompt = f"{prompts.compose(work, role)}\n\n## In this relay\n\n{_ALSO[role]}\n"
            turns.hand_out(work, role, prompt)
            if case.turn:
                leg.draft(f"context-{case.turns}.md", prompt)
        elif outcome := turns.take_back(work):
            then(leg, outcome)
            case.turn = None
        elif case.awaits == "step":  # The turn is counted where both sides can see it.
            leg.void(work.get(str(work.task.feedback), str).partition("\n")[0].replace("Your last", "The agent's"))

    return step


_STAGES: dict[str, Stage] = {
    "watching": watching.look,
    "claiming": watching.claim,
    "starting": _start,
    "baseline": _baseline,
    "planning": _turn("plan", planning.after_turn),
    "fixing": _turn("fix", executing.after_turn),
    "proving": _prove,
    "reviewing": _turn("review", accepting.after_turn),
    "reporting": executing.report,
    "landing": staging.land,
    "deploying": deploying.check,
    "handing_over": watching.hand_over,
}
