"""The stage that ends a repair: answer each piece of feedback once, and ask a person about what is left."""

import re

from msgspec import Struct

from mendloop.cases.model import Cause
from mendloop.fix import closeout, discovery, prose
from mendloop.fix.results import FixResult, Reply
from mendloop.fix.step_context import StepContext
from mendloop.forges.text import code_span

_QUESTION_MARK = re.compile(r"\?(?!\S)|？")


class _Item(Struct, frozen=True):
    cause: Cause
    reply: Reply
    owes_reply: bool
    """The agent claimed a change that git does not show, or left a question with no answer."""

    @property
    def needs_person(self) -> bool:
        declined = self.reply.outcome == "no_change" and (self.cause.insists or self.owes_reply)
        return declined or self.reply.outcome in ("question", "needs_permission")


def answer(step: StepContext) -> None:
    case = step.case
    task = step.task
    published = step.published
    pull = step.forge.pull(published.number)  # It may have been merged while we pushed.
    if pull.state != "open":
        closeout.close(step, pull)
        return
    result = step.get(task.result, FixResult) if task.result else FixResult()
    items = [_item(step, cause, result, number, bool(task.pushed)) for number, cause in enumerate(task.causes, 1)]
    if task.kind == "feedback":
        _post(step, [item for item in items if item.needs_person or item.reply.outcome == "patch" or item.reply.text])
    published.handled += [cause.fingerprint for cause in task.causes if cause.fingerprint not in published.handled]
    step.go("monitoring")
    left = [item for item in items if item.needs_person]
    if left and not (task.kind == "ci" and task.pushed):  # The checks of the new head will show the result.
        # The task stays, so that an answer can take it up again.
        task.causes = [item.cause for item in left]
        task.pushed = []
        _ask(step, left)
    else:
        case.task = None
        step.go("promoting" if discovery.waiting(step) else "monitoring")


def _item(step: StepContext, cause: Cause, result: FixResult, number: int, changed: bool) -> _Item:
    """Pair a piece of feedback with the agent's reply, checked against git: with no change there was no patch."""
    given = next((reply for reply in result.replies if reply.item == number), None)
    if given is None and result.question.strip() and not changed:
        given = Reply(number, "question", result.question)
    given = given or Reply(
        number, "patch" if changed else "no_change", result.summary or result.reason or result.comment
    )
    false_claim = given.outcome == "patch" and not changed
    if false_claim:
        return _Item(cause, Reply(number, "no_change"), owes_reply=True)
    is_question = bool(_QUESTION_MARK.search(step.get(cause.text, str)))
    return _Item(cause, given, owes_reply=is_question and not given.text.strip())


def _post(step: StepContext, items: list[_Item]) -> None:
    forge = step.forge
    number = step.published.number
    turn = f"{step.head} {len(step.case.guidance)}"
    threads = {thread.id: thread for thread in forge.threads(number)} if any(i.cause.thread for i in items) else {}
    general = [item for item in items if item.cause.thread not in threads]
    for item in items:
        if thread := threads.get(item.cause.thread or ""):
            step.send(forge.reply(number, thread, f"{item.cause.fingerprint} {turn}", _text(step, [item])))
            if item.reply.outcome == "patch" and (resolve := forge.resolve(number, thread)):
                step.send(resolve)
    if general:
        step.send(forge.comment(number, f"{general[0].cause.fingerprint} {turn}", _text(step, general)))


def _text(step: StepContext, items: list[_Item]) -> str:
    parts = list(
        dict.fromkeys(filter(None, (prose.quoted(item.reply.text, 40_000 // max(len(items), 10)) for item in items)))
    )
    proof = step.case.attempt.proof
    # Whatever the agent says, the reader is told what git shows.
    if proof and any(item.reply.outcome == "patch" for item in items):
        names = ", ".join(map(code_span, dict.fromkeys(step.task.pushed)))
        parts.append(f"Changed {names} in {step.head[:7]}. The new proof's verdict is `{proof.verdict}`.")
    else:
        parts.append("Nothing was changed for this.")
    if any(item.needs_person for item in items):
        parts.append("What is left waits for a maintainer's reply here.")
    return "\n\n".join([*parts, prose.DISCLOSURE])


def _ask(step: StepContext, items: list[_Item]) -> None:
    verbs = {"question": "asks about", "needs_permission": "lacks a permission for", "no_change": "changed nothing for"}
    points = [
        f"the agent {verbs[item.reply.outcome]} {item.cause.label}: "
        + prose.fit_to_store(item.reply.text or "it gave no reason.")
        for item in items[:5]
    ]
    step.ask("declined", f"{step.owner}, {'; '.join(points)} Answer it, or approve to leave the code as it is.")
