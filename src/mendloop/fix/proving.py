"""The stages that check: the base run, the bounds and the proof, and an optional review."""

import time

from mendloop.agents.base import Outcome
from mendloop.agents.settings import AgentSettings
from mendloop.fix import aids, prose, routes
from mendloop.fix.results import ReviewResult
from mendloop.fix.work import Work
from mendloop.git import merge
from mendloop.git.repo import legible
from mendloop.proof import bounds
from mendloop.proof.model import Proof

# A person may publish these, once the agent has had one chance to do better.
_DOUBTFUL = ("tests_changed", "unprovable")


def run_baseline(work: Work) -> None:
    work.progress.say("running the tests on the base commit")
    baseline = work.prover.baseline(work.case.base)
    if baseline.problem:
        _ask_about_environment(work, baseline.problem, baseline.not_running)
    else:
        aids.recall_before_diagnosis(work)
        work.go("planning" if work.settings.section("agent", AgentSettings).planner else "fixing")


def prove(work: Work) -> None:
    task = work.task
    task.doubts = []
    if marked := merge.still_marked(work.mirror, work.head, task.conflicts):
        _try_again(work, f"Conflict markers remain in {', '.join(marked)}.")
        return
    breaches = _breaches(work) if task.kind != "adopt" or task.result else []
    if breaches and routes.send_back_once(work, "bounds", f"Your change is out of bounds. {' '.join(breaches)}"):
        work.progress.say(" ".join(breaches))
        return
    proof = current_proof(work)
    if proof.verdict == "environment":
        _ask_about_environment(work, proof.summary, proof.not_running)
    elif work.case.pull and work.head == work.published.head:
        _judge_adopted(work, proof)
    else:
        task.doubts = breaches
        _judge(work, proof)


def proof_of_head(work: Work) -> Proof | None:
    proof = work.case.proof
    fits = proof and (proof.base, proof.head) == (work.case.base, work.head) and proof.verdict != "environment"
    return proof if fits else None


def current_proof(work: Work) -> Proof:
    """The proof of the case's head, which is made now unless this very commit has one."""
    case = work.case
    if old := proof_of_head(work):
        return old
    work.progress.say(f"proving {work.head[:7]}")
    started = time.monotonic()
    attempt = work.prover.prove(case.base, work.head, must_hold=case.pull.must_hold if case.pull else ())
    case.proof, case.excerpt = attempt.proof, work.put(attempt.excerpt)
    seconds = round(time.monotonic() - started, 1)
    work.note("proof", verdict=attempt.proof.verdict, head=work.head, seconds=seconds, full_runs=attempt.full_runs)
    work.progress.say(f"{attempt.proof.verdict}: {attempt.proof.summary}")
    aids.recall_after_reproduction(work, attempt.proof)
    return attempt.proof


def after_review(work: Work, outcome: Outcome[ReviewResult]) -> None:
    review = outcome.result
    assert review, "a review turn with no result does not end well"
    work.note("review", verdict=review.verdict, head=work.head)
    if review.verdict == "pass":
        work.go("publishing")
    else:
        _try_again(work, f"The reviewing agent rejected it: {prose.fit_to_store(review.summary)}", review.summary)


def _judge(work: Work, proof: Proof) -> None:
    case, task = work.case, work.task
    summary, excerpt = f"The proof's verdict is {proof.verdict}: {proof.summary}", work.get(str(case.excerpt), str)
    if proof.verdict in _DOUBTFUL:
        known = case.pull and case.pull.verdict == proof.verdict
        if not known and routes.send_back_once(work, proof.verdict, f"{summary}\n\n{excerpt}"):
            return
        task.doubts.append(summary)
    elif proof.verdict != "proven":
        _try_again(work, summary, excerpt)
        return
    work.go("reviewing" if work.settings.section("agent", AgentSettings).reviewer else "publishing")


def _judge_adopted(work: Work, proof: Proof) -> None:
    """Someone else's commits are theirs to keep: if they spoil the proof, a person decides."""
    published = work.published
    published.unjudged = False
    work.go("monitoring")
    if proof.verdict in ("proven", published.verdict):
        published.must_hold = published.must_hold or proof.fail_to_pass
        published.verdict = proof.verdict
        work.case.task = None
        return
    published.verdict = proof.verdict
    work.task.feedback = work.case.excerpt
    problem = f"with the commits that were added to the pull request, the verdict is {proof.verdict}: {proof.summary}"
    work.ask("adopted", f"{work.owner}, {problem} Approve to leave it so, or answer to have the agent repair it.")


def _try_again(work: Work, problem: str, excerpt: str = "") -> None:
    task = work.task
    task.attempts += 1
    routes.send_back(work, f"{problem}\n\n{excerpt}")
    if task.attempts >= work.rules.attempts:
        offer = "Approve for more tries, or answer with a hint."
        work.ask("attempts", f"{work.owner}, {task.attempts} tries gave nothing to publish. {problem} {offer}")


def _breaches(work: Work) -> list[str]:
    """Of the agent's own change, and of the whole pull request if this is what takes it past the bound."""
    case, mirror = work.case, work.mirror
    limits = work.repository_settings.section("bounds", bounds.BoundsSettings)
    changes = mirror.changes(work.task.start, work.head)
    found = bounds.breaches(changes, limits)
    if large := mirror.in_lfs(case.base, (change.path for change in changes if change.status in "AMT")):
        found.append(f"It writes {', '.join(large[:10])}, which belongs in Git LFS; mendloop cannot upload there.")
    if case.pull and not found and not bounds.too_large(mirror.changes(case.base, work.task.start), limits):
        return bounds.too_large(mirror.changes(case.base, work.head), limits)
    return [legible(breach) for breach in found]


def _ask_about_environment(work: Work, problem: str, not_running: list[str]) -> None:
    offer = f"accept {', '.join(not_running[:10])} as known not to run" if not_running else "try again"
    work.ask("environment", f"{problem} Approve to {offer}.", about="\n".join(not_running))
