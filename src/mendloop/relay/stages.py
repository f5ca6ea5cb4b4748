"""The stage table with which `fix.steps` advances a relay case."""

from collections.abc import Callable
from typing import Any

from mendloop.agents.base import Outcome, Role
from mendloop.cases.stages import StageName
from mendloop.fix import prompts, proving, steps, turns
from mendloop.fix.step_context import StepContext
from mendloop.relay import accepting, deploying, executing, planning, staging, watching
from mendloop.relay.claims import FalseClaimError
from mendloop.relay.side import Side
from mendloop.relay.step import RelayStep

Stage = Callable[[RelayStep], None]

_STARTS = {"to_plan": planning, "to_do": executing, "to_accept": accepting, "deploying": deploying}
_PUBLIC = "Your words are published: name files by their path in the repository, and give no address or credential."
_ALSO = {
    "plan": f"Another agent, on another machine, will have only the issue and your brief. {_PUBLIC}",
    "fix": "Implement the plan above, and its fix order if it has one. The planner will prove and review your change.",
    "review": f"If you pass it, give a `checklist`: what the owner should try by hand once it is deployed. {_PUBLIC}",
}


def table(side: Side) -> steps.Stages:
    return {name: bind(side, stage) for name, stage in _STAGES.items()}


def bind(side: Side, stage: Stage) -> Callable[[StepContext], None]:
    def act(step: StepContext) -> None:
        relay = RelayStep(side, step)
        try:
            stage(relay)
        except FalseClaimError as error:
            relay.void(str(error))

    return act


def _start(relay: RelayStep) -> None:
    _STARTS[relay.round.state].start(relay)


def _baseline(relay: RelayStep) -> None:
    proving.run_baseline(relay.step, "planning" if relay.round.role == "planner" else "fixing")


def _prove(relay: RelayStep) -> None:
    if relay.round.role == "executor":
        proving.prove(relay.step, "reporting")
    else:
        accepting.prove(relay)


def _turn(role: Role, then: Callable[[RelayStep, Outcome[Any]], None]) -> Stage:
    def run(relay: RelayStep) -> None:
        step = relay.step
        case = relay.case
        if case.attempt.turn is None:
            prompt = f"{prompts.compose(step, role)}\n\n## In this relay\n\n{_ALSO[role]}\n"
            turns.hand_out(step, role, prompt)
            if case.attempt.turn:
                relay.draft(f"context-{case.turns}.md", prompt)
            return
        outcome = turns.take_back(step)
        if outcome and outcome.status == "done":
            then(relay, outcome)
            case.attempt.turn = None
        elif outcome and case.awaits == "step":  # The turn is counted where both sides can see it.
            relay.void(f"The agent's turn was thrown away, edits included: {outcome.detail}")

    return run


_STAGES: dict[StageName, Stage] = {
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
