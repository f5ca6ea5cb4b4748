"""The `to_plan` round: the agent diagnoses the issue, and its brief goes to staging."""

import os

from mendloop.agents.base import Outcome
from mendloop.fix import branches, intake, prose
from mendloop.fix.results import PlanResult
from mendloop.forges.text import inert, visible
from mendloop.kernel.errors import RefusedError
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep


def start(relay: RelayStep) -> None:
    step = relay.step
    policy = relay.side.policy
    if barred := policy.bars(f"refs/heads/{policy.staging}"):
        raise RefusedError(f"{barred} Name another branch as [relay] staging.")
    there = step.mirror.branches(step.origin)
    # The first brief creates staging.
    intake.pin(step, policy.staging if policy.staging in there else policy.default_branch)
    taken = {*there, *(marker["branch"] for marker in relay.on_forge.markers)}
    relay.case.branch = branches.free_name(step, taken, relay.settings.branch_prefix)
    relay.round.start = step.task.start = relay.case.base
    step.go("baseline")


def after_turn(relay: RelayStep, outcome: Outcome[PlanResult]) -> None:
    plan = outcome.result or PlanResult(brief=outcome.text)
    case = relay.case
    if plan.question.strip():
        relay.step.ask("question", f"The planner asks: {prose.fit_to_store(plan.question, 1400)}")
    elif brief := publishable(relay, plan.brief):
        path = document_path(relay, relay.settings.briefs, "TASK")
        marker = Marker("plan", {"brief": path, "branch": str(case.branch), "base": ""})
        text = f"The brief is {link(relay, path)}. The work goes on `{case.branch}`."
        relay.pack(marker, text, path, f"# Brief for issue {case.number}\n\n{brief}\n")
        relay.step.go("landing")
    else:
        relay.void("The planner's agent wrote no brief.")


def publishable(relay: RelayStep, words: str) -> str:
    """Make an agent's text fit to publish, with paths made relative to its work tree."""
    tree = str(relay.step.tree)
    return inert(visible(words.replace(f"{tree}{os.sep}", "").replace(tree, ".")).strip())


def document_path(relay: RelayStep, folder: str, kind: str) -> str:
    """Return a new document's path. It is numbered by hand-overs, so all runners agree and none is used twice."""
    return f"{folder.rstrip('/')}/{kind}-issue-{relay.case.number}-{relay.round.progress + 1}.md"


def link(relay: RelayStep, path: str) -> str:
    repo = relay.side.repo
    return f"[`{path}`]({repo.url}/{'blob' if repo.kind == 'github' else 'src/branch'}/{relay.settings.staging}/{path})"
