"""The stages that check: the base run, the bounds and the proof, and an optional review."""

import time

from mendloop.agents.base import Outcome
from mendloop.agents.settings import AgentSettings
from mendloop.cases import events
from mendloop.cases.stages import StageName
from mendloop.fix import integrations, prose, routes, setting_up
from mendloop.fix.results import ReviewResult
from mendloop.fix.step_context import StepContext
from mendloop.git import merge
from mendloop.proof import report
from mendloop.proof.model import Proof
from mendloop.verify.verification import Verification, verify

DOUBTFUL = ("tests_changed", "unprovable")
"""Verdicts with which a person may let a change through."""


def run_baseline(step: StepContext, next_stage: StageName | None = None) -> None:
    if step.case.proposal and not setting_up.is_proposal_refused(step):
        return
    step.progress.say("running the tests on the base commit")
    baseline = step.project.prover.baseline(step.case.base)
    if baseline.problem and setting_up.may_help(step, baseline):
        step.progress.say(baseline.problem)
        step.go("setting_up")
        return
    if step.case.set_up_turns:
        step.task.feedback = None  # It was about the settings, and is nothing for the fix.
    if baseline.problem:
        ask_about_environment(step, baseline.problem, baseline.not_running)
        return
    integrations.recall_before_diagnosis(step)
    has_planner = step.settings.section("agent", AgentSettings).planner
    step.go(next_stage or ("planning" if has_planner else "fixing"))


def prove(step: StepContext, next_stage: StageName | None = None) -> None:
    """Prove the head. Then send it back to the agent, ask a person, or go on: by default to review or publishing."""
    task = step.task
    task.doubts = []
    if marked := merge.still_marked(step.mirror, step.head, task.conflicts):
        _try_again(step, f"Conflict markers remain in {', '.join(marked)}.")
        return
    is_agents_work = task.kind != "adopt" or task.result
    breaches = verify_head(step).breaches if is_agents_work else []
    if breaches and routes.send_back_once(step, "bounds", f"Your change is out of bounds. {' '.join(breaches)}"):
        step.progress.say(" ".join(breaches))
        return
    proof = current_proof(step)
    if proof.verdict == "environment":
        ask_why_no_proof(step, proof)
    elif step.case.pull and step.head == step.published.head:
        _judge_adopted(step, proof)
    else:
        task.doubts = breaches
        has_reviewer = step.settings.section("agent", AgentSettings).reviewer
        _judge(step, proof, next_stage or ("reviewing" if has_reviewer else "publishing"))


def verify_head(step: StepContext) -> Verification:
    case = step.case
    must_hold = case.pull.must_hold if case.pull else ()
    return verify(step.project, case.base, step.head, start=step.task.start, must_hold=must_hold)


def verdict_sentence(proof: Proof) -> str:
    sentence = f"The proof's verdict is {proof.verdict}: {proof.summary}"
    if not proof.corrected:
        return sentence
    changes = [
        f"In {each.file}, the old test has `{each.old}`, and the new one `{each.new}`." for each in proof.corrected
    ]
    turned = (
        f"{report.some(proof.fail_to_pass)} went from red to green, so the old expectation may have been the fault."
    )
    return "\n\n".join([sentence, *filter(prose.is_clean, changes), turned])


def proof_of_head(step: StepContext) -> Proof | None:
    proof = step.case.attempt.proof
    fits = proof and (proof.base, proof.head) == (step.case.base, step.head) and proof.verdict != "environment"
    return proof if fits else None


def current_proof(step: StepContext) -> Proof:
    """Return the proof of the case's head, and make one first unless this commit has one from this very environment."""
    case = step.case
    old = proof_of_head(step)
    if old and old.environment == step.project.prover.environment(case.base):
        return old
    step.progress.say(f"proving {step.head[:7]}")
    started = time.monotonic()
    attempt = verify_head(step).attempt
    case.attempt.proof = attempt.proof
    case.attempt.excerpt = step.put(attempt.excerpt)
    seconds = round(time.monotonic() - started, 1)
    step.note(
        events.Judged(verdict=attempt.proof.verdict, head=step.head, seconds=seconds, full_runs=attempt.full_runs)
    )
    step.progress.say(f"{attempt.proof.verdict}: {attempt.proof.summary}")
    integrations.recall_after_reproduction(step, attempt.proof)
    return attempt.proof


def after_review(step: StepContext, outcome: Outcome[ReviewResult]) -> None:
    review = outcome.result
    assert review, "a review turn with no result does not end well"
    step.note(events.Reviewed(verdict=review.verdict, head=step.head))
    if review.verdict == "pass":
        step.go("publishing")
    else:
        _try_again(step, f"The reviewing agent rejected it: {prose.fit_to_store(review.summary)}", review.summary)


def _judge(step: StepContext, proof: Proof, next_stage: StageName) -> None:
    case = step.case
    task = step.task
    summary = verdict_sentence(proof)
    excerpt = step.get(str(case.attempt.excerpt), str)
    if proof.verdict in DOUBTFUL:
        known = case.pull and case.pull.verdict == proof.verdict
        is_for_a_person = known or proof.corrected
        if not is_for_a_person and routes.send_back_once(step, proof.verdict, f"{summary}\n\n{excerpt}"):
            return
        task.doubts.append(summary)
    elif proof.verdict != "proven":
        _try_again(step, summary, excerpt)
        return
    step.go(next_stage)


def _judge_adopted(step: StepContext, proof: Proof) -> None:
    """Judge a head with someone else's commits. Those are theirs to keep: if they spoil the proof, a person decides."""
    published = step.published
    published.unjudged = False
    step.go("monitoring")
    if proof.verdict in ("proven", published.verdict):
        published.must_hold = published.must_hold or proof.fail_to_pass
        published.verdict = proof.verdict
        step.case.task = None
        return
    published.verdict = proof.verdict
    step.task.feedback = step.case.attempt.excerpt
    problem = f"with the commits that were added to the pull request, the verdict is {proof.verdict}: {proof.summary}"
    step.ask("adopted", f"{step.owner}, {problem} Approve to leave it so, or answer to have the agent repair it.")


def _try_again(step: StepContext, problem: str, excerpt: str = "") -> None:
    task = step.task
    task.attempts += 1
    routes.send_back(step, f"{problem}\n\n{excerpt}")
    if task.attempts >= step.rules.attempts:
        offer = "Approve for more tries, or answer with a hint."
        step.ask("attempts", f"{step.owner}, {task.attempts} tries gave nothing to publish. {problem} {offer}")


def ask_why_no_proof(step: StepContext, proof: Proof) -> None:
    """Open the gate for the verdict `environment`."""
    if not proof.new_packages:
        ask_about_environment(step, proof.summary, proof.not_running)
        return
    names = ", ".join(f"`{package}`" for package in proof.new_packages)
    question = (
        f"{step.owner}, the patch adds {names} to the dependencies. Approve to have that fetched from the package "
        "registry and installed in the sandbox, or answer to have the agent do without."
    )
    step.ask("packages", question, about="\n".join(proof.new_packages))


def ask_about_environment(step: StepContext, problem: str, not_running: list[str]) -> None:
    offer = f"accept {', '.join(not_running[:10])} as known not to run" if not_running else "try again"
    step.ask("environment", f"{problem} Approve to {offer}.", about="\n".join(not_running))
