"""A case at a gate: telling people, reading their answer, and going on from it."""

import contextlib
import re
import time

from mendloop.cases import events
from mendloop.cases import store as cases
from mendloop.cases.gate_kinds import GATE_KINDS
from mendloop.cases.model import Case
from mendloop.fix import ancestry, closeout, feedback, holds, integrations, merging, remedies, repairs
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Comment, ci_state
from mendloop.kernel import gates, grants, quota, words
from mendloop.kernel.errors import StaleError, UsageError
from mendloop.kernel.gates import Gate
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

UNSANDBOXED = (
    "No sandbox works here. {problem} Run without one for this repository? The agent and the tests could then read "
    "and change all that your account can, mendloop's tokens and grants included, and reach the network."
)


def decide(
    store: Store, gate_id: str, answer: str | None = None, *, for_goal: bool = False, by: str = "operator"
) -> Case:
    """Approve a gate or, given `answer`, answer it, on the operator's behalf. Only an approval grants."""
    with store.transaction():
        gate = gates.get(store, gate_id.strip())
        kind = GATE_KINDS[gate.kind]
        if answer is None and not gate.approvable:
            raise UsageError(f"Gate {gate.id} needs words, not a yes; use `{gate.command}`.")
        if answer is not None and not kind.takes_words:
            raise UsageError(f"Gate {gate.id} asks only for a grant; approve it, or cancel the case.")
        text = None if answer is None else words.text(answer, "The answer")
        gates.close(store, gate.id, "approved" if text is None else "answered", by, text)
        if text is None and (for_goal or kind.grants_for_goal):
            grants.give(store, gate.goal, gate.scopes)
        elif text is None:
            grants.give(store, gate.subject, gate.scopes, by_approval=True)
        case = cases.load(store, gate.subject)
        case.detail = ""
        cases.wake(store, case)
        return case


def cancel(store: Store, case_id: str) -> Case:
    """End a case at once. What is on the forge stays there, and unpublished commits stay in the store."""
    # No transaction is held while its work tree is removed, which can take long.
    while not (case := cases.load(store, case_id)).finished:
        step = StepContext(store, case, Progress())
        integrations.withdraw_gate(step)
        integrations.withdraw_reviewer_message(step)
        left = f"{case.pull.url} is left open. " if case.pull else ""
        step.finish("cancelled", f"{left}`mendloop fix --again` starts it anew.")
        with contextlib.suppress(StaleError):
            step.commit()
    return case


def set_paused(store: Store, case_id: str, paused: bool) -> Case:
    with store.transaction():
        case = cases.load(store, case_id)
        if case.finished or case.paused == paused:
            return case
        step = StepContext(store, case, Progress())
        case.paused = paused
        if not paused:
            hurry(step)
        step.note(events.Paused() if paused else events.Resumed())
        return step.commit()


def hurry(step: StepContext) -> None:
    """Cut the case's back-off short and clear its error counts, because a person has asked for it."""
    case = step.case
    case.errors = case.throttles = 0
    gate = gates.get(step.store, case.gate) if case.gate else None
    if gate and gate.status == "open" and GATE_KINDS[gate.kind].about_the_machine:
        leave(step)
    if case.awaits in ("retry", "forge", "gate"):
        step.go(case.stage)


def is_granted(store: Store, gate: Gate) -> bool:
    return bool(gate.scopes) and not grants.missing(store, gate.goal, gate.subject, gate.scopes)


def announce(step: StepContext) -> None:
    if step.case.gate:
        integrations.announce_gate(step, gates.get(step.store, step.case.gate))


def attend(step: StepContext) -> None:
    """Take the step of a case that has a gate: act on a decision, drop a gate that has lapsed, or keep waiting."""
    case = step.case
    gate = gates.get(step.store, str(case.gate))
    if gate.status != "open":
        _go_on(step, gate)
    elif is_granted(step.store, gate):
        leave(step)  # The stage asks again if the grant was not all that it wanted.
        step.later(lambda: gates.close(step.store, gate.id, "approved", "grant"))
    elif case.pull and _overtaken(step):
        return
    elif _has_lapsed(step, gate):
        leave(step)
    elif remedies.is_committed(step, gate):
        leave(step)
        step.go("proving" if case.attempt.head else case.stage)
    elif not _heard(step, gate):
        step.wait("gate", gate.question, patience(gate))


def patience(gate: Gate) -> float:
    """Return the seconds until a gate is checked again, which grow with its age."""
    return min(max((time.time() - gate.opened_at) / 10, 60), 3600)


def leave(step: StepContext) -> None:
    integrations.withdraw_gate(step)
    step.case.gate = None
    step.go(step.case.stage)


def _has_lapsed(step: StepContext, gate: Gate) -> bool:
    """Whether events have settled the question: a cap has lifted, a check passed after all, a reviewer approved."""
    pull = step.case.pull
    if pull and gate.kind == "rounds":
        return pull.rounds < step.rules.rounds
    if pull and gate.kind == "rewritten":
        ancestry.follow_base(step, step.forge.pull(pull.number).base_branch)
        return not ancestry.strays(step, pull.head)
    if pull and gate.kind == "merge":
        return list(merging.open_doubts(step)) != gate.about.splitlines()
    if pull and gate.kind == "declined":
        if step.task.kind == "ci":
            return ci_state(step.forge.checks(pull.head)) == "passed"
        approvals = (review.comment for review in step.forge.reviews(pull.number) if review.state == "approved")
        return any(c.created_at >= _asked_at(step, gate) and step.trust.person(c.author, c.bot) for c in approvals)
    return gate.kind == "budget" and step.limit() is None


def _asked_at(step: StepContext, gate: Gate) -> int:
    """Return the second in which the gate opened, by the forge's clock."""
    case = step.case
    case.asked_at = case.asked_at or step.forge.now() - max(time.time() - gate.opened_at, 0)
    return int(case.asked_at)


def _overtaken(step: StepContext) -> bool:
    """Leave the gate if the pull request has ended or moved, which voids the question. Return whether it was left."""
    pull = step.forge.pull(step.published.number)
    if pull.state != "open":
        leave(step)
        closeout.close(step, pull)
    elif pull.head != step.published.head and step.case.stage not in ("publishing", "answering"):
        if step.mirror.tip(step.destination, str(step.case.branch)) == step.published.head:
            return False  # The forge is only slow to show our own push.
        leave(step)
        step.go("monitoring")
    return step.case.gate is None


def _heard(step: StepContext, gate: Gate) -> bool:
    """Decide the gate by a reply on the forge from someone with write access, if there is one. A reply never grants."""
    case = step.case
    if case.repo is None or gate.scopes:
        return False
    asked_about = [cause.fingerprint for cause in case.task.causes] if case.task else []
    conversation = _conversation(step) if case.pull else step.tracker.comments(case.number)
    for comment in conversation:
        used = feedback.fingerprint(comment)
        if comment.created_at < _asked_at(step, gate) or used in case.gate_replies or comment.bot:
            continue
        if case.pull and (used in case.pull.handled or used in asked_about):
            continue
        if (reply := read_reply(step.trust.words(comment), gate)) is None:
            continue
        status, text = reply
        case.gate_replies.append(used)
        step.later(lambda: gates.close(step.store, gate.id, status, comment.author, text))  # noqa: B023
        step.go(case.stage)
        return True
    return False


def _conversation(step: StepContext) -> list[Comment]:
    """List the comments that may answer a gate: below the pull request, in a review, or in a thread we asked in."""
    forge = step.forge
    number = step.published.number
    task = step.case.task
    said = feedback.plain_comments(forge, number, feedback.own_comments(step.store, step.case))
    said += [review.comment for review in forge.reviews(number) if review.state != "approved"]
    if asked_in := task and {cause.thread for cause in task.causes if cause.thread}:
        said += [comment for thread in forge.threads(number) if thread.id in asked_in for comment in thread.comments]
    return sorted(said, key=lambda comment: comment.created_at)


def read_reply(said: str, gate: Gate) -> tuple[gates.Status, str | None] | None:
    said = holds.without_commands(said)
    command = feedback.COMMAND.match(said)
    if command is None:
        return ("answered", said) if said and GATE_KINDS[gate.kind].any_comment_answers else None
    named, text = re.fullmatch(r"\s*(g-[0-9a-f]{8})?\s*(.*)", said[command.end() :], re.DOTALL).groups()  # type: ignore[union-attr]
    if named not in (None, gate.id):
        return None
    if command[1].lower() == "approve":
        return ("approved", None) if gate.approvable else None
    return ("answered", text) if text else None


def _go_on(step: StepContext, gate: Gate) -> None:
    case = step.case
    leave(step)
    case.errors = case.throttles = 0
    if case.task:
        case.task.failures = case.task.outages = 0
        if gate.kind == "attempts":
            case.task.attempts = 0
    if gate.kind == "budget":
        limit = quota.Limit("case" if gate.about == "case" else "day", "")
        step.later(lambda: quota.extend(step.store, case.goal, case.id, limit))
    elif gate.kind == "rounds":
        step.published.rounds = min(0, step.rules.rounds - 1)  # Even with a cap of zero, this allows one more.
    if gate.status == "approved":
        by_kind = {"environment": case.accepted, "publish": case.approved, "packages": case.packages}
        by_kind.get(gate.kind, case.waived).extend(gate.about.splitlines())
    elif gate.answer:
        case.guidance.append(gate.answer)
        _follow_answer(step, gate)


def _follow_answer(step: StepContext, gate: Gate) -> None:
    case = step.case
    if gate.kind == "test_settings":
        case.proposal = None
        case.set_up_turns = 0
    if gate.kind == "intake" and case.stage == "intake":
        return  # Words are not a yes: the question is asked again, and the agent gets them if it goes ahead.
    if (
        case.attempt.turn
        or case.stage in ("intake", "baseline", "setting_up", "planning")
        or not GATE_KINDS[gate.kind].answer_starts_turn
    ):
        return
    if case.task is None:
        repairs.begin(step, "feedback")
    step.task.attempts = 0
    if gate.kind == "leak":
        step.task.feedback = step.put(gate.question)
    step.go("fixing")
