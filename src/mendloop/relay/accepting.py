"""The `to_accept` round: exactly the reported commit is proven here and reviewed. It goes to staging, or back."""

import re

from mendloop.agents.base import Outcome
from mendloop.cases import events
from mendloop.fix import branches, prose, proving
from mendloop.fix.results import ReviewResult
from mendloop.forges import marks
from mendloop.forges.text import fenced, inert
from mendloop.kernel.home import digest
from mendloop.relay import claims, planning
from mendloop.relay.claims import FalseClaimError
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep

ACCEPTED = "Relay-Accepted: "
"""The trailer of a commit that brings accepted work to staging."""


def start(relay: RelayStep) -> None:
    step = relay.step
    case = relay.case
    mirror = relay.step.mirror
    report = _report(relay)
    claims.take_orders(relay, report["branch"])
    sha = relay.round.sha = report["sha"]
    staging = relay.round.start = case.base
    claims.is_head(relay, sha, mirror.fetch(step.origin, f"refs/heads/{case.branch}"))
    if mirror.is_ancestor(sha, staging):
        _pass_again(relay, sha)
        return
    case.base = step.task.start = mirror.merge_base(staging, sha)
    case.attempt.head = step.keep(sha)
    if closer := _closing_commit(relay, staging):
        case.branch = branches.free_name(step, mirror.branches(step.origin), relay.settings.branch_prefix)
        reject(relay, f"The message of {closer} would close an issue. The work moves to a new branch, without it.")
    else:
        step.go("proving")


def _report(relay: RelayStep) -> Marker:
    """Return the report that answers the latest order. Only the owner can have a rejected commit looked at again."""
    report = claims.latest(relay, "report", "report")
    last = relay.on_forge.since_plan("report", "fail", "escalate")[-1]
    if last.outcome == "fail":
        raise FalseClaimError("No report from a trusted account answers the latest fix order.")
    ordered = [order["branch"] for order in relay.on_forge.since_plan("plan", "fail")]
    if ordered and report["branch"] not in ordered:
        raise FalseClaimError(f"The report names `{report['branch']}`, but the order was for `{ordered[-1]}`.")
    return report


def _pass_again(relay: RelayStep, sha: str) -> None:
    """Pass a commit that is on staging already: a runner landed it and died, or the owner set the label again."""
    mirror = relay.step.mirror
    staging = relay.case.base
    landing = mirror.text("rev-list", "-1", "-F", f"--grep={ACCEPTED}{sha}", staging, f"^{sha}", "--")
    if not landing:
        raise FalseClaimError(f"`{sha}` is on `{relay.settings.staging}` already, though it was never accepted.")
    path = planning.document_path(relay, relay.settings.checklists, "CHECK")
    checklist = "-" if mirror.read(staging, path) is None else path
    marker = Marker("review", {"sha": sha, "verdict": "pass", "staging": landing, "checklist": checklist})
    relay.pack(marker, f"Accepted {sha} earlier; it is on `{relay.settings.staging}`.")
    relay.step.go("handing_over")


def _closing_commit(relay: RelayStep, staging: str) -> str | None:
    for entry in relay.step.mirror.fields("log", "-z", "--format=%H %B", f"{staging}..{relay.round.sha}", "--"):
        # Gitea also takes `!7` for an issue, and GitHub `GH-7`.
        if marks.closes(re.sub(r"(?i)(!|\bgh-)(?=\d)", "#", " ".join(entry.split())), relay.side.repo):
            return entry.partition(" ")[0]
    return None


def after_turn(relay: RelayStep, outcome: Outcome[ReviewResult]) -> None:
    review = outcome.result
    proof = relay.case.attempt.proof
    sha = relay.round.sha
    assert review and proof, "a review follows a proof, and does not end well without a result"
    relay.step.note(events.Reviewed(verdict=review.verdict, head=sha))
    summary = planning.publishable(relay, review.summary[:20_000])
    if review.verdict == "fail":
        reject(relay, "The review found fault with it.", summary)
        return
    checklist = planning.publishable(relay, review.checklist[:20_000])
    path = planning.document_path(relay, relay.settings.checklists, "CHECK") if checklist else "-"
    marker = Marker("review", {"sha": sha, "verdict": "pass", "staging": "", "checklist": path})
    shown = inert(prose.fit_to_store(f"The proof here: {proof.verdict}. {proof.summary}"))
    text = "\n\n".join(
        filter(None, [f"Accepted {sha}, and merged it into `{relay.settings.staging}`.", shown, summary])
    )
    relay.pack(
        marker, text, path, f"# What to try for issue {relay.case.number}\n\n{checklist}\n" if checklist else None
    )
    relay.step.go("landing")


def prove(relay: RelayStep) -> None:
    """Prove the reported commit. The executor had its retries, so ask the owner on a doubt and reject a failure."""
    step = relay.step
    step.task.doubts = proving.verify_head(step).breaches
    proof = proving.current_proof(step)
    if proof.verdict in proving.DOUBTFUL:
        step.task.doubts.append(proving.verdict_sentence(proof))
    if proof.verdict == "environment":
        proving.ask_why_no_proof(step, proof)
    elif proof.verdict == "proven" or proof.verdict in proving.DOUBTFUL:
        step.go("landing" if relay.round.handover else "reviewing")
    else:
        _reject_unproven(relay, proving.verdict_sentence(proof))


def _reject_unproven(relay: RelayStep, problem: str) -> None:
    output = prose.without_folders(relay.step.get(str(relay.case.attempt.excerpt), str)).strip()
    moved = (
        ""
        if relay.case.attempt.head == relay.round.sha
        else f"Merged with `{relay.settings.staging}`, it does not hold. "
    )
    reject(relay, moved + problem, fenced(output) if output and prose.is_clean(output) else "")


def reject(relay: RelayStep, reason: str, details: str = "") -> None:
    case = relay.case
    sha = relay.round.sha
    path = planning.document_path(relay, relay.settings.briefs, "FIX")
    reason = inert(prose.fit_to_store(reason))
    order = [f"# Fix order for issue {case.number}", f"Commit {sha} was rejected; go on from its files. {reason}"]
    marker = Marker("review", {"sha": sha, "verdict": "fail", "brief": path, "branch": str(case.branch)})
    gist = "" if details.startswith("```") else inert(prose.fit_to_store(details))
    text = f"Rejected {sha}. {reason} {gist}\n\nThe fix order is {planning.link(relay, path)}."
    relay.pack(marker, text, path, "\n\n".join(filter(None, [*order, details])) + "\n")
    relay.step.go("landing")


def may_land(relay: RelayStep) -> bool:
    step = relay.step
    sha = relay.round.sha
    doubts = " ".join(relay.step.task.doubts)
    claims.is_head(relay, sha, step.mirror.tip(step.origin, str(relay.case.branch)))
    about = f"{sha} {digest(doubts)}"
    if doubts and about not in relay.case.approved:
        step.ask("publish", f"{doubts} Merge {sha[:7]} into {relay.settings.staging} all the same?", about=about)
        return False
    return True
