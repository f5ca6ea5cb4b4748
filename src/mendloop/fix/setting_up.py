"""When no detected command runs the tests: the agent proposes settings, we try them, and a person approves them."""

import dataclasses

from mendloop.fix import prompts, prose, turns
from mendloop.fix.step_context import StepContext
from mendloop.kernel.settings import REPOSITORY_FILE
from mendloop.proof.model import Baseline
from mendloop.verify.proposals import APPROVED, Proposal


def may_help(step: StepContext, baseline: Baseline) -> bool:
    """A host agent has read the issue, and a relay's sides share no settings, so neither gets such a turn."""
    case = step.case
    is_own_agent = case.driver == "fix" and not case.held_by_host
    return baseline.settings_may_help and is_own_agent and case.set_up_turns < turns.MOST_SET_UP_TURNS


def take_turn(step: StepContext) -> None:
    """The stage. Whatever the turn leaves in its work tree is thrown away."""
    case = step.case
    if case.attempt.turn is None:
        turns.hand_out(step, "setup", prompts.for_set_up(step))
    elif (outcome := turns.take_back(step)) and outcome.status == "done":
        case.attempt.turn = None
        proposal: Proposal = outcome.result or Proposal()
        case.set_up_turns = case.set_up_turns + 1 if proposal.command.strip() else turns.MOST_SET_UP_TURNS
        case.proposal = step.put(proposal) if proposal.command.strip() else None
        step.go("baseline")


def is_proposal_refused(step: StepContext) -> bool:
    """Keep a proposal that is approved, or else try it. Return True if it does not work."""
    case = step.case
    proposal = step.get(str(case.proposal), Proposal)
    key = f"settings {case.proposal}"
    if key in case.waived or step.project.settings.table("tests").get("command"):
        if key in case.waived:
            APPROVED.put(step.store, step.project.name, proposal)
        case.proposal = None
        step.go("baseline")
        return False
    step.progress.say(f"trying the agent's test command: {prose.fit_to_store(proposal.command)}")
    tried = dataclasses.replace(step.project, proposal=proposal).prover.baseline(case.base)
    problem = _problem_with(proposal, tried)
    if problem is None:
        step.ask("test_settings", _question(step, proposal, tried), about=key)
        return False
    step.task.feedback = step.put(f"{proposal.as_toml()}\n\n{problem}\n\n{tried.output}")
    case.proposal = None
    return True


def _problem_with(proposal: Proposal, tried: Baseline) -> str | None:
    if not prose.is_clean(proposal.as_toml()):
        return "That names a path of this machine, an address or a secret."
    if tried.problem:
        return tried.problem
    return "That fails, and no test was seen to pass." if tried.failing and not tried.passing else None


def _question(step: StepContext, proposal: Proposal, tried: Baseline) -> str:
    seen = (
        f"{tried.passing} tests pass and {len(tried.failing)} fail"
        if tried.passing
        else "it ends well, but shows no single test"
    )
    return (
        f"{step.owner}, no test command that mendloop detected works here. The agent, which saw only the base commit, "
        f"proposes these settings. With them, {seen}.\n\n{proposal.as_toml()}\n\n"
        "Approve to use them for this repository from now on, or answer with a hint. "
        f"To share them, commit them in {REPOSITORY_FILE}; `mendloop init` writes that file if there is none."
    )
