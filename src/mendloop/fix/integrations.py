"""A case's calls to memory, reviewers and chat. They fail open: whatever goes wrong in them, the case goes on."""

import contextlib
import time
from collections.abc import Iterator

from mendloop.cases.model import Approved, Text
from mendloop.fix import prose
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Pull
from mendloop.forges.text import fenced
from mendloop.kernel.errors import InterruptedWorkError, MendloopError, StaleError, StoreError
from mendloop.kernel.gates import Gate
from mendloop.memory import preferences
from mendloop.memory.service import Memory, Moment, open_memory
from mendloop.notify import outbox
from mendloop.notify.base import Message
from mendloop.proof.model import Proof

_RETRY_SECONDS = 900


def announce_gate(step: StepContext, gate: Gate) -> None:
    case = step.case
    question = prose.fit_to_store(gate.question, 1500)
    url = case.pull.url if case.pull else case.url
    parts = {"name": case.id, "question": question, "command": gate.command}
    message = Message(gate.id, f"{case.id} needs you", f"{question}\n\n{gate.command}", url, parts=parts)
    with _failing_open(step):
        outbox.post(step.store, step.settings, case.goal, case.id, message)


def withdraw_gate(step: StepContext) -> None:
    if gate := step.case.gate:
        step.later(lambda: outbox.withdraw(step.store, gate))


def withdraw_reviewer_message(step: StepContext) -> None:
    """Withdraw a queued message to a reviewer, since the commit that it names is not the one to review."""
    from mendloop.reviewers import asking

    step.later(lambda: asking.withdraw(step.store, step.case.id))


def attend_reviewer(step: StepContext, pull: Pull) -> float | None:
    """Ask for a review if one is due, and return when to look at that again."""
    if step.lacks("review_request") and step.lacks("notify"):
        return None
    from mendloop.reviewers import asking

    case = step.case
    summary = prose.fit_to_store(
        (case.attempt.draft and step.get(case.attempt.draft, FixResult).summary) or case.title, 400
    )
    with _failing_open(step):
        checked = preferences.reviewer_summary(
            step.store, case.goal, case.agent_id, case.id, pull=pull.url, head=pull.head, text=summary
        )
        window = preferences.delivery_window(step.store, case.goal, case.agent_id, case.id, None)
        options = asking.AskOptions(window=window, hold=checked.detail if checked.hold else None)
        return asking.attend(
            step.store,
            step.settings,
            case.goal,
            case.id,
            step.forge,
            step.mirror,
            pull,
            case.base,
            fence=step.fence,
            summary=summary,
            options=options,
        ).due_at
    return time.time() + _RETRY_SECONDS


def pull_style(step: StepContext) -> preferences.PrStyle | None:
    return preferences.pr_style(step.store, step.case.goal, step.case.agent_id, step.case.id)


def recall_before_diagnosis(step: StepContext) -> None:
    issue = step.get(step.case.issue, Approved)
    _recall(step, "diagnosis", f"{issue.title}\n{issue.body}")


def recall_after_reproduction(step: StepContext, proof: Proof) -> None:
    if red := [row.name for row in proof.table if row.before == "failed"]:
        _recall(step, "reproduction", "\n".join([step.case.title, *red, *step.case.attempt.files]))


def after_turn(step: StepContext, result: FixResult) -> None:
    if result.hints_used and (memory := _memory(step)):
        for use in result.hints_used:
            memory.influenced(use.hint, use.decision)


def learn(step: StepContext, stage: str, commit: str | None, url: str | None) -> list[str]:
    """Store a memory card, and return the ids of earlier cards on the same files.

    `commit` is the one that holds the outcome on the base branch.
    """
    case = step.case
    with _failing_open(step):
        if commit and (memory := _memory(step)):
            tip = (case.repo and step.mirror.fetch(step.origin, f"refs/heads/{case.base_branch}")) or case.base
            related = memory.recall("closeout", "\n".join([case.title, *case.attempt.files]), case.base).hits
            lesson = step.get(case.attempt.draft, FixResult).lesson if case.attempt.draft else None
            proven = case.pull is None or case.pull.proven
            kept = memory.learn(
                lesson, stage=stage, commit=commit, revision=tip, paths=case.attempt.files, url=url, validated=proven
            )
            if kept.detail:
                step.progress.say(kept.detail)
            return [hit.id for hit in related if hit.kind == "card"]
    return []


def observe_ending(step: StepContext, pull: Pull) -> None:
    """Record whether the chosen reviewer did review, and how maintainers edited or answered our text."""
    case = step.case
    attend_reviewer(step, pull)
    withdraw_reviewer_message(step)
    with _failing_open(step):
        if case.attempt.text and preferences.experiment(step.store, case.goal):
            said = [(c.author, words) for c in step.forge.comments(pull.number) if (words := step.trust.words(c))]
            ours = step.get(case.attempt.text, Text).body
            theirs = pull.body if pull.state == "merged" else None
            preferences.observe(
                step.store, case.goal, case.agent_id, case.id, published=ours, merged=theirs, comments=said
            )


def _recall(step: StepContext, moment: Moment, query: str) -> None:
    case = step.case
    if memory := _memory(step):
        known = step.get(case.hints, dict[str, str]) if case.hints else {}
        recall = memory.recall(moment, query, case.base)
        found = {hit.id: f"Hint {hit.id} ({hit.kind}, {hit.path}):\n{fenced(hit.text)}" for hit in recall.hits}
        case.hints = step.put(known | found)
        if recall.detail:
            step.progress.say(f"going on without memory: {recall.detail}")


def _memory(step: StepContext) -> Memory | None:
    case = step.case
    identity = f"git:{case.repo.url.split('://', 1)[1]}" if case.repo else None
    return open_memory(step.store, step.settings, case.goal, case.id, step.mirror, identity)


@contextlib.contextmanager
def _failing_open(step: StepContext) -> Iterator[None]:
    try:
        yield
    except (StaleError, StoreError, InterruptedWorkError):
        raise
    except MendloopError as error:
        step.progress.say(f"going on in spite of this: {error}")
