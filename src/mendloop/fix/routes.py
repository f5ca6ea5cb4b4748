"""What follows a planning or fixing turn: a commit to prove, a comment, a reason to stop, or a question."""

import os

import msgspec

from mendloop.agents.base import Outcome
from mendloop.cases import events
from mendloop.cases.model import Text
from mendloop.fix import commits, discovery, feasibility, integrations, prose, turns
from mendloop.fix.results import FixResult, PlanResult
from mendloop.fix.step_context import StepContext

_LONGEST_COMMENT = 10_000


def after_plan(step: StepContext, outcome: Outcome[PlanResult]) -> None:
    plan = outcome.result or PlanResult(brief=outcome.text)
    if plan.question.strip():
        _ask(step, plan.question)
    else:
        step.case.plan = step.put(plan.brief)
        step.go("fixing")


def after_fix(step: StepContext, outcome: Outcome[FixResult]) -> None:
    case = step.case
    task = step.task
    result = _without_tree_path(step, outcome.result or FixResult())
    if task.result:
        result = _completed(result, step.get(task.result, FixResult), only_merged=bool(task.conflicts))
    task.result = step.put(result)
    task.feedback = None
    if result.summary.strip():
        step.progress.say(f'the agent says: "{prose.fit_to_store(result.summary, 160)}"')
    integrations.after_turn(step, result)
    discovery.note(step, result.discovered)
    snapshot = turns.take_tree(step)
    changed = snapshot.tree != step.mirror.tree(task.start)
    case.attempt.left_out = snapshot.left_out[:20]
    if not case.pull:
        case.route = result.route
        case.attempt.draft = task.result
        step.note(events.Routed(route=result.route, reproduced=result.reproduced), once=result.route)
        if result.route != "fix_pr" and not result.question.strip():
            _leave_unfixed(step, result)
            return
    if changed or task.kind in ("fix", "merge") or len(task.parents) > 1:
        commits.make(step, snapshot.tree, result)
        step.go("proving")
    else:
        case.attempt.head = step.published.head
        step.go("answering")
    if result.question.strip() and (changed or task.kind != "feedback"):
        _ask(step, result.question)


def send_back(step: StepContext, feedback: str) -> None:
    step.task.feedback = step.put(feedback)
    step.go("fixing")


def send_back_once(step: StepContext, about: str, feedback: str) -> bool:
    """Send the change back unless the agent has had its one chance to mend this. Return whether it was sent."""
    if about in step.task.warned:
        return False
    step.task.warned.append(about)
    send_back(step, feedback)
    return True


def _completed(result: FixResult, earlier: FixResult, only_merged: bool) -> FixResult:
    """Fill a result's gaps from the earlier try. A turn that only resolved conflicts keeps the earlier account."""
    if only_merged:
        return msgspec.structs.replace(earlier, question=result.question, discovered=result.discovered, hints_used=())
    said = {name: getattr(earlier, name) for name in ("title", "motivation", "reproduction")}
    # What the scan stopped is not carried over, or no later try could be rid of it.
    kept = {name: words for name, words in said.items() if not getattr(result, name) and prose.is_clean(words)}
    return msgspec.structs.replace(result, lesson=result.lesson or earlier.lesson, **kept)


def _leave_unfixed(step: StepContext, result: FixResult) -> None:
    words = (result.comment if result.route == "comment_only" else result.reason) or result.summary or result.reason
    if feasibility.route(result.reproduced, result.scope) == "fix_pr":
        objection = f"You chose {result.route}, yet you say that it is reproduced and bounded. Then fix it."
    elif not prose.quoted(words, _LONGEST_COMMENT):
        objection = f"You chose {result.route} but gave no {'comment' if result.route == 'comment_only' else 'reason'}."
    elif result.route == "comment_only":
        step.case.attempt.text = step.put(Text("", f"{prose.quoted(words, _LONGEST_COMMENT)}\n\n{prose.DISCLOSURE}"))
        step.go("commenting")
        return
    else:
        integrations.learn(step, "triaged", step.case.base, step.case.url)
        step.finish("triaged", prose.fit_to_store(words))
        return
    if not send_back_once(step, "route", objection):
        step.ask("question", "The agent will neither fix this issue nor explain why not. What should it do?")


def _ask(step: StepContext, question: str) -> None:
    step.ask("question", f"The agent asks: {prose.fit_to_store(question, 1500)}")


def _without_tree_path(step: StepContext, result: FixResult) -> FixResult:
    """Make the work tree's paths in a result relative. Full paths mean nothing to a reader and would trip the scan."""
    text = msgspec.json.encode(result)
    for path, short in ((f"{step.tree}{os.sep}", b""), (str(step.tree), b".")):
        text = text.replace(msgspec.json.encode(path)[1:-1], short)
    return msgspec.json.decode(text, type=FixResult)
