"""The `to_do` round: the agent implements the brief on a work branch, which is proven here, pushed and reported."""

import msgspec

from mendloop.agents.base import Outcome
from mendloop.fix import commits, prose, routes
from mendloop.fix.results import FixResult
from mendloop.forges.text import inert
from mendloop.git import merge
from mendloop.proof import bounds
from mendloop.relay import claims, planning
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep

LESSON = "Lesson: "


def start(relay: RelayStep) -> None:
    step = relay.step
    case = relay.case
    mirror = relay.step.mirror
    claims.take_orders(relay, claims.latest(relay, "plan", "plan", "fail")["branch"])
    step.task.start = case.base
    step.task.parents = [case.base]
    tip = relay.round.start = mirror.fetch(step.origin, f"refs/heads/{case.branch}")
    reports = relay.on_forge.since_plan("report")
    if tip:
        _build_on(relay, tip, keep_history=True)
    elif reports and reports[-1]["branch"] != case.branch:  # The fix order names a new branch.
        earlier = mirror.fetch(step.origin, f"refs/heads/{reports[-1]['branch']}")
        _build_on(relay, earlier or case.base, keep_history=False)
    step.go("baseline")


def _build_on(relay: RelayStep, earlier: str, *, keep_history: bool) -> None:
    """Start from earlier work with staging merged in, and leave any conflict to the agent."""
    step = relay.step
    task = relay.step.task
    base = relay.case.base
    if step.mirror.is_ancestor(earlier, base):
        return
    if keep_history and step.mirror.is_ancestor(base, earlier):
        relay.case.attempt.head = step.keep(earlier)
        task.parents = [earlier]
        return
    merged = merge.merge(step.mirror, earlier, base)
    task.parents = [earlier, base] if keep_history else [base]
    task.conflicts = merged.conflicts
    commits.make(step, merged.tree)
    if keep_history and merged.clean:
        task.parents = [step.head]


def after_turn(relay: RelayStep, outcome: Outcome[FixResult]) -> None:
    """Handle a fix turn. Only the owner may leave an issue unfixed, so any other route becomes a question."""
    result = outcome.result
    if result and result.route != "fix_pr":
        why = result.question or result.comment or result.reason or result.summary
        question = f"I did not implement the brief. {why} How should this go on?"
        outcome.result = msgspec.structs.replace(result, route="fix_pr", question=question)
    routes.after_fix(relay.step, outcome)


def report(relay: RelayStep) -> None:
    step = relay.step
    case = relay.case
    mirror = relay.step.mirror
    branch = str(relay.case.branch)
    tip = mirror.fetch(step.origin, f"refs/heads/{branch}")
    relay.pack(Marker("report", {"branch": branch, "sha": step.head}), _account(relay))
    if tip and mirror.is_ancestor(step.head, tip):
        step.go("handing_over")
    elif tip and tip != relay.round.start:
        if not relay.is_beaten(tip):
            relay.void(f"Someone pushed to `{branch}` meanwhile. The next round takes that in.")
    elif relay.is_current() and _is_cleared(relay):
        pushed = relay.push(step.head, branch, tip, [case.base, *([tip] if tip else [])])
        step.go("handing_over" if pushed else "reporting")


def _is_cleared(relay: RelayStep) -> bool:
    """Ask before pushing a protected file, since a pushed branch runs in CI. Other doubts are left to the planner."""
    step = relay.step
    limits = step.project.bounds
    found = bounds.protected(step.mirror.changes(relay.case.base, step.head), limits)
    if found and step.head not in relay.case.approved:
        step.ask("publish", f"{found[0]} Push {step.head[:7]} to {relay.case.branch} all the same?", about=step.head)
        return False
    return True


def _account(relay: RelayStep) -> str:
    step = relay.step
    proof = relay.case.attempt.proof
    assert proof, "nothing is reported without a proof"
    said = step.get(str(step.task.result), FixResult)
    parts = [
        f"Pushed {step.head} to `{relay.case.branch}`.",
        planning.publishable(relay, said.summary[:5000]),
        inert(prose.fit_to_store(f"The proof here: {proof.verdict}. {proof.summary}")),
        LESSON + inert(prose.fit_to_store(f"{said.lesson.root_cause} {said.lesson.invariant}")) if said.lesson else "",
        prose.DISCLOSURE,
    ]
    return "\n\n".join(filter(None, parts))
