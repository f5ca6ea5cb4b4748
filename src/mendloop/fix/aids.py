"""Where a case meets memory, reviewers and chat. They are aids: whatever goes wrong in them, the case goes on."""

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mendloop.fix import prose
from mendloop.fix.model import Approved, Text
from mendloop.fix.results import FixResult
from mendloop.fix.work import Work
from mendloop.forges.model import Pull
from mendloop.forges.text import fenced
from mendloop.kernel.errors import InterruptedWorkError, MendloopError, StaleError, StoreError
from mendloop.kernel.gates import Gate
from mendloop.kernel.store import Store
from mendloop.memory import preferences
from mendloop.memory.service import Memory, Moment, open_memory
from mendloop.notify import outbox
from mendloop.notify.base import Message
from mendloop.proof.model import Proof

if TYPE_CHECKING:
    from mendloop.reviewers import asking

_RETRY_SECONDS = 900


def announce_gate(work: Work, gate: Gate) -> None:
    case = work.case
    how = f"mendloop approve {gate.id}" if gate.approvable else f"mendloop answer {gate.id} TEXT"
    text = f"{prose.fit_to_store(gate.question, 1500)}\n\n{how}"
    message = Message(gate.id, f"{case.id} needs you", text, case.pull.url if case.pull else case.url)
    with _failing_open(work):
        outbox.post(work.store, work.settings, case.goal, case.id, message)


def withdraw_gate(work: Work) -> None:
    if gate := work.case.gate:
        work.later(lambda: outbox.withdraw(work.store, gate))


def attend_reviewer(work: Work, pull: Pull) -> float | None:
    """Ask for a review if one is due, and return when to look at that again."""
    if work.lacks("review_request") and work.lacks("notify"):
        return None
    from mendloop.reviewers import asking

    case = work.case
    summary = prose.fit_to_store((case.draft and work.get(case.draft, FixResult).summary) or case.title, 400)
    with _failing_open(work):
        options = chat_options(work.store, case.goal, case.agent_id, case.id, pull, summary)
        where = (work.store, work.settings, case.goal, case.id, work.forge, work.mirror, pull, case.base)
        return asking.attend(*where, fence=work.fence, summary=summary, options=options).due_at
    return time.time() + _RETRY_SECONDS


def chat_options(
    store: Store, goal: str, agent: str, subject: str, pull: Pull, summary: str | None, *, apply: bool = True
) -> "asking.Options":
    """What recalled preferences say of the chat message to a reviewer: when it may go, and whether yet."""
    from mendloop.reviewers import asking

    checked = preferences.reviewer_summary(
        store, goal, agent, subject, pull=pull.url, head=pull.head, text=summary, apply=apply
    )
    window = preferences.delivery_window(store, goal, agent, subject, None)
    return asking.Options(window=window, hold=checked.detail if checked.hold else None)


def pull_style(work: Work) -> preferences.PrStyle | None:
    return preferences.pr_style(work.store, work.case.goal, work.case.agent_id, work.case.id)


def recall_before_diagnosis(work: Work) -> None:
    issue = work.get(work.case.issue, Approved)
    _recall(work, "diagnosis", f"{issue.title}\n{issue.body}")


def recall_after_reproduction(work: Work, proof: Proof) -> None:
    if red := [row.name for row in proof.table if row.before != "passed"]:
        _recall(work, "reproduction", "\n".join([work.case.title, *red, *work.case.files]))


def after_turn(work: Work, result: FixResult) -> None:
    if result.hints_used and (memory := _memory(work)):
        for use in result.hints_used:
            memory.influenced(use.hint, use.decision)


def close_out(work: Work, stage: str, commit: str | None, url: str | None, pull: Pull | None = None) -> None:
    """Learn what there is to learn. `commit` is the one on the base branch that holds the outcome."""
    case = work.case
    draft = work.get(case.draft, FixResult) if case.draft else FixResult()
    with _failing_open(work):
        if commit and (memory := _memory(work)):
            tip = work.mirror.fetch(work.origin, f"refs/heads/{case.base_branch}") if case.repo else None
            memory.recall("closeout", "\n".join([case.title, *case.files]), tip or case.base)
            proven = case.pull is None or case.pull.verdict == "proven"
            memory.learn(
                draft.lesson,
                stage=stage,
                commit=commit,
                revision=tip or case.base,
                paths=case.files,
                url=url,
                validated=proven,
            )
    with _failing_open(work):
        if pull:
            attend_reviewer(work, pull)
        if pull and case.text and preferences.experiment(work.store, case.goal):
            said = [(c.author, words) for c in work.forge.comments(pull.number) if (words := work.trust.words(c))]
            ours, theirs = work.get(case.text, Text).body, pull.body if stage == "merged" else None
            preferences.observe(
                work.store, case.goal, case.agent_id, case.id, published=ours, merged=theirs, comments=said
            )


def _recall(work: Work, moment: Moment, query: str) -> None:
    case = work.case
    if memory := _memory(work):
        known = work.get(case.hints, dict[str, str]) if case.hints else {}
        hits = memory.recall(moment, query, case.base).hits
        case.hints = work.put(known | {h.id: f"Hint {h.id} ({h.kind}, {h.path}):\n{fenced(h.text)}" for h in hits})


def _memory(work: Work) -> Memory | None:
    case = work.case
    identity = f"git:{case.repo.url.split('://', 1)[1]}" if case.repo else None
    return open_memory(work.store, work.settings, case.goal, case.id, work.mirror, identity)


@contextlib.contextmanager
def _failing_open(work: Work) -> Iterator[None]:
    try:
        yield
    except (StaleError, StoreError, InterruptedWorkError):
        raise
    except MendloopError as error:
        work.progress.say(f"going on in spite of this: {error}")
