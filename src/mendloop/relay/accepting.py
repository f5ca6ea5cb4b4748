"""To accept: exactly the reported commit is proven here and then reviewed. It goes to staging, or back."""

import re

from mendloop.agents.base import Outcome
from mendloop.fix import branches, prose
from mendloop.fix.results import ReviewResult
from mendloop.forges import marks
from mendloop.forges.text import fenced, inert
from mendloop.kernel.home import digest
from mendloop.relay import claims, planning
from mendloop.relay.claims import FalseClaimError
from mendloop.relay.leg import Leg
from mendloop.relay.markers import Marker

ACCEPTED = "Relay-Accepted: "
"""The trailer of a commit that brings accepted work to staging."""


def start(leg: Leg) -> None:
    work, case, mirror = leg.work, leg.case, leg.work.mirror
    report = _report(leg)
    claims.take_orders(leg, report["branch"])
    sha = leg.round.sha = report["sha"]
    staging = leg.round.start = case.base
    claims.is_head(leg, sha, mirror.fetch(work.origin, f"refs/heads/{case.branch}"))
    if mirror.is_ancestor(sha, staging):
        _pass_again(leg, sha)
        return
    case.base = work.task.start = mirror.merge_base(staging, sha)
    case.head = work.keep(sha)
    # The executor has had its second chance at these, so here they are doubts for the owner.
    work.task.warned = ["bounds", "tests_changed", "unprovable"]
    if closer := _closing_commit(leg, staging):
        case.branch = branches.free_name(work, mirror.branches(work.origin))
        reject(leg, f"The message of {closer} would close an issue. The work moves to a new branch, without it.")
    else:
        work.go("proving")


def _report(leg: Leg) -> Marker:
    """The one that answers the latest order. Only the owner can have a rejected commit looked at again."""
    report = claims.latest(leg, "report", "report")
    last = leg.place.since_plan("report", "fail", "escalate")[-1]
    if last.outcome == "fail":
        raise FalseClaimError("No report from a trusted account answers the latest fix order.")
    ordered = [order["branch"] for order in leg.place.since_plan("plan", "fail")]
    if ordered and report["branch"] not in ordered:
        raise FalseClaimError(f"The report names `{report['branch']}`, but the order was for `{ordered[-1]}`.")
    return report


def _pass_again(leg: Leg, sha: str) -> None:
    """A runner landed it and died before saying so, or the owner has set the label once more."""
    mirror, staging = leg.work.mirror, leg.case.base
    landing = mirror.text("rev-list", "-1", "-F", f"--grep={ACCEPTED}{sha}", staging, f"^{sha}", "--")
    if not landing:
        raise FalseClaimError(f"`{sha}` is on `{leg.settings.staging}` already, though it was never accepted.")
    path = planning.document_path(leg, leg.settings.checklists, "CHECK")
    checklist = "-" if mirror.read(staging, path) is None else path
    marker = Marker("review", {"sha": sha, "verdict": "pass", "staging": landing, "checklist": checklist})
    leg.pack(marker, f"Accepted {sha} earlier; it is on `{leg.settings.staging}`.")
    leg.work.go("handing_over")


def _closing_commit(leg: Leg, staging: str) -> str | None:
    for entry in leg.work.mirror.fields("log", "-z", "--format=%H %B", f"{staging}..{leg.round.sha}", "--"):
        # Gitea also takes `!7` for an issue, and GitHub `GH-7`.
        if marks.closes(re.sub(r"(?i)(!|\bgh-)(?=\d)", "#", " ".join(entry.split())), leg.side.repo):
            return entry.partition(" ")[0]
    return None


def after_turn(leg: Leg, outcome: Outcome[ReviewResult]) -> None:
    review, proof, sha = outcome.result, leg.case.proof, leg.round.sha
    assert review and proof, "a review follows a proof, and does not end well without a result"
    leg.work.note("review", verdict=review.verdict, head=sha)
    summary = planning.publishable(leg, review.summary[:20_000])
    if review.verdict == "fail":
        reject(leg, "The review found fault with it.", summary)
        return
    checklist = planning.publishable(leg, review.checklist[:20_000])
    path = planning.document_path(leg, leg.settings.checklists, "CHECK") if checklist else "-"
    marker = Marker("review", {"sha": sha, "verdict": "pass", "staging": "", "checklist": path})
    shown = inert(prose.fit_to_store(f"The proof here: {proof.verdict}. {proof.summary}"))
    text = "\n\n".join(filter(None, [f"Accepted {sha}, and merged it into `{leg.settings.staging}`.", shown, summary]))
    leg.pack(marker, text, path, f"# What to try for issue {leg.case.number}\n\n{checklist}\n" if checklist else None)
    leg.work.go("landing")


def reject_unproven(leg: Leg) -> None:
    problem, _, output = leg.work.get(str(leg.work.task.feedback), str).partition("\n\n")
    output = prose.without_folders(output).strip()
    moved = "" if leg.case.head == leg.round.sha else f"Merged with `{leg.settings.staging}`, it does not hold. "
    reject(leg, moved + problem, fenced(output) if output and prose.is_clean(output) else "")


def reject(leg: Leg, reason: str, details: str = "") -> None:
    case, sha = leg.case, leg.round.sha
    path, reason = planning.document_path(leg, leg.settings.briefs, "FIX"), inert(prose.fit_to_store(reason))
    order = [f"# Fix order for issue {case.number}", f"Commit {sha} was rejected; go on from its files. {reason}"]
    marker = Marker("review", {"sha": sha, "verdict": "fail", "brief": path, "branch": str(case.branch)})
    gist = "" if details.startswith("```") else inert(prose.fit_to_store(details))
    text = f"Rejected {sha}. {reason} {gist}\n\nThe fix order is {planning.link(leg, path)}."
    leg.pack(marker, text, path, "\n\n".join(filter(None, [*order, details])) + "\n")
    leg.work.go("landing")


def may_land(leg: Leg) -> bool:
    work, sha, doubts = leg.work, leg.round.sha, " ".join(leg.work.task.doubts)
    claims.is_head(leg, sha, work.mirror.tip(work.origin, str(leg.case.branch)))
    about = f"{sha} {digest(doubts)}"
    if doubts and about not in leg.case.approvals:
        work.ask("publish", f"{doubts} Merge {sha[:7]} into {leg.settings.staging} all the same?", about=about)
        return False
    return True
