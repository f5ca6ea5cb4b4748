"""To do: the agent implements the brief on a work branch, which is proven here, pushed and reported."""

import msgspec

from mendloop.agents.base import Outcome
from mendloop.fix import commits, prose, routes
from mendloop.fix.results import FixResult
from mendloop.forges.text import inert
from mendloop.git import merge
from mendloop.proof import bounds
from mendloop.relay import claims, planning
from mendloop.relay.leg import Leg
from mendloop.relay.markers import Marker

LESSON = "Lesson: "


def start(leg: Leg) -> None:
    work, case, mirror = leg.work, leg.case, leg.work.mirror
    claims.take_orders(leg, claims.latest(leg, "plan", "plan", "fail")["branch"])
    work.task.start, work.task.parents = case.base, [case.base]
    tip = leg.round.start = mirror.fetch(work.origin, f"refs/heads/{case.branch}")
    reports = leg.place.since_plan("report")
    if tip:
        _build_on(leg, tip, keep_history=True)
    elif reports and reports[-1]["branch"] != case.branch:  # The fix order names a new branch.
        earlier = mirror.fetch(work.origin, f"refs/heads/{reports[-1]['branch']}")
        _build_on(leg, earlier or case.base, keep_history=False)
    work.go("baseline")


def _build_on(leg: Leg, earlier: str, *, keep_history: bool) -> None:
    """Start from earlier work with staging merged in, and leave any conflict to the agent."""
    work, task, base = leg.work, leg.work.task, leg.case.base
    if work.mirror.is_ancestor(earlier, base):
        return
    if keep_history and work.mirror.is_ancestor(base, earlier):
        leg.case.head, task.parents = work.keep(earlier), [earlier]
        return
    merged = merge.merge(work.mirror, earlier, base)
    task.parents, task.conflicts = [earlier, base] if keep_history else [base], merged.conflicts
    commits.make(work, merged.tree)
    if keep_history and merged.clean:
        task.parents = [work.head]


def after_turn(leg: Leg, outcome: Outcome[FixResult]) -> None:
    """Whether an issue is left unfixed is for the owner to say, so the other routes become a question."""
    result = outcome.result
    if result and result.route != "fix_pr":
        why = result.question or result.comment or result.reason or result.summary
        question = f"I did not implement the brief. {why} How should this go on?"
        outcome.result = msgspec.structs.replace(result, route="fix_pr", question=question)
    routes.after_fix(leg.work, outcome)


def report(leg: Leg) -> None:
    work, case, mirror, branch = leg.work, leg.case, leg.work.mirror, str(leg.case.branch)
    tip = mirror.fetch(work.origin, f"refs/heads/{branch}")
    leg.pack(Marker("report", {"branch": branch, "sha": work.head}), _account(leg))
    if tip and mirror.is_ancestor(work.head, tip):
        work.go("handing_over")
    elif tip and tip != leg.round.start:
        if not leg.is_beaten(tip):
            leg.void(f"Someone pushed to `{branch}` meanwhile. The next round takes that in.")
    elif leg.is_current() and _is_cleared(leg):
        pushed = leg.push(work.head, branch, tip, [case.base, *([tip] if tip else [])])
        work.go("handing_over" if pushed else "reporting")


def _is_cleared(leg: Leg) -> bool:
    """Other doubts are the planner's to weigh. This one cannot wait, since a pushed branch runs in CI."""
    work = leg.work
    limits = work.repository_settings.section("bounds", bounds.BoundsSettings)
    found = bounds.protected(work.mirror.changes(leg.case.base, work.head), limits)
    if found and work.head not in leg.case.approvals:
        work.ask("publish", f"{found[0]} Push {work.head[:7]} to {leg.case.branch} all the same?", about=work.head)
        return False
    return True


def _account(leg: Leg) -> str:
    work, proof = leg.work, leg.case.proof
    assert proof, "nothing is reported without a proof"
    said = work.get(str(work.task.result), FixResult)
    parts = [
        f"Pushed {work.head} to `{leg.case.branch}`.",
        planning.publishable(leg, said.summary[:5000]),
        inert(prose.fit_to_store(f"The proof here: {proof.verdict}. {proof.summary}")),
        LESSON + inert(prose.fit_to_store(f"{said.lesson.root_cause} {said.lesson.invariant}")) if said.lesson else "",
        prose.DISCLOSURE,
    ]
    return "\n\n".join(filter(None, parts))
