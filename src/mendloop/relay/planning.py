"""To plan: the agent diagnoses the issue, and its brief goes to staging."""

import os

from mendloop.agents.base import Outcome
from mendloop.fix import branches, intake, prose
from mendloop.fix.results import PlanResult
from mendloop.forges.text import inert, visible
from mendloop.kernel.errors import RefusedError
from mendloop.relay.leg import Leg
from mendloop.relay.markers import Marker


def start(leg: Leg) -> None:
    work, policy = leg.work, leg.side.policy
    if barred := policy.bars(f"refs/heads/{policy.staging}"):
        raise RefusedError(f"{barred} Name another branch as [relay] staging.")
    there = work.mirror.branches(work.origin)
    # The first brief creates staging.
    intake.pin(work, policy.staging if policy.staging in there else policy.default_branch)
    leg.case.branch = branches.free_name(work, {*there, *(marker["branch"] for marker in leg.place.markers)})
    leg.round.start = work.task.start = leg.case.base
    work.go("baseline")


def after_turn(leg: Leg, outcome: Outcome[PlanResult]) -> None:
    plan, case = outcome.result or PlanResult(brief=outcome.text), leg.case
    if plan.question.strip():
        leg.work.ask("question", f"The planner asks: {prose.fit_to_store(plan.question, 1400)}", approvable=False)
    elif brief := publishable(leg, plan.brief):
        path = document_path(leg, leg.settings.briefs, "TASK")
        marker = Marker("plan", {"brief": path, "branch": str(case.branch), "base": ""})
        text = f"The brief is {link(leg, path)}. The work goes on `{case.branch}`."
        leg.pack(marker, text, path, f"# Brief for issue {case.number}\n\n{brief}\n")
        leg.work.go("landing")
    else:
        leg.void("The planner's agent wrote no brief.")


def publishable(leg: Leg, words: str) -> str:
    """An agent's words, with paths made relative to its work tree."""
    tree = str(leg.work.tree)
    return inert(visible(words.replace(f"{tree}{os.sep}", "").replace(tree, ".")).strip())


def document_path(leg: Leg, folder: str, kind: str) -> str:
    """Numbered by the hand-overs so far, so every runner picks the same name and none is used twice."""
    return f"{folder.rstrip('/')}/{kind}-issue-{leg.case.number}-{leg.round.progress + 1}.md"


def link(leg: Leg, path: str) -> str:
    repo = leg.side.repo
    return f"[`{path}`]({repo.url}/{'blob' if repo.kind == 'github' else 'src/branch'}/{leg.settings.staging}/{path})"
